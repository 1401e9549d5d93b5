"""Reads a passage with any kind of model, for the jobs that look inside it."""

import re
from dataclasses import replace

import torch
from torch import Tensor

from core.jobs.events import Notice, Steps
from core.models.config import Kind
from core.models.model import Model
from core.nn.hooks import HIDDEN_STATES, Recorder, Site
from core.probing.cloze import Cloze, read_cloze
from core.probing.passage import MASK, Passage
from core.text.backend.tokenizer import Tokenizer

MAX_TOKENS = 512  # attention grows with the square: BERT-base's is 150 MB here


def read_within_limit(model: Model, passage: Passage) -> Steps[Cloze]:
    tokenizer, limit = model.tokenizer, min(MAX_TOKENS, model.config.max_tokens)
    encoder = model.config.kind is Kind.ENCODER
    if passage.pair and not encoder:
        yield Notice(f"{model.name} is no encoder, so the pair is read as one text.", warning=False)
    if model.config.kind is Kind.ENCODER_DECODER:
        cloze = with_sentinels(tokenizer, passage.text)
    else:
        cloze = read_cloze(tokenizer, tokenizer.mask_id, replace(passage, pair=passage.pair and encoder))
    if len(cloze.tokens) <= limit:
        return cloze
    yield Notice(f"The text has {len(cloze.tokens):,} tokens. Only the first {limit:,} are read and shown.")
    closing = len(tokenizer.template.closing)
    tokens = cloze.tokens[: limit - closing] + cloze.tokens[len(cloze.tokens) - closing :]
    blanks = tuple(blank for blank in cloze.blanks if blank.position < limit - closing)
    return replace(cloze, tokens=tokens, segments=cloze.segments[:limit], blanks=blanks)


def with_sentinels(tokenizer: Tokenizer, text: str) -> Cloze:
    """For T5, each typed mask or sentinel is the next sentinel in turn."""
    sentinels = tokenizer.sentinels
    if not sentinels:
        return read_cloze(tokenizer, tokenizer.mask_id, Passage(text))
    cloze = read_cloze(tokenizer, sentinels[0], Passage(re.sub(r"<extra_id_\d+>", MASK, text)))
    tokens = list(cloze.tokens)
    for number, blank in enumerate(cloze.blanks):
        sentinel = sentinels[number if number < len(sentinels) else 0]
        tokens[blank.position] = tokenizer.special_token(sentinel)
    return replace(cloze, tokens=tuple(tokens), blanks=())


@torch.inference_mode()
def run_first_stack(model: Model, cloze: Cloze) -> Tensor:
    """The output of the stack that reads the text: an encoder, or a decoder that stands alone."""
    output: Tensor = model.body(model.pad([cloze.input_ids])[0], None, model.pad([cloze.segments])[0])
    if not output.isfinite().all():
        raise model.damaged()
    return output


def hidden_states(model: Model, cloze: Cloze) -> Tensor:
    """[blocks + 1, tokens, width]: the first block's input, then each block's output.

    As in `transformers`, the last comes after any final norm.
    """
    recorder = Recorder(*HIDDEN_STATES)
    output = run_first_stack(model.hooked(recorder), cloze)
    return torch.cat([*recorder.hidden_states(next(iter(model.body.stacks)))[:-1], output]).cpu()


def activations(model: Model, cloze: Cloze, site: Site) -> Tensor:
    """[blocks, tokens, width]. The input has one row, and the heads' outputs lie side by side."""
    recorder = Recorder(site)
    run_first_stack(model.hooked(recorder), cloze)
    found = torch.cat(recorder[next(iter(model.body.stacks)), site]).cpu()
    return found.transpose(1, 2).flatten(2) if site is Site.HEADS else found
