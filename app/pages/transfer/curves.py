"""The arms' curves, laid over each other as they are trained."""

from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.widgets.cards import Card, Results, shares
from app.widgets.controls import ElidedLabel, choice, column, holder, named, row, set_options
from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.plots.plot import Series
from app.widgets.training.history import TRAINING_LOSS, VALIDATION_LOSS, CurveTools, History
from core.experiments.blueprint import blueprint_of
from core.experiments.design import Design
from core.experiments.plans.parts import Stage

_REDRAW_MILLISECONDS = 300


class CurvesView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._design: Design | None = None
        self._histories: Mapping[tuple[str, int], History] = {}
        self._follows = True  # the run that is being trained
        self.phase = choice("Stage", (), "Whose curves to show.")
        self.loss, self.score = CurvePlot(TRAINING_LOSS), CurvePlot("Validation score")
        self.score.from_zero = False
        self.tools = CurveTools(self.loss, self.score)
        plots = shares((Card(self.loss), 1), (Card(self.score), 1))
        self._key = ElidedLabel("Faint lines are other seeds", "small")
        top = row(named(self.phase), self._key, self.tools, stretch=self._key)
        self.results = Results(holder(column(top, plots, stretch=plots, spacing=4)))
        self.setLayout(column(self.results))
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self._redraw)
        self.phase.activated.connect(self._on_choice)
        self.tools.changed.connect(self._redraw)

    def show_histories(
        self, design: Design, histories: Mapping[tuple[str, int], History], running: str
    ) -> None:
        stages = blueprint_of(design).stages
        self._follows |= self._design is None or design.fingerprint != self._design.fingerprint
        self._design, self._histories = design, histories
        set_options(
            self.phase, list(dict.fromkeys(phase for stage in stages.values() for phase in stage.phases))
        )
        if running and self._follows and self.phase.currentText() not in stages[running].phases:
            self.phase.setCurrentText(stages[running].phases[0])
        self._redraw()

    def redraw_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _on_choice(self) -> None:
        self._follows = False
        for plot in (self.loss, self.score):
            plot.show_all()
        self._redraw()

    def _redraw(self) -> None:
        if self._design is None or not self.isVisible():
            return
        if not self._histories:
            self.results.show_hint("Press Start, and the arms' curves are drawn over each other here.")
            return
        self.results.show_view()
        blueprint, phase = blueprint_of(self._design), self.phase.currentText()
        shown = [
            (blueprint.stages[key], seed, history)
            for (key, seed), history in self._histories.items()
            if phase in blueprint.stages[key].phases
        ]
        latest = {stage.key: seed for stage, seed, _ in sorted(shown, key=lambda each: each[1])}
        last_step = int(
            max((step for *_, each in shown for step in each.curve(TRAINING_LOSS)[0][-1:]), default=10)
        )
        losses, scores, windows, titles = {}, {}, {}, set()
        for stage, seed, history in shown:
            colour, title = blueprint.arms.index(stage.line), _score_title(stage, phase, history)
            faint = seed != latest[stage.key]
            line = Series(
                "" if faint else stage.line, colour, faint=faint, about=f"{stage.line}, seed {seed}"
            )
            windows[line] = self.tools.window_for(last_step) * len(stage.phases)
            losses[line] = history.curve(TRAINING_LOSS, windows[line])
            scores[replace(line, symbols=not faint)] = history.curve(title)
            titles |= {title} if len(stage.phases) == 1 and history.metrics else set()
        self.loss.windows = windows
        self._key.setVisible(any(line.faint for line in losses))
        self.score.set_y_label(
            f"Validation: {min(titles)}"
            if titles - {VALIDATION_LOSS}
            else min(titles, default="Validation score")
        )
        for plot, lines in ((self.loss, losses), (self.score, scores)):
            plot.set_last_step(last_step)
            plot.show_lines(lines)

    def showEvent(self, event: QShowEvent) -> None:
        self._redraw()


def _score_title(stage: Stage, phase: str, history: History) -> str:
    """A multi-task run logs its mean score first, and then each task's."""
    if stage.work != "finetune" or not history.metrics:
        return VALIDATION_LOSS
    return history.metrics[stage.phases.index(phase) + (len(stage.phases) > 1)]
