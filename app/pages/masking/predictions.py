"""Every mask's predictions: each by itself, or all filled jointly."""

import math
from typing import Any

from PySide6.QtWidgets import QStackedWidget

from app.pages.masking.mask_card import MaskCard
from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import Card, CardGrid, scrolling, shares
from app.widgets.controls import ElidedLabel, IdChoice, holder, named, row
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.table_view import TableView
from core.jobs.events import Event
from core.jobs.wording import counted, percent
from core.probing.cloze import Cloze
from core.probing.requests import FillMaskRequest
from core.probing.results import JointlyFilled, MaskResult, MasksFilled
from core.text.corruption import Shown

_MOST_CARDS = 4
_COLUMNS = ("Mask", "Was", "Its rank", "The model saw", "Predicted", "Probability", "Recovered")
_LEFT_ONLY = "A decoder reads up to each mask, with the hidden word or its best guess at any earlier one."
_HOW = {
    (False, False): "Each mask is predicted without knowing what fills the others.",
    (False, True): "Each span may be of any length, and follows the best filling of those before it.",
    (True, False): "A beam fills the masks from left to right, each knowing the choices before it.",
    (True, True): "A beam writes all the spans in turn, each of any length.",
}


class PredictionsView(MaskingView):
    shows_one_mask = False

    def __init__(self, state: MaskingState) -> None:
        self.mode = IdChoice(
            "Fill masks",
            {"independent": "independently", "joint": "jointly"},
            "Independent predictions come from one pass, and may not fit together. Joint ones maximise "
            "P(first) × P(second | first) × …",
        )
        self.how = ElidedLabel(role="muted")
        self.grid = CardGrid(lambda _: MaskCard(state, scrolls=False), min_width=260)
        self.table, self.card, self.tally = TableView("Masks"), MaskCard(state), ElidedLabel(role="heading")
        self.joint = ProbabilityBars("Joint fillings", clickable=True)
        self.joint_title = ElidedLabel(role="heading")
        joint_list = scrolling(self.joint)
        self._many = holder(shares((Card(self.tally, self.table), 2), (self.card, 1)))
        self._together = Card(self.joint_title, joint_list, stretch=joint_list)
        self._forms = QStackedWidget()
        for form in (self.grid, self._many, self._together):
            self._forms.addWidget(form)
        super().__init__(state, self._forms, row(named(self.mode), self.how, stretch=self.how, spacing=12))
        self._filled: MasksFilled | None = None
        self._jointly: JointlyFilled | None = None
        self.mode.currentIndexChanged.connect(self.refresh)
        self.table.row_chosen.connect(self._show_row)
        self.joint.activated.connect(self._fill_all)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> FillMaskRequest:
        joint = bool(self.mode.currentIndex())
        self.how.setText(_LEFT_ONLY if cloze.left_only and not joint else _HOW[joint, cloze.fills_spans])
        return FillMaskRequest(**asked, top=self.state.top, joint=joint)

    def show_result(self, event: Event) -> None:
        if isinstance(event, JointlyFilled):
            self._show_joint(event)
        elif isinstance(event, MasksFilled):
            self._filled = event
            swapped = any(blank.shown is not Shown.MASK for blank in event.cloze.blanks)
            if (
                len(event.per_mask) > _MOST_CARDS
                or swapped
                or any(each.draw for each in event.cloze.passage.hidden)
            ):
                self._show_table(event)
                return
            for index, card in enumerate(self.grid.set_count(len(event.per_mask))):
                card.show_mask(f"Mask {index + 1}", event.cloze.passage, event.per_mask[index])
            self._forms.setCurrentWidget(self.grid)

    def _show_table(self, filled: MasksFilled) -> None:
        blanks = {blank.position: blank for blank in filled.cloze.blanks}

        def cells(index: int) -> list[str]:
            mask = filled.per_mask[index]
            best, original, blank = mask.predictions[0], mask.original, blanks[mask.gap.positions[0]]
            how = {Shown.MASK: "", Shown.RANDOM: " (random)", Shown.KEPT: " (kept)"}[blank.shown]
            return [
                str(index + 1),
                original.label if original else "",
                f"{original.rank:,}" if original and original.rank else "",
                "a sentinel" if filled.cloze.fills_spans else blank.stand_in.label + how,
                best.label,
                percent(best.probability),
                "" if original is None else "✓ yes" if _recovered(mask) else "✗ no",
            ]

        known = [mask for mask in filled.per_mask if mask.original]
        self.tally.setText(
            f"Recovered {sum(map(_recovered, known)):,} of {len(known):,}"
            if known
            else counted(len(filled.per_mask), "mask")
        )
        current = min(max(0, self.table.currentIndex().row()), len(filled.per_mask) - 1)
        self.table.show_rows(_COLUMNS, len(filled.per_mask), cells, wide=3)
        self.table.selectRow(current)
        self._forms.setCurrentWidget(self._many)

    def _show_row(self, index: int) -> None:
        if self._filled:
            self.card.show_mask(f"Mask {index + 1}", self._filled.cloze.passage, self._filled.per_mask[index])

    def _show_joint(self, event: JointlyFilled) -> None:
        self._jointly = event
        original = event.original_log_probability
        was = "" if original is None else f" · the hidden text has {_chance(original)}"
        self.joint_title.setText(f"The best ways to fill every mask{was}")
        bars = []
        for rank, each in enumerate(event.fillings, 1):
            words = " · ".join(part.label for _, part in each.parts)
            tip = f"{words}. Click to fill them in."
            chance = _chance(each.log_probability)
            bars.append(Bar(words, math.exp(each.log_probability), str(rank), tip=tip, value=chance))
        self.joint.set_bars(bars)
        self._forms.setCurrentWidget(self._together)

    def _fill_all(self, index: int) -> None:
        if self._jointly:
            parts = self._jointly.fillings[index].parts
            written = [(span, part.filling) for span, part in parts if part.filling is not None]
            self.state.fill_in(self._jointly.passage, written)


def _recovered(mask: MaskResult) -> bool:
    return mask.original is not None and mask.original.ids == mask.predictions[0].ids


def _chance(log_probability: float) -> str:
    small = log_probability < math.log(1e-4)
    return f"log p {log_probability:.1f}" if small else percent(math.exp(log_probability))
