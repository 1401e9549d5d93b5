"""Slurm's own commands, as they are run on a cluster's login node."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.jobs.mentions import hint
from core.storage.hosts import Host

_PATIENCE = 90  # seconds
_CORES = 4  # for each GPU, if the nodes have so many
_WARNING_SECONDS = 120  # before the time limit, to save the run
_NOT_CONFIGURED = "configuration source"


@cache
def _folder() -> Path | None:
    """A cluster may put Slurm on the PATH only in a login shell, which ssh does not start for a command."""
    if not (found := shutil.which("sbatch")):
        with suppress(OSError, subprocess.TimeoutExpired):
            asked = [os.environ.get("SHELL", "sh"), "-lc", "command -v sbatch"]
            said = subprocess.run(asked, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=20)
            found = shutil.which(said.stdout.strip().rpartition("\n")[2])
    return Path(found).parent if found else None


def program(name: str) -> str:
    return str((_folder() or Path()) / name)


def _run(name: str, *arguments: str, script: str = "") -> str:
    try:
        done = subprocess.run(
            [program(name), *arguments], input=script, capture_output=True, text=True, timeout=_PATIENCE
        )
    except FileNotFoundError:
        raise ClozelabError(f"The cluster has no program {name}, which is a part of Slurm.") from None
    except subprocess.TimeoutExpired:
        raise ClozelabError(f"Slurm's {name} did not answer within {_PATIENCE} seconds.") from None
    if done.returncode:
        raise ClozelabError(f"Slurm refused: {' '.join(done.stderr.split())[-400:]}")
    return done.stdout


@cache
def is_cluster() -> bool:
    """A cluster whose Slurm is down is still one, and gets an error: work never moves to its login node."""
    if "SLURM_JOB_ID" in os.environ or not _folder():
        return False
    try:
        _run("sinfo", "--noheader")
    except ClozelabError as error:
        if _NOT_CONFIGURED in str(error):  # its programs are installed, and no more
            return False
        raise
    return True


def resources(host: Host, *, is_training: bool) -> tuple[list[str], int]:
    """The options that ask for them, and the GPUs on each node. An interactive job has one at most."""
    rows = [line.split("|") for line in _run("sinfo", "--noheader", "--format=%P|%G|%c").splitlines()]
    if host.partition and not (rows := [row for row in rows if row[0].rstrip("*") == host.partition]):
        known = ", ".join(dict.fromkeys(_run("sinfo", "--noheader", "--format=%R").split()))
        raise ClozelabError(
            f"There is no partition “{host.partition}”. Choose one{hint('partition')}: {known}."
        )
    if not rows:
        raise ClozelabError("Slurm offers this account no partition.")
    # The default partition has a star.
    name, kinds, cores = max(rows, key=lambda row: ("gpu" in row[1] and host.gpus != 0, "*" in row[0]))
    gpus = int("gpu" in kinds) if host.gpus is None else host.gpus if is_training else min(1, host.gpus)
    try:
        own = shlex.split(host.slurm_options)
    except ValueError as error:
        raise ClozelabError(
            f"The options for Slurm{hint('slurm_options')} cannot be read: {error}."
        ) from None
    return [
        f"--partition={name.rstrip('*')}",
        f"--time={host.time_limit}",
        f"--nodes={host.nodes if is_training else 1}",
        "--ntasks-per-node=1",
        f"--cpus-per-task={min(_CORES * max(1, gpus), int(cores.rstrip('+')))}",
        *[f"--gres=gpu:{gpus}"] * bool(gpus),
        *own,  # last, so that they decide
    ], gpus


def submit(host: Host, options: Sequence[str], words: Sequence[str], log: Path) -> str:
    """Returns the job's number. It is sent SIGUSR1 shortly before its time limit."""
    warning = min(_WARNING_SECONDS, 15 * host.time_limit)
    fixed = [
        "--parsable",
        "--job-name=clozelab",
        "--requeue",
        f"--signal=B:USR1@{warning}",
        "--output=/dev/null",
    ]
    script = f"#!/bin/sh\nexec {shlex.join(words)} >>{shlex.quote(str(log))} 2>&1\n"
    return _run("sbatch", *fixed, *options, script=script).split()[-1].partition(";")[0]


def waiting(*which: str) -> str | None:
    """Why a job waits. It is "" for one that runs, and None for one that has left the queue."""
    try:
        found = _run("squeue", "--noheader", "--format=%T|%r|%S", *which).splitlines()
    except ClozelabError as error:
        return None if "Invalid job id" in str(error) else "Slurm does not answer"
    if not found:
        return None
    state, reason, start = found[0].split("|")
    if state == "RUNNING":
        return ""
    expected = f", expected at {start[:16].replace('T', ' ')}" * (state == "PENDING" and start[:1].isdigit())
    return f"Waiting in Slurm's queue ({state.lower() if reason == 'None' else reason}{expected})"


def cancel(job: str) -> None:
    _run("scancel", job)


def was_preempted(job: str) -> bool:
    return bool(re.search(r"\bPreemptTime=\d", _run("scontrol", "show", "job", job)))


def requeue(job: str) -> None:
    _run("scontrol", "requeue", job)


def first_address() -> str:
    """Of this job's first node."""
    node = _run("scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()[0]
    found = re.search(r"\bNodeAddr=(\S+)", _run("scontrol", "show", "node", node))
    return found[1] if found else node
