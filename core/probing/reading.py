"""The first steps of every masking operation: check the model, and read the passage as it does."""

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.config import Head, Kind
from core.models.model import Model
from core.probing.cloze import Cloze, Gap
from core.probing.filler import Filler
from core.probing.mask_filler import MaskFiller
from core.probing.passage import Passage
from core.probing.span_filler import SpanFiller


def filler_of(model: Model) -> Steps[Filler]:
    model.require("Filling masks", Kind.ENCODER, Kind.ENCODER_DECODER)
    model.head(Head.VOCABULARY)
    if model.config.kind is Kind.ENCODER_DECODER:
        filler = SpanFiller(model)
        if not filler.answers_with_sentinel():
            yield Notice(
                f"{model.name} does not answer a sentinel with one, so it fills spans poorly. Tuning on "
                "instructions or on a task makes a model forget how, as it did FLAN-T5."
            )
        return filler
    if model.tokenizer.mask_id is None:
        raise ClozelabError(f"The tokenizer of {model.name} has no mask token. Choose another model.")
    return MaskFiller(model, model.tokenizer.mask_id)


def mention_window(model: Model, cloze: Cloze) -> Steps[None]:
    if len(cloze.tokens) > model.config.max_tokens:
        yield Notice(
            f"The text has {len(cloze.tokens):,} tokens and {model.name} reads {model.config.max_tokens:,}, "
            "so each mask is predicted from a window around it."
        )


def read_masks(model: Model, passage: Passage) -> Steps[tuple[Filler, Cloze]]:
    filler = yield from filler_of(model)
    cloze = filler.read(passage)
    if cloze.blanks:
        yield from mention_window(model, cloze)
    return filler, cloze


def read_one_mask(model: Model, passage: Passage, mask: int) -> Steps[tuple[Filler, Cloze, Gap]]:
    """Masks count from 0."""
    filler, cloze = yield from read_masks(model, passage)
    if mask >= len(cloze.masks):
        raise ClozelabError(f"The text has no mask {mask + 1}.")
    return filler, cloze, cloze.masks[mask]
