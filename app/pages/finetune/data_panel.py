"""Choosing a task, its data and the columns."""

from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout

from app.engine.lanes import Lane
from app.pages.finetune.data_preview import DataPreview
from app.widgets.cards import Card
from app.widgets.controls import (
    ElidedLabel,
    IdChoice,
    as_caption,
    as_tooltip,
    ask_for_text,
    button,
    choice,
    label,
    menu_button,
    row,
    shortened,
)
from app.widgets.forms.file_dialogs import ask_for_folder
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.data.catalogue import DataFetched, fetch_data, public_sets
from core.data.examples import LabelledData, TableRead
from core.data.files.sources import source_name
from core.data.files.table import Table
from core.data.options import ReadOptions
from core.data.reading import inspect_data
from core.jobs.events import Event
from core.jobs.wording import counted, file_size, listed
from core.tasks.registry import TASKS
from core.tasks.spec import TaskSpec
from resources import resource_path

SAMPLE = resource_path("samples/topics.tsv")
_COLUMNS = ("text", "pair", "label")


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
        self.data: LabelledData | None = None
        self.reading = ReadOptions()  # what the user settled; the rest is guessed
        self._page, self._job, self._fetch = page, page.slot(Lane.DOWNLOADS), page.slot(Lane.DOWNLOADS)
        self._table: Table | None = None
        self.task = IdChoice(
            "Task",
            {name: spec.title for name, spec in TASKS.items()},
            "\n".join(f"{s.title}: {s.about}" for s in TASKS.values()),
        )
        self.file_name, self.summary = ElidedLabel(), label(role="small", wrap=True)
        self.credit = label(role="small", wrap=True)
        self.preview = DataPreview()
        self.boxes = {role: choice(role, (), "Which column of the file this is.") for role in _COLUMNS}
        self._form = QFormLayout(verticalSpacing=4)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setPlaceholderText("choose")
            box.activated.connect(self._on_columns)
            self._form.addRow(label("", "muted"), box)
        open_button = button("Open file…", self._ask_for_file, "You can also drop a file on the window.")
        self.sources = menu_button(
            "More", tip="The sample, public data sets, the Hub, folders and parallel files."
        )
        self.sources.menu().setToolTipsVisible(True)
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
        self.preview.overruled.connect(lambda changes: self._read(replace(self.reading, **dict(changes))))
        self.task.currentIndexChanged.connect(self._on_task)
        self._job.received.connect(self._on_event)
        self._job.ended.connect(self._on_end)
        self._fetch.received.connect(self._on_fetched)

    @property
    def spec(self) -> TaskSpec:
        return list(TASKS.values())[self.task.currentIndex()]

    @property
    def unusable(self) -> bool:
        return self.data is None and not self._job.busy

    def open(
        self, path: Path, reading: ReadOptions | None = None, *, fetched: DataFetched | None = None
    ) -> None:
        self._fetch.cancel()
        self._page.notices.clear(self._fetch)
        self.path = path
        self.file_name.setText("Starter sample (model-written)" if path == SAMPLE else source_name(path))
        self.credit.setText(fetched.credit if fetched else "")
        self.credit.setVisible(fetched is not None)
        self.opened.emit(fetched)
        self._read(reading or ReadOptions())

    def fields(self) -> Fields:
        def stored() -> dict[str, object]:
            usual = asdict(ReadOptions())
            settled = {
                name: list(value) if isinstance(value, tuple) else value
                for name, value in asdict(self.reading).items()
                if name in (*_COLUMNS, "header") or value != usual[name]
            }
            return {"file": "sample" if self.path == SAMPLE else str(self.path), **settled}

        def restore(given: dict[str, Any]) -> None:
            file = given["file"]
            self.open(SAMPLE if file == "sample" else Path(file), ReadOptions.of_stored(given))

        return {"task": self.task, "data": Value(stored, restore)}

    def set_task(self, name: str) -> None:
        with QSignalBlocker(self.task):
            self.task.setCurrentIndex(list(TASKS).index(name))
        self.task_changed.emit()

    def _on_task(self) -> None:
        self.task_changed.emit()
        self._read(ReadOptions(encoding=self.reading.encoding, separator=self.reading.separator))

    def _fill_menu(self) -> None:
        menu = self.sources.menu()
        menu.clear()
        if "sample" in self.spec.form.sources:
            menu.addAction(
                "Starter sample\t360 model-written, model-labelled sentences", partial(self.open, SAMPLE)
            )
        for each in (each for each in public_sets() if self.spec.name in each.tasks):
            size = file_size(sum(file.bytes for file in each.files))
            action = menu.addAction(
                f"{as_caption(each.title)}\t{size} · {each.licence}", partial(self._download, each.name)
            )
            action.setToolTip(as_tooltip(each.credit))
        menu.addSeparator()
        question = "A data set stored as Parquet, as owner/name or owner/name:configuration:"
        menu.addAction(
            "Hub data set by name…", lambda: ask_for_text(self, "Hub data set", question, self._download)
        )
        if "folder" in self.spec.form.sources:
            menu.addAction("A folder for each class…", self._ask_for_folder)
        if "parallel" in self.spec.form.sources:
            menu.addAction("Two parallel files…", self._ask_for_parallel)

    def _download(self, name: str) -> None:
        if name.strip():
            self._fetch.start(fetch_data(name.strip()))

    def _on_fetched(self, event: Event) -> None:
        if isinstance(event, DataFetched):
            self.open(event.train, fetched=event)

    def _ask_for_file(self) -> None:
        if path := ask_for_data(self, "Training data"):
            self.open(path)

    def _ask_for_folder(self) -> None:
        if path := ask_for_folder(self, "The folder that the classes' folders are in"):
            self.open(path)

    def _ask_for_parallel(self) -> None:
        if (source := ask_for_data(self, "The source texts")) and (
            target := ask_for_data(self, "The target texts")
        ):
            self.open(Path(f"{source},{target}"))

    def _on_columns(self) -> None:
        text, pair, target = (
            box.currentData() if self._form.isRowVisible(box) else None for box in self.boxes.values()
        )
        self._read(replace(self.reading, text=text, pair=pair, label=target))

    def _read(self, reading: ReadOptions) -> None:
        self.reading, self.data, self._table = reading, None, None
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
        self._job.start(inspect_data(self.path, reading, self.spec.form, for_training=True))
        self.changed.emit()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TableRead):
            self._table = event.table
        elif isinstance(event, LabelledData):
            self.data = event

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
        self.preview.show_file(form, self.reading, table, data)
        if data:
            counts = data.label_counts
            shown = [f"“{shortened(self, name, 180)}” ({counts[name]:,})" for name in islice(counts, 4)]
            balance = listed([*shown, *islice(counts, 4, None)], most=4)
            self.summary.setText(counted(len(data.examples), "example") + (f": {balance}" if balance else ""))
        else:
            self.summary.setText(
                "This file cannot be used as it is read." if table else "This file was not read."
            )
        self.changed.emit()
