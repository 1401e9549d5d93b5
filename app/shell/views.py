"""Every page's views, with the words that people look for them by, and their places in the manual."""

from functools import cache

import msgspec

from app.shell.pages import PAGE_IDS, TITLES, PageStack
from resources import resource_path


class View(msgspec.Struct, frozen=True):
    page: str
    tab: str  # "" on a page that has none
    title: str
    manual: str
    words: str

    @property
    def way(self) -> str:
        return TITLES[PAGE_IDS.index(self.page)] + f" › {self.title}" * bool(self.tab)

    def open(self, pages: PageStack) -> None:
        pages.open_with(self.page, {"tab": self.tab} if self.tab else {})


@cache
def views() -> tuple[View, ...]:
    """They are listed in a file, since a page is built only when it is first opened."""
    return msgspec.json.decode(resource_path("views.json").read_bytes(), type=tuple[View, ...])


def view_in_sight(pages: PageStack) -> View:
    wanted = pages.current_id, pages.state().get("tab", "")
    return next(each for each in views() if (each.page, each.tab) == wanted)
