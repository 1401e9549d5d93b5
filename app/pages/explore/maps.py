"""The map of the sentence vectors, what it is coloured by, and the same texts under static vectors."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QWidget

from app.pages.explore.example_map import ExampleMap
from app.pages.explore.open_texts import OpenTexts
from app.pages.explore.topics import TopicsView
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, check_box, choice, holder, named, row, shortened
from app.widgets.live_view import LiveView
from app.widgets.state import Fields, Value
from core.audit.results import Mapped
from core.exploring.columns import groups_in
from core.exploring.requests import DrawMapRequest
from core.jobs.events import Event

_COLUMN = "column:"


class MapView(LiveView):
    shows, works_unseen = Mapped, True

    def __init__(self, texts: OpenTexts, *, is_static: bool) -> None:
        self._texts, self._is_static, self.plot = texts, is_static, ExampleMap()
        self.points: NDArray[np.floating] | None = None
        title = "Static token vectors, averaged" if is_static else "Sentence vectors"
        super().__init__(texts.page, Card(ElidedLabel(title, "small"), self.plot, stretch=self.plot))
        texts.opened.connect(self._on_opened)

    def _on_opened(self) -> None:
        self.points = None
        self.start_over()

    def request(self) -> DrawMapRequest | str:
        return self._texts.ask(DrawMapRequest, is_static=self._is_static)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Mapped)
        self.points = event.points


class Maps(QWidget):
    """Its `tools` are for the page to place."""

    selected = Signal(object)  # the places of the texts in a region

    def __init__(self, texts: OpenTexts, topics: TopicsView) -> None:
        super().__init__()
        self._texts, self._topics, self._colour_by, self._is_stale = texts, topics, "topic", False
        self._lit: Mapping[str, Sequence[int]] = {}
        self.sentences, self.static = self._views = [MapView(texts, is_static=each) for each in (False, True)]
        self.colour = choice("Colour", (), "What the map's colours and names show.")
        self.colour.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.colour.setMinimumContentsLength(13)
        self.shows_static = check_box(
            "Static vectors", "Also map the texts as word2vec would see them: each word has one vector."
        )
        self.tools = holder(row(named(self.colour), self.shows_static))
        self.setLayout(shares((self.sentences, 1), (self.static, 1)))
        self.static.hide()
        self.shows_static.toggled.connect(self.static.setVisible)
        self.colour.activated.connect(lambda: self._choose(self.colour.currentData()))
        for view in self._views:
            view.answered.connect(self._draw)
            view.plot.selected.connect(self.selected)
        topics.answered.connect(lambda: self._draw() if self.colour.currentData() == "topic" else None)
        texts.changed.connect(lambda: self._draw() if self._colour_by == "label" else None)
        texts.opened.connect(self._on_opened)
        texts.highlighted.connect(self._light_up)

    def fields(self) -> Fields:
        return {"colour": Value(lambda: self._colour_by, self._choose), "static": self.shows_static}

    def _on_opened(self) -> None:
        table = self._texts.decided.data.table if self._texts.is_open else None
        read = self._texts.decided.data.found.columns if table else ()
        self._lit = {}
        self.colour.clear()
        self.colour.addItem("Topic", "topic")
        self.colour.addItem("Label", "label")
        for name in (each for each in (table.names if table else ()) if each not in read):
            self.colour.addItem(f"Column “{shortened(self, name, 140)}”", _COLUMN + name)
        self._choose(self._colour_by)

    def _choose(self, colour_by: str) -> None:
        self._colour_by = colour_by
        self.colour.setCurrentIndex(max(0, self.colour.findData(colour_by)))
        self._draw()

    def _groups(self) -> Sequence[str]:
        data, by, found = self._texts.decided.data, self.colour.currentData(), self._topics.found
        if by.startswith(_COLUMN):
            return groups_in(data, by.removeprefix(_COLUMN))
        if by == "label":
            return list(map(self._texts.label_at, range(len(data.examples))))
        names = {each.id: each.name for each in found.topics} if found else {}
        return (
            [names.get(each or 0, "") for each in found.assignments] if found else [""] * len(data.examples)
        )

    def _draw(self) -> None:
        self._is_stale = not self.isVisible()
        drawn = [(view.plot, view.points) for view in self._views if view.points is not None]
        if drawn and self._texts.is_open and not self._is_stale:
            groups = self._groups()
            for plot, points in drawn:
                plot.show_points(points, groups)
            self._light_up(self._lit)

    def _light_up(self, lit: Mapping[str, Sequence[int]]) -> None:
        self._lit = lit
        for view in self._views:
            if view.points is view.plot.points:
                view.plot.light_up(lit)

    def showEvent(self, event: QShowEvent) -> None:
        if self._is_stale:
            self._draw()
