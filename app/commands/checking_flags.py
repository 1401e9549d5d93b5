"""The flags of the commands that check this computer's answers."""

from argparse import ArgumentParser

from app.commands.options import add_encoding_option
from core.storage.compute import DEVICES


def check_precision(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    parser.add_argument("--precision", choices=("fast", "compact"), default="compact", help="default compact")
    parser.add_argument(
        "--data", metavar="FILE", help="a text to measure on; by default, the sample of topics"
    )
    add_encoding_option(parser)


def doctor(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="auto takes a GPU if there is one")
