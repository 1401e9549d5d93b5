"""Write a trained model's predictions for a whole file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.commands import evaluate
from app.commands.console import Console, Report
from core.data.files.writing import check_table_target
from core.jobs.wording import counted
from core.tasks.requests import Predicted, PredictRequest


def configure(parser: ArgumentParser) -> None:
    evaluate.configure(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help=".csv, .tsv or .jsonl")


def run(arguments: Namespace, console: Console) -> Report:
    check_table_target(arguments.out)
    request = PredictRequest(**evaluate.prepared(arguments, console), out=arguments.out)
    count = console.result(request.run(), Predicted).examples
    return Report({"examples": count}, f"Wrote {counted(count, 'prediction')} to {arguments.out}.")
