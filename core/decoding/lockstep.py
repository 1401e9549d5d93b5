"""Advances any number of searches together, with one forward pass for each step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from types import MappingProxyType

from torch import Tensor

from core.decoding.batch import Batch, Row, open_batch
from core.decoding.prompts import check_draft
from core.decoding.searches.base import Search
from core.decoding.searches.contrastive import Contrastive
from core.decoding.searches.speculative import Speculative
from core.models.batching import by_length
from core.models.config import Kind
from core.models.model import Model
from core.nn.eight_bits import sparing_threads

_MOST_CACHED_TOKENS = 8192
NO_DRAFTS: Mapping[str, Model] = MappingProxyType({})


def batches_of(searches: Sequence[Search], most_rows: int) -> Iterator[list[int]]:
    """The indices of searches under one strategy that fit in memory together."""
    rows = searches[0].strategy.rows
    lengths = [rows * (len(each.prompt.ids) + each.prompt.max_new_tokens) for each in searches]
    return by_length(lengths, _MOST_CACHED_TOKENS, max(1, most_rows // rows))


class _Reader:
    """One model's batch, with a row for each running hypothesis of its searches."""

    def __init__(self, model: Model, searches: Sequence[Search]) -> None:
        self.searches = searches
        prompts = dict.fromkeys(search.prompt.ids for search in searches)
        self._prompts = {ids: index for index, ids in enumerate(prompts)}
        self.batch = open_batch(
            model,
            list(prompts),
            sum(search.strategy.rows for search in searches),
            max(search.prompt.max_new_tokens for search in searches),
            keeps_hidden=any(isinstance(search, Contrastive) for search in searches),
        )
        self._take(self.batch.prefill())

    def _take(self, logits: Tensor) -> None:
        self.logits, self._places = logits, {row: index for index, row in enumerate(self.batch.rows)}

    def _rows_of(self, search: Search) -> list[Row]:
        return [Row(self._prompts[search.prompt.ids], hypothesis.ids) for hypothesis in search.running]

    def places_of(self, search: Search) -> list[int]:
        return [self._places[row] for row in self._rows_of(search)]

    def step(self) -> None:
        # Searches that have written the same text so far share a row.
        if rows := list(dict.fromkeys(row for search in self.searches for row in self._rows_of(search))):
            self._take(self.batch.step(rows))


def lockstep(
    model: Model, searches: Sequence[Search], drafts: Mapping[str, Model] = NO_DRAFTS
) -> Iterator[None]:
    """Yields after every step, until all the searches have ended. `drafts` has the models that they name."""
    drafted = defaultdict[str, list[Search]](list)
    for search in searches:
        if isinstance(search, Speculative):
            check_draft(model, drafts[search.strategy.draft], search.prompt)
            drafted[search.strategy.draft].append(search)
    main = _Reader(model, searches)
    drafters = {name: _Reader(drafts[name], own) for name, own in drafted.items()}
    alone = (
        sparing_threads
        if model.precision == "compact" and model.config.kind is not Kind.ENCODER
        else nullcontext
    )
    while True:
        with alone():
            logits, log_probabilities = main.logits.unbind(), model.normalised(main.logits).unbind()
            for search in searches:
                if not (own := main.places_of(search)):
                    continue
                if isinstance(search, Contrastive):
                    assert isinstance(main.batch, Batch)
                    search.hidden = list(map(main.batch.hidden, own))
                elif isinstance(search, Speculative):
                    drafter = drafters[search.strategy.draft]
                    search.draft_logits = drafter.logits[drafter.places_of(search)[0]]
                search.advance([logits[row] for row in own], [log_probabilities[row] for row in own])
        yield
        if not any(search.running for search in searches):
            return
        with alone():
            for reader in (main, *drafters.values()):
                reader.step()
