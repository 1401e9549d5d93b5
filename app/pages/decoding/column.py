"""One strategy: its controls, its text and its figures."""

import math
from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox

from app.pages.decoding.shaded_text import ShadedText
from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, as_tooltip, label, named, number, row, whole_number
from core.decoding.requests import Continuation
from core.decoding.strategies import Strategy
from core.jobs.wording import counted

_ABOUT = {
    "Greedy": "Takes the most probable token at every step. It cannot undo a mistake.",
    "Beam": "Keeps the best few partial texts by summed log-probability, and returns the best finished one.",
    "Top-k": "Draws from the k most probable tokens. A larger k is more diverse and riskier.",
    "Top-p": "Draws from the smallest set of most probable tokens whose mass reaches p.",
    "Temperature": "Draws with P(w) ∝ exp(score / τ). Below 1 it is safer, and above 1 wilder.",
}


def _controls(title: str, strategy: Strategy) -> dict[str, QSpinBox | QDoubleSpinBox]:
    about = _ABOUT[title]
    if title == "Beam":
        return {"width": whole_number("width", 1, 16, strategy.width, about)}
    if title == "Top-k":
        return {"top_k": whole_number("k", 1, 99_999, strategy.top_k, about)}
    if title == "Top-p":
        return {"top_p": number("p", 0, 1, strategy.top_p, about)}
    return (
        {"temperature": number("τ", 0, 10, strategy.temperature, about, 0.1)}
        if title == "Temperature"
        else {}
    )


class Column(Card):
    changed = Signal()

    def __init__(self, title: str, strategy: Strategy) -> None:
        self.title, self._initial = title, strategy
        self.controls = _controls(title, strategy)
        self.text = ShadedText(f"Text written by {title}")
        self.figures, self.status = ElidedLabel(role="small"), ElidedLabel(role="small")
        heading = label(title, "heading")
        heading.setToolTip(as_tooltip(_ABOUT[title]))
        settings = row(
            *map(named, self.controls.values()) if self.controls else [label("no settings", "muted")]
        )
        super().__init__(heading, settings, self.text, self.figures, self.status, stretch=self.text)
        for control in self.controls.values():
            control.valueChanged.connect(self.changed)

    @property
    def strategy(self) -> Strategy:
        return replace(self._initial, **{name: control.value() for name, control in self.controls.items()})  # type: ignore[arg-type]

    def begin(self, prompt: str) -> None:
        self.text.begin(prompt)
        self.figures.setText("")
        self.status.setText("")

    def show_continuation(self, continuation: Continuation) -> None:
        self.text.show_continuation(continuation)
        count = len(continuation.ids)
        self.figures.setText(f"perplexity {math.exp(-continuation.log_probability / count):,.1f}")
        self.status.setText(" · ".join(filter(None, (counted(count, "token"), continuation.ending))))
