"""A family, a task and an operation, added from outside, work in the commands and in the window."""

import inspect
import json

import pytest
import torch
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu

import clozelab
from app.launch import main
from app.shell.operation_dialog import OperationDialog
from core.jobs.options import REQUIRED, parameters_of
from core.jobs.requests import TrainingRequest
from core.models.architecture import architecture_of
from core.models.checkpoints import save_checkpoint
from core.models.config import Head
from core.models.model import Model
from core.models.registry import FAMILIES
from core.nn.layers import initialise
from core.operations import OPERATIONS
from core.tasks.registry import TASKS
from core.text.backend.loading import load_tokenizer
from tests.support import toy_task
from tests.support.reading import shown_on
from tests.support.tiny_models import SENTENCES, tokenizer_for
from tests.support.toy_operation import FertilityRequest


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "toy", "tests.support.toy_family:Toy")
    monkeypatch.setitem(TASKS, "locate", toy_task.SPEC)
    monkeypatch.setitem(OPERATIONS, "fertility", FertilityRequest)


@pytest.fixture
def toy(tiny, tmp_path):
    tokenizer, folder = load_tokenizer(tiny("bert")), tmp_path / "toy"
    config = architecture_of(
        {"model_type": "toy", "entries": tokenizer.size, "width": 16, "layers": 2}
    ).config
    model = Model("toy", config, tokenizer, [Head.VOCABULARY])
    initialise(model, torch.Generator().manual_seed(0), deviation=0.1)
    folder.mkdir()
    save_checkpoint(model, folder)
    return folder


@pytest.fixture
def points(tmp_path):
    rows = [
        f"{' '.join(sentence.split()[:2])} {word}\t{point}"
        for word, point in (("the the", "1 -1"), ("zzz zzz", "-1 2"))
        for sentence in SENTENCES[:40]
    ]
    (tmp_path / "points.tsv").write_text("text\tpoint\n" + "\n".join(rows), encoding="utf-8")
    return tmp_path / "points.tsv"


def test_they_work_in_commands(toy, points, tmp_path, capsys):
    def command(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    first, second = (
        command("fill-mask", "--model", toy, text)["masks"][0]["predictions"][0]["probability"]
        for text in ("the train [MASK]", "train the [MASK]")
    )
    assert abs(first - second) > 1e-6  # only the rotation tells it the order
    task = "--task", "locate"
    run = command(
        "finetune", *task, "--model", toy, "--train", points, "--max-steps", 60, "--learning-rate", 0.01
    )
    assert command("evaluate", *task, "--model", run["run"], "--data", points)["metrics"]["accuracy"] > 0.9
    command("predict", *task, "--model", run["run"], "--data", points, "--out", tmp_path / "out.jsonl")
    found = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[-1])["prediction"]
    assert list(map(float, found.split())) == pytest.approx([-1, 2], abs=0.5)

    points.write_text("text\tpoint\nthe train\t1\n")
    assert main(["inspect-data", *task, str(points)]) == 2
    assert "line 2: “1” is not two numbers" in capsys.readouterr().err


def test_they_work_in_the_window(user, toy, points):
    page = user.open("Masking")
    user.pick_folder(page.picker, toy)
    user.settle()
    assert len(page.predictions.grid.cards[0].bars.bars) >= 5

    page = user.open("Inside")
    user.pick_folder(page.picker, toy)
    user.tab(page.tabs, "Shape")
    user.settle()
    assert "Rotary" in shown_on(page)

    page = user.open("Fine-tune")
    user.qtbot.keyClicks(page.data.task, "L")
    user.drop(points)
    user.pick_folder(page.picker, toy)
    user.window.pages.change("finetune", {"learning_rate": "0.01", "epochs": 12})
    user.click(page.start_button)
    user.settle()
    user.tab(page.tabs, "Try it")
    user.type(page.try_it.text, "the train zzz zzz")
    user.settle()
    assert list(map(float, page.try_it.answer.text().split())) == pytest.approx([-1, 2], abs=0.5)
    user.tab(page.tabs, "Mistakes")
    user.settle()
    assert page.result.score.text().startswith("Accuracy 100")


def test_an_operation_has_a_command_and_a_function(tiny, capsys):
    expected = len(tokenizer_for("bert").encode("zzzq train", add_special_tokens=False).ids) / 2
    assert main(["fertility", "--model", str(tiny("bert")), "--shortest", "2", "a zzzq train", "--json"]) == 0
    found = clozelab.fertility(clozelab.load(tiny("bert")), "a zzzq train", shortest=2)
    assert (
        json.loads(capsys.readouterr().out)
        == found.to_dict()
        == {"words": 2, "tokens_per_word": expected, "notices": []}
    )
    assert (found.request.shortest, repr(found).split()[:2]) == (2, ["words", "tokens_per_word"])
    assert str(inspect.signature(clozelab.fertility).parameters["shortest"]) == "shortest: 'int' = 1"
    assert main(["fertility", "--model", "unseen", "--shortest", "21", "a"]) == 2
    assert "shortest must be from 1 to 20" in capsys.readouterr().err


def test_an_operation_has_a_form_in_the_window(user, tiny):
    dialog = open_operation(user, "Fertility…")
    shortest = dialog.controls.boxes["shortest"]
    assert (shortest.maximum(), shortest.accessibleDescription()) == (
        20,
        "Leave out words with fewer letters.",
    )
    user.click(dialog.run_button)
    assert "Choose or download the model first" in dialog.notices.text
    user.pick_folder(dialog.pickers["model"], tiny("bert"))
    user.type(dialog.controls.boxes["text"], "a zzzq train")
    user.type(shortest, "2")
    user.click(dialog.run_button)
    user.settle()
    assert next(iter(dialog.table.rows()))[0] == "2"
    assert dialog.outcome == clozelab.fertility(tiny("bert"), "a zzzq train", shortest=2)
    user.type(shortest, "5")
    user.click(dialog.copy_button)
    assert "--shortest 2" in QGuiApplication.clipboard().text()
    dialog.close()


def open_operation(user, title):
    menu = QMenu()
    user.window._offer_operations(menu)
    next(each for each in menu.actions() if each.text() == title).trigger()
    return next(each for each in user.window.findChildren(OperationDialog) if each.isVisible())


def test_every_operations_form_opens_and_asks_for_what_is_missing(user):
    for name, operation in OPERATIONS.items():
        needed = [each for each in parameters_of(operation).values() if each.default is REQUIRED]
        if needed and not issubclass(operation, TrainingRequest):
            dialog = open_operation(user, name.replace("_", " ").capitalize() + "…")
            user.click(dialog.run_button)
            assert (dialog.job.busy, dialog.notices.text.split()[0] in ("Choose", "Fill")) == (False, True), (
                name
            )
            dialog.close()
