"""Submenus that tick one of several values."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from PySide6.QtWidgets import QMenu, QWidget

from app.widgets.controls import as_caption, ask_for_text, empty_menu
from core.data.options import check_encoding
from core.jobs.errors import ClozelabError

T = TypeVar("T")
_MOST_SPLITS = 60
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Western (Windows)",
    "mac-roman": "Western (Mac)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
}


def fill_choices(menu: QMenu, captions: Mapping[T, str], chosen: T, choose: Callable[[T], object]) -> None:
    typed = {} if chosen in captions else {chosen: as_caption(str(chosen))}
    for value, caption in {**captions, **typed}.items():
        action = menu.addAction(caption, partial(choose, value))
        action.setCheckable(True)
        action.setChecked(value == chosen)


def split_captions(sizes: Mapping[str, int]) -> dict[str | None, str]:
    return {name: f"{as_caption(name)}\t{size:,}" for name, size in list(sizes.items())[:_MOST_SPLITS]}


def fill_encodings(
    menu: QMenu, parent: QWidget, chosen: str | None, choose: Callable[[str | None], object]
) -> None:
    """None means that it is guessed."""

    def ask(question: str = "The encoding's name, such as koi8-r:") -> None:
        ask_for_text(parent, "Encoding", question, check)

    def check(name: str) -> None:
        try:
            check_encoding(name.strip())
        except ClozelabError:
            ask("No encoding has that name. Give one such as koi8-r or iso8859-2:")
        else:
            choose(name.strip() or None)

    captions: dict[str | None, str] = {None: "Guess"}
    captions |= {name: f"{title}\t{name}" for name, title in _ENCODINGS.items()}
    fill_choices(menu, captions, chosen, choose)
    menu.addAction("Another…", lambda: ask())


def offer_encodings(
    menu: QMenu, parent: QWidget, chosen: Callable[[], str | None], choose: Callable[[str | None], object]
) -> None:
    """For a menu that lasts: it is filled each time that it opens."""

    def fill() -> None:
        empty_menu(menu)
        fill_encodings(menu, parent, chosen(), choose)

    menu.aboutToShow.connect(fill)
    fill()
