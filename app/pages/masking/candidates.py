"""The user's own words for a mask, ranked."""

import math
from typing import Any

from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import ElidedLabel, line_edit, named
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.table_view import TableView
from core.jobs.events import Event
from core.jobs.wording import percent
from core.probing.cloze import Cloze
from core.probing.requests import CandidatesRequest
from core.probing.results import CandidatesScored
from core.text.quoting import read_list

_COLUMNS = ("Candidate", "Pieces", "Probability", "log p", "For each piece")


class CandidatesView(MaskingView):
    def __init__(self, state: MaskingState) -> None:
        self.words = line_edit(
            "Candidates",
            "Words or phrases, with commas between them",
            "bus, taxi, night train, rickshaw, weather",
            "Put a candidate with a comma in quotes. Each is scored by the chain rule: "
            "log P = Σ log P(piece | the pieces before it, with the later ones masked).",
        )
        self.bars, self.table = ProbabilityBars("Candidates", clickable=True), TableView("Scores")
        self.heading = ElidedLabel(role="heading")
        ranking = scrolling(self.bars)
        note = "More pieces mean a lower probability, so the mean for each piece is given too."
        content = shares(
            (Card(self.heading, ranking), 2),
            (Card(self.table, ElidedLabel(note, "small")), 3),
        )
        super().__init__(state, content, named(self.words))
        self._scored: CandidatesScored | None = None
        self.words.textChanged.connect(self.refresh)
        self.bars.activated.connect(self._fill_in)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> CandidatesRequest | str:
        words = tuple(filter(None, map(str.strip, read_list(self.words.text()))))
        return CandidatesRequest(**asked, candidates=words) if words else "Type some candidates above."

    def show_result(self, event: Event) -> None:
        assert isinstance(event, CandidatesScored)
        self._scored, scores = event, event.scores
        weights = [math.exp(each.log_probability - scores[0].log_probability) for each in scores]
        hidden = None if event.gap.typed else event.passage.text[slice(*event.gap.span)].strip()
        self.heading.setText(f"Shares, in place of “{event.passage.text[slice(*event.gap.span)]}”")
        self.bars.set_bars(
            [
                Bar(each.text, weight / sum(weights), str(rank), each.text == hidden, "Click to fill it in.")
                for rank, (each, weight) in enumerate(zip(scores, weights, strict=True), 1)
            ]
        )
        rows = [
            (
                each.text,
                " ".join(each.labels),
                percent(math.exp(each.log_probability)),
                f"{each.log_probability:.2f}",
                f"{each.log_probability / len(each.pieces):.2f}",
            )
            for each in scores
        ]
        self.table.show_rows(_COLUMNS, len(rows), rows.__getitem__, wide=1)

    def _fill_in(self, index: int) -> None:
        if self._scored:
            scored = self._scored
            self.state.fill_in(scored.passage, [(scored.gap.span, scored.scores[index].text)])
