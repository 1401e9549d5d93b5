"""Two lines of figures about a text: how probable it is, and how varied."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel

from app.widgets.controls import as_tooltip
from app.widgets.theme import theme
from core.decoding.results import Continuation
from core.jobs.wording import counted
from core.text.ngrams import distinct, repetition

_WIDTHS = (290, 180, 125)  # that each form needs


class Figures(QLabel):
    def __init__(self) -> None:
        super().__init__("\n", textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", "small")
        self._forms = ["\n"]  # longest first

    def show_continuation(self, written: Continuation | None) -> None:
        self._forms, tip = ["\n"], ""
        if written and written.ids:
            mean, perplexity = f"{written.mean_log_probability:.2f}", f"{written.perplexity:,.1f}"
            shares = [f"{distinct([written.ids], size) or 1:.0%}" for size in (1, 2, 3)]
            repeats, length = f"{repetition(written.ids):.0%}", counted(len(written.ids), "token")
            self._forms = [
                f"log p {mean} · perplexity {perplexity} · {length}\n"
                f"distinct-1, 2, 3: {', '.join(shares)} · repeats {repeats}",
                f"log p {mean} · perplexity {perplexity}\ndistinct-2 {shares[1]} · repeats {repeats}",
                f"log p {mean} · PPL {perplexity}\nd-2 {shares[1]} · rep. {repeats}",
                f"PPL {perplexity}\nd-2 {shares[1]}, rep. {repeats}",
            ]
            tip = (
                f"{length}{f', ended by: {written.ending}' if written.ending else ''}.\n"
                f"Mean log-probability {mean}. Perplexity, exp(−log p): {perplexity}.\n"
                f"Distinct-1, 2 and 3, the share of runs of n tokens that differ: {', '.join(shares)}.\n"
                f"Repeats, the share of runs of four tokens that came before: {repeats}."
            )
        self.setToolTip(as_tooltip(tip))
        self._fit()

    def _fit(self) -> None:
        """By width alone, so that neighbouring columns read alike."""
        fitting = (
            form
            for form, least in zip(self._forms, _WIDTHS, strict=False)
            if self.width() >= theme().px(least)
        )
        self.setText(next(fitting, self._forms[-1]))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()
