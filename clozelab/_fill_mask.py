"""Filling masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from clozelab._model import ModelOrName, opened
from clozelab._options import (
    ComputeOptions,
    check_options,
    several,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.jobs.errors import ClozelabError, check_range
from core.jobs.wording import percent
from core.models.config import Kind
from core.probing.passage import MASK, Passage
from core.probing.results import MaskResult, MasksFilled


@dataclass(frozen=True)
class Prediction:
    id: int
    ids: list[int]  # T5 fills a mask with several tokens
    token: str
    text: str | None
    probability: float


@dataclass(frozen=True)
class Candidate:
    text: str
    pieces: list[str]
    log_probability: float


@dataclass(frozen=True)
class Mask:
    predictions: list[Prediction]
    candidates: list[Candidate]


@dataclass(frozen=True, kw_only=True, repr=False)
class Filled(Result):
    masks: list[Mask]


@explained
def fill_mask(
    model: ModelOrName,
    text: str,
    *,
    top: int = 5,
    candidates: Sequence[str] = (),
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> Filled:
    """Predict the tokens behind each [MASK] of a text."""
    check_options(options, ComputeOptions)
    if not text.strip():
        raise ClozelabError(f"The text is empty. Give a sentence with {MASK} in it.")
    check_range("top", top, 1, 1_000_000)
    runner, passage = Runner(), Passage(text)
    loaded = opened(model, options, runner, ablate)
    if not candidates:  # for a decoder's own next words there is `generate`
        loaded.require("Filling masks", Kind.ENCODER, Kind.ENCODER_DECODER)
    from core.probing import fill_mask as filling

    found = runner.last(filling.fill_mask(loaded, passage, top, several(candidates)), MasksFilled).masks
    if not found:
        raise ClozelabError(f"The text has no mask. Write {MASK} where the model should predict a word.")
    masks = [
        Mask(
            [
                Prediction(each.ids[0], list(each.ids), "".join(each.pieces), each.filling, each.probability)
                for each in mask.predictions
            ],
            [Candidate(each.text, list(each.pieces), each.log_probability) for each in mask.candidates],
        )
        for mask in found
    ]
    rows = [
        {"mask": number, "rank": rank, "token": token, "probability": probability}
        for number, mask in enumerate(found, 1)
        for rank, token, probability in (
            *((each.rank, each.label, each.probability) for each in mask.predictions),
            *((None, each.text, math.exp(each.log_probability)) for each in mask.candidates),
        )
    ]
    shown = "\n\n".join(_mask_table(number, mask) for number, mask in enumerate(found, 1))
    return runner.finished(Filled(masks=masks, rows=rows, _text=shown))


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
