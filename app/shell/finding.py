"""All that the palette can find, and how it matches what is typed."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenuBar

from app.engine.context import Context
from app.shell.actions import every_action
from app.shell.pages import PageStack
from app.shell.views import views
from app.widgets.manual import GLOSSARY, glossary, headings
from core.storage.compute import PRECISIONS
from core.storage.settings import THEMES

# Other spellings, and other words for the same thing
_SYNONYMS = {
    "finetune": "fine-tun",
    "finetuning": "fine-tun",
    "pretrain": "pre-train",
    "pretraining": "pre-train",
    "tokeniser": "tokenizer",
    "tokenisation": "tokenizer",
    "tokenization": "tokenizer",
    "quantize": "quantis",
    "quantization": "quantis",
    "distill": "distil",
    "labeling": "label",
    "unlabeled": "unlabelled",
    "night": "dark",
    "preferences": "settings",
    "options": "settings",
    "font": "zoom",
    "fullscreen": "presenting",
    "docs": "manual",
    "documentation": "manual",
    "screenshot": "figure",
    "tutorial": "lessons",
    "exit": "quit",
}


class Entry(NamedTuple):
    way: str
    run: Callable[[], object]
    aside: str = ""  # its keys, or what a term means
    words: str = ""  # by which it is found too


def entries(
    bar: QMenuBar,
    pages: PageStack,
    context: Context,
    open_settings: Callable[[], object],
    read: Callable[[str], object],
) -> Iterator[Entry]:
    """In the order in which equal matches are listed. `read` opens the manual at a link."""

    def change(**values: str) -> None:
        context.change_settings(replace(context.settings, **values))  # type: ignore[arg-type]

    for way, action in every_action(bar):
        yield Entry(way, action.trigger, action.shortcut().toString(QKeySequence.SequenceFormat.NativeText))
    yield from (Entry(each.way, partial(each.open, pages), words=each.words) for each in views())
    for name, choices in (("theme", THEMES), ("precision", PRECISIONS)):
        for each in choices:
            yield Entry(
                f"Settings › {name.capitalize()} › {each.capitalize()}",
                partial(change, **{name: each}),
                words="mode",
            )
    yield Entry(
        "Settings › Device", open_settings, words="gpu cuda cpu mps server cluster ssh slurm remote host"
    )
    yield Entry("Settings › Hugging Face Hub", open_settings, words="token gated login")
    for part in headings():
        if part.page == GLOSSARY and part.title in glossary():
            yield Entry(
                f"Glossary › {part.title}", partial(read, part.link), glossary()[part.title], "what is"
            )
        else:
            way = f"Manual › {part.page_title}" + f" › {part.title}" * (part.title != part.page_title)
            yield Entry(way, partial(read, part.link))


def matching(every: Sequence[Entry], typed: str) -> list[Entry]:
    """Each word must begin a word of the entry. One whose name ends with the very words comes first."""
    typed = typed.casefold().strip().rstrip("?")
    patterns = [
        re.compile(rf"(?<!\w)(?:{re.escape(word)}|{re.escape(_SYNONYMS.get(word, word))})")
        for word in typed.split()
    ]

    def has_all(text: str) -> bool:
        return all(each.search(text.casefold()) for each in patterns)

    def rank(entry: Entry) -> tuple[bool, ...]:
        is_reading = entry.way.startswith("Manual ›")
        return (
            is_reading,
            not entry.way.casefold().endswith(f"› {typed}"),
            entry.way.startswith("Lessons › Play"),
            entry.way.startswith("File › Run a command"),  # a page does the same, and shows more
        )

    found = [each for each in every if has_all(f"{each.way} {each.words}")]
    found = sorted(found, key=rank) if typed else found
    # Failing all else, a term whose explanation has the words.
    return found or [each for each in every if has_all(f"{each.way} {each.aside}")]
