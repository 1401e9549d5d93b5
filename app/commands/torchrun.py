"""Training under `torchrun`. The first process does all that one would, and the others follow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from clozelab._running import Interrupted, Runner, stopping
from core.jobs.events import Control
from core.storage.compute import Compute


def is_distributed() -> bool:
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


def is_follower() -> bool:
    return os.environ.get("RANK", "0") != "0"


def follow(compute: Compute) -> None:
    """Such a process learns all from the first one's run folder, and prints nothing."""
    from core.training import distributed
    from core.training.resuming import follow_run

    with stopping(Control()), distributed.joined(compute):
        Runner().value(follow_run(compute))


@contextmanager
def leading(compute: Compute) -> Iterator[None]:
    from core.training import distributed

    with distributed.joined(compute):
        try:
            yield
        except Interrupted:
            distributed.agree_on_run(None)
            raise
        distributed.agree_on_run(None)
