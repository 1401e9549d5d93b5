"""Advances any number of searches together, with one forward pass for each step."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from core.decoding.batch import Row, open_batch
from core.decoding.searches import Search
from core.models.batching import by_length
from core.models.config import Kind
from core.models.model import Model
from core.nn.eight_bits import sparing_threads

_MOST_CACHED_TOKENS = 8192


def batches_of(searches: Sequence[Search], most_rows: int) -> Iterator[list[int]]:
    """The indices of searches under one strategy that fit in memory together."""
    rows = searches[0].strategy.rows
    lengths = [rows * (len(each.prompt.ids) + each.prompt.max_new_tokens) for each in searches]
    return by_length(lengths, _MOST_CACHED_TOKENS, max(1, most_rows // rows))


def lockstep(model: Model, searches: Sequence[Search]) -> Iterator[None]:
    """Yields after every step, until all the searches have ended."""
    prompts = {
        ids: index for index, ids in enumerate(dict.fromkeys(search.prompt.ids for search in searches))
    }

    def rows_of(search: Search) -> list[Row]:
        return [Row(prompts[search.prompt.ids], hypothesis.ids) for hypothesis in search.running]

    max_rows = sum(search.strategy.rows for search in searches)
    batch = open_batch(
        model, list(prompts), max_rows, max(search.prompt.max_new_tokens for search in searches)
    )
    logits = batch.prefill()
    alone = (
        sparing_threads if model.width == "compact" and model.config.kind is not Kind.ENCODER else nullcontext
    )
    while True:
        with alone():
            rows, place = logits.unbind(), {row: index for index, row in enumerate(batch.rows)}
            log_probabilities = model.normalised(logits).unbind()
            for search in searches:
                if own := [place[row] for row in rows_of(search)]:
                    search.advance([rows[row] for row in own], [log_probabilities[row] for row in own])
        yield
        # Searches that have written the same text so far share a row.
        running = list(dict.fromkeys(row for search in searches for row in rows_of(search)))
        if not running:
            return
        with alone():
            logits = batch.step(running)
