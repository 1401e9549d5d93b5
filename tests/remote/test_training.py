"""A run on a host outlives its connection, and can move between the two computers."""

import io
import itertools
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import clozelab
from core.experiments.requests import ExperimentRequest
from core.jobs.events import Control, Notice, Progress
from core.models.sources.listing import ListModelsRequest
from core.remote.detached import Detached
from core.remote.entry import disconnect_all
from core.remote.requests import DeleteRunsRequest
from core.storage.away import away_of
from core.storage.hosts import Host, save_host
from core.storage.runs import Run
from core.training.events import Paused, RunStarted, StepDone, Submitted, Trained
from core.training.library import ListRunsRequest, RenameRunRequest
from core.training.requests import ResumeRequest
from tests.support.experiments import small_design
from tests.support.remote_runs import events_of, losses_of, small_run, weights_in
from tests.support.ssh_server import ROOT, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
STEPS = 300


@pytest.fixture
def request_(learner, colours):
    return small_run(learner, colours, steps=STEPS)


@pytest.fixture
def unbroken(request_, tmp_path):
    list(replace(request_, out=tmp_path / "unbroken").run())
    return losses_of(tmp_path / "unbroken")


def until(job, kind, condition=lambda _: True):
    return next(each for each in job if isinstance(each, kind) and condition(each))


def test_a_run_whose_connection_is_cut_five_times_has_the_unbroken_losses(gpu, request_, unbroken):
    gpu.line.cut_at["up"] = 40_000  # while the model is sent
    moments, seen = [Submitted, RunStarted, StepDone, Notice], []  # the last says that it is back
    for event in events_of(request_):
        seen.append(event)
        if moments and isinstance(event, moments[0]):
            connections = gpu.line.connections
            if connections == 6 - len(moments):  # the last cut has been noticed and mended
                del moments[0]
                gpu.line.cut()
    assert (moments, gpu.line.connections) == ([], 6)
    assert [each.step for each in seen if isinstance(each, StepDone)] == list(range(1, STEPS + 1))
    assert losses_of(until(seen, Trained).run) == unbroken
    said = [each.text for each in seen if isinstance(each, Notice)]
    assert sum("The connection to gpu was lost" in each for each in said) == 5
    assert len(list(gpu.home.rglob("run.json"))) == 1


def test_a_host_that_is_down_for_a_while_is_waited_for(gpu, request_, unbroken):
    job = events_of(request_)
    run = until(job, RunStarted).folder
    gpu.line.is_down = True
    gpu.line.cut()
    until(job, Progress, lambda each: each.label == "Not connected to gpu. Trying again")
    wait_until(lambda: json.loads((gpu.copy_of(run) / "run.json").read_text())["status"] == "finished")
    assert Run.open(run).status == "running"
    gpu.line.is_down = False
    assert (list(job)[-1].steps, losses_of(run), Run.open(run).status) == (STEPS, unbroken, "finished")


def test_a_killed_command_leaves_its_run_training_and_resume_follows_it(gpu, request_, unbroken, tmp_path):
    words = ["finetune", "--host=gpu", "--task=classification", f"--max-steps={STEPS}", "--validations=4"]
    words += ["--model", request_.model, "--train", request_.train, "--learning-rate=1e-3", "--out=run"]
    with subprocess.Popen([sys.executable, ROOT / "main.py", *words], cwd=tmp_path) as command:
        wait_until((tmp_path / "run/run.json").exists)
        command.kill()
    resumed = clozelab.resume(tmp_path / "run")  # with no host named, it is still not trained here
    assert (resumed.steps, losses_of(resumed.run)) == (STEPS, unbroken)
    assert (away_of(resumed.run), (resumed.checkpoint / "model.safetensors").exists()) == (None, True)
    disconnect_all()
    wait_until(lambda: not gpu.processes())


def test_ctrl_c_stops_the_run_there_and_keeps_its_model(gpu, request_, tmp_path):
    words = ["finetune", "--host=gpu", "--task=classification", "--max-steps=100000", "--json", "--out=run"]
    words = [sys.executable, ROOT / "main.py", *words, "--model", request_.model, "--train", request_.train]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True) as command:
        wait_until(lambda: any(each.stat().st_size for each in gpu.home.rglob("metrics.jsonl")))
        wait_until((tmp_path / "run/run.json").exists)
        os.killpg(command.pid, signal.SIGINT)  # as a terminal does, to ssh too
        assert json.loads(command.stdout.read())["ending"] == "stopped"
    assert (gpu.line.connections, away_of(tmp_path / "run")) == (1, None)
    assert clozelab.predict(tmp_path / "run", ["the the"]).rows


def test_a_run_goes_there_and_back_and_there_again(gpu, request_, unbroken):
    request, steps = request_, []
    for host in ("", "gpu", "", "gpu"):
        control = Control()
        for event in events_of(request, host, control):
            control.pause |= isinstance(event, StepDone) and len(steps) < 3
        steps.append(event.step if isinstance(event, Paused) else event.steps)
        request = ResumeRequest(event.run)
    assert 0 < steps[0] < steps[1] < steps[2] < steps[3] == STEPS
    assert losses_of(event.run) == unbroken
    assert str(gpu.home) not in (event.run / "run.json").read_text()


def test_a_run_is_listed_at_once_and_its_model_comes_when_it_is_needed(gpu, request_, colours):
    job = events_of(replace(request_, recipe=replace(request_.recipe, max_steps=5)))
    run = until(job, Submitted).folder
    (listed,) = list(ListRunsRequest().run())[-1].runs
    assert (listed.folder, listed.status, listed.host) == (run, "waiting", "gpu")
    assert isinstance(list(job)[-1], Trained)
    list(RenameRunRequest(run, "Mine").run())
    there = clozelab.evaluate(run, colours, host="gpu")
    assert weights_in(run) == []

    gpu.line.cut_at["down"] = gpu.line.passed["down"] + 50_000
    with pytest.raises(clozelab.ClozelabError, match=r"is on gpu\. The connection to gpu was lost"):
        clozelab.evaluate(run, colours)
    assert [*weights_in(run), *run.rglob("*.partial")] == []
    assert clozelab.evaluate(run, colours).metrics == there.metrics
    assert (away_of(run), len(weights_in(run)), Run.open(run).name) == (None, 1, "Mine")


def test_cancelling_ends_the_run_but_closing_does_not(gpu, learner, colours):
    endless = small_run(learner, colours, steps=10**6)
    run = until(job := events_of(endless), RunStarted).folder
    disconnect_all()
    job.close()
    wait_until(lambda: len(gpu.processes()) == 1)
    job = events_of(ResumeRequest(run))
    until(job, StepDone)
    with pytest.raises(clozelab.ClozelabError, match="is being trained on gpu"):
        list(events_of(DeleteRunsRequest([run], "")))
    with pytest.raises(clozelab.ClozelabError, match="still training on gpu"):
        clozelab.host_files("gpu", remove=True)
    job.close()
    assert Run.open(run).status == "cancelled"
    wait_until(lambda: list(events_of(ListRunsRequest())) and not away_of(run).job)
    list(events_of(DeleteRunsRequest([run], "")))
    assert (run.exists(), gpu.copy_of(run).exists()) == (False, False)


def test_a_run_whose_process_is_killed_says_so_and_resumes(gpu, request_, unbroken):
    run = until(job := events_of(request_), RunStarted).folder
    next(each for each in gpu.processes() if "--work" in each.cmdline()).kill()
    with pytest.raises(clozelab.ClozelabError, match="stopped on gpu, because its process was ended"):
        list(job)
    assert Run.open(run).status == "interrupted"
    assert losses_of(clozelab.resume(run, host="gpu").run) == unbroken


def test_two_devices_share_a_run_and_take_an_experiments_runs_side_by_side(gpu, learner, colours, tmp_path):
    """Here both are the CPU."""
    save_host(Host("gpu", gpus=2))
    run = clozelab.finetune(learner, task="classification", train=colours, max_steps=3, host="gpu").run
    assert Run.open(run).record["processes"] == 2

    data = {"title": "colours", "task": "classification", "train": [str(colours)]}
    design = {"kind": "worth", "models": [str(learner)], "datasets": [data], "amounts": [8, 16], "epochs": 40}
    (file := tmp_path / "design.json").write_text(
        json.dumps({"format": 1, "experiment": design | {"seeds": 2}})
    )
    there = clozelab.experiment(file, host="gpu")
    spans = [
        [gpu.copy_of(each.run / name).stat().st_mtime for name in ("trained_on.bin", "metrics.jsonl")]
        for each in there.runs
    ]
    assert any(first[1] > second[0] for first, second in itertools.pairwise(sorted(spans)))
    assert clozelab.experiment(file, start_over=True).to_dict() == there.to_dict()


@pytest.mark.parametrize("is_connected", [True, False])
def test_a_cancelled_run_ends_there_and_can_be_resumed(gpu, learner, colours, is_connected):
    run = until(job := events_of(small_run(learner, colours, steps=10**6)), RunStarted).folder
    if not is_connected:
        gpu.line.is_down = True
        gpu.line.cut()
        until(job, Progress, lambda each: each.label.startswith("Not connected"))
    job.close()
    if not is_connected:
        gpu.line.is_down = False
        disconnect_all()
        clozelab.tokenize(learner, "a", host="gpu")
        list(events_of(ListModelsRequest()))  # as the window does whenever it has connected
    wait_until(lambda: '"cancelled"' in (gpu.copy_of(run) / "run.json").read_text())
    control = Control()
    for event in events_of(ResumeRequest(run), control=control):
        control.stop |= isinstance(event, RunStarted) and bool(event.history)
    assert event.ending == "stopped"


def test_an_experiment_that_ended_unseen_takes_a_new_request(gpu, learner, tmp_path):
    design = small_design("worth", tmp_path, learner, seeds=1)
    until(job := events_of(ExperimentRequest(design)), Submitted)
    with pytest.raises(clozelab.ClozelabError, match="already running on gpu"):
        list(events_of(ExperimentRequest(replace(design, seeds=2))))
    disconnect_all()
    job.close()
    wait_until(lambda: not gpu.processes())
    findings = list(events_of(ExperimentRequest(replace(design, seeds=2))))[-1]
    assert (findings.complete, {len(each.values) for each in findings.results}) == (True, {2})


def test_automatic_is_paused_there_and_ends_here_as_if_unbroken(gpu, sentence_model, colours, tmp_path):
    request, control = small_run("auto", colours, steps=40), Control()
    for event in events_of(request, control=control):
        control.pause |= isinstance(event, StepDone)
    assert isinstance(event, Paused)
    resumed, whole = clozelab.resume(event.run), list(events_of(request, ""))[-1]
    assert [each.value for each in resumed.candidates] == [each.value for each in whole.candidates]


def test_a_line_that_is_finished_while_the_log_is_read_comes_whole(tmp_path):
    job, unwritten = Detached(tmp_path), [b"ond\nthird\n"]
    log = job.events
    log.write_bytes(b"first\nsec")
    job.mark("done")

    class Growing(io.FileIO):
        def readinto(self, buffer):
            if not (count := super().readinto(buffer)) and unwritten:  # just as the reader has met the end
                log.write_bytes(log.read_bytes() + unwritten.pop())
            return count

    job.events = SimpleNamespace(open=lambda _: io.BufferedReader(Growing(log)))
    assert b"".join(each.content for each in job.follow(0, "gpu")) == b"first\nsecond\nthird\n"
