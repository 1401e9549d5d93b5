"""Choosing the text to pre-train on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog

from app.widgets.cards import Card
from app.widgets.controls import (
    ElidedLabel,
    as_caption,
    as_tooltip,
    button,
    choice,
    label,
    menu_button,
    row,
    shortened,
)
from app.widgets.forms.choice_menus import offer_encodings
from app.widgets.forms.parts import form
from app.widgets.page import Page
from app.widgets.state import Value
from app.widgets.table_view import TableView
from core.data.catalogue import DataFetched, FetchDataRequest, public_sets
from core.data.corpora.corpus import MANUAL
from core.data.corpora.documents import Source, Survey, SurveyCorpusRequest
from core.data.corpora.paragraphs import DIVISIONS
from core.data.examples import UNKNOWN
from core.jobs.events import Event, Notice
from core.jobs.wording import counted, file_size, short_count
from core.lanes import Lane
from core.training.pretraining.requests import PretrainRequest


class CorpusPanel(Card):
    """`survey` is None while the corpus cannot be used. `preview` is for the page to place."""

    changed = Signal()

    def __init__(self, page: Page) -> None:
        self.source = Source()
        self.validation: tuple[Path, ...] = ()
        self.validation_share = PretrainRequest.validation_share
        self.survey: Survey | None = None
        self._page, self._job, self._fetch = page, page.slot(Lane.DOWNLOADS), page.slot(Lane.DOWNLOADS)
        self.name = ElidedLabel()
        self.summary = label(role="small", wrap=True)
        self._credit = ElidedLabel(role="small")
        self.division = choice(
            "Documents", DIVISIONS.values(), "What begins a document. Pairs and passages stay within one."
        )
        self.sources = menu_button(
            "More", tip="A folder, public texts, the text that comes with Python, and the encoding."
        )
        self._fill_menu()
        self.validation_button = menu_button(
            "",
            [("Hold out whole documents", self._hold_out), ("Separate files…", self._ask_for_validation)],
            "Text that is not trained on. It draws the validation curves and picks the best checkpoint.",
        )
        self.validation_button.setAccessibleName("Validation")
        self.table = TableView("The corpus's first sentences", grows=False)
        self._layout = ElidedLabel(role="small")
        self.preview = Card(self._layout, self.table)
        open_button = button(
            "Open files…", self._ask_for_files, "You can also drop files or a folder on the window."
        )
        super().__init__(
            row(label("2  Corpus", "heading"), None, open_button, self.sources),
            self.name,
            self.summary,
            self._credit,
            form(self.division, self.validation_button),
        )
        self.summary.setMinimumWidth(1)
        self.division.activated.connect(
            lambda index: self._read(replace(self.source, division=list(DIVISIONS)[index]))
        )
        self._job.received.connect(self._on_event)
        self._job.ended.connect(self._on_end)
        self._fetch.received.connect(self._on_fetched)
        self._fetch.failed.connect(self._fall_back)

    @property
    def unusable(self) -> bool:
        return self.survey is None and not self._job.busy

    def open(self, source: Source, validation: Sequence[Path] = (), credit: str = "") -> None:
        self._fetch.cancel()
        self._page.notices.clear(self._fetch)
        self._credit.setText(credit)
        self._credit.setVisible(bool(credit))
        self._set_validation(validation)
        self._read(source)

    @property
    def field(self) -> Value:
        def stored() -> dict[str, object]:
            files, validation = (list(map(str, paths)) for paths in (self.source.paths, self.validation))
            encoding = {"encoding": self.source.encoding} if self.source.encoding else {}
            return {"files": files, "documents": self.source.division, "validation": validation, **encoding}

        def restore(given: dict[str, Any]) -> None:
            division = given.get("documents", "auto")
            if division not in DIVISIONS:
                raise ValueError(division)
            self.open(
                Source(tuple(map(Path, given["files"])), division, given.get("encoding")),
                list(map(Path, given.get("validation", ()))),
            )

        return Value(stored, restore)

    def _fill_menu(self) -> None:
        menu = self.sources.menu()
        menu.setToolTipsVisible(True)
        menu.addAction("A folder of text files…", self._ask_for_folder)
        menu.addSeparator()
        for each in (each for each in public_sets() if "mlm" in each.tasks):
            size = file_size(sum(file.bytes for file in each.files))
            action = menu.addAction(
                f"{as_caption(each.title)}\t{size} · {each.licence}", partial(self._download, each.name)
            )
            action.setToolTip(as_tooltip(each.credit))
        menu.addAction(f"{MANUAL}\tneeds no network", lambda: self.open(Source()))
        menu.addSeparator()
        offer_encodings(
            menu.addMenu("Encoding"),
            self,
            lambda: self.source.encoding,
            lambda name: self._read(replace(self.source, encoding=name)),
        )

    def _download(self, name: str) -> None:
        self._fetch.start(FetchDataRequest(name))

    def _on_fetched(self, event: Event) -> None:
        if isinstance(event, DataFetched):
            self.open(Source((event.train,)), [event.validation] if event.validation else [], event.credit)

    def _fall_back(self) -> None:
        if self.survey is None and not self._job.busy:
            self._set_validation(())
            self._read(Source())
        self._page.notices.add(self._fetch, Notice(f"Meanwhile, the corpus is {self.source.title}.", False))

    def _ask_for_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Text to pre-train on")[0]:
            self.open(Source(tuple(map(Path, names))))

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "A folder of text files"):
            self.open(Source((Path(name),)))

    def _ask_for_validation(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Validation text")[0]:
            self._set_validation(list(map(Path, names)))

    def _hold_out(self) -> None:
        self.validation_share = PretrainRequest.validation_share
        self._set_validation(())

    def _set_validation(self, paths: Sequence[Path]) -> None:
        self.validation = tuple(paths)
        name = (
            shortened(self, Source(self.validation).title, 130)
            if paths
            else f"{self.validation_share:.0%} held out"
        )
        self.validation_button.setText(as_caption(name))

    def _read(self, source: Source) -> None:
        self.source, self.survey = source, None
        self.name.setText(source.title)
        self.summary.setText("Reading…")
        self.division.setCurrentIndex(list(DIVISIONS).index(source.division))
        self.division.setEnabled(bool(source.paths))
        self._job.start(SurveyCorpusRequest(source))
        self.changed.emit()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Survey):
            self.survey = event

    def _on_end(self) -> None:
        survey = self.survey
        rows = survey.sentences() if survey else []
        self.summary.setText(
            f"{counted(len(survey.sizes), 'document')} · {short_count(survey.characters)} characters"
            if survey
            else "This corpus was not read."
        )
        self._layout.setText(f"The first sentences. {survey.layout}" if survey else "")
        self.table.show_rows(
            ("Document", "Sentence"),
            len(rows),
            lambda n: (str(rows[n][0]), rows[n][1].replace(UNKNOWN, "<unk>")),
            1,
        )
        self.changed.emit()
