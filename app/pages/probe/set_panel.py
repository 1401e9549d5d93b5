"""The test set: typed in an editor, or read from files and shown as a table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QMenu, QSizePolicy, QStackedWidget

from app.pages.probe.examples import EXAMPLES, SYNTAX
from app.widgets.cards import Card
from app.widgets.controls import as_caption, as_tooltip, button, confirm, empty_menu, label, menu_button, row
from app.widgets.forms.choice_menus import fill_choices, fill_encodings, split_captions
from app.widgets.forms.file_dialogs import ask_for_files
from app.widgets.forms.set_sources import source_title, starter_set
from app.widgets.page import Page
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from core.data.files.named_splits import SplitsFound
from core.data.options import SEPARATORS
from core.data.probe_sets.items import ALTERNATIONS, ROLES, ProbeSet, SetKind, SetSource
from core.data.probe_sets.lines import as_lines, read_lines
from core.jobs.events import Event, Notice
from core.lanes import Lane
from core.probing.sets.requests import OpenSetRequest
from core.probing.sets.results import SetRead

_PAUSE_MILLISECONDS = 500
_MOST_TO_EDIT = 2000
_HEADINGS = {
    SetKind.PAIRS: ("Acceptable", "Not"),
    SetKind.CLOZE: ("Text", "Answers"),
    SetKind.SENTENCES: ("Sentence",),
}


class SetPanel(Card):
    changed = Signal()  # of `probe_set`

    def __init__(self, page: Page) -> None:
        self._page, self.source = page, starter_set()
        self.probe_set: ProbeSet | None = None
        self.editor = TextBox("Test set", SYNTAX)
        self.editor.setToolTip(as_tooltip(SYNTAX))
        self.editor.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.editor.setProperty("role", "compact")
        self.editor.setPlainText(self.source.text)
        self.table, self._forms = TableView("The set's items", grows=False), QStackedWidget()
        for form in (self.editor, self.table):
            self._forms.addWidget(form)
        self.about = label(role="small", wrap=True)
        self.about.setMinimumWidth(1)
        self.menu_button = menu_button("Set", tip="Open files or an example, and choose how they are read.")
        self.menu_button.menu().aboutToShow.connect(self._fill_menu)
        self.edit_button = button(
            "Edit", self._edit, "Copy the items into the editor. The files stay as they are."
        )
        self.edit_button.hide()
        opening = button("Open…", self._ask_for_files, "BLiMP's files, a table, or lines as in the editor.")
        super().__init__(
            row(opening, self.menu_button, self.edit_button, None),
            self._forms,
            self.about,
            stretch=self._forms,
        )
        self._names: Sequence[str] = ()
        self._splits: Mapping[str, int] = {}
        self.job = page.slot(Lane.DOWNLOADS)
        self.job.received.connect(self._on_event)
        for signal in (self.job.failed, self.job.cancelled):
            signal.connect(lambda: self._show(None))
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self._read)
        self.editor.edited.connect(self._on_edit)
        self._read()

    def open(self, source: SetSource) -> None:
        self.source = source
        with QSignalBlocker(self.editor):
            if source.text != self.editor.text():
                self.editor.set_text(source.text)
        self._forms.setCurrentWidget(self.table if source.files else self.editor)
        self.edit_button.setVisible(bool(source.files))
        self._show(None)
        self._read()

    def open_files(self, paths: Sequence[Path]) -> None:
        """The typed text is kept, behind the table."""
        if paths:
            self._names = ()
            self.open(
                SetSource(tuple(path.absolute() for path in paths), self.source.text, limit=self.source.limit)
            )

    def _ask_for_files(self) -> None:
        self.open_files(ask_for_files(self, "Minimal pairs, cloze items or sentences"))

    def _on_edit(self) -> None:
        if self.editor.text() != self.source.text:
            self.source = replace(self.source, text=self.editor.text())
            self._pause.start()

    def _read(self) -> None:
        self._pause.stop()
        self._splits = {}
        if self.source.files or self.source.text.strip():
            self.about.setText("Reading…")
            self.job.start(OpenSetRequest(self.source))
        else:
            self.job.cancel()
            self._page.notices.clear(self.job)
            self._show(None)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SetRead):
            self._names = event.probe_set.names
            self._show(event.probe_set)
        elif isinstance(event, SplitsFound):
            self._splits = event.sizes

    def _show(self, probe_set: ProbeSet | None) -> None:
        self.probe_set, limit = probe_set, self.source.limit
        items, title = probe_set.items if probe_set else (), source_title(self.source)
        taken = f", at most {limit:,} from each file" if limit else ""
        self.about.setText(f"{title}: {probe_set}{taken}" if probe_set else title)
        names = _HEADINGS[probe_set.kind] if probe_set else ()

        def cells(place: int) -> Sequence[str]:
            item = items[place]
            return (*item.texts, " | ".join(item.answers))[: len(names)]

        self.table.show_rows(names, len(items), cells, range(len(names)))
        self.edit_button.setEnabled(probe_set is not None)
        self.changed.emit()

    def _edit(self) -> None:
        self._page.notices.clear(self)
        items = self.probe_set.items if self.probe_set else ()
        if len(items) > _MOST_TO_EDIT:
            advice = "Edit the files, or take fewer (Set › Items from each file)."
            self._page.notices.add(self, Notice(f"The editor takes {_MOST_TO_EDIT:,} items. {advice}"))
            return
        text = as_lines(items)
        if [each[:3] for each in read_lines(text.split("\n"), "", "")] != [each[:3] for each in items]:
            # A sentence holds a mark of the editor's own, such as a bar.
            names = ("good", "bad") if len(items[0].texts) > 1 else ("text",)
            records = (
                dict(zip(names, each.texts, strict=True), group=each.group)
                | ({"answers": each.answers} if each.answers else {})
                for each in items
            )
            text = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        replace_typed = partial(self.open, SetSource(text=text))
        if self.source.text.strip() in ("", text, starter_set().text, *map(str.strip, EXAMPLES.values())):
            replace_typed()
        else:
            confirm(
                self, "These items will take the place of the set that you typed.", "Replace", replace_typed
            )

    def _fill_menu(self) -> None:
        menu, source = self.menu_button.menu(), self.source
        empty_menu(menu)
        if source.files:
            menu.addAction("Back to the typed set", partial(self.open, SetSource(text=source.text)))
        for title, text in {"Minimal pairs": starter_set().text, **EXAMPLES}.items():
            menu.addAction(f"Example: {title.lower()}", partial(self.open, SetSource(text=text)))
        menu.addSeparator()
        limits: dict[int | None, str] = {
            None: "All",
            **{count: f"{count:,}" for count in (1, 5, 20, 100, 500, 2000)},
        }
        fill_choices(menu.addMenu("Items from each file"), limits, source.limit, self._limit)
        self._offer_reading(menu.addMenu("Read as"))

    def _limit(self, limit: int | None) -> None:
        self.open(replace(self.source, limit=limit))

    def _offer_reading(self, menu: QMenu) -> None:
        source, reading = self.source, self.source.reading

        def choose(role: str, name: str | None) -> None:
            columns = {each: own for each, own in source.columns.items() if each != role}
            self.open(replace(source, columns=columns | ({role: name} if name else {})))

        def read(option: str, value: object) -> None:
            self.open(replace(source, reading=replace(reading, **{option: value})))  # type: ignore[arg-type]

        # A table that was refused has given no names, so its columns go by number.
        names = {name: as_caption(name) for name in self._names[:60]} or {
            str(n): f"Column {n}" for n in range(1, 10)
        }
        guess: dict[Any, str] = {None: "Guess"}
        for role in ROLES:
            own = menu.addMenu(f"{role.capitalize()} column")
            fill_choices(own, guess | names, source.columns.get(role), partial(choose, role))
        if self._splits:
            fill_choices(
                menu.addMenu("Split"), split_captions(self._splits), reading.split, partial(read, "split")
            )
        alternations: dict[str | None, str] = {None: "No"}
        fill_choices(
            menu.addMenu("Pairs on alternate lines"),
            alternations | ALTERNATIONS,
            source.alternate,
            lambda alternate: self.open(replace(source, alternate=alternate)),
        )
        headers = guess | {True: "Names the columns", False: "Is an item"}
        fill_choices(menu.addMenu("First row"), headers, reading.header, partial(read, "header"))
        separators = guess | {name: name.capitalize() for name in SEPARATORS}
        fill_choices(menu.addMenu("Separator"), separators, reading.separator, partial(read, "separator"))
        if source.files:
            fill_encodings(menu.addMenu("Encoding"), self, reading.encoding, partial(read, "encoding"))
