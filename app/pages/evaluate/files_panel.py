"""Opening outputs that were written elsewhere: files that match line by line, or a table."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import Card
from app.widgets.controls import (
    ElidedLabel,
    IconButton,
    as_caption,
    button,
    choice,
    column,
    label,
    menu_button,
    row,
    shortened,
)
from app.widgets.forms.choice_menus import offer_encodings
from app.widgets.forms.file_dialogs import ask_for_file, ask_for_files
from app.widgets.forms.parts import form
from app.widgets.state import Value
from core.data.files.table import Table
from core.data.options import check_encoding
from core.evaluation.ratings.opening import (
    ImportTablesRequest,
    OpenLineFilesRequest,
    ReopenTableRequest,
    RolesChosen,
)
from core.evaluation.ratings.study import Opened, Study
from core.evaluation.roles import Role
from core.jobs.events import Event
from core.jobs.wording import listed

# By the id that workspaces hold: a hint, and a pattern for the names of such files.
_KINDS = {
    "outputs": ("One file for each system", ""),
    "references": ("One file for each reference", r"ref|target|tgt|gold"),
    "inputs": ("Optional, for raters to read", r"src|source|input|prompt"),
}


class FilesPanel(QWidget):
    def __init__(self, state: EvaluationState) -> None:
        super().__init__()
        self._state = state
        self._table: Table | None = None
        self._earlier: Opened | None = None  # what was open when the table came
        self.files: dict[str, list[Path]] = {kind: [] for kind in _KINDS}
        self._opening: dict[str, list[Path]] = {}
        self._read: tuple[dict[str, list[Path]], Study] | None = None
        self._names = {kind: ElidedLabel(role="muted") for kind in _KINDS}
        self.open_button = button("Open", self._open_lines, "Read the files, and score them.", "primary")
        chosen = QFormLayout(verticalSpacing=4)
        for kind, name in self._names.items():
            forget = IconButton("close", f"Forget the {kind}", partial(self._set, kind, []))
            chosen.addRow(
                button(f"{kind.capitalize()}…", partial(self._ask, kind)), row(name, forget, stretch=name)
            )
            self._set(kind, [])
        self.roles: list[QComboBox] = []
        self._roles = form()
        self.apply_button = button(
            "Use these", self._apply_roles, "Read the table again, with these columns."
        )
        self._about = label(
            "A column for each system; or a row for each output or rating, with the system's name.",
            "small",
            wrap=True,
        )
        table = row(
            label("A table", "heading"), None, self.apply_button, button("Choose…", self._ask_for_table)
        )
        self.encoding = menu_button(
            "Encoding", tip="Of the files that this page opens. By default it is guessed."
        )
        offer_encodings(self.encoding.menu(), self, lambda: state.encoding, self._read_again)
        lines = row(label("One text a line", "heading"), None, self.open_button)
        self.setLayout(
            column(
                Card(lines, chosen),
                Card(table, self._about, self._roles),
                row(None, self.encoding),
                None,
                spacing=6,
            )
        )
        self.apply_button.hide()
        state.files.received.connect(self._on_event)
        state.files.started.connect(self._forget_opening)

    @property
    def field(self) -> Value:
        def restore(given: dict[str, list[str]]) -> None:
            for kind in _KINDS:
                self._set(kind, list(map(Path, given[kind][: 1 if kind == "inputs" else None])))

        return Value(lambda: {kind: list(map(str, own)) for kind, own in self.files.items()}, restore)

    @property
    def are_open(self) -> bool:
        """Whether the page's texts are those of the chosen files."""
        return self._state.opened is not None and self._read == (self.files, self._state.opened.study)

    def set_encoding(self, name: str | None) -> None:
        check_encoding(name)
        self._state.encoding = name
        self.encoding.setText(f"Encoding: {as_caption(name)}" if name else "Encoding")

    def _read_again(self, encoding: str | None) -> None:
        self.set_encoding(encoding)
        if self.are_open:
            self._open_lines()
        elif self._table:
            self._state.files.start(ImportTablesRequest([self._table.path], None, encoding))

    def sort_in(self, paths: Sequence[Path]) -> None:
        """Sort files into outputs, references and inputs by their names. They are not opened yet."""
        found: dict[str, list[Path]] = {}
        for path in paths:
            named = (
                kind
                for kind, (_, mark) in _KINDS.items()
                if mark and re.search(rf"(?<![a-z])({mark})", path.name.lower())
            )
            found.setdefault(next(named, "outputs"), []).append(path)
        found["outputs"] = found.get("outputs", []) + found.get("inputs", [])[1:]
        for kind, own in found.items():
            if own:
                self._set(kind, own[:1] if kind == "inputs" else own)

    def _ask(self, kind: str) -> None:
        paths = (
            list(filter(None, [ask_for_file(self, kind.capitalize())]))
            if kind == "inputs"
            else ask_for_files(self, kind.capitalize())
        )
        if paths:
            self._set(kind, paths)

    def _set(self, kind: str, paths: list[Path]) -> None:
        self.files[kind] = paths
        self._names[kind].setText(listed((path.name for path in paths), 20) or _KINDS[kind][0])
        self.open_button.setEnabled(bool(self.files["outputs"]))

    def _open_lines(self) -> None:
        outputs, references, inputs = self.files.values()
        self._state.files.start(
            OpenLineFilesRequest(outputs, references, next(iter(inputs), None), self._state.encoding)
        )
        self._opening = dict(self.files)

    def _forget_opening(self) -> None:
        self._opening = {}

    def _ask_for_table(self) -> None:
        if path := ask_for_file(self, "A table of outputs or ratings"):
            self._state.files.start(ImportTablesRequest([path], self._state.opened, self._state.encoding))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Opened) and self._opening:
            self._read = self._opening, event.study
        if not isinstance(event, RolesChosen) or event.table is self._table:
            return
        self._table, self._earlier, self.roles = event.table, self._state.opened, []
        while self._roles.rowCount():
            self._roles.removeRow(0)
        for name, role in zip(event.table.names, event.roles, strict=True):
            box = choice(name, Role, f"What the column “{name}” holds.")
            box.setCurrentText(role)
            self._roles.addRow(label(shortened(self, name, 150), "muted"), box)
            self.roles.append(box)
        self._about.setText(f"What each column of {event.table.path.name} holds:")
        self._about.setMinimumWidth(1)
        self.apply_button.show()

    def _apply_roles(self) -> None:
        if self._table:
            roles = tuple(Role(box.currentText()) for box in self.roles)
            self._state.files.start(ReopenTableRequest(self._table, roles, self._earlier))
