import json
import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QMessageBox

from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.training.history import TRAINING_LOSS, VALIDATION_LOSS
from core.storage.desktop import load_desktop
from core.storage.paths import runs_folder
from core.storage.runs import Run, stored_runs
from core.training.events import StepDone, Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.driver import CONTROL, LEFT
from tests.support.jobs import last
from tests.support.public_interface import FAMILY_OF_TASK

FIRST_PAGE = None  # as at a first launch
RELEASED_RUNS = Path(__file__).parents[2] / "fixtures/released/runs"


@pytest.fixture
def train(learner, colours):
    return lambda out=None, **recipe: FinetuneRequest(
        str(learner), colours, recipe=Recipe(max_steps=6, **recipe), out=out
    ).run()


def opened(user):
    page = user.open("Runs")
    user.rest()
    return page


def choose(user, page, row, modifier=Qt.KeyboardModifier.NoModifier):
    user.qtbot.mouseClick(
        page.table.viewport(),
        LEFT,
        modifier,
        page.table.visualRect(page.table.model().index(row, 1)).center(),
    )
    user.rest()


def dialog(page, kind):
    return next(each for each in page.findChildren(kind) if each.isVisible())


def test_two_runs_are_laid_over_each_other_with_their_differences(user, train):
    assert "no runs yet" in opened(user).results.hint
    user.open("Masking")
    runs = [last(train(seed=seed), Trained).run for seed in (0, 1)]
    page = opened(user)
    choose(user, page, 1, CONTROL)
    view = page.comparison
    assert view.table.rows() == [("seed", "1", "0")]
    user.key(view.tools.smoothing, Qt.Key.Key_Home)
    assert view.which.currentText() == TRAINING_LOSS
    for series, folder in zip(view.series, runs[::-1], strict=True):
        assert list(view.plot.points(series)[1]) == [
            row["loss"] for row in Run.open(folder).metrics() if "validation" not in row
        ]


def test_rename_export_and_delete_after_confirming(user, train, tmp_path):
    list(train())
    page = opened(user)
    user.press(page, "Rename")
    user.type(dialog(page, QInputDialog).focusWidget(), "<b>Mine</b> [1]")
    user.key(dialog(page, QInputDialog), Qt.Key.Key_Return)
    user.rest()
    assert page.table.rows()[0][1] == "<b>Mine</b> [1]"

    user.answer_file_dialogs(tmp_path / "export")
    user.pick(page.export_button, "Export for transformers")
    user.rest()
    assert r"# \<b\>Mine\</b\> \[1\]" in (tmp_path / "export" / "README.md").read_text(encoding="utf-8")
    user.pick(page.export_button, "Export for transformers")
    user.rest()
    assert "already exists" in page.notices.text
    assert (load_desktop().folder, len(user.menu_items(page.export_button))) == (str(tmp_path), 3)

    for answer, left in (("Cancel", 1), ("Delete", 0)):
        user.click(page.delete_button)
        box = dialog(page, QMessageBox)
        user.click(next(each for each in box.buttons() if answer in each.text()))
        user.rest()
        assert len(stored_runs()) == left
    assert "no runs yet" in page.results.hint


def test_a_folder_from_elsewhere_is_listed_and_never_deleted(user, train, tmp_path):
    list(train(out=tmp_path / "outside"))
    page = opened(user)
    user.drop(tmp_path / "outside")
    assert page.table.rows()[0][1].endswith("(elsewhere)")
    assert any(item.startswith(stored_runs()[0].name) for item in user.menu_items(user.open("Inside").picker))
    opened(user)
    user.click(page.delete_button)
    user.click(next(each for each in dialog(page, QMessageBox).buttons() if each.text() == "Delete"))
    user.rest()
    assert (stored_runs(), Run.open(tmp_path / "outside").status) == ([], "finished")


def test_resume_and_run_again_go_to_the_fine_tune_page(user, train):
    job = train(lora_rank=3, schedule="cosine", weight_decay=0.001, save_every=4)
    next(event for event in job if isinstance(event, StepDone) and event.step == 2)
    job.close()
    user.press(opened(user), "Resume")
    user.rest()
    assert stored_runs()[0].record["steps"] == 6

    user.press(opened(user), "Run again")
    user.rest()
    page = user.open("Fine-tune")
    assert page.settings.recipe() == Recipe(
        max_steps=6, lora_rank=3, schedule="cosine", weight_decay=0.001, save_every=4
    )
    user.press(page, "Start")
    user.rest()
    assert len({run.record["final_loss"] for run in stored_runs()}) == 1 < len(stored_runs())


def test_a_run_that_another_process_trains_is_followed_live(user, train, tmp_path):
    job = train(out=tmp_path / "elsewhere")
    next(event for event in job if isinstance(event, StepDone) and event.step == 2)
    page = opened(user)
    user.drop(tmp_path / "elsewhere")
    user.wait(lambda: [run.status for run in page.runs] == ["running"])
    list(job)
    plot = page.comparison.findChild(CurvePlot)
    user.wait(lambda: any(len(plot.points(line)[0]) == 6 for line in plot.series))
    assert page.runs[0].status == "finished"


@pytest.mark.parametrize("task", FAMILY_OF_TASK)
def test_a_released_run_is_listed_with_its_curves_and_settings_and_can_be_run_again(user, task):
    folder = shutil.copytree(RELEASED_RUNS / task, runs_folder() / task)
    record = json.loads((folder / "run.json").read_bytes())
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_bytes().splitlines()]
    page = user.visit("Runs")
    ((_, name, listed_task, _, status, score, _),) = page.table.rows()
    assert (name, listed_task, status, bool(score)) == (record["name"], task, "finished", True)

    view = page.comparison
    user.key(view.tools.smoothing, Qt.Key.Key_Home)
    for curve, validation in ((TRAINING_LOSS, False), (VALIDATION_LOSS, True)):
        view.which.setCurrentText(curve)
        view.which.activated.emit(view.which.currentIndex())
        losses = [row["loss"] for row in rows if ("validation" in row) == validation]
        assert list(view.plot.points(view.series[0])[1]) == losses != []
    shown = dict(view.table.rows())
    for setting, value in record["settings"].items():
        assert shown[setting.replace("_", " ")] == ("–" if value in (None, "") else str(value))

    user.press(page, "Run again")
    user.settle()
    tuning, asked = user.window.pages.current, record["request"]
    assert (tuning.data.spec.name, tuning.picker.name) == (task, asked["model"])
    assert (tuning.data.path, tuning.data.reading.columns) == (
        Path(asked["train"]),
        tuple(asked["columns"][role] for role in ("text", "pair", "label")),
    )
    assert tuning.settings.validation.files == tuple(map(Path, asked["validation"]))
    assert tuning.settings.validation_share == asked["validation_share"]
    assert tuning.settings.recipe() == Recipe(**asked["recipe"], random_head=True)
