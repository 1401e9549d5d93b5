"""Advances any number of searches together, with one forward pass for each step."""

from collections.abc import Iterator, Sequence

from core.decoding.batch import Row, open_batch
from core.decoding.searches import Search
from core.models.model import Model


def lockstep(model: Model, searches: Sequence[Search]) -> Iterator[None]:
    """Yields after every step, until all the searches have ended."""
    prompts = {
        ids: index for index, ids in enumerate(dict.fromkeys(search.opening.ids for search in searches))
    }

    def rows_of(search: Search) -> list[Row]:
        return [Row(prompts[search.opening.ids], hypothesis.ids) for hypothesis in search.running]

    max_rows = sum(search.strategy.rows for search in searches)
    batch = open_batch(
        model, list(prompts), max_rows, max(search.opening.max_new_tokens for search in searches)
    )
    logits = batch.prefill()
    while True:
        log_probabilities = model.normalised(logits)
        place = {row: index for index, row in enumerate(batch.rows)}
        for search in searches:
            if own := [place[row] for row in rows_of(search)]:
                search.advance([logits[row] for row in own], [log_probabilities[row] for row in own])
        yield
        # Searches that have written the same text so far share a row.
        rows = list(dict.fromkeys(row for search in searches for row in rows_of(search)))
        if not rows:
            return
        logits = batch.step(rows)
