from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QTextEdit

from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import button, column, finding, holder, label
from app.widgets.export.arranging import _divided, arranged
from app.widgets.export.figures import as_bytes, as_image, frames_in
from app.widgets.export.whole_view import PAPERS, compose
from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.plots.heat_map import HeatMap, Matrix
from app.widgets.plots.plot import Series
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.pointer_hints import pointer_hint
from app.widgets.table_view import TableView
from app.widgets.theme import theme


@pytest.fixture
def shown(qtbot):
    def show(layout, size=(1100, 600)):
        qtbot.addWidget(root := holder(layout))
        root.resize(*size)
        root.show()
        qtbot.waitExposed(root)
        qtbot.wait(20)
        return root

    return show


def words_in(root, paper):
    svg = as_bytes(compose(frames_in(root), "", PAPERS[paper])[0], ".svg")
    return [each.text for each in ElementTree.fromstring(svg).iter() if each.tag.endswith("text")]


def text_card(words):
    (text := QTextEdit()).setPlainText("word " * words)
    return Card(text)


def long_matrix():
    view = HeatMap("Long")
    view.set_matrix(
        Matrix(np.ones((200, 3)), [f"r{at}" for at in range(200)], ["a", "b", "c"], "Row", "Column")
    )
    return view


@given(
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 9)), min_size=1, max_size=6), st.integers(0, 900)
)
def test_room_is_divided_with_no_part_under_its_least(parts, spare):
    least, weights = zip(*parts, strict=True)
    sizes = _divided(sum(least) + spare, least, weights)
    assert all(size >= own for size, own in zip(sizes, least, strict=True))
    assert sum(sizes) <= sum(least) + spare
    assert not any(weights) or sum(sizes) >= sum(least) + spare - len(parts)


@pytest.mark.parametrize("width", [390, 800, 1240])
def test_cards_fill_the_width_and_never_overlap(shown, width):
    root = shown(column(shares(*((text_card(20), 1) for _ in range(5))), Card(CurvePlot("Loss"))))
    whole = arranged(frames_in(root), 330)
    page = QRect(0, 0, width, whole.height(width))
    cards = [box for block, box in whole.place(page) if type(block).__name__ == "Framed"]
    assert len(cards) == 6
    assert all(page.contains(box) for box in cards)
    assert not any(first.intersects(second) for at, first in enumerate(cards) for second in cards[:at])
    assert sum(box.width() * box.height() for box in cards) > 0.9 * width * page.height()


def test_a_slide_does_not_depend_on_the_window_and_has_larger_type_with_fewer_parts(shown):
    def points(size, count):
        root = shown(column(*(Card(CurvePlot("Loss")) for _ in range(3))), size)
        return compose(frames_in(root)[:count], "", PAPERS["slide"])[1]

    assert points((700, 500), 1) == points((1800, 1000), 1) == 18 > points((1800, 1000), 3) >= 9


@pytest.mark.parametrize("paper", ["slide", "column"])
def test_a_figure_has_its_finding_key_legend_and_smoothing_and_no_control(shown, paper):
    plot, said = CurvePlot("Loss"), finding()
    lines = {Series(f"{at}. Temperature 0.{at}", at): ([1, 2], [at, 1]) for at in range(1, 6)}
    plot.windows = dict.fromkeys(lines, 8)
    plot.show_lines(lines)
    said.setText("Beams win")
    root = shown(column(said, label("A hint"), ShadeLegend("Bits"), Card(button("Press", print), plot)))
    words = " ".join(words_in(root, paper))
    assert all(each in words for each in ("Beams win", "Bits", "5. Temperature 0.5", "smoothed over 8"))
    assert not any(each in words for each in ("Press", "A hint"))


def test_bars_in_a_scroll_area_stay_inside_their_card(shown):
    bars = ProbabilityBars("Guesses")
    bars.set_bars([Bar(f"word {at}", 1.0) for at in range(10)])
    root = shown(column(Card(scrolling(bars))))
    picture = compose(frames_in(root), "", PAPERS["column"])[0]
    image, blank = as_image(picture._replace(sharpness=1)), QColor(theme().colours.panel)
    assert {image.pixelColor(image.width() - 1, y).name() for y in range(image.height())} == {blank.name()}


def test_a_long_matrix_ends_with_a_whole_row_and_is_put_back(shown, monkeypatch):
    view, seen = long_matrix(), []
    root = shown(column(Card(view)))
    view.verticalScrollBar().setValue(1003)
    before = view.geometry(), view.viewport().size(), view.scrolled

    def paint(_painter):
        area, rows = view._area, view._in_sight(view.matrix)[0]
        seen.append(
            (
                view.cell_box(rows[0], 0).top() - area.top(),
                area.height() / view.cell_box(0, 0).height(),
                rows[0],
            )
        )

    with monkeypatch.context() as patch:
        patch.setattr(view, "paint", paint)
        as_image(compose(frames_in(root), "", PAPERS["slide"])[0])
    ((offset, count, first),) = seen
    assert (offset, count % 1) == (0, 0)
    assert first > 30
    assert (view.geometry(), view.viewport().size(), view.scrolled) == before


def test_a_table_begins_where_it_is_scrolled_and_wraps_its_long_cells(shown):
    table = TableView("Texts", grows=False)
    table.show_rows(("Line", "Text"), 500, lambda at: (f"#{at}", "a long text " * 8 + f"end{at}"), wide=1)
    root = shown(column(table))
    table.verticalScrollBar().setValue(100)
    words = " ".join(words_in(root, "column"))
    assert ("#99" in words, "#100" in words, "end100" in words, "…" in words) == (False, True, True, False)
    assert "of 500 rows" in words


def test_what_does_not_fit_is_left_out_and_said(shown):
    bars = ProbabilityBars("Guesses")
    bars.set_bars([Bar(f"word{at}", 0.01) for at in range(90)])
    root = shown(column(shares((Card(scrolling(bars)), 1), (text_card(2000), 1), (Card(long_matrix()), 1))))
    words = " ".join(words_in(root, "slide"))
    assert all(each in words for each in ("word0", " of 90", "and more", "Only a part"))
    assert "word89" not in words


def test_a_view_that_is_scrolled_to_its_end_keeps_its_last_row(shown):
    root = shown(column(Card(view := long_matrix())))
    view.verticalScrollBar().setValue(10**6)
    assert all("r199" in words_in(root, paper) for paper in PAPERS)


def test_a_figure_leaves_out_what_to_click_but_not_the_users_words(shown):
    hint, card = pointer_hint("Click a word to read it."), text_card(3)
    for words in (hint, f"Three words. {hint}", "Click here to win."):
        card.layout().addWidget(label(words))
    said = " ".join(words_in(shown(column(card)), "slide"))
    assert ("Three words." in said, "Click here to win." in said, "to read it" in said) == (True, True, False)
