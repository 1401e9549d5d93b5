"""Options that several commands share."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from app.commands.console import Console
from core.data.files.sources import check_source
from core.data.files.text import MAX_BYTES, decode_text, too_large
from core.data.options import SEPARATORS, TEXT_BREAKS, ReadOptions, check_encoding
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
    add = parser.add_argument
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--separator", metavar="S", help=f"between columns: one character, or {', '.join(SEPARATORS)}")
    add(
        "--documents", choices=TEXT_BREAKS, help="what ends a text in plain text: every line, or an empty one"
    )
    add("--skip-label", action="append", default=[], metavar="LABEL", help="leave out the rows that have it")
    add("--whole-labels", action="store_true", help="a label such as a|b is one class, and not two")
    add("--allow-skipping", action="store_true", help="go on even if most rows cannot be used")
    add_encoding_option(parser)


def add_encoding_option(parser: ArgumentParser, of: str = "the files") -> None:
    def encoding(name: str) -> str:
        check_encoding(name)
        return name

    parser.add_argument(
        "--encoding", type=encoding, metavar="NAME", help=f"of {of}, such as cp1252; by default it is guessed"
    )


def reading_of(arguments: Namespace) -> ReadOptions:
    return ReadOptions(
        arguments.text_column,
        arguments.pair_column,
        arguments.label_column,
        arguments.header,
        arguments.encoding,
        "tab" if arguments.separator == r"\t" else arguments.separator,
        arguments.documents,
        tuple(arguments.skip_label),
        arguments.whole_labels,
        arguments.allow_skipping,
    )


def add_text_argument(parser: ArgumentParser, name: str) -> None:
    parser.add_argument(name, metavar=name.upper(), help="or - to read it from standard input")
    add_encoding_option(parser, "standard input")


def text_of(given: str, arguments: Namespace, console: Console) -> str:
    """The one line break that ends a file, or that `echo` adds, is no part of the text."""
    if given != "-":
        return given
    source = Path("Standard input")
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_BYTES:
        raise too_large(source)
    return console.value(decode_text(source, data, arguments.encoding)).content.removesuffix("\n")


def check_files(*sources: Path) -> None:
    """Before a download that may take minutes."""
    for source in sources:
        check_source(source)
