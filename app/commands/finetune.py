"""Train a model on labelled texts, and save it as a run."""

import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from app.commands.console import Console, Report, table
from app.commands.options import add_data_options, add_model_options, columns_of
from core.data.text_files import check_is_file
from core.storage.runs import check_run_target
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, Trained


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_data_options(parser)
    add = parser.add_argument
    add("--train", required=True, type=Path, metavar="FILE")
    add(
        "--validation",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="the first picks the checkpoint",
    )
    add(
        "--validation-share",
        type=float,
        default=FinetuneRequest.validation_share,
        metavar="X",
        help="held out when there is no validation file (default %(default)s)",
    )
    add("--epochs", type=float, metavar="N", help="default 3, or more for a small model on little data")
    add("--max-steps", type=int, metavar="N")
    add("--batch-size", type=int, default=Recipe.batch_size, metavar="N", help="default %(default)s")
    add(
        "--learning-rate", type=float, metavar="X", help="the peak rate; by default it suits the model's size"
    )
    add("--max-length", type=int, default=Recipe.max_length, metavar="TOKENS", help="default %(default)s")
    add("--save-every", type=int, metavar="STEPS", help="also keep the latest checkpoint, saved this often")
    add("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one in the data folder)")


def run(arguments: Namespace, console: Console) -> Report:
    recipe = Recipe(**{name: getattr(arguments, name) for name in asdict(Recipe())})
    request = FinetuneRequest(
        arguments.model,
        arguments.train,
        tuple(arguments.validation),
        arguments.validation_share,
        columns_of(arguments),
        recipe,
        arguments.out,
        arguments.device,
    )
    # Before a download that may take minutes
    for path in (request.train, *request.validation):
        check_is_file(path)
    if request.out:
        check_run_target(request.out)
    console.fetch(request.model)
    with _stop_on_interrupt() as stop:
        trained = console.result(request.run(stop), Trained)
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
    return Report(fields, table(rows))


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl+C stops and keeps the model; a second one aborts."""
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        print("\nStopping after this step. Press Ctrl+C again to abort.", file=sys.stderr)

    previous = signal.signal(signal.SIGINT, request_stop)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
