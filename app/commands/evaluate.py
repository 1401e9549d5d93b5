"""Score a trained model on a labelled file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from app.commands.console import Console, Report, table
from app.commands.options import add_data_options, add_model_options, check_files, reading_of
from core.tasks.requests import Evaluated, EvaluateRequest


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_data_options(parser)
    parser.add_argument("--data", required=True, type=Path, metavar="FILE")
    parser.add_argument(
        "--prefix", metavar="TEXT", help="for seq2seq; by default, the one it was trained with"
    )


def prepared(arguments: Namespace, console: Console) -> dict[str, Any]:
    """The request's arguments, once its model is on disk."""
    check_files(arguments.data)
    console.fetch(arguments.model)
    names = ("model", "data", "compute", "task", "prefix")
    return {name: getattr(arguments, name) for name in names} | {"reading": reading_of(arguments)}


def run(arguments: Namespace, console: Console) -> Report:
    result = console.result(EvaluateRequest(**prepared(arguments, console)).run(), Evaluated)
    scores = [(name, f"{value:.4f}") for name, value in {**result.metrics, "loss": result.loss}.items()]
    fields = {"examples": result.examples, "loss": result.loss, "metrics": result.metrics}
    return Report(fields, table([("examples", f"{result.examples:,}"), *scores]))
