"""One query, ranked by meaning, by words and by both."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtGui import QShowEvent

from app.pages.explore.open_texts import OpenTexts
from app.pages.explore.text_lists import TextActions
from app.widgets.cards import shares
from app.widgets.controls import column, named, row
from app.widgets.live_view import LiveView
from app.widgets.option_controls import Controls
from app.widgets.table_view import TableView
from core.exploring.requests import SearchRequest
from core.exploring.results import Found, Hit, Way
from core.jobs.events import Event

_WAYS: dict[Way, tuple[str, str]] = {
    "meaning": ("By meaning", "Cosine"),
    "words": ("By words", "BM25"),
    "both": ("By both", "Fused"),
}
_EXAMPLE = "the thing came in bits"


class SearchView(LiveView):
    shows = Found

    def __init__(self, texts: OpenTexts) -> None:
        self._texts, self.controls = texts, Controls(SearchRequest)
        self.query, self.top = self.controls.line("query", _EXAMPLE), self.controls.whole("top", 20)
        self.query.setClearButtonEnabled(True)
        self.tables = {way: TableView(title, grows=False) for way, (title, _) in _WAYS.items()}
        self.tools = TextActions(texts)
        self.by: Way = "meaning"
        self._hits: Mapping[str, Sequence[Hit]] = {}
        for way, table in self.tables.items():
            table.wrap_lines(3)
            table.selectionModel().selectionChanged.connect(partial(self._choose, way))
        lists = shares(*((table, 1) for table in self.tables.values()))
        line = named(self.query)
        super().__init__(
            texts.page,
            column(lists, self.tools, stretch=lists, spacing=4),
            row(line, named(self.top), stretch=line),
        )
        for signal in self.controls.signals:
            signal.connect(self.refresh)
        texts.opened.connect(self._on_opened)

    def _on_opened(self) -> None:
        self._hits = {}
        self.start_over()

    @property
    def places(self) -> dict[str, list[int]]:
        return {way: [hit.example - 1 for hit in hits] for way, hits in self._hits.items()}

    def request(self) -> SearchRequest | str:
        if not self.query.text().strip():
            self._hits = {}
            self._highlight()
            return "Type a few words, or a whole text."
        return self._texts.ask(SearchRequest, **self.controls.read())

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Found)
        self._hits = event.rankings
        for way, (title, score) in _WAYS.items():
            hits = event.rankings[way]
            cells = [(self._texts.title_at(hit.example - 1) + (hit.passage or hit.text),) for hit in hits]
            tips = [f"{score}: {hit.score:.3f}" for hit in hits]
            self.tables[way].show_rows(
                [title if hits else f"{title}: none"], len(hits), cells.__getitem__, 0, tips
            )
        self.tools.follow(None, ())
        self.tables[self.by if self.places[self.by] else "both"].mark_row(0)
        self._highlight()

    def _choose(self, way: Way, *_: object) -> None:
        if self.tables[way].selectionModel().hasSelection():
            self.by = way
            for other in (each for each in self.tables.values() if each is not self.tables[way]):
                other.clearSelection()
            self.tools.follow(self.tables[way], self.places[way], [hit.passage for hit in self._hits[way]])

    def _highlight(self) -> None:
        self._texts.highlighted.emit(
            {title: self.places[way] for way, (title, _) in list(_WAYS.items())[:2] if self.places}
        )

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._highlight()
