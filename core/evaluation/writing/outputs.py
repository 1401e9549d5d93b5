"""One system's outputs for a set of prompts, written in batches. Each is kept as soon as it ends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from core import __version__
from core.decoding.generate import Writer
from core.decoding.lockstep import batches_of, lockstep
from core.decoding.prompts import encode_prompt
from core.decoding.requests import GenerateRequest
from core.decoding.results import PHRASES_MISSING
from core.decoding.searches import start_search
from core.decoding.searches.base import Search
from core.decoding.strategies import Strategy
from core.evaluation.writing.unfinished import Output, keep, key_of, recall
from core.jobs.events import Job, Notice, Progress, Steps, T
from core.jobs.options import MAX_SEED
from core.jobs.wording import counted
from core.models.model import Model

_MOST_ROWS = 96


class SystemWriter:
    def __init__(
        self,
        settings: GenerateRequest,
        model: Model,
        strategy: Strategy,
        drafts: Mapping[str, Model],
        texts: Sequence[str],
    ) -> None:
        self._model, self._strategy, self._drafts = model, strategy, drafts
        self._prompts = [replace(settings.as_prompt(), text=text) for text in texts]
        self._seeds = [(settings.seed + index) % (MAX_SEED + 1) for index in range(len(texts))]
        weights = [(each.folder, each.saved_at) for each in (model, *drafts.values())]
        system = key_of(__version__, weights, settings.compute, strategy)
        self.keys = [key_of(system, *own) for own in zip(self._prompts, self._seeds, strict=True)]
        self.outputs = recall(self.keys)

    def write(self, name: str, progress: Progress) -> Job:
        """`progress` is where the work stood before this system."""
        searches, said = dict[int, Search](), defaultdict[str, list[int]](list)
        for index, (prompt, seed) in enumerate(zip(self._prompts, self._seeds, strict=True)):
            if index % 100 == 0:
                yield progress
            encoded = yield from _collecting(
                encode_prompt(self._model, prompt, self._strategy), said, index + 1
            )
            if not self.outputs[index]:
                searches[index] = start_search(self._strategy, encoded, seed)
        if not self._strategy.own_rules:
            yield from self._model.report_own_decoding(" The strategy “own” uses them.")
        places, done = list(searches), len(self.outputs) - len(searches)
        for batch in batches_of(list(searches.values()), _MOST_ROWS) if searches else ():
            running = {places[each]: searches.pop(places[each]) for each in batch}
            for _ in lockstep(self._model, list(running.values()), self._drafts):
                if ended := {
                    index: _output(running.pop(index))
                    for index in list(running)
                    if not running[index].running
                }:
                    keep((self.keys[index], output) for index, output in ended.items())
                for index, output in ended.items():
                    self.outputs[index] = output
                done += len(ended)
                yield replace(progress, done=progress.done + done)
        yield from self._report(name, said)

    def _report(self, name: str, said: Mapping[str, Sequence[int]]) -> Job:
        for text, numbers in list(said.items())[:1]:
            others = {number for own in said.values() for number in own} - {numbers[0]}
            yield Notice(
                f"Prompt {numbers[0]}: {text}" + f" The like holds for {len(others):,} more." * bool(others)
            )
        endings = [each.ending for each in self.outputs if each]
        if lacking := endings.count("phrases missing"):
            yield Notice(f"{name}, {counted(lacking, 'prompt')}: {PHRASES_MISSING}")


def _output(search: Search) -> Output:
    return Output(Writer(search.prompt).continuation(search.best).text, search.best.ending or "")


def _collecting(steps: Steps[T], said: dict[str, list[int]], number: int) -> Steps[T]:
    """A notice about one prompt would come again for hundreds, so they are gathered."""
    try:
        while True:
            event = next(steps)
            if isinstance(event, Notice):
                said[event.text].append(number)
            else:
                yield event
    except StopIteration as end:
        value: T = end.value
        return value
