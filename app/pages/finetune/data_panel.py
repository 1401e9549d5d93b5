"""Choosing a task, its data and the columns."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout

from app.engine.lanes import Lane
from app.widgets.cards import Card
from app.widgets.controls import (
    ElidedLabel,
    as_caption,
    as_tooltip,
    ask_for_text,
    button,
    check_box,
    choice,
    label,
    menu_button,
    row,
    shortened,
)
from app.widgets.page import Page
from app.widgets.state import Fields, Value, by_name
from app.widgets.table_view import TableView
from core.data.catalogue import DataFetched, fetch_data, public_sets
from core.data.files.tables import Table
from core.data.forms.columns import Columns
from core.data.forms.examples import UNKNOWN, LabelledData, TableRead, source_name
from core.data.forms.reading import inspect_data
from core.jobs.events import Event
from core.jobs.wording import counted, file_size, listed
from core.tasks.specs import TASKS, TaskSpec
from resources import resource_path

SAMPLE = resource_path("samples/topics.tsv")
_SAMPLE_FORMS = ("classes", "texts", "plain")
_ROLES = {
    "answers": ("Question", "Context", "Answer"),
    "tags": ("Words", None, "Tags"),
    "texts": ("Source", None, "Target"),
    "plain": ("Text", None, None),
}


def ask_for_data(parent: Card | Page, title: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title)
    return Path(name) if name else None


class DataPanel(Card):
    """`data` is None while the file cannot be used. `preview` is a table for the page to place."""

    changed = Signal()
    task_changed = Signal()
    opened = Signal(object)  # DataFetched for a public set, and None for the user's own file

    def __init__(self, page: Page) -> None:
        self.path = SAMPLE
        self.data: LabelledData | None = None
        self.columns = Columns()  # what the user settled; the rest is detected
        self._page, self._job, self._fetch = page, page.slot(Lane.DOWNLOADS), page.slot(Lane.DOWNLOADS)
        self._table: Table | None = None
        self.task = choice(
            "Task",
            [spec.title for spec in TASKS.values()],
            "\n".join(f"{s.title}: {s.about}" for s in TASKS.values()),
        )
        self.file_name, self.summary = ElidedLabel(), label(role="small", wrap=True)
        self.credit = label(role="small", wrap=True)
        self.preview = TableView("Preview of the data", grows=False)
        self.boxes = {
            role: choice(role, (), "Which column of the file this is.") for role in ("text", "pair", "label")
        }
        self.header = check_box("First row is a header", "Whether the first row names the columns.")
        self._form = QFormLayout(verticalSpacing=4)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setPlaceholderText("choose")
            box.activated.connect(self._on_columns)
            self._form.addRow(label("", "muted"), box)
        open_button = button("Open file…", self._ask_for_file, "You can also drop a file on the window.")
        self.sources = menu_button("More", tip="The sample, public data sets, the Hub, and parallel files.")
        self.sources.menu().setToolTipsVisible(True)
        self.sources.menu().aboutToShow.connect(self._fill_menu)
        super().__init__(
            row(label("1  Task", "heading"), self.task, stretch=self.task),
            row(label("2  Data", "heading"), None, open_button, self.sources),
            self.file_name,
            self.summary,
            self.credit,
            self._form,
            self.header,
        )
        for wrapping in (self.summary, self.credit):
            wrapping.setMinimumWidth(1)
        self.header.clicked.connect(lambda checked: self._read(Columns(header=checked)))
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

    def open(self, path: Path, columns: Columns | None = None, *, fetched: DataFetched | None = None) -> None:
        self._fetch.cancel()
        self._page.notices.clear(self._fetch)
        self.path = path
        self.file_name.setText("Starter sample (model-written)" if path == SAMPLE else source_name(path))
        self.credit.setText(fetched.credit if fetched else "")
        self.credit.setVisible(fetched is not None)
        self.opened.emit(fetched)
        self._read(columns or Columns())

    def fields(self) -> Fields:
        def stored() -> dict[str, object]:
            return {"file": "sample" if self.path == SAMPLE else str(self.path), **asdict(self.columns)}

        def restore(given: dict[str, Any]) -> None:
            file, columns = given["file"], {name: value for name, value in given.items() if name != "file"}
            if not all(isinstance(value, bool | str | None) for value in columns.values()):
                raise TypeError(columns)
            self.open(SAMPLE if file == "sample" else Path(file), Columns(**columns))

        return by_name(self.task) | {"data": Value(stored, restore)}

    def set_task(self, name: str) -> None:
        with QSignalBlocker(self.task):
            self.task.setCurrentIndex(list(TASKS).index(name))
        self.task_changed.emit()

    def _on_task(self) -> None:
        self.task_changed.emit()
        self._read(Columns())

    def _fill_menu(self) -> None:
        menu = self.sources.menu()
        menu.clear()
        if self.spec.form in _SAMPLE_FORMS:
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
        if self.spec.form == "texts":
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

    def _ask_for_parallel(self) -> None:
        if (source := ask_for_data(self, "The source texts")) and (
            target := ask_for_data(self, "The target texts")
        ):
            self.open(Path(f"{source},{target}"))

    def _on_columns(self) -> None:
        text, pair, target = (
            box.currentData() if self._form.isRowVisible(box) else None for box in self.boxes.values()
        )
        self._read(replace(self.columns, text=text, pair=pair, label=target))

    def _read(self, columns: Columns) -> None:
        self.columns, self.data, self._table = columns, None, None
        if self.path == SAMPLE and self.spec.form not in _SAMPLE_FORMS:
            self._job.cancel()
            self._page.notices.clear(self._job)
            self._on_end()
            self.file_name.setText("No file yet")
            self.summary.setText(f"{self.spec.about} Open a file, or choose a public set under More.")
            return
        if self.path == SAMPLE:
            self.file_name.setText("Starter sample (model-written)")
        self.summary.setText("Reading…")
        self._job.start(inspect_data(self.path, columns, self.spec.form, for_training=True))
        self.changed.emit()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TableRead):
            self._table = event.table
        elif isinstance(event, LabelledData):
            self.data = event

    def _on_end(self) -> None:
        table, data = self._table, self.data
        names, found = table.names if table else (), data.columns if data else self.columns
        captions = _ROLES.get(self.spec.form, ("Text", "Second text", "Label"))
        for (role, box), caption in zip(self.boxes.items(), captions, strict=True):
            box.clear()
            if role == "pair":
                box.addItem("none", "")
            for name in names:
                box.addItem(name, name)
            box.setCurrentIndex(box.findData(getattr(found, role) or ""))
            box.setAccessibleName(caption or role)
            self._form.labelForField(box).setProperty("text", caption)
            self._form.setRowVisible(box, table is not None and caption is not None)
        self.header.setVisible(
            (table is not None and self.spec.form != "tags") or self.columns.header is not None
        )
        self.header.setChecked(table.has_header if table else bool(self.columns.header))
        self._show_preview(names, found)
        if data:
            balance = listed(
                (f"“{shortened(self, name, 180)}” ({count:,})" for name, count in data.label_counts.items()),
                most=4,
            )
            self.summary.setText(counted(len(data.examples), "example") + (f": {balance}" if balance else ""))
        else:
            self.summary.setText("Choose the columns below." if table else "This file was not read.")
        self.changed.emit()

    def _show_preview(self, names: Sequence[str], found: Columns) -> None:
        if self._table or not self.data:
            rows = self._table.rows if self._table else ()
            wide = names.index(found.text) + 1 if found.text in names else len(names)
            self.preview.show_rows(
                ("line", *names), len(rows), lambda n: (str(rows[n].line), *rows[n].cells), wide
            )
            return
        examples, headings = self.data.examples, ("line", "text", "target")[: 2 + (self.data.form == "texts")]
        self.preview.show_rows(
            headings,
            len(examples),
            lambda n: (str(examples[n].line), examples[n].text.replace(UNKNOWN, "<unk>"), examples[n].label),
            wide=1,
        )
