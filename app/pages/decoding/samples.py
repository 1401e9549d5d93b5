"""Many samples for each column: diversity against likelihood."""

from dataclasses import replace

from app.pages.decoding.board import Board
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, named, row, whole_number
from app.widgets.live_view import LiveView
from app.widgets.option_controls import Controls
from app.widgets.plots.plot import Series
from app.widgets.plots.scatter_plot import Point, ScatterPlot
from app.widgets.table_view import TableView
from core.decoding.requests import GenerateRequest, SamplesRequest
from core.decoding.results import PHRASES_MISSING, Sampled, SampleSet
from core.jobs.events import Event


class SamplesView(LiveView):
    def __init__(self, board: Board) -> None:
        self._board = board
        self._names: list[str] = []
        self.count = Controls(SamplesRequest).whole("samples", 10)
        self.length = whole_number("Tokens", 2, 1024, 20, "The most tokens in a sample.")
        self.plot = ScatterPlot("Likelihood: mean log p of a token (riskier ← → safer)", "Distinct-2 (%)")
        self.table = TableView("Samples")
        key = ElidedLabel("Large marks are columns, and small ones single samples.", "small")
        tools = row(named(self.count), named(self.length), key, stretch=key, spacing=12)
        super().__init__(board.page, shares((Card(self.plot), 1), (Card(self.table), 1)), tools)
        self._drawn: dict[tuple[GenerateRequest, int], SampleSet] = {}
        self._wanted: list[tuple[GenerateRequest, int]] = []
        for box in (self.count, self.length):
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self.refresh)
        for signal in (board.written, board.chosen):
            signal.connect(self.refresh)

    def request(self) -> SamplesRequest | str:
        run = [
            (each.result_name, each.asked) for each in self._board.columns if each.asked and not each.problem
        ]
        self._names = [name for name, _ in run]
        columns = tuple(replace(asked, max_new_tokens=self.length.value()) for _, asked in run)
        self._wanted = [(column, self.count.value()) for column in columns]
        known = tuple(self._drawn.get(key) for key in self._wanted)
        return SamplesRequest(columns, self.count.value(), known) if columns else "Run the columns first."

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Sampled)
        self._drawn = dict(list(self._drawn.items())[-32:]) | dict(
            zip(self._wanted, event.sets, strict=False)
        )
        points, rows = {}, list[tuple[str, str, str]]()
        for index, (name, drawn) in enumerate(zip(self._names, event.sets, strict=False)):
            if drawn.samples[0].ending == "phrases missing":
                rows.append((name, "", PHRASES_MISSING))
                continue
            singles = zip(drawn.samples, drawn.own_diversity, strict=True)
            points[Series("", index, faint=True, about=f"{name}, one sample's part")] = [
                Point(each.mean_log_probability, 100 * own, about=each.text) for each, own in singles
            ]
            points[Series("", index, about=f"{name}, all samples")] = [
                Point(drawn.likelihood, 100 * drawn.diversity, name)
            ]
            for each in dict.fromkeys(drawn.samples):
                times = drawn.samples.count(each)
                rows.append(
                    (
                        name,
                        f"{each.mean_log_probability:.2f}",
                        f"{times} × " * (times > 1) + each.text.strip(),
                    )
                )
        self.plot.set_points(points)
        self.plot.set_ranges(
            (min([-1, *(each.x for group in points.values() for each in group)]), 0), (0, 100)
        )
        self.table.show_rows(("Column", "log p", "Text"), len(rows), rows.__getitem__, wide=2)
