"""Writes a release's fixtures. Copy `tests/` into that release's checkout, and run there:

CLOZELAB_RECORD=FOLDER python -m pytest tests/support/record_release.py
"""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from app.shell.pages import TITLES
from core.data.corpora.documents import Source
from core.jobs.events import Control
from core.storage.runs import Run
from core.tasks.objectives.specs import OBJECTIVES
from core.tasks.registry import TASKS
from core.training.events import StepDone, Trained
from core.training.pretraining.requests import PretrainRequest
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, MultitaskRequest
from tests.app.conftest import engine, qapp, user, window  # noqa: F401 - fixtures
from tests.support.corpora import DOCUMENTS, SMALL, write_corpus
from tests.support.every_command import every_command
from tests.support.jobs import last
from tests.support.public_interface import command_flags, keys_of, library_signatures, state_shapes
from tests.support.task_files import task_file

FAMILIES = {"seq2seq": "t5", "causal": "gpt2", "chat": "llama"}
_SET = {"files": [], "text": "The keys [are|is] here.", "columns": {}, "header": None, "encoding": "cp1252"}
_SCORING = {"set": _SET | {"separator": None, "limit": 7}, "scoring": "original", "ablation": "mean"}
_CHANGED = {
    "Tokens": {"encoding": "cp1252"},
    "Masking": {"foil": "London"},
    "Probe": _SCORING
    | {"model": "BERT-tiny", "second_model": "distilgpt2", "third_model": "t5-small", "tab": "items"},
    "Inside": _SCORING
    | {"intervention": "patching", "site": "residual", "items": 12, "chosen_heads": 3, "seed": 9}
    | {
        "clean": "A [MASK].",
        "corrupt": "B [MASK].",
        "answer": "a",
        "foil": "b",
        "prediction_text": "C [MASK].",
    },
    "Fine-tune": {"data_view": "suspects", "shots": 4, "sentence_model": "all-mpnet-base-v2"},
    "Decoding": {"prefix": "summarize:"},
    "Evaluate": {"sweep": "temperature", "sweep_values": "0.5, 1", "encoding": "cp1252"},
}


@pytest.fixture
def out():
    folder = Path(os.environ["CLOZELAB_RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save(path, value):
    """A line for each entry, so that the file stays small and a change shows."""
    lines = (f"{json.dumps(name)}: {json.dumps(each, ensure_ascii=False)}" for name, each in value.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def test_interface(out, hub, tiny, tmp_path, monkeypatch):
    commands = every_command(tmp_path / "work", hub, tiny)
    monkeypatch.chdir(tmp_path / "work")
    save(out / "keys.json", {" ".join(words): keys_of(words) for words in commands})
    save(out / "flags.json", command_flags())
    save(out / "library.json", library_signatures())


def test_workspace(out, user):  # noqa: F811
    """With the values of `_CHANGED`, which are those that the earlier fixtures lack."""
    for title in TITLES:
        user.open(title)
        user.window.pages.change(user.window.pages.current_id, _CHANGED.get(title, {}))
        user.rest()
        assert "cannot take" not in user.window.pages.current.notices.text
    user.window.workspaces.save(out / "workspace.clozelab")


def test_runs(out, tiny, tmp_path):
    (data := tmp_path / "data").mkdir()
    recipe, requests = Recipe(max_steps=6, learning_rate=2e-3, validations=2, seed=4), {}
    for task in TASKS:
        model = tiny(family := FAMILIES.get(task, "bert"))
        model = shutil.copytree(model, tmp_path / "models" / family, dirs_exist_ok=True)
        requests[task] = FinetuneRequest(str(model), task_file(data, task), recipe=recipe, task=task)
    requests["multi-task"] = MultitaskRequest((requests["classification"], requests["tagging"]), "equal")
    corpus = Source((write_corpus(data / "corpus.txt", DOCUMENTS[:20]),))
    for name in OBJECTIVES:
        # The trainer of a new WordPiece vocabulary orders it differently each time.
        given = {"tokenizer": str(tmp_path / "models/bert"), "max_steps": 6, "batch_size": 4}
        requests[f"pre-training-{name}"] = PretrainRequest(name, corpus, shape=SMALL, **given)

    endings = {}
    for name, request in requests.items():
        folder, control, kept = tmp_path / "runs" / name, Control(), out / "runs" / name
        for event in replace(request, out=folder).run(control):
            if isinstance(event, StepDone) and event.step == 2:
                shutil.copytree(folder, kept, ignore=shutil.ignore_patterns(".*", "checkpoints"))
                control.pause = True
        record = (kept / "run.json").read_text(encoding="utf-8").replace(str(tmp_path), "/fixture")
        (kept / "run.json").write_text(record, encoding="utf-8")
        shapes, whole = state_shapes(folder), last(request.run(), Trained).run
        endings[name] = {
            "losses": [row["loss"] for row in Run.open(whole).metrics()],
            "state": {key[:-6]: shape for key, shape in shapes.items() if key.endswith(":value")},
        }
    shutil.copytree(data, out / "data")
    save(out / "endings.json", endings)
