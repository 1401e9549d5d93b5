"""Every word, shaded by how improbable the model finds it when it is masked."""

import math
from dataclasses import replace
from typing import Any

from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, label, row
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.table_view import TableView
from app.widgets.text.token_strip import Chip, TokenStrip
from core.jobs.events import Event
from core.jobs.wording import percent
from core.probing.cloze import Cloze
from core.probing.requests import SurpriseRequest
from core.probing.results import Surprise, WordScore
from core.text.words import shown_text

_SURPRISAL = Series("", 0, symbols=True)
_DARKEST = math.log(1e-4)


class SurpriseView(MaskingView):
    needs_mask = shows_one_mask = False

    def __init__(self, state: MaskingState) -> None:
        self.strip, self.table = TokenStrip("Words by surprise", max_rows=None), TableView("Most surprising")
        self.summary = ElidedLabel(role="small")
        self.summary.setAccessibleName("Summary")
        footer = row(self.summary, ShadeLegend("Probability", "100%", "0.01%"), stretch=self.summary)
        ranking = Card(label("Most surprising first", "heading"), self.table)
        self.plot = LinePlot("Word", "−log p")
        self.plot.set_series([_SURPRISAL])
        left = shares((Card(self.strip, footer, stretch=self.strip), 4), (Card(self.plot), 7), across=False)
        super().__init__(state, shares((left, 2), (ranking, 1)))
        self.strip.pointed.connect(lambda index: self.plot.mark_x(None if index is None else index + 1))
        self._order: list[int] = []
        self.table.row_chosen.connect(lambda index: self.strip.light([self._order[index]]))

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> SurpriseRequest:
        return replace(SurpriseRequest(**asked), passage=replace(cloze.passage, hidden=()))

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Surprise)
        words, scores = [shown_text(event.passage.text[slice(*span)]) for span in event.words], event.scores
        waiting = [Chip(word, notes=("…",)) for word in words[len(scores) :]]
        chips = [*map(_chip, words, scores), *waiting]
        for index in event.unknown:
            chips[index] = Chip(
                words[index], "marked", "The model cannot spell it, so it is left out.", ("unknown",)
            )
        self.strip.set_chips(chips)
        known = {
            index: each.log_probability for index, each in enumerate(scores) if index not in event.unknown
        }
        self.plot.set_x_range(1, max(2, len(words)))
        self.plot.set_points(_SURPRISAL, [index + 1 for index in known], [-value for value in known.values()])
        self.plot.set_table(
            ("Place", "Word", "−log p"), [(index + 1, words[index], -value) for index, value in known.items()]
        )
        self._order = order = sorted(known, key=known.__getitem__)
        self.table.show_rows(
            ("Word", "log p", "Expected"),
            len(order),
            lambda rank: (
                words[order[rank]],
                f"{scores[order[rank]].log_probability:.2f}",
                scores[order[rank]].expected,
            ),
            wide=range(3),
        )
        self.summary.setText(
            f"Masking each word in turn: {len(scores):,} of {len(words):,}"
            if waiting
            else f"Pseudo-perplexity {event.pseudo_perplexity:,.1f}, with each word masked in turn"
        )


def _chip(word: str, score: WordScore) -> Chip:
    tip = f"log-probability {score.log_probability:.2f}. The model would have begun with “{score.expected}”."
    chance = percent(math.exp(score.log_probability))
    return Chip(word, tip=tip, notes=(chance,), shade=score.log_probability / _DARKEST)
