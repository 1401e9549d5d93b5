"""The first steps of every masking job."""

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.config import Head, Kind
from core.models.shared import shared_model
from core.probing.cloze import Cloze, Gap
from core.probing.filler import Filler
from core.probing.mask_filler import MaskFiller
from core.probing.requests import OneMaskRequest, PassageRequest
from core.probing.span_filler import SpanFiller
from core.storage.compute import Compute


def open_filler(name: str, compute: Compute) -> Steps[Filler]:
    model = yield from shared_model(name, compute)
    model.require("Filling masks", Kind.ENCODER, Kind.ENCODER_DECODER)
    model.head(Head.VOCABULARY)
    if model.config.kind is Kind.ENCODER_DECODER:
        if "flan" in model.name.lower():
            yield Notice("FLAN-T5 was tuned on instructions, and has largely forgotten how to fill spans.")
        return SpanFiller(model)
    if model.tokenizer.mask_id is None:
        raise ClozelabError(f"The tokenizer of {model.name} has no mask token. Choose another model.")
    return MaskFiller(model, model.tokenizer.mask_id)


def mention_window(filler: Filler, cloze: Cloze) -> Steps[None]:
    model = filler.model
    if len(cloze.tokens) > model.config.max_tokens:
        yield Notice(
            f"The text has {len(cloze.tokens):,} tokens and {model.name} reads {model.config.max_tokens:,}, "
            "so each mask is predicted from a window around it."
        )


def open_cloze(request: PassageRequest) -> Steps[tuple[Filler, Cloze]]:
    filler = yield from open_filler(request.model, request.compute)
    cloze = filler.read(request.passage)
    if cloze.blanks:
        yield from mention_window(filler, cloze)
    return filler, cloze


def open_mask(request: OneMaskRequest) -> Steps[tuple[Filler, Cloze, Gap]]:
    filler, cloze = yield from open_cloze(request)
    if request.mask >= len(cloze.masks):
        raise ClozelabError(f"The text has no mask {request.mask + 1}.")
    return filler, cloze, cloze.masks[request.mask]
