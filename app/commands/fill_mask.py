"""Predict the tokens behind each [MASK] of a text."""

import math
from argparse import ArgumentParser, Namespace

from app.commands.console import Console, Report, table
from app.commands.options import add_model_options, add_text_argument, text_of
from core.jobs.errors import ClozelabError
from core.jobs.wording import percent
from core.probing.passage import MASK, Passage
from core.probing.requests import FillMaskRequest
from core.probing.results import MaskResult, MasksFilled


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="predictions for each mask (default 5)"
    )
    parser.add_argument(
        "--candidate", action="append", default=[], metavar="WORD", help="also score this word"
    )
    add_text_argument(parser, "text")


def run(arguments: Namespace, console: Console) -> Report:
    text = text_of(arguments.text, arguments, console)
    if not text.strip():
        raise ClozelabError(f"The text is empty. Give a sentence with {MASK} in it.")
    request = FillMaskRequest(
        arguments.model,
        Passage(text),
        arguments.compute,
        top=arguments.top,
        candidates=tuple(arguments.candidate),
    )
    console.fetch(request.model)
    masks = console.result(request.run(), MasksFilled).masks
    if not masks:
        raise ClozelabError(f"The text has no mask. Write {MASK} where the model should predict a word.")
    fields = [
        {
            "predictions": [
                {
                    "id": each.ids[0],
                    "ids": each.ids,
                    "token": "".join(each.pieces),
                    "text": each.filling,
                    "probability": each.probability,
                }
                for each in mask.predictions
            ],
            "candidates": [
                {"text": each.text, "pieces": each.pieces, "log_probability": each.log_probability}
                for each in mask.candidates
            ],
        }
        for mask in masks
    ]
    return Report(
        {"masks": fields}, "\n\n".join(_mask_table(number, mask) for number, mask in enumerate(masks, 1))
    )


def _mask_table(number: int, mask: MaskResult) -> str:
    rows = [(f"Mask {number}", "Token", "Probability")]
    rows += [(str(each.rank), each.label, percent(each.probability)) for each in mask.predictions]
    rows += [
        (
            "candidate",
            each.text,
            f"{percent(math.exp(each.log_probability))} (log {each.log_probability:.2f})",
        )
        for each in mask.candidates
    ]
    return table(rows)
