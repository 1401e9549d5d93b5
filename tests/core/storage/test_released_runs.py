"""Runs of the release can be repeated, and paused ones resumed."""

import json
import shutil
from pathlib import Path

import pytest

from core.jobs.events import Control
from core.models.checkpoints import read_config
from core.storage.runs import Run
from core.training.events import StepDone
from core.training.requests import FinetuneRequest, ResumeRequest
from tests.support.public_interface import FAMILY_OF_TASK, PAUSED_RUNS, resume_shapes, state_shapes

RELEASED = Path(__file__).parents[2] / "fixtures/released"
SECOND = RELEASED.with_name("released-2")
ENDINGS = json.loads((SECOND / "endings.json").read_bytes())


@pytest.mark.parametrize("task", FAMILY_OF_TASK)
def test_a_released_run_gives_back_its_request_and_its_config(task, tiny):
    folder = RELEASED / "runs" / task
    asked = json.loads((folder / "run.json").read_bytes())["request"]
    run = Run.open(folder)
    asked["model"] = run.record["request"]["model"] = str(tiny(FAMILY_OF_TASK[task]))  # it must exist
    again = json.loads(json.dumps(FinetuneRequest.of_run(run.record).stored()))
    asked["train"] = str(Path(asked["train"]).absolute())  # Windows adds a drive
    asked["validation"] = [str(Path(each).absolute()) for each in asked["validation"]]
    for name, value in asked.items():
        if isinstance(value, dict):  # later versions may add settings
            assert {key: again[name][key] for key in value} == value
        else:
            assert again[name] == value
    config = read_config(run.checkpoint(), run.name)
    assert (config.kind.value, config.width) == (run.record["model"]["kind"], 32)


@pytest.mark.parametrize("case", PAUSED_RUNS)
def test_a_paused_run_saves_the_tensors_that_the_release_saved(case, tmp_path, tiny):
    released = json.loads((RELEASED / "resume-shapes.json").read_bytes())
    assert resume_shapes(case, tmp_path, tiny) == released[case]


@pytest.mark.parametrize("name", ENDINGS)
def test_a_half_done_run_of_the_second_release_ends_as_it_would_have(name, tiny, tmp_path):
    shutil.copytree(SECOND / "data", tmp_path / "data")
    for family in ("bert", "gpt2", "llama", "t5"):
        shutil.copytree(tiny(family), tmp_path / "models" / family)
    folder, control = shutil.copytree(SECOND / "runs" / name, tmp_path / "run"), Control()
    record = (folder / "run.json").read_text(encoding="utf-8").replace("/fixture", tmp_path.as_posix())
    (folder / "run.json").write_text(record, encoding="utf-8")
    for event in ResumeRequest(folder).run(control):
        control.pause |= isinstance(event, StepDone)
    saved = {key.removesuffix(":value"): shape for key, shape in state_shapes(folder).items()}
    assert {key: shape for key, shape in saved.items() if ":" not in key} == ENDINGS[name]["state"]
    list(ResumeRequest(folder).run())
    losses = [row["loss"] for row in Run.open(folder).metrics()]
    assert losses == pytest.approx(ENDINGS[name]["losses"], rel=2e-3)
