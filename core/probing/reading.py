"""The first steps of every masking operation: check the model, and read the passage as it does."""

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.config import Head, Kind
from core.models.model import Model
from core.probing.cloze import Cloze, Gap
from core.probing.denoising_filler import DenoisingFiller
from core.probing.filler import Filler
from core.probing.mask_filler import MaskFiller
from core.probing.next_token_filler import NextTokenFiller
from core.probing.passage import Passage
from core.probing.span_filler import SpanFiller


def filler_of(model: Model) -> Steps[Filler]:
    model.head(Head.VOCABULARY)
    if model.config.kind is Kind.DECODER:
        return NextTokenFiller(model)
    is_encoder, tokenizer = model.config.kind is Kind.ENCODER, model.tokenizer
    if tokenizer.sentinels and not is_encoder:
        filler = SpanFiller(model, tokenizer.sentinels)
        if not model.body.hooks and not filler.answers_with_sentinel():  # or ablation might be the cause
            yield Notice(
                f"{model.name} does not answer a sentinel with one, so it fills spans poorly. Tuning on "
                "instructions or on a task makes a model forget how, as it did FLAN-T5."
            )
        return filler
    if tokenizer.mask_id is None:
        wanted = "mask token" if is_encoder else "mask token, and no <extra_id_0> to mark a span with"
        raise ClozelabError(f"{model.name} has no {wanted}. Choose another model.")
    return (MaskFiller if is_encoder else DenoisingFiller)(model, tokenizer.mask_id)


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
        if (lines := sum(bool(line.strip()) for line in passage.text.splitlines())) > 2:
            how = (
                "The first is sentence A, and the rest are B" if passage.pair else "They are read as one text"
            )
            yield Notice(
                f"There are {lines:,} lines. {how}. Probe scores each line by itself.", warning=False
            )
        if model.config.kind is Kind.DECODER and any(
            map(str.isalnum, passage.text[cloze.masks[0].span[1] :])
        ):
            yield Notice(f"{model.name} is a decoder, so it sees only the text before a mask.", warning=False)
    return filler, cloze


def read_one_mask(model: Model, passage: Passage, mask: int) -> Steps[tuple[Filler, Cloze, Gap]]:
    """Masks count from 0."""
    filler, cloze = yield from read_masks(model, passage)
    if mask >= len(cloze.masks):
        raise ClozelabError(f"The text has no mask {mask + 1}.")
    return filler, cloze, cloze.masks[mask]
