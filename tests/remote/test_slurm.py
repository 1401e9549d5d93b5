"""Against a real Slurm. Its daemons must run as root."""

import json
import os
import re
from dataclasses import replace

import pytest

import clozelab
from core.jobs.events import Control, Notice, Progress
from core.remote.entry import disconnect_all
from core.storage.hosts import Host, save_host
from core.storage.runs import Run
from core.training.events import Paused, StepDone, Trained
from core.training.library import ListRunsRequest
from tests.support.remote_runs import events_of, losses_of, small_run
from tests.support.slurm_cluster import DAEMONS, PROGRAMS, Cluster
from tests.support.ssh_server import wait_until

pytestmark = [pytest.mark.acceptance, pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")]


@pytest.fixture
def cluster(start_host):
    if not all(DAEMONS) or os.geteuid():
        pytest.skip("it needs root, and Slurm (slurmctld, slurmd and slurm-client)")
    started = Cluster()
    started.login = start_host(started.environment, programs=PROGRAMS)
    yield started
    disconnect_all()
    started.stop()


def on_the_login_node(cluster):
    """Its processes that have loaded torch."""
    outside = (each for each in cluster.login.processes() if "SLURM_JOB_ID" not in each.environ())
    return [each for each in outside if any("libtorch" in part.path for part in each.memory_maps())]


def test_interactive_work_has_one_allocation_which_ends_when_it_is_idle(cluster, tiny):
    save_host(Host("gpu", idle_limit=0.05, time_limit=7))
    here = clozelab.fill_mask(tiny("bert"), "a [MASK]").rows
    for _ in range(2):
        assert [clozelab.fill_mask(tiny("bert"), "a [MASK]", host="gpu").rows for _ in range(2)] == [here] * 2
        (job,) = cluster.jobs("%P %l %b")
        assert re.fullmatch(r"main 7:00 gres.gpu:1", job)
        assert on_the_login_node(cluster) == []
        wait_until(lambda: not cluster.jobs())
    clozelab.fill_mask(tiny("bert"), "a [MASK]", host="gpu")
    disconnect_all()
    wait_until(lambda: not cluster.jobs() and not cluster.login.processes())


def test_a_refusal_names_its_cause(cluster, learner, colours):
    for host, message in (
        (Host("gpu", partition="nope"), "no partition “nope”.*main, cards, urgent"),
        (Host("gpu", gpus=9), "Slurm refused: .*configuration is not available"),
    ):
        save_host(host)
        with pytest.raises(clozelab.ClozelabError, match=message):
            clozelab.finetune(learner, task="classification", train=colours, host="gpu")
    assert list(ListRunsRequest().run())[-1].runs == ()


def test_a_run_waits_is_preempted_and_ends_with_the_unbroken_losses(cluster, learner, colours, tmp_path):
    request, seen = small_run(learner, colours, steps=1500), []
    list(replace(request, out=tmp_path / "unbroken").run())
    other, is_preempted = cluster.occupy("main"), False
    for event in events_of(request):
        seen.append(event)
        if other and isinstance(event, Progress) and event.label.startswith("Waiting in Slurm's queue"):
            other = cluster.run("scancel", other) and None
        if isinstance(event, StepDone) and not is_preempted:
            assert on_the_login_node(cluster) == []
            other, is_preempted = cluster.occupy("urgent"), True
    assert losses_of(seen[-1].run) == losses_of(tmp_path / "unbroken")
    assert [each.step for each in seen if isinstance(each, StepDone)] == list(range(1, 1501))
    assert "Slurm interrupted the job. The run was saved." in [
        each.text for each in seen if isinstance(each, Notice)
    ]
    assert not any(isinstance(each, Paused) for each in seen)
    disconnect_all()
    wait_until(lambda: not cluster.jobs() and not cluster.login.processes())


def test_at_its_time_limit_a_run_is_saved_and_queued_again(cluster, learner, colours, tmp_path):
    save_host(Host("gpu", time_limit=2))
    request, control, was_requeued = small_run(learner, colours, steps=10**6), Control(), False
    for event in events_of(request, control=control):
        was_requeued |= event == Notice("The job reached its time limit. The run was saved.", False)
        control.stop |= was_requeued and isinstance(event, StepDone)
    assert (type(event), event.ending) == (Trained, "stopped")
    assert [row["step"] for row in event.history] == list(range(1, event.steps + 1))


def test_two_nodes_share_a_run_and_an_experiment(cluster, learner, colours, tmp_path):
    save_host(Host("gpu", nodes=2, gpus=0))
    run = clozelab.finetune(learner, task="classification", train=colours, max_steps=3, host="gpu").run
    assert Run.open(run).record["processes"] == 2
    data = {"title": "colours", "task": "classification", "train": [str(colours)]}
    design = {"kind": "worth", "models": [str(learner)], "datasets": [data], "amounts": [8], "seeds": 2}
    (file := tmp_path / "design.json").write_text(json.dumps({"format": 1, "experiment": design}))
    assert (
        clozelab.experiment(file, host="gpu").to_dict()
        == clozelab.experiment(file, start_over=True).to_dict()
    )


def test_a_run_on_two_gpus_survives_preemption(cluster, learner, colours, tmp_path):
    save_host(Host("gpu", partition="cards", gpus=2))
    request, other = small_run(learner, colours, steps=600), None
    unbroken = losses_of(list(events_of(request))[-1].run)
    for event in events_of(request):
        if isinstance(event, StepDone) and other is None:
            other = cluster.occupy("urgent")
        if other and isinstance(event, Progress) and event.label.startswith("Waiting in Slurm's queue"):
            other = cluster.run("scancel", other)
    assert (other, Run.open(event.run).record["processes"], losses_of(event.run)) == ("", 2, unbroken)


def test_cancelling_takes_a_waiting_run_off_the_queue(cluster, learner, colours):
    cluster.occupy("main")
    job = events_of(small_run(learner, colours))
    next(each for each in job if isinstance(each, Progress) and each.label.startswith("Waiting in"))
    job.close()
    wait_until(lambda: cluster.jobs() == ["other RUNNING"])
    wait_until(lambda: list(events_of(ListRunsRequest()))[-1].runs == ())
