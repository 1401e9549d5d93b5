"""A run's live loss and accuracy, with its speed and the time left."""

from array import array

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, column, row
from app.widgets.line_plot import LinePlot
from app.widgets.plot import Series
from core.jobs.events import Event
from core.jobs.wording import duration
from core.training.recipe import Plan
from core.training.requests import RunStarted, StepDone, Validated

TRAINING = Series("each step", 0, faint=True)
SMOOTHED = Series("training", 0)
VALIDATION = Series("validation", 1, symbols=True)
_REDRAW_MILLISECONDS = 200  # a small model takes steps faster than they are worth painting


class TrainingCurves(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.loss, self.accuracy = LinePlot("Step", "Loss (nats)"), LinePlot("Step", "Accuracy (%)", (0, 100))
        self.run_name, self.status = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self.run_name.hide()
        plots = row()
        plots.addWidget(Card(self.loss), 3)
        plots.addWidget(Card(self.accuracy), 2)
        self.setLayout(column(self.run_name, plots, self.status, stretch=plots, spacing=4))
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self._redraw)
        self._reset(None)

    def _reset(self, plan: Plan | None) -> None:
        self._plan = plan
        self._steps, self._losses, self._smoothed = array("d"), array("d"), array("d")
        self._validations: list[Validated] = []
        self._last: StepDone | None = None
        self.loss.set_series([TRAINING, SMOOTHED, VALIDATION])
        self.accuracy.set_series([VALIDATION])
        for plot in (self.loss, self.accuracy):
            plot.set_x_range(0, plan.steps if plan else 100)

    def show_event(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._reset(event.plan)
            self.run_name.setText(event.name)
            self.run_name.show()
        elif isinstance(event, StepDone) and self._plan:
            self._last = event
            self._steps.append(event.step)
            self._losses.append(event.loss)
            # A running mean at first, and then an exponential one over about a thirtieth of the run.
            weight = 1 / min(len(self._losses), max(4, min(200, self._plan.steps // 30)))
            previous = self._smoothed[-1] if self._smoothed else 0.0
            self._smoothed.append(previous + weight * (event.loss - previous))
        elif isinstance(event, Validated) and event.results:
            self._validations.append(event)
        else:
            return
        if not self._timer.isActive():
            self._timer.start()

    def conclude(self, summary: str) -> None:
        self._redraw()
        self.status.setText(summary)
        if self._last:  # a run that ended early would be a smudge at the left
            for plot in (self.loss, self.accuracy):
                plot.set_x_range(0, self._last.step)

    def _redraw(self) -> None:
        self._timer.stop()
        steps = self._steps[:]  # copies, since an array that a plot looks into cannot grow
        self.loss.set_points(TRAINING, steps, self._losses[:])
        self.loss.set_points(SMOOTHED, steps, self._smoothed[:])
        checked, results = (
            [each.step for each in self._validations],
            [each.results[0] for each in self._validations],
        )
        self.loss.set_points(VALIDATION, checked, [result.loss for result in results])
        self.accuracy.set_points(
            VALIDATION, checked, [100 * result.metrics["accuracy"] for result in results]
        )
        last, plan = self._last, self._plan
        if last and plan:
            parts = [
                f"Step {last.step:,} of {plan.steps:,}",
                f"epoch {last.step / plan.steps_per_epoch:.1f}",
                f"loss {self._smoothed[-1]:.3f}",
                *(f"accuracy {result.metrics['accuracy']:.1%}" for result in results[-1:]),
                f"{last.examples_per_second:,.0f} examples/s",
                f"{duration(last.seconds_left)} left",
            ]
            self.status.setText(" · ".join(parts))
