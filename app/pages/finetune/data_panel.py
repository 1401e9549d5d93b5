"""Choosing a task, its data and the columns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout

from app.pages.finetune.data_preview import DataPreview
from app.widgets.cards import Card
from app.widgets.controls import (
    ElidedLabel,
    IdChoice,
    ask_for_text,
    button,
    choice,
    label,
    menu_button,
    row,
    shortened,
)
from app.widgets.forms.data_sources import COLUMNS, SAMPLE, add_public_sets, restored_data, stored_data
from app.widgets.forms.file_dialogs import ask_for_files, ask_for_folder
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.data.catalogue import DataFetched, FetchDataRequest
from core.data.examples import LabelledData, TableRead
from core.data.files.named_splits import SplitsFound
from core.data.files.sources import Source, parts_of, source_name
from core.data.files.table import Table
from core.data.options import ReadOptions
from core.jobs.events import Event
from core.jobs.wording import counted, listed
from core.lanes import Lane
from core.tasks.inspection import Inspection
from core.tasks.registry import TASKS
from core.tasks.requests import InspectDataRequest
from core.tasks.spec import TaskSpec


def ask_for_data(parent: Card | Page, title: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title)
    return Path(name) if name else None


class DataPanel(Card):
    """`data` is None while the file cannot be used. `preview` is for the page to place."""

    changed = Signal()
    task_changed = Signal()
    opened = Signal(object)  # DataFetched for a public set, and None for the user's own file

    def __init__(self, page: Page) -> None:
        self.path = SAMPLE
        self.more: tuple[Path, ...] = ()  # files that are read after `path`
        self.data: LabelledData | None = None
        self.reading = ReadOptions()  # what the user settled; the rest is guessed
        self._page, self._job, self._fetch = page, page.slot(Lane.DOWNLOADS), page.slot(Lane.DOWNLOADS)
        self._table: Table | None = None
        self.splits: Mapping[str, int] = {}  # the file's, with their sizes
        self.task = IdChoice(
            "Task",
            {name: spec.title for name, spec in TASKS.items()},
            "\n".join(f"{s.title}: {s.about}" for s in TASKS.values()),
        )
        self.file_name, self.summary = ElidedLabel(), label(role="small", wrap=True)
        self.credit = label(role="small", wrap=True)
        self.preview = DataPreview()
        self.boxes = {role: choice(role, (), "Which column of the file this is.") for role in COLUMNS}
        self._form = QFormLayout(verticalSpacing=4)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setPlaceholderText("choose")
            box.activated.connect(self._on_columns)
            self._form.addRow(label("", "muted"), box)
        self.split = choice("Split", (), "Which of the file's lists is trained on.")
        self.split.setPlaceholderText("choose")
        self.split.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.split.activated.connect(
            lambda: self._read(replace(self.reading, split=self.split.currentText()))
        )
        self._form.insertRow(0, label("Split", "muted"), self.split)
        self._form.setRowVisible(self.split, False)
        open_button = button("Open file…", self._ask_for_file, "You can also drop a file on the window.")
        self.sources = menu_button(
            "More", tip="The sample, public data sets, the Hub, folders and parallel files."
        )
        self.sources.menu().aboutToShow.connect(self._fill_menu)
        super().__init__(
            row(label("1  Task", "heading"), self.task, stretch=self.task),
            row(label("2  Data", "heading"), None, open_button, self.sources),
            self.file_name,
            self.summary,
            self.credit,
            self._form,
        )
        for wrapping in (self.summary, self.credit):
            wrapping.setMinimumWidth(1)
        self.preview.overruled.connect(self._read)
        self.task.currentIndexChanged.connect(self._on_task)
        self._job.received.connect(self._on_event)
        self._job.ended.connect(self._on_end)
        self._fetch.received.connect(self._on_fetched)

    @property
    def spec(self) -> TaskSpec:
        return list(TASKS.values())[self.task.currentIndex()]

    @property
    def source(self) -> tuple[Path, ...]:
        return (self.path, *self.more)

    @property
    def unusable(self) -> bool:
        return self.data is None and not self._job.busy

    def open(
        self, source: Source, reading: ReadOptions | None = None, *, fetched: DataFetched | None = None
    ) -> None:
        self._fetch.cancel()
        self._page.notices.clear(self._fetch)
        self.path, self.more = parts_of(source)[0], parts_of(source)[1:]
        self.file_name.setText(
            "Starter sample (model-written)" if self.path == SAMPLE else source_name(source)
        )
        self.credit.setText(fetched.credit if fetched else "")
        self.credit.setVisible(fetched is not None)
        self.opened.emit(fetched)
        self._read(reading or ReadOptions())

    def fields(self) -> Fields:
        data = Value(
            lambda: stored_data(self.source, self.reading), lambda given: self.open(*restored_data(given))
        )
        return {"task": self.task, "data": data}

    def set_task(self, name: str) -> None:
        with QSignalBlocker(self.task):
            self.task.setCurrentIndex(list(TASKS).index(name))
        self.task_changed.emit()

    def _on_task(self) -> None:
        self.task_changed.emit()
        kept = self.reading
        self._read(ReadOptions(encoding=kept.encoding, separator=kept.separator, split=kept.split))

    def _fill_menu(self) -> None:
        menu = self.sources.menu()
        menu.clear()
        if "sample" in self.spec.form.sources:
            menu.addAction(
                "Starter sample\t360 model-written, model-labelled sentences", partial(self.open, SAMPLE)
            )
        add_public_sets(menu, [self.spec.name], lambda each: self._download(each.name))
        menu.addSeparator()
        question = "A data set stored as Parquet, as owner/name or owner/name:configuration:"
        menu.addAction(
            "Hub data set by name…", lambda: ask_for_text(self, "Hub data set", question, self._download)
        )
        if "folder" in self.spec.form.sources:
            menu.addAction("A folder for each class…", self._ask_for_folder)
        if "parallel" in self.spec.form.sources:
            menu.addAction("Two parallel files…", self._ask_for_parallel)
        if self.path != SAMPLE:
            menu.addAction("Add files to this data…", self._ask_for_more)

    def _download(self, name: str) -> None:
        if name.strip():
            self._fetch.start(FetchDataRequest(name.strip()))

    def _on_fetched(self, event: Event) -> None:
        if isinstance(event, DataFetched):
            self.open(event.train, fetched=event)

    def _ask_for_file(self) -> None:
        if path := ask_for_data(self, "Training data"):
            self.open(path)

    def _ask_for_more(self) -> None:
        if added := [path for path in ask_for_files(self, "More training data") if path not in self.source]:
            self.open((*self.source, *added), self.reading)

    def _ask_for_folder(self) -> None:
        if path := ask_for_folder(self, "The folder that the classes' folders are in"):
            self.open(path)

    def _ask_for_parallel(self) -> None:
        form = self.spec.form
        titles = (
            ("The source texts", "The target texts") if form.label_is_text else ("The texts", "Their labels")
        )
        if (source := ask_for_data(self, titles[0])) and (target := ask_for_data(self, titles[1])):
            self.open(Path(f"{source},{target}"))

    def _on_columns(self) -> None:
        text, pair, target = (
            box.currentData() if self._form.isRowVisible(box) else None for box in self.boxes.values()
        )
        self._read(replace(self.reading, text=text, pair=pair, label=target))

    def _read(self, reading: ReadOptions) -> None:
        self.reading, self.data, self._table = reading, None, None
        self.splits = {}
        if self.path == SAMPLE and "sample" not in self.spec.form.sources:
            self._job.cancel()
            self._page.notices.clear(self._job)
            self._on_end()
            self.file_name.setText("No file yet")
            self.summary.setText(f"{self.spec.about} Open a file, or choose a public set under More.")
            return
        if self.path == SAMPLE:
            self.file_name.setText("Starter sample (model-written)")
        self.summary.setText("Reading…")
        self._job.start(InspectDataRequest(self.source, self.spec.name, reading, for_training=True))
        self.changed.emit()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TableRead):
            self._table = self._table if self.more and self._table else event.table  # the first file's
        elif isinstance(event, SplitsFound):
            self.splits = event.sizes
        elif isinstance(event, Inspection):
            self.data = event.data

    def _on_end(self) -> None:
        table, data, form = self._table, self.data, self.spec.form
        names, found = table.names if table else (), data.found if data else self.reading
        for (role, box), caption in zip(self.boxes.items(), form.captions, strict=True):
            box.clear()
            if role == "pair":
                box.addItem("none", "")
            for name in names:
                box.addItem(name, name)
            # Until the user says "none", a second text may still be found.
            box.setCurrentIndex(box.findData(getattr(found, role)))
            box.setAccessibleName(caption or role)
            self._form.labelForField(box).setProperty("text", caption)
            self._form.setRowVisible(box, table is not None and caption is not None)
        self.split.clear()
        self.split.addItems(list(dict.fromkeys([*self.splits, *filter(None, [found.split])])))
        self.split.setCurrentIndex(self.split.findText(found.split or ""))
        self._form.setRowVisible(self.split, bool(self.splits))
        self.preview.show_file(form, self.reading, table, data)
        if data:
            counts = data.label_counts
            shown = [f"“{shortened(self, name, 180)}” ({counts[name]:,})" for name in islice(counts, 4)]
            balance = listed([*shown, *islice(counts, 4, None)], most=4)
            self.summary.setText(counted(len(data.examples), "example") + (f": {balance}" if balance else ""))
        elif self.splits and not self.reading.split:
            self.summary.setText("Choose the split to train on.")
            self._page.notices.clear(self._job)  # that is the next step, and no error
        else:
            self.summary.setText(
                "This file cannot be used as it is read." if table else "This file was not read."
            )
        self.changed.emit()
