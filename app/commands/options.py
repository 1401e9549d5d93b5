"""Options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from core.data.files.text import check_is_file
from core.data.forms.columns import Columns
from core.data.forms.examples import files_of
from core.storage.compute import DEVICES, PRECISIONS
from core.tasks.specs import TASKS


def add_compute_options(parser: ArgumentParser) -> None:
    """The parser folds all three into `device`."""
    parser.add_argument("--device", choices=DEVICES, default="auto", help="auto takes a GPU if there is one")
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default="auto",
        help="fast: float16 weights for a CPU's answers, bfloat16 for a GPU's training; auto is exact on a "
        "CPU",
    )
    parser.add_argument(
        "--packing", action=BooleanOptionalAction, default=True, help="a faster second copy of the weights"
    )


def add_device_options(
    parser: ArgumentParser, seed_help: str = "fixes everything random (default 0)"
) -> None:
    add_compute_options(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help=seed_help)


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    add_device_options(parser)


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument("--task", required=True, choices=TASKS)
    roles = {
        "text": "the text, words or question",
        "pair": "the second text or context",
        "label": "the target",
    }
    for role, holds in roles.items():
        parser.add_argument(
            f"--{role}-column", metavar="COLUMN", help=f"name or number of the column with {holds}"
        )
    parser.add_argument(
        "--header", action=BooleanOptionalAction, help="whether the first row names the columns"
    )


def columns_of(arguments: Namespace) -> Columns:
    return Columns(arguments.text_column, arguments.pair_column, arguments.label_column, arguments.header)


def check_files(*sources: Path) -> None:
    """Before a download that may take minutes."""
    for source in sources:
        for path in files_of(source):
            check_is_file(path)
