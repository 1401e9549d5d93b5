"""The flags of the commands that read files and train nothing."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from app.commands.options import (
    add_data_files,
    add_data_options,
    add_encoding_option,
    add_judge_options,
    add_model_options,
)
from app.commands.text_flags import add_strategy_option
from core.evaluation.writing.names import SWEPT


def inspect_data(parser: ArgumentParser) -> None:
    add_data_options(parser)
    add_data_files(parser, "file")


def evaluate(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_data_options(parser)
    add_data_files(parser, "--data")
    parser.add_argument(
        "--prefix", metavar="TEXT", help="for seq2seq; by default, the one it was trained with"
    )


def predict(parser: ArgumentParser) -> None:
    evaluate(parser)
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE", help=".csv, .tsv, .jsonl or .parquet"
    )
    parser.add_argument(
        "--top", type=int, default=1, metavar="N", help="also write the N most probable labels"
    )
    about = "in .csv and .tsv, put an apostrophe before a cell that a spreadsheet would run"
    parser.add_argument("--formula-guard", action=BooleanOptionalAction, default=True, help=about)


def score(parser: ArgumentParser) -> None:
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "metavar": "FILE"}
    parser.add_argument("--outputs", required=True, help="one text a line; one file for each system", **files)
    parser.add_argument(
        "--references", default=[], help="one text a line; one file for each reference", **files
    )
    parser.add_argument("--inputs", type=Path, metavar="FILE", help="perplexity reads each before its output")
    add_encoding_option(parser)
    add_judge_options(parser)


def sweep(parser: ArgumentParser) -> None:
    add_model_options(parser, seeded=True)
    add_strategy_option(parser)
    add = parser.add_argument
    add("--setting", choices=SWEPT, default="temperature", metavar="NAME", help=f"one of {', '.join(SWEPT)}")
    add(
        "--value",
        dest="values",
        action="append",
        default=[],
        type=float,
        metavar="X",
        help="of the setting; repeat it",
    )
    add("--references", action="append", default=[], type=Path, metavar="FILE", help="one text a line")
    add("--prefix", default="", metavar="TEXT", help="goes before every prompt")
    add("--limit", type=int, metavar="N", help="use only the first N prompts")
    add("--max-new-tokens", type=int, default=64, metavar="N", help="default 64")
    add("--chat", action="store_true", help="put each prompt in the model's chat template")
    add("--perplexity-model", metavar="M", help="default gpt2")
    add("--after-input", action=BooleanOptionalAction, default=True, help="perplexity reads the prompt first")
    add("prompts", type=Path, metavar="FILE", help="one prompt a line, or a table")
    add_encoding_option(parser)


def agreement(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ratings", required=True, type=Path, metavar="FILE", help="a table with a row a rating"
    )
    parser.add_argument("--criterion", required=True, metavar="COLUMN", help="the column of ratings")
    for name in ("rater", "output", "reference", "item"):
        about = "what is rated; by default, an input and a system" if name == "item" else f"the {name}"
        parser.add_argument(
            f"--{name}-column", nargs="+", action="extend", default=[], metavar="COLUMN", help=about
        )
    add_encoding_option(parser)
    add_judge_options(parser)
