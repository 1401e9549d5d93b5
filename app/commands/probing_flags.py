"""The flags of the commands that score test sets, and that look for causes inside a model."""

from argparse import ArgumentParser, BooleanOptionalAction

from app.commands.options import (
    add_ablate_option,
    add_encoding_option,
    add_model_options,
    add_split_option,
    add_text_argument,
)
from core.data.options import SEPARATORS
from core.data.probe_sets.items import ALTERNATIONS
from core.interpret.causes.results import PATCH_SITES
from core.probing.sets.results import FILLS, SCORINGS

_COLUMNS = {
    "good": "the acceptable sentence",
    "bad": "the other sentence",
    "context": "what comes before the text",
    "text": "a plain sentence, or one with a mask",
    "answer": "the mask's accepted answers; with no mask, the word after the text",
    "word": "the word, if each row has one",
    "item": "the text that the word belongs to",
    "group": "the item's group",
}


def _add_set_options(parser: ArgumentParser, *, seeded: bool = False) -> None:
    add = parser.add_argument
    add_model_options(parser, seeded=seeded)
    add("--scoring", choices=SCORINGS, default="word-l2r", help="for an encoder (default word-l2r)")
    add("--limit", type=int, metavar="N", help="take only the first N items of each file")
    for role, holds in _COLUMNS.items():
        add(f"--{role}-column", metavar="COLUMN", help=f"name or number of the column with {holds}")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--separator", metavar="S", help=f"between columns: one character, or {', '.join(SEPARATORS)}")
    add("--alternate", choices=ALTERNATIONS, help="each two lines are a pair; good is the acceptable one")
    add_split_option(parser)
    add_encoding_option(parser)
    add("files", nargs="+", metavar="FILE", help="minimal pairs, cloze items, sentences or templates")


def _add_ablation_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ablation",
        choices=FILLS,
        default="zero",
        help="what a head is set to: zero, or its mean over the set",
    )


def probe(parser: ArgumentParser) -> None:
    _add_set_options(parser)
    add = parser.add_argument
    add("--beside", action="append", default=[], metavar="M", help="another model, with a paired test")
    add_ablate_option(parser)
    _add_ablation_option(parser)
    add("--out", metavar="FILE", help="save a row for each item: .csv, .tsv or .jsonl")
    add("--words-out", metavar="FILE", help="save a row for each word, with its surprisal")


def probe_snapshots(parser: ArgumentParser) -> None:
    _add_set_options(parser)
    parser.add_argument(
        "--step",
        dest="steps",
        action="append",
        type=int,
        default=[],
        metavar="N",
        help="by default, all of a run's snapshots, or eleven of Pythia's",
    )


def rank_heads(parser: ArgumentParser) -> None:
    _add_set_options(parser, seeded=True)
    parser.add_argument("--heads", type=int, default=5, metavar="N", help="how many to choose (default 5)")
    parser.add_argument(
        "--items", type=int, default=40, metavar="N", help="drawn for both halves (default 40)"
    )
    add_ablate_option(parser)
    _add_ablation_option(parser)


def patch(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_model_options(parser)
    add(
        "--clean",
        required=True,
        metavar="TEXT",
        help="a text that leads to the answer, next or at its [MASK]",
    )
    add("--corrupt", required=True, metavar="TEXT", help="one of as many tokens that does not")
    add("--answer", required=True, metavar="WORD", help="one token")
    add("--foil", required=True, metavar="WORD", help="the wrong word to set against it")
    add("--site", choices=PATCH_SITES, default="heads", help="what is patched (default heads)")
    add_ablate_option(parser)


def _add_mask_options(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--foil", default="", metavar="WORD", help="a word to set against the prediction")
    parser.add_argument("--mask", type=int, default=1, metavar="N", help="which of the masks (default 1)")
    add_ablate_option(parser)
    add_text_argument(parser, "text")


def explain(parser: ArgumentParser) -> None:
    _add_mask_options(parser)
    parser.add_argument("--answer", metavar="WORD", help="the word to explain; by default, the most probable")


def lens(parser: ArgumentParser) -> None:
    _add_mask_options(parser)
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="predictions for each layer (default 5)"
    )
