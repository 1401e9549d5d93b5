import hashlib
from dataclasses import replace

import pytest

from app.widgets.training.curves import TRAINING, VALIDATION
from core.data import catalogue
from core.storage.runs import stored_runs
from core.tasks.registry import TASKS
from tests.support.corpora import MARKUP
from tests.support.task_files import task_file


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
    assert page.data.summary.text().startswith("360 examples: “food” (90)")
    assert page.data.preview.table.model().rowCount() == 360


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
    assert page.curves.second.points(VALIDATION)[1][-1] == 100
    assert page.curves.status.text().startswith("Finished after 40 steps")
    assert page.result.verdict.text() == run.record["verdict"]
    user.tab(page.tabs, "Try it")
    for text, label in (("a day is zzz zzz", "rare"), ("a day is the the", "<b>common</b>")):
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
    user.wait(lambda: masking.tabs.current.results.hint is None)
    decoding = user.open("Decoding")
    decoding.picker.choose(str(tiny("t5")))
    user.wait(lambda: decoding.columns[0].written and not decoding.writer.busy)
    drawn = steps_drawn(page)
    user.wait(lambda: steps_drawn(page) > drawn)

    user.open("Fine-tune")
    user.press(page, "Stop")
    user.rest()
    assert stored_runs()[0].record["status"] == "stopped"
    user.tab(page.tabs, "Try it")
    user.rest()
    assert len(page.try_it.bars.bars) == 4


def test_the_status_bar_cancels_a_run(user, page):
    user.type(page.settings.epochs, "1000")
    user.press(page, "Start")
    user.wait(lambda: steps_drawn(page) and user.window.status.long_work.cancel.isVisible())
    user.click(user.window.status.long_work.cancel)
    assert page.start_button.isEnabled()
    user.wait(lambda: stored_runs()[0].record["status"] == "cancelled")


def test_unclear_columns_are_settled_by_the_user(user, page, tmp_path):
    path = tmp_path / f"{MARKUP}.csv"
    path.write_text("text,mood,stars\n" + "aa bb,up,1\ncc dd,down,2\n" * 3)
    open_file(user, page, path)
    assert f"{MARKUP}.csv: it is not clear which column holds the label" in page.notices.text
    assert not page.start_button.isEnabled()

    user.qtbot.keyClicks(page.data.boxes["label"], "mood")
    user.rest()
    assert page.data.summary.text() == "6 examples: “down” (3), “up” (3)"
    assert page.start_button.isEnabled()
    assert not page.notices.isVisible()


def test_cancelling_another_pages_job_leaves_training_alone(user, page, tiny):
    user.type(page.settings.epochs, "1000")
    user.press(page, "Start")
    user.wait(lambda: steps_drawn(page))
    decoding, status = user.open("Decoding"), user.window.status
    user.type(decoding.length, "2000")
    decoding.picker.choose(str(tiny("t5")))
    user.wait(lambda: status.other_work.cancel.isVisible() and "paused" in status.long_work.text.text())
    user.click(status.other_work.cancel)
    assert (decoding.writer.busy, page.trainer.job.busy) == (False, True)


@pytest.mark.parametrize(
    ("content", "why"),
    [("text,label\naa,x\nbb,x\n", "only one label"), ('{"text": "aa", "label"}', "not valid JSON")],
)
def test_unusable_data_is_refused_at_once_and_the_message_goes_with_it(user, page, tmp_path, content, why):
    (tmp_path / "bad.csv").write_text(content)
    open_file(user, page, tmp_path / "bad.csv")
    assert why in page.notices.text
    assert not page.start_button.isEnabled()
    user.pick(page.data.sources, "Starter sample")
    user.rest()
    assert not page.notices.isVisible()


def test_a_bad_learning_rate(user, page):
    user.press(page, "▸ Advanced")
    user.type(page.settings.rate, "fast")
    user.press(page, "Start")
    assert "“fast” is not a number" in page.notices.text
    assert not page.trainer.job.busy
    assert page.start_button.visibleRegion().boundingRect() == page.start_button.rect()


def test_a_dropped_file_opens_here(user, colours):
    user.drop(colours)
    assert user.window.sidebar.pages.currentItem().text() == "Fine-tune"
    assert user.open("Fine-tune").data.summary.text() == "80 examples: “<b>common</b>” (40), “rare” (40)"


def test_pause_resume_and_the_queue(user, page):
    user.type(page.settings.epochs, "1000")
    user.press(page, "Start")
    user.wait(lambda: steps_drawn(page))
    user.type(page.settings.epochs, "1")
    user.press(page, "Add to queue")
    user.press(page, "Pause")
    user.rest()
    paused = steps_drawn(page)
    assert ([run.status for run in stored_runs()], page.trainer.queue_button.text()) == (
        ["paused"],
        "1 queued",
    )

    user.press(page, "Resume")
    user.wait(lambda: steps_drawn(page) > paused)
    assert list(page.curves.loss.points(TRAINING)[0]) == list(range(1, steps_drawn(page) + 1))
    user.press(page, "Stop")
    user.wait(lambda: sorted(run.status for run in stored_runs()) == ["finished", "stopped"])


def test_checks_curves_confusions_and_predictions(user, page, tmp_path):
    user.type(page.settings.epochs, "1")
    user.tab(page.tabs, "Checks")
    user.rest()
    assert "for 19 steps.\n304 examples to train on, 56 held out." in page.checks.facts.text()
    user.press(page, "Start")
    user.rest()

    curves = page.curves
    user.qtbot.keyClicks(curves.which, "Learn")
    curves.second.read_at(1.2)
    assert curves.second.readout == ["training, step 1: 0.0003"]
    user.click(curves.tools.log)
    curves.grab()

    user.tab(page.tabs, "Mistakes")
    user.rest()
    view = page.mistakes
    assert view.scores.text().startswith("56 examples of the held-out part of topics.tsv. They helped")
    assert all(expected != predicted for _, expected, predicted, _ in view.table.rows())
    column = int(view.matrix.matrix.strengths[1].argmax())
    user.click(view.matrix, view.matrix.cell_box(1, column))
    assert {row[1:3] for row in view.table.rows()} == {("sport", view.matrix.matrix.columns[column])}
    assert len(view.table.rows()) == int(view.matrix.matrix.text(1, column))

    user.answer_file_dialogs(page.data.path, tmp_path / "out.tsv")
    user.pick(page.use.button, "Predict a file")
    user.rest()
    assert "Wrote 360 predictions" in page.notices.text


@pytest.mark.parametrize("task", [name for name in TASKS if name != "classification"])
def test_every_task_from_a_file_to_an_answer(user, page, tiny, tmp_path, task):
    user.qtbot.keyClicks(page.data.task, TASKS[task].title)
    user.rest()
    assert not page.notices.isVisible()
    open_file(user, page, task_file(tmp_path, task))
    user.pick_folder(
        page.picker, tiny({"seq2seq": "t5", "causal": "gpt2", "chat": "llama"}.get(task, "bert"))
    )
    user.type(page.settings.epochs, "1")
    user.press(page, "Start")
    user.rest()
    assert stored_runs()[0].record["task"] == task
    for title in ("Result", "Try it", "Checks", "Mistakes"):
        user.tab(page.tabs, title)
        user.rest()
        assert page.tabs.current.results.hint is None
    assert page.try_it.strip.chips
    assert page.result.score.text().partition(" (")[0] in page.curves.status.text()


def test_a_public_set_downloads_with_its_credit(user, page, hub, colours, monkeypatch):
    content = colours.read_bytes()
    file = catalogue.PublicFile(
        "a.tsv", len(content), hashlib.sha256(content).hexdigest(), f"{hub.url}/mirror/resolve/main/a.tsv"
    )
    hub.repos["mirror"] = {"a.tsv": content}
    entry = replace(catalogue.public_sets()[0], train=(file,))
    monkeypatch.setattr(catalogue, "public_sets", lambda: (entry,))
    user.pick(page.data.sources, entry.title)
    user.rest()
    assert page.data.summary.text().startswith("80 examples")
    assert entry.credit in page.data.credit.text()
