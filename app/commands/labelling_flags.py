"""The flags of the commands that come before and after fine-tuning: baselines, audits and exports."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from app.commands.options import (
    add_compute_options,
    add_data_files,
    add_data_options,
    add_seed_option,
    add_validation_options,
)
from core.baselines.results import SENTENCE_MODEL
from core.shipping.results import FORMATS


def _add_split_options(parser: ArgumentParser) -> None:
    add_data_options(parser)
    add_validation_options(parser)
    parser.add_argument(
        "--model", default=SENTENCE_MODEL, help="gives sentence vectors (default %(default)s)"
    )
    add_compute_options(parser)
    add_seed_option(parser)


def baselines(parser: ArgumentParser) -> None:
    _add_split_options(parser)
    add = parser.add_argument
    add_data_files(parser, "--train")
    add("--shots", type=int, metavar="N", help="use only so many examples of each label")
    add("--run", default="", metavar="M", help="a trained model to score beside them")
    add("--out", type=Path, metavar="DIR", help="for the frozen model's run (default: in the data folder)")


def audit(parser: ArgumentParser) -> None:
    _add_split_options(parser)
    parser.add_argument("--map", action="store_true", help="also give each example a place on a map")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the suspects as a table")
    add_data_files(parser, "file")


def _correction(text: str) -> tuple[int, str]:
    number, equals, label = text.partition("=")
    if not (equals and number.isdecimal()):
        raise ArgumentTypeError(f"write an example's number and its label, as in 12=good, and not “{text}”")
    return int(number), label


def correct(parser: ArgumentParser) -> None:
    add_data_options(parser)
    add = parser.add_argument
    about = "give example N this label; several are joined by |"
    add(
        "--label", dest="labels", action="append", default=[], type=_correction, metavar="N=LABEL", help=about
    )
    add("--out", type=Path, metavar="FILE", help="a new file, with every correction made so far")
    add_data_files(parser, "file")


def export(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0])
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder")
    add_compute_options(parser, used=("precision",))
    add_seed_option(parser, used=False)
