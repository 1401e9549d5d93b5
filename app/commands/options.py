"""Options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from core.data.columns import Columns
from core.storage.settings import DEVICES
from core.tasks.requests import TASKS


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    parser.add_argument("--device", choices=DEVICES, default="auto", help="auto takes a GPU if there is one")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="fixes everything random (default 0)"
    )


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument("--task", required=True, choices=TASKS)
    for role, holds in (("text", "the text"), ("pair", "the second text of a pair"), ("label", "the label")):
        parser.add_argument(
            f"--{role}-column", metavar="COLUMN", help=f"name or number of the column with {holds}"
        )
    parser.add_argument(
        "--header", action=BooleanOptionalAction, help="whether the first row names the columns"
    )


def columns_of(arguments: Namespace) -> Columns:
    return Columns(arguments.text_column, arguments.pair_column, arguments.label_column, arguments.header)
