"""The job that continues one prompt under several strategies at once."""

import time

from core.decoding.lockstep import lockstep
from core.decoding.prompts import fit_prompt
from core.decoding.requests import Continuation, Ending, Generated, GenerateRequest
from core.decoding.searches import Search, start_search
from core.jobs.events import Job, Progress
from core.models.config import Kind
from core.models.shared import shared_model
from core.text.spelling import TextStream
from core.text.tokenizer import Tokenizer


def generate(request: GenerateRequest) -> Job:
    model = yield from shared_model(request.model, request.device)
    model.require("Generating text", Kind.DECODER, Kind.ENCODER_DECODER)
    prompt, limits = yield from fit_prompt(
        model, request.prompt, request.max_new_tokens, request.min_new_tokens
    )
    searches = [start_search(strategy, limits, prompt, request.seed) for strategy in request.strategies]
    continues = model.config.kind is Kind.DECODER
    streams = [model.tokenizer.stream(continues_text=continues and bool(request.prompt)) for _ in searches]

    yield Progress("Generating", 0, limits.max_new_tokens)
    seconds, resumed = 0.0, time.perf_counter()
    for step, _ in enumerate(lockstep(model, searches), start=1):
        columns = [_continuation(*pair, model.tokenizer) for pair in zip(searches, streams, strict=True)]
        seconds += time.perf_counter() - resumed
        yield Generated(tuple(columns), continues, seconds)
        yield Progress("Generating", step, limits.max_new_tokens)
        resumed = time.perf_counter()


def _continuation(search: Search, stream: TextStream, tokenizer: Tokenizer) -> Continuation:
    best = search.best
    ending: Ending | None = None
    if not search.running:
        ending = "end token" if best.ids[-1] in search.limits.end_ids else "token limit"
    texts = tuple(stream.update(best.ids))
    return Continuation(
        best.ids, texts, tuple(map(tokenizer.label, best.ids)), best.log_probabilities, ending
    )
