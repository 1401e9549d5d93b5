import math

import pytest

from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.plots.interval_plot import IntervalPlot, Measurement
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.plots.scatter_plot import Point, ScatterPlot
from app.widgets.plots.spread_plot import SpreadPlot


def test_a_plot_with_a_long_legend_shrinks_with_its_window(qtbot):
    plot = CurvePlot("Loss")
    qtbot.addWidget(plot)
    plot.show_lines({Series(f"a long name {colour}", colour): ([0, 1], [1, 2]) for colour in range(4)})
    plot.show()
    for width in (900, 380):
        plot.resize(width, 300)
        qtbot.waitUntil(lambda width=width: plot._view.width() == width)
    assert plot._view.ci.width() <= 380


def test_tables_have_whole_names_and_every_value(qtbot):
    spread, scatter, intervals = plots = (
        SpreadPlot("Set", "F1"),
        ScatterPlot("x", "y"),
        IntervalPlot("BLEU", "System"),
    )
    for plot in plots:
        qtbot.addWidget(plot)
    long = "long " * 60
    spread.show_values([long, "b"], {Series("arm", 0): [{3: 1, 4: 2}, {}]}, joined=False)
    scatter.set_points({Series("", 0, about="beam"): [Point(1, 2, "one"), Point(3, 4, about="two")]})
    intervals.show_estimates({long: Measurement(2, 1, 3)}, "chrF")
    assert [plot.as_table() for plot in plots] == [
        (("Arm", "Set", "Seed", "F1"), [("arm", long, 3, 1), ("arm", long, 4, 2)]),
        (("Group", "Point", "x", "y"), [("beam", "one", 1, 2), ("beam", "two", 3, 4)]),
        (("System", "chrF", "95% from", "95% to"), [(long, 2, 1, 3)]),
    ]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_line_that_is_all_gaps_draws_nothing_and_warns_of_nothing(qtbot):
    plot = LinePlot("Step", "Share")
    qtbot.addWidget(plot)
    plot.show()
    empty, full = Series("none", 0, symbols=True), Series("some", 1, symbols=True)
    plot.show_lines({empty: ([1, 2], [math.nan, math.nan]), full: ([1, 2], [3, 5])})
    plot.grab()
    assert plot._plot.viewRange()[1][1] >= 5
