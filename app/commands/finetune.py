"""Train a model for a task, and save it as a run."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from app.commands.console import Console, Report
from app.commands.options import add_data_options, add_model_options, check_files, reading_of
from app.commands.training import train
from core.storage.runs import check_run_target
from core.training.recipe import FREEZES, SCHEDULES, Recipe
from core.training.requests import FinetuneRequest

_NUMBERS = {
    "epochs": (float, "default 3, or more for a small model on little data"),
    "max-steps": (int, None),
    "batch-size": (int, "default %(default)s"),
    "accumulation": (int, "batches in each step (default %(default)s)"),
    "learning-rate": (float, "the peak rate; by default it suits the model's size"),
    "warmup": (float, "the share of steps in which the rate rises (default %(default)s)"),
    "weight-decay": (float, "default %(default)s"),
    "clip-norm": (float, "the largest gradient norm; 0 for no limit (default %(default)s)"),
    "max-length": (int, "tokens; default 256, 384 for qa, 128 for mlm and causal"),
    "stride": (int, "for qa, the tokens that two windows share (default 128)"),
    "freeze-layers": (int, "with --freeze lower; default half"),
    "lora-rank": (int, "train adapters of this rank, and not the body"),
    "patience": (int, "stop after this many validations without a new best"),
    "save-every": (int, "keep the latest checkpoint, and the state to resume from, every N steps"),
}


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_data_options(parser)
    add = parser.add_argument
    add("--train", required=True, type=Path, metavar="FILE", help="or SOURCE,TARGET for parallel text")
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
    for name, (kind, about) in _NUMBERS.items():
        add(f"--{name}", type=kind, default=getattr(Recipe, name.replace("-", "_")), metavar="N", help=about)
    add("--schedule", choices=SCHEDULES, default=Recipe.schedule, help="how the rate falls")
    add("--freeze", choices=FREEZES, default=Recipe.freeze)
    add("--random-start", action="store_true", help="use only the model's shape and tokenizer")
    add("--new-head", action="store_true", help="start the whole head afresh, even if the model has one")
    add("--validations", type=int, metavar="N", help="validate at most so many times")
    add("--class-weights", action="store_true", help="weigh rare classes more")
    add("--prefix", default="", metavar="TEXT", help="for seq2seq, put before each input")
    add("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one in the data folder)")


def run(arguments: Namespace, console: Console) -> Report:
    request = FinetuneRequest(
        arguments.model,
        arguments.train,
        tuple(arguments.validation),
        arguments.validation_share,
        reading_of(arguments),
        Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)}),
        arguments.out,
        arguments.compute,
        arguments.task,
    )
    check_files(request.train, *request.validation)
    if request.out:
        check_run_target(request.out)
    console.fetch(request.model)
    return train(request, console, arguments.compute)
