"""What a release stored must open in every later one."""

import errno
import math
import shutil
from pathlib import Path

import pytest
import transformers as hf

from core.jobs.errors import ClozelabError, expected_message
from core.models.checkpoints import read_config
from core.models.config import Kind
from core.models.new.shapes import Shape
from core.models.sources.listing import ModelsListed, list_models
from core.storage import files
from core.storage.paths import data_folder, runs_folder
from core.storage.runs import Run
from core.storage.settings import Settings, load_settings, save_settings
from core.tasks.requests import TryRequest
from core.tasks.results import Tried
from core.training.pretraining.requests import PretrainRequest
from tests.support.jobs import last
from tests.support.tiny_models import edit_json, save_tiny

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def run_v1(tmp_path):
    """The stored run, with random weights in place of those that it was saved with."""
    folder = shutil.copytree(FIXTURES / "run-v1", runs_folder() / "old")
    made = save_tiny("bert", tmp_path / "weights", hf.AutoModelForSequenceClassification, num_labels=4)
    for name in ("model.safetensors", "tokenizer.json"):
        shutil.copy(made / name, next((folder / "checkpoints").iterdir()))
    return folder


def test_a_run_of_format_1(run_v1):
    run = Run.open(run_v1)
    assert [row["step"] for row in run.metrics() if "validation" not in row] == [1, 2, 3]
    assert run.record["settings"]["batch_size"] == 16
    assert str(run_v1) in last(list_models(), ModelsListed).models.on_disk
    classes = [name for name, _ in last(TryRequest(str(run_v1), "soup").run(), Tried).outcome.bars]
    assert sorted(classes) == ["food", "sport", "technology", "travel"]


def test_a_pretraining_run_of_format_1():
    run = Run.open(shutil.copytree(FIXTURES / "pretraining-run-v1", runs_folder() / "old"))
    assert PretrainRequest.of_run(run.record) == PretrainRequest(
        "bert", shape=Shape(blocks=1, width=16, heads=2, vocabulary=300, length=16), max_steps=3
    )
    assert (list(run.snapshots), run.checkpoint()) == ([0, 1, 2, 3], run.snapshots[1])
    assert run.record["baselines"]["loss"]["chance"] == pytest.approx(math.log(300))
    steps = [row for row in run.metrics() if "validation" not in row]
    assert [row["step"] for row in steps] == [1, 2, 3]
    assert all(row["loss"] == pytest.approx(row["mlm_loss"] + row["nsp_loss"]) for row in steps)
    config = read_config(run.checkpoint(), run.name)
    assert (config.kind, config.width, config.max_tokens) == (Kind.ENCODER, 16, 16)


def test_a_newer_format_is_refused(run_v1):
    edit_json(run_v1 / "run.json", format=99)
    with pytest.raises(ClozelabError, match="newer Clozelab"):
        Run.open(run_v1)


def test_a_row_cut_short_by_a_crash_is_left_out(run_v1):
    whole = Run.open(run_v1).metrics()
    with (run_v1 / "metrics.jsonl").open("a") as file:
        file.write('{"step": 4, "lo')
    assert Run.open(run_v1).metrics() == whole


def test_a_failed_save_leaves_the_last_checkpoint_whole(run_v1):
    def fill_the_disk(folder):
        (folder / "model.safetensors").write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = Run.open(run_v1).checkpoint()
    with pytest.raises(OSError, match="No space") as failure:
        Run.open(run_v1).keep_checkpoint(9, "best", fill_the_disk)
    assert "disk is full" in expected_message(failure.value)
    assert list((run_v1 / "checkpoints").iterdir()) == [before] == [Run.open(run_v1).checkpoint()]


def test_runs_begun_together_get_their_own_folders():
    with Run.create("same", {}) as first, Run.create("same", {}) as second:
        assert first.folder != second.folder


def test_settings_of_format_1():
    data_folder().mkdir()
    shutil.copy(FIXTURES / "settings-v1.json", data_folder() / "settings.json")
    assert load_settings() == (Settings("cpu", "dark", 125), None)
    save_settings(Settings(theme="light"))
    assert load_settings() == (Settings(theme="light"), None)


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 1, "zoom": "huge"}'])
def test_damaged_settings_are_set_aside(content):
    data_folder().mkdir()
    (data_folder() / "settings.json").write_text(content)
    settings, message = load_settings()
    assert settings == Settings()
    assert "settings.unreadable.json" in message
    assert (data_folder() / "settings.unreadable.json").read_text() == content


def test_on_windows_a_file_in_use_is_waited_for(tmp_path, monkeypatch):
    def busy_twice(name):
        real, left = getattr(Path, name), [PermissionError(), PermissionError()]

        def attempt(*given):
            if left:
                raise left.pop()
            return real(*given)

        monkeypatch.setattr(Path, name, attempt)

    busy_twice("replace")
    monkeypatch.setattr(files, "LOCKS_OPEN_FILES", False)
    with pytest.raises(PermissionError):
        files.write_json(tmp_path / "run.json", {"step": 1})
    monkeypatch.setattr(files, "LOCKS_OPEN_FILES", True)
    files.write_json(tmp_path / "run.json", {"step": 2})
    busy_twice("read_bytes")
    assert files.read_json(tmp_path / "run.json") == {"step": 2}
