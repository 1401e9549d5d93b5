from app.widgets.curve_plot import CurvePlot
from app.widgets.plot import Series


def test_a_plot_with_a_long_legend_shrinks_with_its_window(qtbot):
    plot = CurvePlot("Loss")
    qtbot.addWidget(plot)
    plot.show_lines({Series(f"a long name {colour}", colour): ([0, 1], [1, 2]) for colour in range(4)})
    plot.show()
    for width in (900, 380):
        plot.resize(width, 300)
        qtbot.wait(20)
    assert plot._view.ci.width() <= 380
