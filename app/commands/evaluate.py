"""Score a trained model on a labelled file."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from app.commands.console import Console, Report, table
from app.commands.options import add_data_options, add_model_options, columns_of
from core.data.text_files import check_is_file
from core.tasks.requests import Evaluated, EvaluateRequest


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_data_options(parser)
    parser.add_argument("--data", required=True, type=Path, metavar="FILE")


def run(arguments: Namespace, console: Console) -> Report:
    request = EvaluateRequest(arguments.model, arguments.data, columns_of(arguments), arguments.device)
    check_is_file(request.data)  # before a download that may take minutes
    console.fetch(request.model)
    result = console.result(request.run(), Evaluated)
    scores = [(name, f"{value:.4f}") for name, value in {**result.metrics, "loss": result.loss}.items()]
    return Report(asdict(result), table([("examples", f"{result.examples:,}"), *scores]))
