"""Choosing a file and its columns."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout

from app.engine.engine import JobSlot
from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, button, check_box, choice, label, row, shortened
from app.widgets.table_view import TableView
from core.data.columns import Columns
from core.data.examples import LabelledData, TableRead
from core.data.splits import inspect_for_training
from core.data.tables import Table
from core.jobs.events import Event
from core.jobs.wording import counted, listed
from resources import resource_path

SAMPLE = resource_path("samples/topics.tsv")
FILE_FILTER = "Tables (*.csv *.tsv *.txt *.gz);;All files (*)"


class DataPanel(Card):
    """`data` is None while the file cannot be used. `preview` is a table for the page to place."""

    changed = Signal()

    def __init__(self, job: JobSlot) -> None:
        self.path = SAMPLE
        self.data: LabelledData | None = None
        self.columns = Columns()  # what the user settled; the rest is detected
        self._job = job
        self._table: Table | None = None
        self.file_name, self.summary = ElidedLabel(), label(role="small", wrap=True)
        self.summary.setMinimumWidth(1)
        self.preview = TableView("Preview of the data")
        self.boxes = {
            "text": choice("Text", (), "The column with the texts."),
            "pair": choice(
                "Second text",
                (),
                "For pairs, such as a premise and a hypothesis: the column with the second.",
            ),
            "label": choice("Label", (), "The column with the classes."),
        }
        self.header = check_box("First row is a header", "Whether the first row names the columns.")
        form = QFormLayout(verticalSpacing=4)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setPlaceholderText("choose")
            box.activated.connect(self._on_columns)
            form.addRow(label(box.accessibleName(), "muted"), box)
        self.open_button = button(
            "Open file…",
            self._ask_for_file,
            "A CSV or TSV of texts and labels. You can also drop it on the window.",
        )
        sample = button(
            "Sample", lambda: self.open(SAMPLE), "360 model-written, model-labelled sentences on four topics."
        )
        super().__init__(
            row(label("1  Data", "heading"), None, self.open_button, sample),
            self.file_name,
            self.summary,
            form,
            self.header,
        )
        self.header.clicked.connect(lambda checked: self._read(Columns(header=checked)))
        job.received.connect(self._on_event)
        job.ended.connect(self._on_end)

    def open(self, path: Path) -> None:
        self.path = path
        self.file_name.setText("Starter sample (model-written)" if path == SAMPLE else path.name)
        self._read(Columns())

    def _ask_for_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Texts and labels", "", FILE_FILTER)
        if name:
            self.open(Path(name))

    def _on_columns(self) -> None:
        text, pair, target = (box.currentData() for box in self.boxes.values())
        self._read(replace(self.columns, text=text, pair=pair, label=target))

    def _read(self, columns: Columns) -> None:
        self.columns, self.data, self._table = columns, None, None
        self.summary.setText("Reading…")
        self._job.start(inspect_for_training(self.path, columns))
        self.changed.emit()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TableRead):
            self._table = event.table
        elif isinstance(event, LabelledData):
            self.data = event

    def _on_end(self) -> None:
        table, data = self._table, self.data
        names, found = table.names if table else (), data.columns if data else self.columns
        for role, box in self.boxes.items():
            box.clear()
            if role == "pair":
                box.addItem("none", "")
            for name in names:
                box.addItem(name, name)
            box.setCurrentIndex(box.findData(getattr(found, role) or ""))
            box.setEnabled(table is not None)
        self.header.setEnabled(table is not None or self.columns.header is not None)
        self.header.setChecked(table.has_header if table else bool(self.columns.header))
        rows = table.rows if table else ()
        wide = names.index(found.text) + 1 if found.text in names else len(names)
        self.preview.show_rows(
            ("line", *names), len(rows), lambda n: (str(rows[n].line), *rows[n].cells), wide
        )
        if data:
            balance = listed(
                (f"“{shortened(self, name, 180)}” ({count:,})" for name, count in data.label_counts.items()),
                most=5,
            )
            self.summary.setText(f"{counted(len(data.examples), 'example')}: {balance}")
        else:
            self.summary.setText("Choose the columns below." if table else "This file was not read.")
        self.changed.emit()
