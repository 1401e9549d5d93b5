"""The manual's pages, their headings and its glossary, as the window reads them."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from resources import resource_path

GLOSSARY = "glossary.md"


class Heading(NamedTuple):
    page: str  # its file's name
    page_title: str
    title: str

    @property
    def link(self) -> str:
        return self.page + f"#{anchor_of(self.title)}" * (self.title != self.page_title)


@cache
def manual_folder() -> Path:
    """A wheel has it among the resources, and a checkout at its top."""
    return next(filter(Path.is_dir, map(resource_path, ("docs", "../docs")))).resolve()


def anchor_of(title: str) -> str:
    """As GitHub makes it, so that the same links work there."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def text_of(page: str) -> str:
    return (manual_folder() / page).read_text(encoding="utf-8")


@cache
def headings() -> list[Heading]:
    found = []
    for path in sorted(manual_folder().glob("*.md")):
        prose = re.sub(r"(?s)```.*?```", "", text_of(path.name))
        titles = [each.replace("`", "") for each in re.findall(r"(?m)^#{1,3} (.+)", prose)]
        found += [Heading(path.name, titles[0], each) for each in titles]
    return found


@cache
def glossary() -> Mapping[str, str]:
    """Each term's explanation."""
    return dict(re.findall(r"(?m)^## (.+)\n\n(.+)", text_of(GLOSSARY)))


@cache
def explanation(name: str) -> str:
    """Of the term that a control is named for, if it is in the glossary."""
    wanted = name.casefold()
    return next(
        (text for term, text in glossary().items() if wanted in (term.casefold(), f"{term}s".casefold())), ""
    )
