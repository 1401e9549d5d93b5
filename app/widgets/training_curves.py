"""A run's live loss, and one more curve of the user's choice, with its speed and the time left."""

from dataclasses import asdict

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, choice, column, row, set_options
from app.widgets.curve_plot import CurvePlot
from app.widgets.history import NOISY, TRAINING_LOSS, VALIDATION_LOSS, CurveTools, History
from app.widgets.plot import Series
from core.jobs.events import Event
from core.jobs.wording import duration
from core.training.recipe import Plan
from core.training.requests import RunStarted, StepDone, Validated

TRAINING = Series("each step", 0, faint=True)
SMOOTHED = Series("training", 0)
VALIDATION = Series("validation", 1, symbols=True)
_OTHERS = ["Learning rate", "Gradient norm"]
_REDRAW_MILLISECONDS = 250  # a small model takes steps faster than they are worth painting


class TrainingCurves(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.loss, self.second = CurvePlot("Loss"), CurvePlot("Validation score")
        self.run_name, self.status = ElidedLabel("No run yet", "heading"), ElidedLabel(role="muted")
        self.which = choice("Second plot", _OTHERS, "What the plot on the right shows.")
        self.tools = CurveTools(self.loss, self.second)
        plots = shares((Card(self.loss), 3), (Card(self.second), 2))
        heading = row(self.run_name, self.tools, self.which, stretch=self.run_name)
        self.setLayout(column(heading, plots, self.status, stretch=plots, spacing=4))
        self._history, self._chosen = History(), False
        self._plan: Plan | None = None
        self._last: StepDone | None = None
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self._show_progress)
        self.loss.set_series([TRAINING, SMOOTHED, VALIDATION])
        self.which.activated.connect(self._on_choice)
        self.tools.changed.connect(self._redraw)
        self._second_series: Series | None = None
        self._redraw()

    def show_event(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._plan, self._last, self._history = event.plan, None, History(event.history)
            self.run_name.setText(event.name)
            for plot in (self.loss, self.second):
                plot.show_all()
                plot.set_last_step(event.plan.steps)
        elif isinstance(event, StepDone):
            self._last = event
            self._history.add(
                {name: asdict(event)[name] for name in ("step", "loss", "learning_rate", "gradient_norm")}
            )
        elif isinstance(event, Validated) and event.results:
            self._history.add(
                {
                    "step": event.step,
                    "validation": 0,
                    "loss": event.results[0].loss,
                    **event.results[0].metrics,
                }
            )
        else:
            return
        if not self._timer.isActive():
            self._timer.start()

    def conclude(self, summary: str, *, refit: bool = True) -> None:
        self._timer.stop()
        self._redraw()
        self.status.setText(summary)
        if self._last and refit:  # a run that ended early would be a smudge at the left
            for plot in (self.loss, self.second):
                plot.set_last_step(self._last.step)

    def _on_choice(self) -> None:
        self._chosen = True
        self.second.show_all()
        self._redraw()

    def _redraw(self) -> None:
        history, window = self._history, self.tools.window_for(self._plan.steps if self._plan else 0)
        self.loss.set_points(TRAINING, *history.curve(TRAINING_LOSS))
        self.loss.set_points(SMOOTHED, *history.curve(TRAINING_LOSS, window))
        self.loss.set_points(VALIDATION, *history.curve(VALIDATION_LOSS))
        set_options(self.which, history.metrics + _OTHERS)
        if not self._chosen:
            self.which.setCurrentIndex(0)
        title = self.which.currentText()
        series = SMOOTHED if title in _OTHERS else VALIDATION
        if series != self._second_series:
            self._second_series = series
            self.second.set_series([series])
        self.second.set_y_label(title)
        self.second.set_points(series, *history.curve(title, window if title in NOISY else 1))

    def _show_progress(self) -> None:
        self._redraw()
        last, plan, history = self._last, self._plan, self._history
        if last and plan:
            parts = [
                f"Step {last.step:,} of {plan.steps:,}",
                f"epoch {last.step / plan.steps_per_epoch:.1f}",
                f"loss {self.loss.points(SMOOTHED)[1][-1]:.3f}",
                *(f"{title} {history.curve(title)[1][-1]:.3g}" for title in history.metrics[:1]),
                f"{last.examples_per_second:,.0f} examples/s",
                f"{duration(last.seconds_left)} left",
            ]
            self.status.setText(" · ".join(parts))
