"""Work on a host, through a real OpenSSH server on this computer, with 50 ms of delay each way."""

import os
import time
from collections import deque
from importlib import import_module
from statistics import median

from benchmarks.inputs import MASKED, PROMPT, model_name
from benchmarks.timing import Options, race, remark, report
from core.decoding.requests import GenerateRequest
from core.jobs.events import Idle, Progress
from core.jobs.requests import Request
from core.lanes import Lane
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.remote.entry import disconnect_all, job_for

_DELAY, _TOKENS = 0.05, 128


def _streaming_seconds(request: Request, host: str) -> float:
    """From the first token to the last."""
    job = job_for(request, host, None, Lane.INTERACTIVE)[0]
    times = [time.perf_counter() for each in job if not isinstance(each, Idle | Progress)]
    return times[-1] - times[-_TOKENS]


def host(options: Options) -> None:
    servers = import_module("tests.support.ssh_server")
    if not servers.SSHD:
        remark("`host` was not run: OpenSSH's server is not installed")
        return
    mask = FillMaskRequest(model_name("bert-base-uncased", options), Passage(MASKED))
    writing = GenerateRequest(
        model_name("gpt2", options), PROMPT, max_new_tokens=_TOKENS, min_new_tokens=_TOKENS, trees=True
    )
    cache = import_module("huggingface_hub").constants.HF_HUB_CACHE
    server, before = servers.SshServer({"HF_HUB_CACHE": cache, "HF_HUB_OFFLINE": "1"}), os.environ.copy()
    os.environ["CLOZELAB_SSH"], server.line.delay = server.command, _DELAY
    try:
        filling = {
            name: lambda name=name: deque(job_for(mask, name, None, Lane.INTERACTIVE)[0], 0)
            for name in ("", "gpu")
        }
        race(filling, options, 2)
        seconds = race(filling, options, 7 * options.rounds)
        rounds = [[_streaming_seconds(writing, name) for name in filling] for _ in range(1 + options.rounds)]
    finally:
        disconnect_all()
        server.stop()
        os.environ.clear()
        os.environ.update(before)
    remark(f"A mask on a host takes {1000 * (median(seconds['gpu']) - median(seconds[''])):.0f} ms longer")
    here, there = zip(*rounds[1:], strict=True)
    report("Five strategies, streamed from a host", "the same, here", there, here, 0.9)
