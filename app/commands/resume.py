"""Go on with a run that was stopped or cut off."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.commands.console import Console, Report
from app.commands.options import add_device_options
from app.commands.training import train
from core.training.requests import ResumeRequest


def configure(parser: ArgumentParser) -> None:
    add_device_options(parser, seed_help="not used: a run keeps its own seed")
    parser.add_argument("folder", type=Path, metavar="RUN", help="the run's folder")


def run(arguments: Namespace, console: Console) -> Report:
    return train(ResumeRequest(arguments.folder, arguments.compute), console, arguments.compute)
