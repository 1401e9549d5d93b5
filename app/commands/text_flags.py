"""The flags of the commands that take a model, and at most one text."""

from argparse import ArgumentParser

from app.commands.options import (
    add_ablate_option,
    add_compute_options,
    add_model_options,
    add_seed_option,
    add_text_argument,
)
from core.decoding.strategies import METHODS, OPTIONS
from core.storage.compute import PRECISIONS


def fill_mask(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="predictions for each mask (default 5)"
    )
    parser.add_argument(
        "--candidate",
        dest="candidates",
        action="append",
        default=[],
        metavar="WORD",
        help="also score this word",
    )
    add_ablate_option(parser)
    add_text_argument(parser, "text")


def tokenize(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    add_compute_options(parser, used=())
    add_seed_option(parser, used=False)
    add_text_argument(parser, "text")


def inspect_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    parser.add_argument(
        "--precision", choices=PRECISIONS, default="exact", help="for the memory that it needs"
    )


def add_strategy_option(parser: ArgumentParser) -> None:
    takes = "; ".join(
        f"{method}: {', '.join(name for name, option in OPTIONS.items() if method in option.methods)}"
        for method in METHODS
    )
    parser.add_argument(
        "--strategy",
        dest="strategies",
        action="append",
        metavar="S",
        help="such as sample:top-p=0.9,temperature=0.7; or own, for the model's own settings. Each also "
        "takes stop=TEXT, model=M, ablate=L.H and rules=own; a beam, require=TEXT; greedy and sample, "
        f"draft=M. {takes}",
    )


def _add_prompt(parser: ArgumentParser) -> None:
    parser.add_argument("--chat", action="store_true", help="put the prompt in the model's chat template")
    parser.add_argument("--system", default="", metavar="TEXT", help="a system message; implies --chat")
    add_ablate_option(parser)
    add_text_argument(parser, "prompt")


def generate(parser: ArgumentParser) -> None:
    add_model_options(parser, seeded=True)
    add_strategy_option(parser)
    parser.add_argument("--max-new-tokens", type=int, default=64, metavar="N", help="default 64")
    parser.add_argument(
        "--min-new-tokens", type=int, default=0, metavar="N", help="forbid the end token until then"
    )
    _add_prompt(parser)


def next_token(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_strategy_option(parser)
    _add_prompt(parser)
