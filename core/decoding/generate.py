"""The job that continues one prompt under several strategies at once."""

import time
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from core.decoding.lockstep import lockstep
from core.decoding.prompts import Opening, open_prompt
from core.decoding.requests import Continuation, Generated, GenerateRequest
from core.decoding.searches import Beam, Hypothesis, Search, start_search
from core.decoding.trace import BeamTree
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress
from core.models.model import Model
from core.models.shared import speed_up


class Writer:
    """Turns a growing sequence into text, spelling only what is new."""

    def __init__(self, opening: Opening) -> None:
        self._opening, self._stream = opening, opening.stream()
        self.label = cache(opening.tokenizer.label)

    def continuation(self, best: Hypothesis) -> Continuation:
        return Continuation(
            best.ids,
            tuple(self._stream.update(best.ids)),
            tuple(map(self.label, best.ids)),
            best.log_probabilities,
            best.ending,
            best.left_greedy,
            self._opening.continues,
            self._opening.tokenizer.chat is not None,
        )


class _Column:
    def __init__(self, search: Search, *, tree: bool) -> None:
        self.searches, self._writer = [search], Writer(search.opening)
        if tree and isinstance(search, Beam):
            self.searches.append(start_search(replace(search.strategy, method="greedy"), search.opening, 0))

    def so_far(self) -> Continuation:
        search, *others = self.searches
        written = self._writer.continuation(search.best)
        if not isinstance(search, Beam) or not others or not search.steps:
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


def generate(request: GenerateRequest) -> Job:
    columns: list[_Column | Continuation] = []
    by_model: defaultdict[Model, list[Search]] = defaultdict(list)
    for strategy in request.strategies:
        try:
            model, opening = yield from open_prompt(request, strategy)
        except ClozelabError as error:
            if not request.lenient or len(request.models) == 1:
                raise
            yield Notice(str(error))
            columns.append(Continuation((), (), (), (), None, None, False, problem=str(error)))
            continue
        column = _Column(start_search(strategy, opening, request.seed), tree=request.trees)
        columns.append(column)
        if model not in by_model:
            yield from model.report_own_decoding()
        by_model[model] += column.searches
    limit = max((search.opening.max_new_tokens for group in by_model.values() for search in group), default=0)

    yield Progress("Generating", 0, limit)
    seconds, resumed = 0.0, time.perf_counter()
    for step, _ in enumerate(zip_longest(*(lockstep(*group) for group in by_model.items())), start=1):
        written = tuple(column.so_far() if isinstance(column, _Column) else column for column in columns)
        seconds += time.perf_counter() - resumed
        yield Generated(written, seconds)
        for model in by_model if step == 1 < limit else ():
            yield from speed_up(model, request.compute)
        yield Progress("Generating", step, limit)
        resumed = time.perf_counter()
