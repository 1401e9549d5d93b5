"""A run's live loss, and one more curve of the user's choice, with its speed and the time left."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStackedWidget, QWidget

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, choice, column, holder, row, set_options
from app.widgets.option_names import in_window_terms
from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.training.history import (
    NOISY,
    TRAINING_LOSS,
    VALIDATION_LOSS,
    CurveTools,
    History,
    validation_title,
)
from app.widgets.training.run_notes import RunNotes
from core.jobs.events import Event, Notice
from core.jobs.wording import duration
from core.tasks.spec import metric_scale, metric_text
from core.training.events import FoldScored, RunStarted, StepDone, Validated
from core.training.recipe import Plan

TRAINING = Series("each step", 0, faint=True)
SMOOTHED = Series("training", 0)
TOTAL = Series("total", 0)
VALIDATION = Series("validation", 1, symbols=True)
_NSP = validation_title("nsp_accuracy")
_OTHERS = ["Learning rate", "Gradient norm"]
_REDRAW_MILLISECONDS = 250  # a small model takes steps faster than they are worth painting


class TrainingCurves(QWidget):
    def __init__(self, *, pretraining: bool = False) -> None:
        """In pre-training, validation measures another loss than training does, so it has its own plot."""
        super().__init__()
        self._pretraining = pretraining
        self.loss = CurvePlot(TRAINING_LOSS if pretraining else "Loss")
        self.second = CurvePlot("Validation score")
        self.nsp = LinePlot("Step", _NSP, (30, 100))
        self.run_name, self.status = ElidedLabel("No run yet", "heading"), ElidedLabel(role="muted")
        self.which = choice("Second plot", _OTHERS, "What the plot on the right shows.")
        self.tools = CurveTools(self.loss, self.second)
        self.folds = LinePlot("Examples scored out of fold", "Score", (0, 100))
        self._out_of_fold: dict[str, list[FoldScored]] = {}
        self._plots = plots = QStackedWidget()
        self._nsp_card = Card(self.nsp)
        second = (Card(self.second), 3 if pretraining else 4)
        plots.addWidget(holder(shares((Card(self.loss), 3), second, (self._nsp_card, 2))))
        plots.addWidget(Card(self.folds))
        heading = row(self.run_name, self.tools, self.which, stretch=self.run_name)
        self.notes = RunNotes()
        foot = row(self.status, self.notes.button, stretch=self.status)
        self.setLayout(column(heading, plots, foot, self.notes.list, stretch=plots, spacing=4))
        self._history, self._chosen, self._last_step = History(), False, 100
        self._baselines: dict[str, dict[str, float]] = {}  # by the curve's title
        self._plan: Plan | None = None
        self._last: StepDone | None = None
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self._show_progress)
        self.which.activated.connect(self._on_choice)
        self.tools.changed.connect(self._redraw)
        self._redraw()

    def clear(self, status: str) -> None:
        self._plan, self._last, self._history, self._last_step = None, None, History(), 100
        self._baselines, self._out_of_fold = {}, {}
        self.notes.show_notes(())
        self._show_steps(True)
        self.run_name.setText("No run yet")
        self.conclude(status)

    def _show_steps(self, shown: bool) -> None:
        self._plots.setCurrentIndex(not shown)
        for each in (self.tools, self.which):
            each.setVisible(shown)

    def _show_fold(self, event: FoldScored) -> None:
        """Until a model takes steps, the curves are those of cross-validation."""
        earlier = self._out_of_fold.get(event.candidate, [])
        is_anew = earlier and earlier[-1].examples >= event.examples
        self._out_of_fold[event.candidate] = [event] if is_anew else [*earlier, event]
        scale, lines = metric_scale(event.metric), {}
        for colour, (name, points) in enumerate(self._out_of_fold.items(), 5):
            across, up = [each.examples for each in points], [scale * each.value for each in points]
            lines[Series(name, colour, symbols=True)] = across, up
        self.folds.set_labels("Examples scored out of fold", validation_title(event.metric))
        self.folds.show_lines(lines)
        self.folds.set_x_range(0, max(across[-1] for across, _ in lines.values()))
        self.folds.set_y_range(min(0, *(min(up) for _, up in lines.values())), scale)
        self.run_name.setText("Cross-validation")
        self.status.setText(f"{event.candidate}: {metric_text(event.metric, event.value)} so far")
        self._show_steps(False)

    def show_event(self, event: Event) -> None:
        if type(event) is Notice and not event.warning:
            self.notes.show_notes([*self.notes.notes, in_window_terms(event.text, event.options)])
        if isinstance(event, FoldScored) and self._plan is None:
            self._show_fold(event)
            return
        if isinstance(event, RunStarted):
            self._show_steps(True)
            self._plan, self._last, self._history = event.plan, None, History(event.history)
            self._last_step = (
                max([100, *(row["step"] for row in event.history)])
                if event.plan.seconds
                else event.plan.steps
            )
            self._baselines = {
                validation_title(name): {way: value * metric_scale(name) for way, value in ways.items()}
                for name, ways in event.baselines.items()
            }
            self.run_name.setText(event.name)
            for plot in (self.loss, self.second):
                plot.show_all()
        elif isinstance(event, StepDone):
            self._last, expected = event, event.step + event.steps_left
            if (
                not 0.85 * self._last_step < expected <= self._last_step
            ):  # an estimate should not shake the axis
                self._last_step = round(1.05 * expected)
            self._history.add_event(event)
        elif isinstance(event, Validated):
            self._history.add_event(event)
        else:
            return
        if not self._timer.isActive():
            self._timer.start()

    def conclude(self, summary: str, *, refit: bool = True) -> None:
        self._timer.stop()
        if self._last and refit:  # a run that ended early would be a smudge at the left
            self._last_step = self._last.step
        self._redraw()
        self.status.setText(summary)

    def _on_choice(self) -> None:
        self._chosen = True
        self.second.show_all()
        self._redraw()

    def _redraw(self) -> None:
        history, window = self._history, self.tools.window_for(self._last_step)
        for plot in (self.loss, self.second):
            plot.set_last_step(self._last_step)
        lines = {
            TRAINING: history.curve(TRAINING_LOSS),
            TOTAL if history.parts else SMOOTHED: history.curve(TRAINING_LOSS, window),
        }
        for colour, title in enumerate(history.parts, 2):
            lines[Series(title.removesuffix(" loss"), colour)] = history.curve(title, window)
        self.loss.windows = {series: window for series in lines if series != TRAINING}
        self.loss.show_lines(
            lines if self._pretraining else lines | {VALIDATION: history.curve(VALIDATION_LOSS)}
        )

        self._nsp_card.setVisible(_NSP in history.metrics)
        self.nsp.set_x_range(0, self._last_step)
        self.nsp.show_lines(
            {replace(VALIDATION, name="", about="validation"): history.curve(_NSP)}
            | self._baseline_lines(_NSP)
        )

        metrics = [title for title in history.metrics if title != _NSP]
        set_options(self.which, [VALIDATION_LOSS] * self._pretraining + metrics + _OTHERS)
        if not self._chosen:
            self.which.setCurrentIndex(0)
        title = self.which.currentText()
        series = SMOOTHED if title in _OTHERS else VALIDATION
        self.second.windows = {series: window if title in NOISY else 1}
        lines = {series: history.curve(title, self.second.windows[series])}
        self.second.from_zero = title != VALIDATION_LOSS
        self.second.set_y_label(title)
        self.second.show_lines(lines | self._baseline_lines(title))

    def _baseline_lines(self, title: str) -> dict[Series, tuple[Sequence[float], Sequence[float]]]:
        return {
            Series(way, colour, dashed=True): ((0, self._last_step), (value, value))
            for colour, (way, value) in enumerate(self._baselines.get(title, {}).items(), 5)
        }

    def _show_progress(self) -> None:
        self._redraw()
        last, plan, history = self._last, self._plan, self._history
        if last and plan:
            watched = [VALIDATION_LOSS] if self._pretraining else history.metrics[:1]
            parts = [
                f"Step {last.step:,}" + f" of {plan.steps:,}" * (not plan.seconds),
                f"epoch {last.step / plan.steps_per_epoch:.1f}",
                f"loss {history.curve(TRAINING_LOSS, self.tools.window_for(self._last_step))[1][-1]:.3f}",
                *(f"{title} {value:.3g}" for title in watched for value in history.curve(title)[1][-1:]),
                f"{last.tokens_per_second:,.0f} tokens/s"
                if self._pretraining
                else f"{last.examples_per_second:,.0f} examples/s",
                f"{duration(last.seconds_left)} left",
            ]
            self.status.setText(" · ".join(parts))
