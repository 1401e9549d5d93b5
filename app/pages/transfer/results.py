"""What an experiment showed: a sentence, a chart and a table."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from app.widgets.cards import Card, Results
from app.widgets.controls import ElidedLabel, column, finding, holder, label
from app.widgets.plots.plot import Series
from app.widgets.plots.spread_plot import SpreadPlot
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.experiments.blueprint import blueprint_of
from core.experiments.findings import Findings, SeedScores
from core.jobs.wording import counted
from core.tasks.spec import metric_title


class ResultsView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.sentence, self._key = finding(), ElidedLabel(role="small")
        self.sentence.setMinimumWidth(1)
        self._rows = 0
        self.plot = SpreadPlot("Test set", "Score (%)")
        self.table = TableView("Each arm's test scores", grows=False)
        self.paper = label(role="small", wrap=True)
        self.paper.setMinimumWidth(1)
        chart = Card(self.sentence, self.paper, self.plot, stretch=self.plot)
        self.results = Results(holder(column(chart, self.table, self._key, stretch=chart, spacing=4)))
        self.setLayout(column(self.results))

    def show_findings(self, findings: Findings | None) -> None:
        if findings is None or not findings.scores:
            self.results.show_hint("The test scores appear here, run by run.")
            return
        self.results.show_view()
        blueprint, results = blueprint_of(findings.design), findings.scores
        arms, conditions = blueprint.arms, blueprint.conditions
        metrics = {condition: metric_title(each.metric) for (_, condition), each in results.items()}
        same = len(set(metrics.values())) == 1
        names = [each if same or each not in metrics else f"{each} ({metrics[each]})" for each in conditions]
        self.sentence.setText(findings.sentence or "No arm can be compared with its control yet.")
        self.paper.setText(f"At full scale: {findings.paper}")
        self.paper.setVisible(bool(findings.paper))
        self.plot.set_labels(blueprint.axis, f"{min(metrics.values()) if same else 'Score'} (%)")
        self.plot.show_values(
            names,
            {
                Series(arm, colour): [_percents(results.get((arm, condition))) for condition in conditions]
                for colour, arm in enumerate(arms)
            },
            joined=findings.design.kind == "worth",
        )
        rows = [[arm, *(_cell(results.get((arm, condition))) for condition in conditions)] for arm in arms]
        for arm, control in dict.fromkeys(gap.contrast[:2] for gap in findings.gaps):
            gaps = {
                gap.contrast.condition: gap for gap in findings.gaps if gap.contrast[:2] == (arm, control)
            }
            cells = (gaps.get(condition) for condition in conditions)
            rows.append(
                [
                    f"{arm} − {control}",
                    *(
                        f"{100 * gap.difference:+.1f} ± {100 * gap.margin:.1f}" if gap else ""
                        for gap in cells
                    ),
                ]
            )
        self.table.show_rows(("Arm", *names), len(rows), rows.__getitem__, range(1, 1 + len(names)))
        self._rows = len(rows)
        self._fit_table()
        seeds = max(len(each.values) for each in results.values())
        self._key.setText(
            f"{counted(seeds, 'seed')}, each a dot. An arm has its mean ± deviation, and a difference its "
            "95% margin over seeds and test examples."
            if seeds > 1
            else "One seed. A difference has its 95% margin over the test examples."
        )

    def _fit_table(self) -> None:
        """The differences come last, so as many rows are in sight as the chart can spare."""
        self.table.fit_rows(min(self._rows, max(5, self.height() // theme().px(70))))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_table()


def _percents(result: SeedScores | None) -> dict[int, float]:
    return {seed: 100 * value for seed, value in result.values.items()} if result else {}


def _cell(result: SeedScores | None) -> str:
    if result is None:
        return "–"
    return f"{100 * result.mean:.1f}" + (
        "" if result.deviation is None else f" ± {100 * result.deviation:.1f}"
    )
