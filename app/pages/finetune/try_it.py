"""Type a text, and see a trained model's answer and the words that mattered."""

import math
from collections.abc import Sequence

from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import column, label
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.text.text_box import TextBox
from app.widgets.text.token_strip import Chip, TokenStrip
from core.jobs.events import Event
from core.jobs.wording import percent
from core.models.config import Head
from core.tasks.registry import TASKS
from core.tasks.requests import TryRequest
from core.tasks.results import Outcome, Tried
from core.tasks.spec import TaskSpec


class TryIt(LiveView):
    def __init__(self, page: Page, picker: ModelPicker) -> None:
        self._picker, self._spec = picker, TASKS["classification"]
        self.text = TextBox("Text to try", "Type a text.", lines=1, max_lines=2)
        self.pair = TextBox("Second text", "", lines=1, max_lines=2)
        self.answer, self.bars = label(role="title", wrap=True), ProbabilityBars("Class probabilities")
        self.chosen = label(role="heading", wrap=True)
        for each in (self.answer, self.chosen):
            each.setMinimumWidth(1)
        self.strip = TokenStrip("Words", max_rows=None)
        self._legend = ShadeLegend("What each word adds", "less", "more", signed=True)
        self._bar_list, self._answer_box = scrolling(self.bars), scrolling(self.answer)
        self._verdict = Card(self.chosen, self._answer_box, self._bar_list)
        content = shares((self._verdict, 2), (Card(self.strip, self._legend, stretch=self.strip), 3))
        super().__init__(page, content, column(self.text, self.pair, spacing=4))
        for signal in (picker.changed, self.text.edited, self.pair.edited):
            signal.connect(self.refresh)

    def suit(self, spec: TaskSpec) -> None:
        """The user's own text is never replaced."""
        untouched = (self.text.text(), self.pair.text()) in (("", ""), self._spec.sample)
        self._spec = spec
        if untouched:
            for box, text in zip((self.text, self.pair), spec.sample, strict=True):
                box.setPlainText(text)
        self.pair.setPlaceholderText(
            "The context." if spec.form.needs_pair else "A second text, for a model of pairs."
        )
        self.pair.setVisible(self._takes_pair())
        self.refresh()

    def _takes_pair(self) -> bool:
        return self._spec.form.captions.pair is not None

    def request(self) -> TryRequest | str:
        text = self.text.text()
        pair = self.pair.text() if self._takes_pair() and self.pair.text().strip() else None
        if self._picker.model is None:
            return "Train a model, or choose a trained one beside the tabs."
        if not text.strip() or (self._spec.form.needs_pair and pair is None):
            return "Type a question and a context." if self._spec.form.needs_pair else "Type a text."
        return TryRequest(self._picker.model, text, pair, self.page.compute, self._spec.name)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Tried)
        outcome, spec = event.outcome, self._spec
        self.bars.set_bars([Bar(*each) for each in outcome.bars])
        sure = "" if outcome.confidence is None else f" ({percent(outcome.confidence)})"
        self.answer.setText(outcome.predicted + sure if outcome.predicted else "No answer")
        self._bar_list.setVisible(bool(outcome.bars))
        self._answer_box.setVisible(not outcome.bars)
        self.chosen.setText(outcome.predicted)
        self.chosen.setVisible(outcome.labels is not None)  # the bars do not show which of them count
        self._verdict.setVisible(spec.head is not Head.TAGGER)
        self._legend.setVisible(bool(event.support))
        self.strip.set_chips(_chips(event, outcome, spans_in_pair=spec.head is Head.SPAN))


def _chips(tried: Tried, outcome: Outcome, *, spans_in_pair: bool) -> Sequence[Chip]:
    largest, chips = max([1e-3, *map(abs, tried.support.values())]), list[Chip]()
    digits = max(2, 1 - math.floor(math.log10(largest)))  # two figures of the largest
    for side, (text, words) in enumerate(
        zip((outcome.example.text, outcome.example.pair or ""), tried.words, strict=False)
    ):
        spans, done = outcome.spans if side == spans_in_pair else (), 0
        chips += [Chip("‖", "special")] * side
        for number, (start, end) in enumerate(words):
            found = next((span for span in spans if span[0] < end and start < span[1]), None)
            value = tried.support.get((side, number))
            if found and start >= done:
                chips.append(
                    Chip(
                        text[found[0] : found[1]],
                        "mask" if len(spans) < len(words) else "tinted",
                        notes=(found[2],),
                    )
                )
                done = found[1]
            elif not found:
                notes = () if value is None else (f"{value:+.{digits}f}" if round(value, digits) else "0",)
                chips.append(
                    Chip(text[start:end], notes=notes, shade=None if value is None else value / largest)
                )
    return chips
