from app.pages.decoding.shaded_text import ShadedText
from core.decoding.results import Continuation


def test_an_answer_that_begins_with_half_a_character_can_be_selected(qtbot, qtlog):
    qtbot.addWidget(text := ShadedText("Answer"))
    text.show_continuation(Continuation((7, 8), ("", "é"), ("‹C3›", "‹A9›"), (-1.0, -1.0), None, None, False))
    text.select(0)
    assert (text.selected, text.toPlainText(), qtlog.records) == (0, "é", [])
