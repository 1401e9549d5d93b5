"""What trains on a host: `clozelab --work FOLDER`, and under torchrun `clozelab --rank FOLDER`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from core.experiments.requests import ExperimentRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Event, ModelNeeded, Notice, Progress
from core.jobs.mentions import hint
from core.jobs.requests import TrainingRequest
from core.jobs.serialising import to_bytes
from core.lanes import Failure, Finished
from core.models.sources.locating import fetch_model
from core.remote import slurm
from core.remote.detached import CLOZELAB, Detached, Lacking, Order, for_the_client, naming_the_host
from core.storage.compute import Compute
from core.storage.runs import RECORD
from core.training.events import Paused, StepDone
from core.training.requests import ResumeRequest

_LOOK_SECONDS = 0.05
_PORTS = 20_000  # torchrun's nodes meet at this port, plus a number that follows from the job's
# Marks of one attempt: it must save and give way; it has saved for that reason; it took a step
_GIVE_WAY, _GAVE_WAY, _STEPPED = "give-way", "gave-way", "stepped"


def work(folder: Path) -> int:
    """One attempt. Under Slurm, one that was interrupted is queued again."""
    job, heard = Detached(folder), set[int]()
    for mark in (_GIVE_WAY, _GAVE_WAY, _STEPPED):
        (folder / mark).unlink(missing_ok=True)
    _give_way_on_signals(job, heard)
    order, number = job.order(), os.environ.get("SLURM_JOB_ID")
    os.truncate(job.events, job.events.read_bytes().rfind(b"\n") + 1)  # a kill may have cut a line short
    nodes, is_experiment = order.host.nodes if number else 1, isinstance(order.request, ExperimentRequest)
    is_shared = nodes * max(1, order.gpus) > 1
    if is_shared:
        subprocess.run(_torchrun(folder, nodes, max(1, order.gpus), number), check=False)
    if not is_shared or (is_experiment and not heard):  # this pass finds every run done, or why one is not
        with _reporting(job, order):
            _train(job, order, _next_request(order))
    if number and "done" not in job.marks():
        _queue_again(job, order, number, heard)
    return 0


def work_as_rank(folder: Path) -> int:
    job, rank = Detached(folder), int(os.environ["RANK"])
    _give_way_on_signals(job, set())
    order = job.order()
    if isinstance(order.request, ExperimentRequest):  # each takes whole runs, on a GPU of its own
        visible, own = os.environ.get("CUDA_VISIBLE_DEVICES"), int(os.environ["LOCAL_RANK"])
        os.environ["CUDA_VISIBLE_DEVICES"] = (
            "".join(visible.split(",")[own : own + 1]) if visible else str(own)
        )
        with suppress(Exception):  # the last pass meets the same failure, and reports it
            _train(job, order, replace(order.request, side_by_side=True), is_shown=not rank, is_last=False)
        return 0
    from core.training import distributed
    from core.training.resuming import follow_run

    with distributed.joined(compute := _compute_of(order)):
        if rank:
            for _ in follow_run(compute):
                pass
        else:
            with _reporting(job, order):
                _train(job, order, _next_request(order))
                distributed.agree_on_run(None)
    return 0


def _give_way_on_signals(job: Detached, heard: set[int]) -> None:
    def give_way(number: int, _frame: object) -> None:
        heard.add(number)
        job.mark(_GIVE_WAY)

    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, give_way)


def _torchrun(folder: Path, nodes: int, processes: int, number: str | None) -> list[str]:
    words = [sys.executable, "-P", "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    if number and nodes > 1:
        port = _PORTS + int(number) % 10_000
        words += [f"--nnodes={nodes}", f"--master-addr={slurm.first_address()}", f"--master-port={port}"]
        words = [
            slurm.program("srun"),
            "/bin/sh",
            "-c",
            'PET_NODE_RANK=$SLURM_NODEID exec "$@"',
            "sh",
            *words,
        ]
    else:
        words.append("--standalone")
    return [*words, "--no-python", *CLOZELAB, "--rank", str(folder)]


def _compute_of(order: Order) -> Compute:
    compute: Compute = vars(order.request)["compute"]
    return compute


def _next_request(order: Order) -> TrainingRequest:
    """A later attempt goes on with the run. An experiment does that by itself."""
    if Path(order.folder, RECORD).is_file() and not isinstance(order.request, ResumeRequest):
        return ResumeRequest(Path(order.folder), _compute_of(order))
    return order.request


def _write(job: Detached, message: object) -> None:
    with job.events.open("ab") as file:
        file.write(to_bytes(message) + b"\n")


@contextmanager
def _reporting(job: Detached, order: Order) -> Iterator[None]:
    try:
        with naming_the_host(order.host.name):
            yield
    except Exception as error:
        if _GIVE_WAY not in job.marks() or isinstance(error, ClozelabError):  # or a rank was merely ended
            _end(job, Failure.of(error))


def _end(job: Detached, ending: Finished | Failure | Lacking) -> None:
    _write(job, ending)
    job.mark("done")


def _train(
    job: Detached, order: Order, request: TrainingRequest, *, is_shown: bool = True, is_last: bool = True
) -> None:
    control, due, gave_way = Control(), 0.0, False
    marks = job.marks()
    with closing(request.events(control)) as events:
        for event in events:
            if is_due := time.monotonic() > due:
                due, marks = time.monotonic() + _LOOK_SECONDS, job.marks()
                control.stop = "stop" in marks
                control.pause = "pause" in marks or (_GIVE_WAY in marks and not control.stop)
            if "cancel" in marks:
                break
            if isinstance(event, StepDone) and _STEPPED not in marks:
                job.mark(_STEPPED)
            if isinstance(event, ModelNeeded) and not _fetched(event):
                return _end(job, Lacking(event)) if is_last else None
            gave_way |= isinstance(event, Paused) and not {"pause", "stop"} & marks
            if is_shown and not gave_way and _is_news(event, is_due=is_due, is_last=is_last):
                _write(job, for_the_client(event))
    if gave_way:
        job.mark(_GAVE_WAY)
    elif is_last:
        _end(job, Finished())
    return None


def _is_news(event: Event, *, is_due: bool, is_last: bool) -> bool:
    if isinstance(event, Progress):
        return is_due or not event.total
    return not isinstance(event, ModelNeeded) and (is_last or not isinstance(event, Paused))


def _fetched(needed: ModelNeeded) -> bool:
    """A compute node often has no network."""
    try:
        for _ in fetch_model(needed.name, tokenizer_only=needed.tokenizer_only):
            pass
    except ClozelabError:
        return False
    return True


def _queue_again(job: Detached, order: Order, number: str, heard: set[int]) -> None:
    at_limit = signal.SIGUSR1 in heard
    if at_limit and _STEPPED not in job.marks():
        message = f"The time limit of {order.host.time_limit} minutes ended before one step. Raise it"
        _end(job, Failure.of(ClozelabError(f"{message}{hint('time_limit')}.")))
    elif heard:
        cause = "The job reached its time limit" if at_limit else "Slurm interrupted the job"
        saved = "was saved" if _GAVE_WAY in job.marks() else "will go on from its last save"
        _write(job, Notice(f"{cause}. The run {saved}.", warning=False))
        with suppress(ClozelabError):  # Slurm may have queued it again by itself
            if at_limit or slurm.was_preempted(number):
                slurm.requeue(number)
