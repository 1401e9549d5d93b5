"""Scores a test set with several models, a few items at a time."""

from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

from core.data.probe_sets.items import ProbeSet, SetKind
from core.jobs.events import Job, Notice, Progress, Steps
from core.models.ablation import ablated, places_of
from core.models.config import Kind
from core.models.model import Model
from core.models.units import Units
from core.probing.reading import filler_of
from core.probing.sets.means import mean_activations
from core.probing.sets.plan import Plan
from core.probing.sets.results import Fill, ItemsScored, Scoring

_ITEMS_AT_ONCE = 40
_CHARACTERS_AT_ONCE = 8000  # so that long texts come a few at a time


def score_set(
    models: Sequence[Model], probe_set: ProbeSet, scoring: Scoring, known: Sequence[Collection[int]] = ()
) -> Job:
    """`known` has, for each model, the places of the items that need no score."""
    items, known = probe_set.items, known or [()] * len(models)
    for model in models:
        yield from _explain(model, probe_set.kind)
    done, total = sum(map(len, known)), len(models) * len(items)
    for chunk in _chunks(probe_set):
        for number, model in enumerate(models):
            if places := tuple(place for place in chunk if place not in known[number]):
                plan, progress = Plan(model, probe_set.kind, scoring), Progress("Scoring", done, total)
                yield from plan.add([items[place] for place in places], progress)
                yield ItemsScored(number, places, tuple((yield from plan.run(progress))))
                done += len(places)


def _chunks(probe_set: ProbeSet) -> Iterator[list[int]]:
    """Chunks of item indices. Groups are interleaved, so that a job that is stopped has some of each."""
    lengths = [len(item.texts[0]) for item in probe_set.items]
    size = max(1, min(_ITEMS_AT_ONCE, _CHARACTERS_AT_ONCE * len(lengths) // sum(lengths)))
    by_group = (
        [places[start : start + size] for start in range(0, len(places), size)]
        for places in probe_set.groups.values()
    )
    chunk: list[int] = []
    for turn in zip_longest(*by_group, fillvalue=list[int]()):
        for places in turn:
            chunk += places
            if len(chunk) >= size / 2:
                yield chunk
                chunk = []
    yield chunk


def _explain(model: Model, kind: SetKind) -> Job:
    yield from filler_of(model)  # it refuses a model that cannot predict words
    if model.config.kind is Kind.DECODER and kind is SetKind.CLOZE:
        yield Notice(f"{model.name} is a decoder, so it sees only the text before each mask.", warning=False)


def ablated_for(
    model: Model, units: Units, fill: Fill, probe_set: ProbeSet, scoring: Scoring
) -> Steps[Model]:
    """The model with those units at zero, or at their means over this set."""
    if fill == "zero" or not units:
        return ablated(model, units)
    sites = {site for unit in units for _, site, _ in places_of(model, unit)}
    means = yield from mean_activations(model, probe_set.kind, probe_set.items, scoring, sites)
    return ablated(model, units, means)
