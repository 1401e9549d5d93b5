"""Continues one prompt under several strategies at once."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from core.decoding.lockstep import NO_DRAFTS, lockstep
from core.decoding.own_settings import resolved
from core.decoding.prompts import EncodedPrompt, encode_prompt
from core.decoding.results import PHRASES_MISSING, Continuation, Generated
from core.decoding.searches import start_search
from core.decoding.searches.base import Hypothesis, Search
from core.decoding.searches.beam import Beam
from core.decoding.strategies import Prompt, Strategy
from core.decoding.trace import BeamTree
from core.jobs.errors import check_range
from core.jobs.events import Job, Notice, Progress
from core.jobs.mentions import hint
from core.jobs.options import MAX_SEED
from core.models.ablation import ablated
from core.models.config import Kind
from core.models.model import Model
from core.nn.fast_paths import report_fallbacks


class Writer:
    """Turns a growing sequence into text, spelling only what is new."""

    def __init__(self, prompt: EncodedPrompt) -> None:
        self._prompt, self._stream = prompt, prompt.stream()
        self.label = cache(prompt.tokenizer.label)

    def continuation(self, best: Hypothesis) -> Continuation:
        return Continuation(
            best.ids,
            tuple(self._stream.update(best.ids)),
            tuple(map(self.label, best.ids)),
            best.log_probabilities,
            best.ending,
            best.left_greedy,
            self._prompt.continues,
            self._prompt.tokenizer.chat is not None,
        )


class _Column:
    def __init__(self, search: Search, *, tree: bool) -> None:
        self.searches, self._writer = [search], Writer(search.prompt)
        if tree and isinstance(search, Beam):
            self.searches.append(start_search(search.strategy.with_method("greedy"), search.prompt, 0))

    def so_far(self) -> Continuation:
        search, *others = self.searches
        written = replace(self._writer.continuation(search.best), reasons=search.reasons())
        if not isinstance(search, Beam) or not others or not search.best.ids:
            return written
        greedy, leader = others[0].best, (len(search.best.ids) - 1, search.best.node)
        labels = tuple(map(self._writer.label, greedy.ids))
        return replace(
            written,
            tree=BeamTree(
                tuple(search.steps),
                leader,
                greedy.ids,
                labels,
                greedy.log_probabilities,
                search.strategy.length_penalty,
            ),
        )


def generate(
    models: Sequence[Model],
    prompt: Prompt,
    strategies: Sequence[Strategy],
    seed: int = 0,
    *,
    trees: bool = False,
    drafts: Mapping[str, Model] = NO_DRAFTS,
) -> Job:
    """Each strategy has its model. `trees` records what each beam considered, and greedy's path beside it."""
    check_range("The seed", seed, 0, MAX_SEED)
    columns: list[_Column] = []
    by_model: defaultdict[Model, list[Search]] = defaultdict(list)
    view_of = cache(ablated)  # columns with the same units off share a batch
    for model, given in zip(models, strategies, strict=True):
        strategy = resolved(given, model.config.decoding, model.name)
        encoded = yield from encode_prompt(model, prompt, strategy)
        if "masks" in strategy.settings() and model.config.kind is not Kind.ENCODER:
            yield Notice(f"Only an encoder writes by filling masks, so masks has no effect on {model.name}.")
        column = _Column(start_search(strategy, encoded, seed), tree=trees)
        columns.append(column)
        by_model[view_of(model, strategy.ablate)] += column.searches
    for model, searches in by_model.items():
        if not any(search.strategy.own_rules for search in searches):
            yield from model.report_own_decoding(
                f" To use them, add the model's own settings{hint('strategy', 'own')}."
            )
    limit = max((search.prompt.max_new_tokens for group in by_model.values() for search in group), default=0)

    yield Progress("Generating", 0, limit)
    seconds, resumed = 0.0, time.perf_counter()
    for step, _ in enumerate(zip_longest(*(lockstep(*group, drafts) for group in by_model.items())), start=1):
        written = tuple(column.so_far() for column in columns)
        seconds += time.perf_counter() - resumed
        yield Generated(written, seconds)
        yield Progress("Generating", min(step, limit), limit)
        resumed = time.perf_counter()
    for each in columns:
        if each.searches[0].best.ending == "phrases missing":
            yield Notice(f"{each.searches[0].strategy}: {PHRASES_MISSING}")
    yield from report_fallbacks()
