"""Type a text, and see a classifier's probabilities."""

from PySide6.QtWidgets import QSizePolicy, QWidget

from app.widgets.cards import Card, Results, scrolling
from app.widgets.controls import column, row
from app.widgets.model_picker import ModelPicker
from app.widgets.page import Page
from app.widgets.probability_bars import Bar, ProbabilityBars
from app.widgets.text_box import TextBox
from core.jobs.events import Event
from core.models.catalogue import Need
from core.models.config import Head
from core.tasks.requests import Classified, ClassifyRequest


class TryIt(QWidget):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page
        self.picker = ModelPicker(page.context, Need(head=Head.CLASSIFIER))
        self.picker.setAccessibleName("Classifier")
        self.text = TextBox("Text to classify", "Type a sentence.", lines=2, max_lines=3)
        self.text.setPlainText("We missed the last ferry and had to find a hostel by the harbour.")
        self.pair = TextBox(
            "Second text", "A second text, if the model was trained on pairs.", lines=1, max_lines=2
        )
        self.bars = ProbabilityBars("Class probabilities")
        self.results = Results(Card(scrolling(self.bars)))
        halves = row()
        self.text.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        halves.addLayout(column(self.picker, self.text, self.pair, stretch=self.text), 1)
        halves.addWidget(self.results, 1)
        self.setLayout(column(self.picker.banner, halves, stretch=halves))

        self.job = page.slot()
        self.job.received.connect(self._on_event)
        self.job.failed.connect(lambda: self.results.show_hint("There is no answer: see the message above."))
        for signal in (self.picker.changed, self.text.edited, self.pair.edited):
            signal.connect(self._classify)
        self._classify()

    def _classify(self) -> None:
        model, text, pair = self.picker.model, self.text.text(), self.pair.text()
        if model and text.strip():
            self.job.start(
                ClassifyRequest(model, text, pair if pair.strip() else None, self._page.device).run()
            )
            return
        self.job.cancel()
        self._page.notices.clear(self.job)
        self.results.show_hint("Type a sentence." if model else "Train a model, or choose an earlier run.")

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Classified):
            ranked = sorted(event.probabilities, key=lambda pair: -pair[1])
            self.bars.set_bars([Bar(name, probability) for name, probability in ranked])
            self.results.show_view()
