"""Choosing the file, and how it is read."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.widgets.controls import (
    ElidedLabel,
    IdChoice,
    as_caption,
    button,
    empty_menu,
    menu_button,
    row,
    shortened,
)
from app.widgets.forms.choice_menus import fill_choices, split_captions
from app.widgets.forms.data_sources import (
    MESSAGES,
    SAMPLE_IDS,
    add_public_sets,
    add_reading_choices,
    overruled,
    restored_data,
    stored_data,
)
from app.widgets.forms.file_dialogs import ask_for_files, ask_for_folder
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.audit.results import AUDITED_TASKS
from core.baselines.results import SENTENCE_MODELS
from core.data.catalogue import DataFetched, FetchDataRequest
from core.data.examples import TableRead
from core.data.files.named_splits import SplitsFound
from core.data.files.sources import Source, parts_of, source_name
from core.data.options import ReadOptions
from core.exploring.results import Opened, OtherLanguage
from core.jobs.events import Event, Notice
from core.lanes import Lane

_MOST_COLUMNS = 60


class FileBar(QWidget):
    changed = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page, self._fetching = page, page.slot(Lane.DOWNLOADS)
        self.files: tuple[Path, ...] = (MESSAGES,)
        self.reading = self._found = ReadOptions()
        self.columns: list[str] = []
        self.splits: Mapping[str, int] = {}
        self.about = ElidedLabel()
        self.task = IdChoice(
            "Labels",
            dict(zip(AUDITED_TASKS, ("One label", "Several labels"), strict=True)),
            "For each text. Each choice keeps its own decisions.",
        )
        self.sources = menu_button("Open", tip="A table, a text file or a folder. You can also drop it here.")
        self.read_as = menu_button(
            "Read as", tip="The columns, and whatever else was guessed about the file."
        )
        self.other_language = button(
            "Use a multilingual model", lambda: page.picker.propose(SENTENCE_MODELS[1]), SENTENCE_MODELS[1]
        )
        self.other_language.hide()
        self.setLayout(
            row(self.sources, self.read_as, self.task, self.other_language, self.about, stretch=self.about)
        )
        self.sources.menu().aboutToShow.connect(self._fill_sources)
        self.read_as.menu().aboutToShow.connect(self._fill_reading)
        self.task.currentIndexChanged.connect(self.changed)
        self._fetching.received.connect(self._on_fetched)
        page.picker.chosen.connect(self.other_language.hide)
        page.picker.changed.connect(self.other_language.hide)

    @property
    def name(self) -> str:
        return "Sample (model-written)" if self.files[0] in SAMPLE_IDS else source_name(self.files)

    def fields(self) -> Fields:
        data = Value(
            lambda: stored_data(self.files, self.reading), lambda given: self.open(*restored_data(given))
        )
        return {"task": self.task, "data": data}

    def open(self, source: Source, reading: ReadOptions | None = None) -> None:
        self._fetching.cancel()
        self._page.notices.clear(self._fetching)
        self.files, self.reading = parts_of(source), reading or ReadOptions()
        self.columns, self.splits, self._found = [], {}, self.reading
        self.other_language.hide()
        self.changed.emit()

    def follow(self, event: Event) -> None:
        """What opening the file finds out, even if it then fails."""
        if isinstance(event, TableRead):
            self.columns = self.columns or list(event.table.names)
        elif isinstance(event, SplitsFound):
            self.splits = event.sizes
        elif isinstance(event, OtherLanguage):
            self.other_language.show()
        elif isinstance(event, Opened):
            self.columns, self._found = (
                list(event.data.table.names if event.data.table else ()),
                event.data.found,
            )

    def _fill_sources(self) -> None:
        empty_menu(menu := self.sources.menu())
        menu.addAction("Files…", self._ask_for_files)
        menu.addAction("A folder…", self._ask_for_folder)
        menu.addAction("This file again", partial(self.open, self.files, self.reading))
        menu.addSeparator()
        menu.addAction("Sample\t160 model-written messages to a shop", partial(self.open, MESSAGES))
        add_public_sets(
            menu.addMenu("A public set"),
            [self.task.currentData()],
            lambda each: self._fetching.start(FetchDataRequest(each.name)),
        )

    def _ask_for_files(self) -> None:
        if paths := ask_for_files(self, "Texts"):
            self.open(tuple(paths))

    def _ask_for_folder(self) -> None:
        if path := ask_for_folder(self, "A folder of texts"):
            self.open(path)

    def _on_fetched(self, event: Event) -> None:
        if isinstance(event, DataFetched):
            self.open(event.train)
            self._page.notices.add(self._fetching, Notice(event.credit, warning=False))

    def _overrule(self, name: str, value: Any) -> None:
        self.open(self.files, overruled(self.reading, name, value))

    def _fill_reading(self) -> None:
        empty_menu(menu := self.read_as.menu())
        names = {each: as_caption(shortened(self, each, 260)) for each in self.columns[:_MOST_COLUMNS]}
        for role, title in {"text": "Text column", "pair": "Second text", "label": "Label column"}.items():
            captions, chosen = names if role == "text" else {"": "None"} | names, getattr(self._found, role)
            if names:
                chosen = chosen or ("" if role != "text" else next(iter(names)))
                fill_choices(menu.addMenu(title), captions, chosen, partial(self._overrule, role))
        if splits := split_captions(self.splits):
            fill_choices(
                menu.addMenu("Split"),
                {None: "Guess"} | splits,
                self.reading.split,
                partial(self._overrule, "split"),
            )
        menu.addSeparator()
        add_reading_choices(menu, self, self.reading, self._overrule, is_plain=True)
