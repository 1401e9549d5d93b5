"""Advances any number of searches together, with one forward pass for each step."""

from collections.abc import Iterator, Sequence

from core.decoding.batch import Batch, Row
from core.decoding.searches import Search
from core.models.model import Model


def lockstep(model: Model, searches: Sequence[Search]) -> Iterator[None]:
    """Yields after every step, until all the searches have ended."""
    prompts = {
        prompt: index for index, prompt in enumerate(dict.fromkeys(search.prompt for search in searches))
    }

    def rows_of(search: Search) -> list[Row]:
        return [Row(prompts[search.prompt], hypothesis.ids) for hypothesis in search.running]

    max_rows = sum(search.strategy.rows for search in searches)
    batch = Batch(model, list(prompts), max_rows, max(search.limits.max_new_tokens for search in searches))
    log_probabilities = batch.prefill()
    while True:
        place = {row: index for index, row in enumerate(batch.rows)}
        for search in searches:
            if search.running:
                search.advance(log_probabilities[[place[row] for row in rows_of(search)]])
        yield
        # Searches that have written the same text so far share a row.
        rows = list(dict.fromkeys(row for search in searches for row in rows_of(search)))
        if not rows:
            return
        log_probabilities = batch.step(rows)
