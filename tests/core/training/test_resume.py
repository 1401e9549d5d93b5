import errno
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Control
from core.models.checkpoints import read_config
from core.storage.compute import Compute
from core.storage.runs import Run, stored_runs
from core.tasks.classification.task import Classification
from core.tasks.evaluated import Evaluated
from core.tasks.requests import EvaluateRequest
from core.training import library
from core.training.events import Paused, StepDone, Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, ResumeRequest
from tests.support.jobs import last, notices
from tests.support.task_files import task_file
from tests.support.tiny_models import SENTENCES

NO_LOCKS = shutil.ignore_patterns("*.lock")  # Windows cannot read one that is held


@pytest.fixture
def quick(learner, colours):
    return FinetuneRequest(
        str(learner), colours, recipe=Recipe(max_steps=12, learning_rate=5e-3), compute=Compute("cpu")
    )


def until_step(job, step):
    next(event for event in job if isinstance(event, StepDone) and event.step == step)
    return job


def training_losses(folder):
    return [row["loss"] for row in Run.open(folder).metrics() if "validation" not in row]


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.acceptance)])
def test_a_run_killed_at_any_file_operation_resumes_exactly(
    learner, colours, tmp_path, stride, record_property
):
    command = [
        sys.executable,
        "-m",
        "tests.support.kill_and_resume",
        str(learner),
        str(colours),
        str(tmp_path),
        str(stride),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    whole, *resumed = map(json.loads, done.stdout.splitlines())
    record_property("kills", len(resumed))
    assert len(resumed) > 100 // stride
    assert resumed == [whole] * len(resumed)


@pytest.mark.parametrize("how", ["pause", "stop", "cancel"])
@pytest.mark.parametrize(
    ("task", "options"),
    [("classification", {"lora_rank": 2}), ("mlm", {"max_length": 16, "accumulation": 2})],
)
def test_an_ended_run_goes_on_to_the_same_losses(quick, how, task, options):
    request, control = replace(quick, task=task, recipe=replace(quick.recipe, **options)), Control()
    whole = last(request.run(), Trained)
    job = until_step(request.run(control), 5)
    folder = stored_runs()[0].folder
    if how == "cancel":
        job.close()
    else:
        setattr(control, how, True)
        assert isinstance(list(job)[-1], Paused if how == "pause" else Trained)
    events = list(ResumeRequest(folder).run())
    assert next(event.step for event in events if isinstance(event, StepDone)) == 6
    assert training_losses(folder) == training_losses(whole.run)
    assert not (folder / "resume").exists()
    assert "already ended" in notices(ResumeRequest(folder).run())


def test_changed_data_is_not_resumed(quick):
    until_step(quick.run(), 3).close()
    quick.train.write_text(quick.train.read_text() + "one more\trare\n")
    with pytest.raises(ClozelabError, match="has changed since"):
        list(ResumeRequest(stored_runs()[0].folder).run())


@pytest.mark.parametrize("fault", ["disk", "memory"])
def test_a_full_disk_or_too_little_memory_leaves_a_whole_run(quick, monkeypatch, fault):
    request = replace(quick, recipe=replace(quick.recipe, save_every=2))
    job = until_step(request.run(), 7)

    def fail(*arguments, **_):
        if fault == "memory":
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        arguments[1].write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(
            *(("core.models.checkpoints.save_file",) if fault == "disk" else (Classification, "loss")), fail
        )
        with pytest.raises((OSError, RuntimeError)) as failure:
            list(job)
    assert {"disk": "disk is full", "memory": "not enough memory"}[fault] in expected_message(failure.value)
    (run,) = stored_runs()
    assert last(EvaluateRequest(str(run.folder), quick.train).run(), Evaluated).examples == 80
    assert (
        last(ResumeRequest(run.folder).run(), Trained).final_loss == last(request.run(), Trained).final_loss
    )


def test_a_model_too_large_for_memory_is_refused_before_the_run_begins(quick, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000, total=10**10))
    with pytest.raises(ClozelabError, match="Use LoRA"):
        list(quick.run())
    assert not stored_runs()


def test_another_window_can_rename_a_training_run_but_not_resume_or_delete_it(quick, tmp_path):
    job = until_step(quick.run(), 3)
    (summary,) = last(library.list_runs(), library.RunsListed).runs
    assert (summary.status, summary.resumable) == ("running", False)
    script = "import sys; from app.launch import main; sys.exit(main(sys.argv[1:]))"
    other = subprocess.run(
        [sys.executable, "-c", script, "resume", str(summary.folder)],
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert (other.returncode, "is being trained" in other.stderr) == (2, True)
    with pytest.raises(ClozelabError, match="is being trained"):
        list(library.remove_runs([summary.folder]))
    list(library.rename_run(summary.folder, "Mine"))
    second = last(quick.run(), Trained)
    assert last(job, Trained).run != second.run
    assert (Run.open(summary.folder).name, Run.open(summary.folder).status) == ("Mine", "finished")


def test_a_run_whose_process_died_is_listed_as_interrupted(quick):
    Run.open(last(quick.run(), Trained).run).update(status="running")
    (summary,) = last(library.list_runs(), library.RunsListed).runs
    assert (summary.status, summary.resumable) == ("interrupted", True)


def test_frozen_weights_from_a_base_that_has_changed_are_not_resumed(quick):
    control = Control()
    job = until_step(quick.run(control), 2)
    control.stop = True
    base = last(job, Trained).run
    until_step(replace(quick, model=str(base), recipe=replace(quick.recipe, freeze="body")).run(), 2).close()
    list(ResumeRequest(base).run())
    with pytest.raises(ClozelabError, match="frozen weights came from"):
        list(ResumeRequest(next(run.folder for run in stored_runs() if run.folder != base)).run())


def test_a_run_is_evaluated_on_the_columns_that_it_was_trained_on(quick):
    rows = quick.train.read_text().splitlines()[1:]
    quick.train.write_text("cleaned\tfixed\ttext\tlabel\n" + "".join(f"{row}\tjunk\tnone\n" for row in rows))
    run = last(replace(quick, reading=ReadOptions("cleaned", "", "fixed")).run(), Trained).run
    assert last(EvaluateRequest(str(run), quick.train).run(), Evaluated).outcomes[0].example.text != "junk"


def test_a_cut_off_log_is_reported_on_resuming(quick):
    until_step(quick.run(), 6).close()
    (run,) = stored_runs()
    log = run.folder / "metrics.jsonl"
    log.write_text(log.read_text().partition('"step": 4')[0])
    assert "lacks 3 steps between 4 and 6" in notices(list(ResumeRequest(run.folder).run()))


def test_a_folder_that_is_deleted_in_training_is_said_to_be(quick):
    job = until_step(quick.run(), 2)
    shutil.rmtree(stored_runs()[0].folder, ignore_errors=sys.platform == "win32")  # there a held lock stays
    with pytest.raises(ClozelabError, match="was deleted or moved while it was being trained"):
        list(job)


def test_a_run_goes_on_with_the_examples_that_an_earlier_release_read(quick, tiny, tmp_path):
    path = tmp_path / "texts.txt"
    path.write_text("\n".join([*SENTENCES[:20], "", *SENTENCES[20:40]]))
    request = replace(
        quick, model=str(tiny("gpt2")), train=path, task="causal", reading=ReadOptions(documents="blank")
    )
    until_step(request.run(), 3).close()
    (run,) = stored_runs()
    guessed = dict.fromkeys(("text", "pair", "label", "header"))  # all that such a run recorded
    run.update(
        request=run.record["request"] | {"columns": guessed},
        data=[run.record["data"][0] | {"columns": guessed}],
    )
    kept = shutil.copytree(run.folder, tmp_path / "copy")
    assert training_losses(last(ResumeRequest(run.folder).run(), Trained).run) == training_losses(
        last(request.run(), Trained).run
    )
    Run.open(kept).update(data=[run.record["data"][0] | {"examples": 7}])
    with pytest.raises(ClozelabError, match="no longer gives the 7 examples"):
        list(ResumeRequest(kept).run())


@pytest.mark.parametrize("has_state", [False, True])
def test_a_multi_label_run_resumes_with_its_cells_divided_as_before(quick, tmp_path, has_state):
    request = replace(quick, task="multilabel", train=task_file(tmp_path, "multilabel"))
    whole = last(request.run(), Trained)
    job = until_step(request.run(), 2)
    cut_off = shutil.copytree(stored_runs()[0].folder, tmp_path / "killed", ignore=NO_LOCKS)
    job.close()
    resumed = last(ResumeRequest(stored_runs()[0].folder if has_state else cut_off).run(), Trained)
    assert read_config(resumed.checkpoint, "").labels == ("common", "rare")
    assert (training_losses(resumed.run), resumed.validation) == (
        training_losses(whole.run),
        whole.validation,
    )


def test_a_run_that_was_resumed_with_whole_cells_for_labels_is_trained_again(quick, tmp_path):
    request = replace(quick, task="multilabel", train=task_file(tmp_path, "multilabel"))
    right = last(request.run(), Trained)
    wrong = last(replace(request, reading=ReadOptions(whole_labels=True)).run(), Trained).run
    Run.open(wrong).update(**{key: Run.open(right.run).record[key] for key in ("request", "labels", "data")})
    events = list(ResumeRequest(wrong).run())
    assert "had 3 labels, and its data has 2" in notices(events)
    assert (training_losses(wrong), events[-1].validation) == (training_losses(right.run), right.validation)


def test_a_run_whose_data_gives_other_labels_is_not_resumed(quick):
    until_step(quick.run(), 2).close()
    stored_runs()[0].update(labels=["common", "rare", "unheard of"])
    with pytest.raises(ClozelabError, match="began with the labels common, rare, unheard of"):
        list(ResumeRequest(stored_runs()[0].folder).run())
