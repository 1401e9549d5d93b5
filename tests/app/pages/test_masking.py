import time

import pytest
from PySide6.QtCore import Qt

from app.commands.copying import command_line
from core.jobs.events import Progress
from tests.support.driver import CONTROL

FIRST_PAGE = None  # as at a first launch
SHIFT = Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def page(user, tiny):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("roberta"))
    return page


def write(user, page, text):
    page.editor.text.setPlainText(text)
    user.rest()


def chips(strip):
    return [chip.text for chip in strip.chips]


def click_token(user, page, text):
    strip = page.editor.strip
    user.click(strip, strip.chip_box(chips(strip).index(text)))
    user.rest()


def view(user, page, title):
    user.tab(page.tabs, title)
    user.rest()
    return page.tabs.current


def cards(page):
    return page.tabs.current.grid.cards


def hidden(page):
    return [page.editor.passage.text[slice(*span)].strip() for span in page.editor.passage.hidden_spans]


def test_clicks_mask_and_unmask(user, page):
    user.type(page.editor.text, "I saw the train")
    user.rest()
    assert "Nothing is masked" in page.tabs.current.results.hint

    click_token(user, page, "␣the")
    (card,) = cards(page)
    (original,) = (bar for bar in card.bars.bars if bar.marked)
    assert card.verdict.text() == f"was “␣the” · rank {original.prefix}"
    assert page.editor.text.text() == "I saw the train"

    click_token(user, page, "MASK 1")
    assert "Nothing is masked" in page.tabs.current.results.hint


def test_a_whole_word_and_a_dragged_span(user, page):
    write(user, page, "a the zebras")
    strip = page.editor.strip
    user.qtbot.keyClicks(page.editor.unit, "a w")
    user.click(strip, strip.chip_box(len(strip.chips) - 2))
    user.rest()
    assert hidden(page) == ["zebras"]

    user.press(page, "Unmask all")
    user.rest()
    user.drag(strip, strip.chip_box(2), strip.chip_box(0))
    user.rest()
    assert (hidden(page), chips(strip)[:3]) == (["a the"], ["<s>", "MASK 1", "MASK 2"])


def test_fifteen_percent_gives_a_table_of_what_was_recovered(user, page):
    write(user, page, "a" + " the" * 39)
    user.press(page, "Mask 15%")
    user.rest()
    predictions, first = page.tabs.current, page.editor.passage
    rows = predictions.table.rows()
    assert len(rows) == 6
    assert predictions.tally.text() == f"Recovered {sum(row[1] == row[4] for row in rows)} of 6"
    user.click(predictions.table, predictions.table.visualRect(predictions.table.model().index(4, 0)))
    assert (predictions.card.title.text(), predictions.card.bars.bars[0].label) == ("Mask 5", rows[4][4])
    user.press(page, "Mask 15%")
    assert page.editor.passage != first


def test_predictions_follow_typing_and_the_mask_stays_on_its_word(user, page):
    write(user, page, "saw the train")
    click_token(user, page, "␣the")
    before = cards(page)[0].bars.bars

    user.key(page.editor.text, Qt.Key.Key_Home)
    user.qtbot.keyClicks(page.editor.text, "We all ")
    user.rest()
    assert cards(page)[0].verdict.text().startswith("was “␣the”")
    assert cards(page)[0].bars.bars != before


def test_a_click_fills_a_prediction_in_after_emoji_and_can_be_undone(user, page):
    text = "👩🏽‍🚀 e\u0301\u00a0שלום <s>  [MASK] [MASK]!"
    write(user, page, text)
    bars = cards(page)[1].bars
    index, bar = next(
        (n, bar) for n, bar in enumerate(bars.bars) if bar.label[0] == "␣" and bar.label[1:].isalpha()
    )

    user.click(bars, bars.row_box(index))
    user.rest()
    assert page.editor.text.text() == text.replace("[MASK]!", f"{bar.label[1:]}!")
    assert len(cards(page)) == 1

    user.key(page.editor.text, Qt.Key.Key_Z, CONTROL)
    user.rest()
    assert (page.editor.text.text(), len(cards(page))) == (text, 2)


def test_a_joint_filling_is_written_in_one_step(user, page, tiny):
    user.pick_folder(page.picker, tiny("t5"))
    write(user, page, "We [MASK]  the [MASK] [MASK] 😀")
    assert [chip for chip in chips(page.editor.strip) if "SPAN" in chip] == ["SPAN 1", "SPAN 2", "SPAN 2"]
    predictions = page.tabs.current
    user.qtbot.keyClicks(predictions.mode, "j")
    user.rest()
    assert predictions.how.text().startswith("A beam")
    first, second = predictions.joint.bars[0].label.split(" · ")
    user.click(predictions.joint, predictions.joint.row_box(0))
    assert page.editor.text.text() == f"We {first}  the {second} 😀"
    user.key(page.editor.text, Qt.Key.Key_Z, CONTROL)
    assert page.editor.text.text().count("[MASK]") == 3


@pytest.mark.parametrize("before", ["😀😀 日本", "e\u0301\u0301 שלום", "\ud83d x 😀"])
def test_the_highlight_is_on_the_masked_word_after_awkward_text(user, page, before):
    write(user, page, f"{before} the end")
    click_token(user, page, "␣the")
    assert [each.cursor.selectedText() for each in page.editor.text.extraSelections()] == ["the"]


def test_the_keyboard_does_it_all(user, page):
    user.type(page.editor.text, "a the")
    user.rest()
    user.key(page.editor.text, Qt.Key.Key_Tab)
    strip = page.editor.strip
    assert user.window.focusWidget() is strip
    for key in (Qt.Key.Key_End, Qt.Key.Key_Left, Qt.Key.Key_Space):
        user.key(strip, key)
    user.rest()
    for key in (Qt.Key.Key_Up, Qt.Key.Key_Return):  # the last row is the token that was there
        user.key(cards(page)[0].bars, key)
    user.rest()
    assert (page.editor.text.text(), hidden(page)) == ("a the", [])

    user.key(strip, Qt.Key.Key_Left, SHIFT)
    user.key(strip, Qt.Key.Key_Space)
    assert hidden(page) == ["a the"]


@pytest.mark.parametrize("text", ["", "   "])
def test_no_text_gives_a_hint_in_every_view(user, page, text):
    write(user, page, text)
    assert all("Type a sentence" in view(user, page, title).results.hint for title in page.views)


def test_a_notice_lasts_as_long_as_its_cause_and_its_view(user, page):
    write(user, page, "the " * 100 + "[MASK]")
    assert "window" in page.notices.text
    view(user, page, "Next sentence")
    assert not page.notices.isVisible()
    view(user, page, "Predictions")
    assert "window" in page.notices.text
    user.pick(page.examples, "A fact")
    user.rest()
    assert not page.notices.isVisible()
    assert page.editor.text.text() == "The capital of France is [MASK]."


def test_candidates_for_the_chosen_mask(user, page):
    write(user, page, "[MASK] and [MASK].")
    candidates = view(user, page, "Candidates")
    user.type(candidates.words, '<b>x</b>, "one, two", the,')
    user.key(page.focus, Qt.Key.Key_Up)
    user.rest()
    assert sorted(row[0] for row in candidates.table.rows()) == ["<b>x</b>", "one, two", "the"]
    assert sum(bar.probability for bar in candidates.bars.bars) == pytest.approx(1)
    word = candidates.bars.bars[1].label
    user.click(candidates.bars, candidates.bars.row_box(1))
    assert page.editor.text.text() == f"[MASK] and {word}."


def test_three_models_side_by_side(user, page, tiny):
    write(user, page, "the [MASK] zebras [MASK]")
    compare = view(user, page, "Models")
    assert "second model" in compare.results.hint
    for picker, family in zip(compare.pickers, ("bert", "t5"), strict=True):
        user.pick_folder(picker, tiny(family))
    assert chips(compare.strip) == ["the", "[MASK]", "zebras", "[MASK]"]
    assert len(set(compare.strip.chips[2].notes)) == 3
    assert [len(card.bars.bars) for card in compare.cards] == [10] * 3

    user.click(compare.strip, compare.strip.chip_box(3))
    assert page.focus.value() == 2
    user.press(compare, "Remove the third")
    user.rest()
    assert [card.isVisible() for card in compare.cards] == [True, True, False]


def test_sides_why_layers_and_surprise_agree_with_the_predictions(user, page):
    write(user, page, "a the train")
    click_token(user, page, "␣the")
    listed = cards(page)[0].bars.bars

    sides = view(user, page, "Left and right")
    assert [card.context.text() for card in sides.cards] == ["a [?]", "[?] train", "a [?] train"]
    assert [card.bars.bars[0].figure == listed[0].figure for card in sides.cards] == [False, False, True]

    why = view(user, page, "Why")
    first = why.gradients.strip.chips
    user.click(why.card.bars, why.card.bars.row_box(2))
    user.rest()
    assert f"“{listed[2].label}”" in why.gradients.summary.text()
    assert why.gradients.strip.chips != first
    assert [chip.shade is None for chip in why.occlusion.strip.chips] == [False, True, False]

    layers = view(user, page, "Layers")
    assert layers.table.matrix.text(2, 0).startswith(listed[0].label)
    assert len(layers.table.matrix.columns) == 5
    user.type(page.top, "2")
    user.rest()
    assert layers.table.matrix.columns == ["1", "2"]
    assert command_line(page.operation())[command_line(page.operation()).index("--top") + 1] == "2"

    surprise = view(user, page, "Surprise")
    assert surprise.strip.chips[1].notes == (listed[-1].figure,)
    assert "Pseudo-perplexity" in surprise.summary.text()


def test_a_pair_shows_its_segments_and_a_model_without_the_head_says_why(user, page, tiny):
    pairs = view(user, page, "Next sentence")
    assert "has no next-sentence head" in pairs.results.hint
    user.pick_folder(page.picker, tiny("bert"))
    user.press(pairs, "An unrelated pair")
    user.rest()
    assert page.editor.pair.isChecked()
    ends = [chip.notes for chip in page.editor.strip.chips if chip.text == "[SEP]"]
    assert ends == [("A",), ("B",)]
    assert [bar.label for bar in pairs.bars.bars] == ["IsNext", "NotNext"]


def test_a_view_stops_working_when_it_is_left_and_can_be_cancelled(user, page, monkeypatch):
    def endless(*_):  # a real job may end before the status bar shows it
        while True:
            time.sleep(0.02)
            yield Progress("Scoring")

    monkeypatch.setattr("core.probing.surprise.surprise", endless)
    write(user, page, "the train")
    user.tab(page.tabs, "Surprise")
    surprise = page.tabs.current
    user.tab(page.tabs, "Predictions")
    assert not surprise.job.busy

    user.tab(page.tabs, "Surprise")
    indicator = user.window.status.other_work  # on a slow machine, it may still show an earlier job
    user.wait(lambda: indicator._slot is surprise.job)
    user.click(indicator.cancel)
    user.press(surprise, "Try again")
    assert surprise.job.busy


def test_undo_works_from_anywhere_and_brings_the_mask_back(user, page):
    write(user, page, "a the train")
    click_token(user, page, "␣the")
    bars = cards(page)[0].bars
    user.click(bars, bars.row_box(next(n for n, bar in enumerate(bars.bars) if bar.label[1:].isalpha())))
    user.rest()
    assert not hidden(page)
    page.editor.strip.setFocus()
    user.key(page.editor.strip, Qt.Key.Key_Z, CONTROL)
    assert (page.editor.text.text(), hidden(page)) == ("a the train", ["the"])
