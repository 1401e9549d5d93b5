"""What the commands that train share: stopping, and the report."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

from app.commands.console import Console, Report, table
from core.storage.compute import Compute
from core.storage.runs import Run
from core.training.requests import Control, Trained, TrainingRequest


@contextmanager
def stoppable() -> Iterator[Control]:
    """The first Ctrl+C stops and keeps the model; a second one aborts."""
    control = Control()

    def request_stop(*_: object) -> None:
        if control.stop:
            raise KeyboardInterrupt
        control.stop = True
        print("\nStopping after this step. Press Ctrl+C again to abort.", file=sys.stderr)

    previous = signal.signal(signal.SIGINT, request_stop)
    try:
        yield control
    finally:
        signal.signal(signal.SIGINT, previous)


def is_distributed() -> bool:
    """Whether `torchrun` has started several processes."""
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


def is_follower() -> bool:
    return os.environ.get("RANK", "0") != "0"


def follow(console: Console, compute: Compute) -> None:
    """Such a process learns all from the first one's run folder, and prints nothing."""
    from core.training import distributed
    from core.training.resuming import follow_run

    with stoppable(), distributed.joined(compute):
        console.value(follow_run(compute))


@contextmanager
def _leading(compute: Compute) -> Iterator[None]:
    from core.training import distributed

    with distributed.joined(compute):
        yield
        distributed.agree_on_run(None)


def train(request: TrainingRequest, console: Console, compute: Compute) -> Report:
    with _leading(compute) if is_distributed() else nullcontext(), stoppable() as control:
        trained = console.result(request.run(control), Trained)
    fields = asdict(trained) | {"run": str(trained.run), "checkpoint": str(trained.checkpoint)}
    rows: list[tuple[str, object]] = [
        ("Run", trained.run),
        ("Checkpoint", trained.checkpoint),
        ("Steps", f"{trained.steps:,} in {trained.seconds:.1f} s ({trained.ending})"),
        ("Final loss", f"{trained.final_loss:.4f}"),
    ]
    for each in trained.validation:
        scores = ", ".join(
            f"{name} {value:.4f}" for name, value in {"loss": each.loss, **each.metrics}.items()
        )
        rows.append(
            ("Held out" if each.held_out else Path(each.file).name, f"{scores} (step {trained.best_step:,})")
        )
    if "objective" in Run.open(trained.run).record:
        guesses = trained.baselines.get("loss", {})
        fields |= {
            "tokens_per_second": trained.tokens / trained.seconds,
            "validation_loss": next((each.loss for each in trained.validation), None),
            "unigram_loss": guesses.get("token frequencies"),
        }
        rows += [(f"By {name}", f"loss {loss:.4f}") for name, loss in guesses.items()]
        rows.append(("Speed", f"{fields['tokens_per_second']:,.0f} tokens/s"))
    return Report(fields, table(rows))
