import pytest
from PySide6.QtCore import Qt

from core.decoding.requests import Generated, GenerateRequest
from tests.support.driver import CONTROL
from tests.support.jobs import last


def shown(page):
    return [column.text.toPlainText().replace("↵\n", "\n") for column in page.columns]


@pytest.fixture
def page(user, tiny):
    page = user.open("Decoding")
    user.type(page.length, "12")
    user.pick_folder(page.picker, tiny("t5"))
    return page


def test_the_columns_show_what_the_job_writes(user, page, tiny):
    user.type(page.prompt, "The <b>train</b>")
    user.type(page.seed, "5")
    user.key(page.prompt, Qt.Key.Key_Return, CONTROL)
    user.rest()
    expected = last(
        GenerateRequest(str(tiny("t5")), "The <b>train</b>", max_new_tokens=12, seed=5).run(), Generated
    )
    assert shown(page) == [column.text for column in expected.columns]
    user.wait(lambda: len(page.plot.points(page.plot.series[0])[0]) == 12)


def test_a_decoder_shows_its_prompt_as_typed(user, page, tiny):
    user.type(page.prompt, "<s>a &amp; b")
    user.pick_folder(page.picker, tiny("gpt2"))
    assert all(text.startswith("<s>a &amp; b") and len(text) > 12 for text in shown(page))


def test_a_control_changes_only_its_own_column(user, page):
    before = shown(page)
    assert not page.stale.isVisible()
    user.type(page.columns[2].controls["top_k"], "1")
    assert page.stale.isVisible()

    user.press(page, "Run")
    user.rest()
    assert not page.stale.isVisible()
    assert before[2] != before[0]
    assert shown(page) == [*before[:2], before[0], *before[3:]]


def test_text_streams_and_stop_keeps_it(user, page):
    user.type(page.length, "2000")
    user.press(page, "Run")
    user.wait(lambda: len(shown(page)[0]) > 10)
    user.press(page, "Stop")
    stopped = shown(page)
    user.qtbot.wait(50)
    assert shown(page) == stopped
    assert page.run_button.text() == "Run"
