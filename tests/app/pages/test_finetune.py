import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from app.widgets.training_curves import TRAINING, VALIDATION
from core.storage.runs import stored_runs


@pytest.fixture
def page(user, learner):
    page = user.open("Fine-tune")
    user.pick_folder(page.picker, learner)
    return page


def open_file(user, page, path):
    user.answer_file_dialogs(path)
    user.press(page, "Open file")
    user.rest()


def steps_drawn(page):
    return len(page.curves.loss.points(TRAINING)[0])


def test_it_opens_on_the_sample(page):
    assert "model-written" in page.data.file_name.text()
    assert page.data.summary.text().startswith("360 examples: food 90")
    assert page.data.preview.model().rowCount() == 360


def test_train_then_try(user, page, colours):
    open_file(user, page, colours)
    user.type(page.settings.epochs, "8")
    user.press(page, "▸ Advanced")
    user.type(page.settings.rate, "0,005")
    user.press(page, "Start")
    user.rest()

    (run,) = stored_runs()
    assert list(page.curves.loss.points(TRAINING)[1]) == [
        row["loss"] for row in run.metrics() if "learning_rate" in row
    ]
    assert page.curves.accuracy.points(VALIDATION)[1][-1] == 100
    assert page.curves.status.text().startswith("Finished after 40 steps")
    for text, label in (("my zzz zzz", "rare"), ("my the the", "<b>common</b>")):
        user.type(page.try_it.text, text)
        user.rest()
        assert page.try_it.bars.bars[0].label == label
    assert any(item.startswith(run.name) for item in user.menu_items(page.picker))
    assert not any(item.startswith(run.name) for item in user.menu_items(user.open("Masking").picker))


def test_other_pages_answer_while_it_trains_and_stop_keeps_the_model(user, page, tiny):
    user.type(page.settings.epochs, "1000")
    user.press(page, "Start")
    user.wait(lambda: steps_drawn(page) > 2)
    assert "examples/s" in page.curves.status.text()
    assert page.curves.status.text().endswith("left")

    masking = user.open("Masking")
    masking.picker.choose(str(tiny("bert")))
    user.wait(lambda: masking.results.hint is None)
    decoding = user.open("Decoding")
    decoding.picker.choose(str(tiny("t5")))
    user.wait(lambda: decoding.columns[0].text.toPlainText() and not decoding.job.busy)
    drawn = steps_drawn(page)
    user.wait(lambda: steps_drawn(page) > drawn)

    user.open("Fine-tune")
    user.press(page, "Stop")
    user.rest()
    assert stored_runs()[0].record["status"] == "stopped"
    assert len(page.try_it.bars.bars) == 4


def test_the_status_bar_cancels_a_run(user, page):
    user.type(page.settings.epochs, "1000")
    user.press(page, "Start")
    user.wait(lambda: steps_drawn(page) and user.window.status.cancel.isVisible())
    user.click(user.window.status.cancel)
    assert page.start_button.isEnabled()
    user.wait(lambda: stored_runs()[0].record["status"] == "cancelled")


def test_unclear_columns_are_settled_by_the_user(user, page, tmp_path):
    path = tmp_path / "<i>.csv"
    path.write_text("text,mood,stars\n" + "aa bb,up,1\ncc dd,down,2\n" * 3)
    open_file(user, page, path)
    assert "<i>.csv: it is not clear which column holds the label" in page.notices.text
    assert not page.start_button.isEnabled()

    user.qtbot.keyClicks(page.data.boxes["label"], "mood")
    user.rest()
    assert page.data.summary.text() == "6 examples: down 3, up 3"
    assert page.start_button.isEnabled()
    assert not page.notices.isVisible()


def test_a_bad_learning_rate(user, page):
    user.press(page, "▸ Advanced")
    user.type(page.settings.rate, "fast")
    user.press(page, "Start")
    assert "“fast” is not a number" in page.notices.text
    assert not page.job.busy


def test_a_dropped_file_opens_here(user, colours):
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(str(colours))])
    buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(400, 300), Qt.DropAction.CopyAction, content, *buttons))
    user.rest()
    assert user.window.sidebar.pages.currentItem().text() == "Fine-tune"
    assert user.open("Fine-tune").data.summary.text() == "80 examples: <b>common</b> 40, rare 40"
