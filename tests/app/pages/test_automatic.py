"""Fine-tune as a first-time user meets it: Start, the curves, the verdict, and a small file."""

import pytest
from PySide6.QtCore import Qt

from app.widgets.training.curves import TRAINING
from core.storage.runs import stored_runs
from tests.support.task_files import word_order_file
from tests.support.tiny_models import SENTENCES


@pytest.fixture
def page(user, sentence_model, tmp_path):
    page = user.visit("Fine-tune")
    user.drop(word_order_file(tmp_path / "order.tsv", slice(0, 50)))
    return page


def start(user, page):
    user.press(page, "Start")
    user.settle()
    return stored_runs()[0]


def many_classes(path):
    rows = (f"{text}\tclass number {at % 20}" for at, text in enumerate(SENTENCES[:120]))
    path.write_text("text\tlabel\n" + "\n".join(rows), encoding="utf-8")
    return path


def test_start_downloads_what_it_named_and_ends_on_the_verdict(user, page, hub, tmp_path):
    assert page.picker.text() == "Automatic"
    assert "It first downloads all-MiniLM-L6-v2 (92 MB)." in page.settings.outlook.text()
    assert not hub.requests
    assert not any(each.isVisible() for each in (page.settings.epochs, page.trained, page.use.button))
    run = start(user, page)
    assert page.tabs.current is page.result
    assert page.result.verdict.text() == run.record["verdict"]
    assert f"{run.record['estimate']['value']:.1%} by cross-validation on" in page.result.score.text()
    assert [row[-1] for row in page.result.table.rows()].count("kept") == 1
    shown = page.result.table.model()
    tips = [shown.index(row, 1).data(Qt.ItemDataRole.ToolTipRole) for row in range(shown.rowCount())]
    assert all("the same examples" in tip for tip in tips)
    assert "downloads" not in page.settings.outlook.text()

    user.tab(page.tabs, "Mistakes")
    user.rest()
    assert "out of fold" in page.mistakes.scores.text()
    assert "%" not in page.mistakes.scores.text()
    user.drop(word_order_file(tmp_path / "other.tsv", slice(60, 90)))
    assert (page.curves.run_name.text(), len(page.curves.loss.points(TRAINING)[0])) == ("No run yet", 0)


def test_stop_keeps_the_best_so_far(user, page, tmp_path):
    user.press(page, "▸ Advanced")
    user.type(page.settings.epochs, "1000")
    user.answer_file_dialogs(word_order_file(tmp_path / "test.tsv", slice(200, 220)))
    user.pick(page.settings.test.button, "A separate file")
    user.press(page, "Start")
    user.wait(lambda: len(page.curves.loss.points(TRAINING)[0]) > 2)
    assert page.curves.run_name.text().endswith("fold 1 of 5")
    user.press(page, "Stop")
    user.settle()
    assert [run.status for run in stored_runs()] == ["stopped"]
    assert "test examples" in page.result.score.text()


def test_shrink_lists_a_student_and_exports_the_chosen_row(user, page, learner, tmp_path, monkeypatch):
    monkeypatch.setattr("core.training.distillation.distill._MOST_EPOCHS", 2)
    start(user, page)
    user.tab(page.tabs, "Shrink")
    user.rest()
    assert [row[1] for row in page.shrink.table.rows()] == ["32-bit", "8-bit"]
    user.pick_folder(page.shrink.student, learner)
    user.answer_file_dialogs(word_order_file(tmp_path / "texts.tsv", slice(100, 160)), tmp_path / "shipped")
    user.press(page, "Distil")
    user.settle()
    assert page.curves.second.accessibleName().startswith("Plot of Agreement")
    assert [("distilled" in row[0]) for row in page.shrink.table.rows()] == [False, False, True, True]
    user.key(page.shrink.table, Qt.Key.Key_Down)
    user.press(page, "Export the chosen row")
    user.rest()
    assert (tmp_path / "shipped/model.onnx").stat().st_size == page.shrink.sizes.sizes[1].bytes


def test_many_classes(user, page, sentence_model, tmp_path):
    user.drop(many_classes(tmp_path / "many.tsv"))
    user.tab(page.tabs, "Baselines")
    user.pick_folder(page.sentences, sentence_model)
    user.rest()
    start(user, page)
    assert (page.tabs.current, page.curves.isVisible()) == (page.baselines, True)

    user.tab(page.tabs, "Mistakes")
    user.rest()
    assert page.mistakes.confused.isVisible()
    assert not any(page.mistakes.table.isColumnHidden(at) for at in range(3))
