"""A new family and a new task, registered from outside, work in the commands and in the window."""

import json

import pytest
import torch

from app.launch import main
from core.models.architecture import architecture_of
from core.models.checkpoints import save_checkpoint
from core.models.config import Head
from core.models.model import Model
from core.models.registry import FAMILIES
from core.nn.layers import initialise
from core.tasks.registry import TASKS
from core.text.backend.loading import load_tokenizer
from tests.support import toy_task
from tests.support.reading import shown_on
from tests.support.tiny_models import SENTENCES


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "toy", "tests.support.toy_family:Toy")
    monkeypatch.setitem(TASKS, "locate", toy_task.SPEC)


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
    user.type(page.try_it.text, "the train zzz zzz")
    user.settle()
    assert list(map(float, page.try_it.answer.text().split())) == pytest.approx([-1, 2], abs=0.5)
    user.tab(page.tabs, "Mistakes")
    user.settle()
    assert page.mistakes.scores.text().startswith("Accuracy 100")
