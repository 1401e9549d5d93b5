"""The one prediction that a text asks for, in any kind of model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from core.data.probe_sets.items import MASKS
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.config import Head, Kind
from core.models.model import Model
from core.models.scoring import PredictionSite
from core.probing.filler import only_token
from core.probing.passage import MASK, Passage
from core.probing.reading import read_masks

MOST_TOKENS = 256


class Prompted(NamedTuple):
    prediction_site: PredictionSite
    token_of: Callable[[str], int]  # a word's id in that place


def read_prompt(model: Model, text: str) -> Steps[Prompted]:
    """The text's prediction site: its mask, or else the next token, or an encoder-decoder's first output."""
    model.head(Head.VOCABULARY)
    tokenizer, kind = model.tokenizer, model.config.kind
    for sentinel in tokenizer.sentinels[:1]:
        text = text.replace(tokenizer.piece(sentinel), MASK)
    masks = len(MASKS.findall(text))
    most = min(MOST_TOKENS, model.config.max_tokens - 4)
    if not 0 < (count := len(tokenizer.ids(MASKS.sub("", text).strip()))) <= most:
        raise ClozelabError(f"The text must have from 1 to {most} tokens, and has {count:,}.")
    if masks > 1:
        raise ClozelabError(f"The text has {masks:,} masks. Keep the one whose prediction matters.")
    if not masks and kind is Kind.ENCODER_DECODER:
        written = (model.config.start_id or 0, *tokenizer.template.opening)
        prediction_site = PredictionSite(
            tuple(tokenizer.template.wrap(tokenizer.ids(text))[0]), len(written) - 1, written
        )
        return Prompted(
            prediction_site, lambda word: only_token(model, word, tokenizer.for_output.ids(word.strip()))
        )
    if not masks:
        text += " " * (not text[-1].isspace()) + MASK + "." * (kind is Kind.ENCODER)
        if kind is Kind.ENCODER:
            yield Notice(f"{model.name} is an encoder, so “{MASK}.” is added to a text with no mask.", False)
    filler, cloze = yield from read_masks(model, Passage(text))
    prediction_site, _ = yield from filler.ask(cloze, cloze.masks[0])
    return Prompted(prediction_site, partial(filler.one_token, cloze, cloze.masks[0]))
