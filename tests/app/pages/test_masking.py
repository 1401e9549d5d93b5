import pytest
from PySide6.QtCore import Qt

from tests.support.driver import CONTROL


@pytest.fixture
def page(user, tiny):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("roberta"))
    return page


def click_token(user, page, text):
    user.click(page.strip, page.strip.chip_box([chip.text for chip in page.strip.chips].index(text)))
    user.rest()


def test_clicks_mask_and_unmask(user, page):
    user.type(page.editor, "I saw the train")
    user.rest()
    assert "Nothing is masked" in page.results.hint

    click_token(user, page, "␣the")
    (card,) = page.grid.cards
    (original,) = (bar for bar in card.bars.bars if bar.marked)
    assert card.verdict.text() == f"was “␣the” · rank {original.prefix}"
    assert page.editor.text() == "I saw the train"

    click_token(user, page, "MASK 1")
    assert "Nothing is masked" in page.results.hint


def test_predictions_follow_typing_and_the_mask_stays_on_its_word(user, page):
    user.type(page.editor, "saw the train")
    user.rest()
    click_token(user, page, "␣the")
    before = page.grid.cards[0].bars.bars

    user.key(page.editor, Qt.Key.Key_Home)
    user.qtbot.keyClicks(page.editor, "We all ")
    user.rest()
    assert page.grid.cards[0].verdict.text().startswith("was “␣the”")
    assert page.grid.cards[0].bars.bars != before


def test_a_click_fills_a_prediction_in_after_emoji_and_can_be_undone(user, page):
    text = "👩🏽‍🚀 e\u0301\u00a0שלום <s>  [MASK] [MASK]!"
    page.editor.setPlainText(text)
    user.rest()
    bars = page.grid.cards[1].bars
    index, bar = next(
        (n, bar) for n, bar in enumerate(bars.bars) if bar.label[0] == "␣" and bar.label[1:].isalpha()
    )

    user.click(bars, bars.row_box(index))
    user.rest()
    assert page.editor.text() == text.replace("[MASK]!", f"{bar.label[1:]}!")
    assert len(page.grid.cards) == 1

    user.key(page.editor, Qt.Key.Key_Z, CONTROL)
    user.rest()
    assert (page.editor.text(), len(page.grid.cards)) == (text, 2)


def test_the_highlight_is_on_the_masked_word_after_emoji(user, page):
    page.editor.setPlainText("😀😀 日本 the end")
    user.rest()
    click_token(user, page, "␣the")
    assert [each.cursor.selectedText() for each in page.editor.extraSelections()] == ["the"]


def test_the_keyboard_does_it_all(user, page):
    user.type(page.editor, "a the")
    user.rest()
    user.key(page.editor, Qt.Key.Key_Tab)
    assert user.window.focusWidget() is page.strip
    for key in (Qt.Key.Key_End, Qt.Key.Key_Left, Qt.Key.Key_Space):
        user.key(page.strip, key)
    user.rest()
    bars = page.grid.cards[0].bars
    for key in (Qt.Key.Key_Up, Qt.Key.Key_Return):  # the last row is the token that was there
        user.key(bars, key)
    user.rest()
    assert (page.editor.text(), page.passage.hidden) == ("a the", ())


@pytest.mark.parametrize("text", ["", "   "])
def test_no_text_gives_a_hint(user, page, text):
    user.type(page.editor, text)
    user.rest()
    assert "Type a sentence" in page.results.hint


def test_a_notice_lasts_as_long_as_its_cause(user, page):
    page.editor.setPlainText("the " * 100 + "[MASK]")
    user.rest()
    assert "window" in page.notices.text
    user.pick(page.examples, "A fact")
    user.rest()
    assert not page.notices.isVisible()
    assert page.editor.text() == "The capital of France is [MASK]."
