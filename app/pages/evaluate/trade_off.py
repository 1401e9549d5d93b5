"""Quality against diversity for the open texts. A point opens its texts, and goes to blind rating."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPointF, QSignalBlocker, Signal

from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, as_caption, button, choice, menu_button, named, row
from app.widgets.live_view import LiveView
from app.widgets.plots.plot import Series
from app.widgets.plots.scatter_plot import Point
from app.widgets.plots.whisker_plot import Whisker, WhiskerPlot
from app.widgets.table_view import TableView
from core.decoding.strategies import OPTIONS
from core.evaluation.comparison import Comparison
from core.evaluation.metrics.definitions import DIVERSITY, Metric
from core.evaluation.statistics.resampling import FEWEST_ITEMS
from core.evaluation.writing.trade_off import REPETITION, TradeOff, TradeOffRequest, TradePoint
from core.jobs.events import Event
from core.jobs.wording import listed
from core.lanes import Lane

_INPUT_SHOWN = 60  # characters
_DIVERSITY = (REPETITION.key, *DIVERSITY)


def _axis_label(metric: Metric) -> str:
    usual = "higher is better" if metric.direction > 0 else "higher is more varied"
    hints = {
        "perplexity": "lower is likelier",
        "repetition": "lower is more varied",
        "self_bleu": "lower is more varied",
    }
    return f"{metric.title} ({hints.get(metric.key, usual)})"


class TradeOffView(LiveView):
    shows = TradeOff
    example_wanted = Signal()
    rating_wanted = Signal(object)  # a comparison of two points

    def __init__(self, state: EvaluationState) -> None:
        self._state = state
        self.found: TradeOff | None = None
        self._curves: dict[Series, list[TradePoint]] = {}
        self.wanted = {"quality": "perplexity", "diversity": REPETITION.key}  # metrics
        self.quality = choice(
            "Quality", [], "The vertical axis. Ticked metrics and people's ratings are offered."
        )
        self.diversity = choice("Diversity", [], "The horizontal axis. Only repetition has intervals.")
        self.point = choice("Point", [], "Whose texts are shown. You can also click a point.")
        self.point.setSizeAdjustPolicy(self.point.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.plot = WhiskerPlot("Diversity", "Quality")
        self.texts = TableView("The point's texts", grows=False)
        self.texts.wrap_lines(4)
        self.rate = menu_button(
            "Rate blind", tip="Rate this point's texts beside another's, with no names shown."
        )
        self.rate.menu().aboutToShow.connect(self._list_rivals)
        self.key, self.figures = ElidedLabel(role="small"), ElidedLabel(role="small")
        example = button(
            "Set up a sweep",
            lambda: self.example_wanted.emit(),
            "Temperature on GPT-2, over twenty prompts. Change what you like, and press Run.",
        )
        tools = row(
            named(self.quality), named(self.diversity), self.key, example, stretch=self.key, spacing=12
        )
        side = Card(
            row(self.point, self.rate, stretch=self.point), self.figures, self.texts, stretch=self.texts
        )
        super().__init__(state.page, shares((Card(self.plot), 3), (side, 2)), tools, lane=Lane.LONG)
        for signal in (state.scored, state.rated, state.judges.changed):
            signal.connect(self.refresh)
        for axis, box in (("quality", self.quality), ("diversity", self.diversity)):
            box.currentIndexChanged.connect(
                lambda _, axis=axis, box=box: self.choose_metric(axis, box.currentData())
            )
        self.point.currentIndexChanged.connect(self._show_point)
        self.plot.clicked.connect(
            lambda series, index: self.point.setCurrentText(self._curves[series][index].system)
        )

    def request(self) -> TradeOffRequest | str:
        state = self._state
        if state.opened is None:
            return "Open some outputs under Texts, or set up a sweep."
        state.score()
        if state.pending:
            return "Scoring…"
        if not any(each.metric.direction and each.metric.key not in _DIVERSITY for each in state.measured):
            return "These texts have no references, so tick Perplexity to measure their quality."
        judges = state.judges.chosen().only("perplexity")
        scored = any(each.metric.key == "perplexity" for each in state.measured)
        return TradeOffRequest(
            state.opened.comparison, state.measured, judges if scored else replace(judges, perplexity="")
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, TradeOff)
        self.found, before = event, self.point.currentText()
        with QSignalBlocker(self.point):
            self.point.clear()
            self.point.addItems([each.system for each in event.points])
            self.point.setCurrentText(before)
        self._draw()

    def choose_metric(self, axis: str, key: str) -> None:
        self.wanted[axis] = key
        self._draw()

    def _offer_metrics(self, found: TradeOff) -> tuple[Metric, Metric]:
        for axis, box in (("quality", self.quality), ("diversity", self.diversity)):
            with QSignalBlocker(box):
                box.clear()
                for key, metric in found.metrics.items():
                    if (key in _DIVERSITY) == (axis == "diversity"):
                        box.addItem(metric.title, key)
                box.setCurrentIndex(max(0, box.findData(self.wanted[axis])))
        return found.metrics[self.diversity.currentData()], found.metrics[self.quality.currentData()]

    def _draw(self) -> None:
        if (found := self.found) is None:
            return
        across, up = self._offer_metrics(found)
        heights = [each.estimates[up.key].value for each in found.points if up.key in each.estimates]
        is_log = up.key == "perplexity" and max(heights, default=0) > 10 * min(heights, default=0)
        height = math.log10 if is_log else float
        zero = (found.setting in OPTIONS and OPTIONS[found.setting].off) or "0"
        curves = list(dict.fromkeys(each.curve for each in found.points))
        self._curves, points, whiskers = {}, dict[Series, list[Point]](), dict[Series, list[Whisker]]()
        rows, undrawn = list[list[str | float]](), list[str]()
        for each in found.points:
            if across.key not in each.estimates or up.key not in each.estimates:
                undrawn.append(each.system)
                continue
            (x, wide), (y, tall) = each.estimates[across.key], each.estimates[up.key]
            series = Series(each.curve, curves.index(each.curve))
            self._curves.setdefault(series, []).append(each)
            caption = each.curve if each.value is None else f"{each.value:g}" if each.value else zero
            points.setdefault(series, []).append(Point(x, height(y), caption))
            own = whiskers.setdefault(series, [])
            own += [(QPointF(wide.low, height(y)), QPointF(wide.high, height(y)))] if wide else []
            own += [(QPointF(x, height(tall.low)), QPointF(x, height(tall.high)))] if tall else []
            rows.append([each.system, x, *(wide or ("", "")), y, *(tall or ("", ""))])
        lacking = f"Not drawn, for want of a score: {listed(undrawn, 3)}. " * bool(undrawn)
        numbers = f"A point's number is its {found.setting}. " * bool(found.setting)
        intervals = (
            "Thin lines are 95% intervals."
            if any(whiskers.values())
            else f"Intervals need {FEWEST_ITEMS} texts or more."
        )
        self.key.setText(lacking + numbers + intervals)
        self.plot.set_labels(_axis_label(across), _axis_label(up) + ", log scale" * is_log)
        self.plot.set_curves(points, whiskers)
        steps = (step * 10**power for power in range(7) for step in (1, 2, 5))
        self.plot.set_ticks("left", {height(step): f"{step:,}" for step in steps} if is_log else None)
        ends = ("", ", low", ", high")
        self.plot.set_table(["System", *(each.title + end for each in (across, up) for end in ends)], rows)
        self._show_point()

    def _show_point(self) -> None:
        if (found := self.found) is None:
            return
        point, items = found.points[self.point.currentIndex()], found.comparison.items
        places = ((series, own.index(point)) for series, own in self._curves.items() if point in own)
        self.plot.ring(next(places, None))
        metrics = (found.metrics[box.currentData()] for box in (self.quality, self.diversity))
        self.figures.setText(
            " · ".join(
                f"{each.title} {each.text(point.estimates[each.key].value)}"
                if each.key in point.estimates
                else f"It has no {each.title}"
                for each in metrics
            )
        )
        self.texts.show_rows(
            ("Input → text",),
            len(items),
            lambda at: (f"{_end_of(items[at].input)} → {(point.texts[at] or '').strip()}",),
            0,
        )

    def _list_rivals(self) -> None:
        menu = self.rate.menu()
        menu.clear()
        if found := self.found:
            point = found.points[self.point.currentIndex()]
            for other in (each for each in found.points if each is not point):
                menu.addAction(
                    as_caption(f"Against {other.system}"), partial(self._rate, found, point, other)
                )
            menu.addAction("By itself", partial(self._rate, found, point))

    def _rate(self, found: TradeOff, *points: TradePoint) -> None:
        items = found.comparison.items
        if any(each.is_reference for each in points):  # or the reference would give it away
            items = [item._replace(references=()) for item in items]
        name = f"{' against '.join(each.system for each in points)}, of {found.comparison.name}"
        self.rating_wanted.emit(Comparison(name, items, {each.system: each.texts for each in points}))


def _end_of(text: str) -> str:
    return text if len(text) <= _INPUT_SHOWN else "…" + text[-_INPUT_SHOWN:]
