"""Which heads a test set's score depends on.

Each head in turn is removed, on one half of the set. Of so many, some look harmful by luck, so the worst
are then removed together on the other half, beside as many of the other heads, chosen at random.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from core.data.probe_sets.items import Item, ProbeSet, SetKind
from core.interpret.causes.results import CONTROLS, EffectMap, HeadsRanked, SetScore
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.wording import counted
from core.models.ablation import Means, ablated, part_of, parts_of
from core.models.model import Model
from core.models.scoring import batch_states, batches_of
from core.models.units import Unit, Units, covering
from core.nn.hooks import Recorder, Resume, Site, StackName
from core.probing.sets.means import mean_activations
from core.probing.sets.plan import Plan
from core.probing.sets.results import Fill, Scoring
from core.probing.sets.statistics import mean
from core.probing.sets.tally import is_right, margin


class _Half:
    """Half of a test set. It caches the intact residual stream, so an ablated pass starts at its layer."""

    def __init__(self, model: Model, kind: SetKind, scoring: Scoring, means: Means | None) -> None:
        self._model, self._kind, self._means = model, kind, means
        self.plan = Plan(model, kind, scoring)
        self._known: dict[int, dict[StackName, Resume]] = {}  # by the batch's first site
        self.items = 0

    def _view(self, model: Model, batch: int) -> Model:
        return model.hooked(*self._known.get(batch, {}).values())

    def score(self, units: Units, progress: Progress) -> Steps[SetScore]:
        view = ablated(self._model, units, self._means)
        scores = yield from self.plan.run(progress, partial(self._view, view))
        # A cloze item with no rank is not in the batches, so removing a head would not change its score.
        used = [
            each for each in scores if not each.problem and (each.rank or self._kind is not SetKind.CLOZE)
        ]
        margins, right = (np.array([read(self._kind, each) for each in used]) for read in (margin, is_right))
        self.items = len(used)
        accuracy = mean(right).value
        return SetScore(mean(margins).value, None if math.isnan(accuracy) else accuracy)

    def pass_layer(self, stack: StackName, layer: int, progress: Progress) -> Steps[None]:
        sites = self.plan.sites
        for batch in batches_of(self._model, sites):
            yield progress
            recorder = Recorder(Site.RESIDUAL)
            with torch.inference_mode():
                batch_states(self._view(self._model.hooked(recorder), batch[0]), [sites[at] for at in batch])
            known = self._known.setdefault(batch[0], {})
            known[stack] = Resume(stack, layer + 1, recorder[stack, Site.RESIDUAL][0])


def split_in_halves(probe_set: ProbeSet, most: int, seed: int) -> tuple[list[Item], list[Item]]:
    """A random split in two, stratified by group. Repeated items count once."""
    generator, items = np.random.default_rng(seed), probe_set.items
    distinct = {items[place][:2]: place for place in reversed(range(len(items)))}
    drawn = sorted(
        generator.permutation(sorted(distinct.values()))[:most].tolist(), key=lambda at: items[at].group
    )
    return [items[place] for place in drawn[::2]], [items[place] for place in drawn[1::2]]


def rank_heads(
    model: Model,
    probe_set: ProbeSet,
    heads: int = 5,
    most: int = 40,
    fill: Fill = "zero",
    scoring: Scoring = "word-l2r",
    seed: int = 0,
    off: Units = (),
) -> Job:
    """Rank the heads by the effect of ablating each. Those in `off` stay ablated, and are never chosen."""
    parts, kind = parts_of(model), probe_set.kind
    model, off = ablated(model, off), tuple(each._replace(part=part_of(model, each).name) for each in off)
    units = (Unit(layer, head, each.name) for each in parts for layer, head in np.ndindex(each[-2:]))
    if not (every := [each for each in units if not covering(off, each)]):
        raise ClozelabError("Every head is off already. Switch some on.")
    if heads > max(1, len(every) // 2):
        heads = max(1, len(every) // 2)
        yield Notice(f"Only {heads} of {model.name}'s {len(every)} heads are chosen, to leave a control.")
    items, means = split_in_halves(probe_set, most, seed), None
    if fill == "mean":  # of the first half alone, so that the second stays unseen
        means = yield from mean_activations(
            model, kind, items[0], scoring, {each.heads_site for each in parts}
        )
    choosing, testing = halves = [_Half(model, kind, scoring, means) for _ in items]
    progress, intact = Progress("Scoring the intact model"), []
    for half, own in zip(halves, items, strict=True):
        yield from half.plan.add(own, progress, margins_only=True)
        intact.append((yield from half.score((), progress)))
    yield from _report_use(model, probe_set, sum(map(len, items)), (choosing.items, testing.items))

    maps = {
        part.name: EffectMap(
            part.name, part.title, tuple(map(str, range(1, part.heads + 1))), np.full(part[-2:], np.nan)
        )
        for part in parts
    }
    for part in parts:
        for layer, head in np.ndindex(part[-2:]):
            if covering(off, Unit(layer, head, part.name)):
                maps[part.name].effects[layer, head] = 0
    result, done, total = HeadsRanked(kind, [choosing.items, testing.items], ()), 0, len(every) + 1 + CONTROLS
    for stack, blocks in model.body.stacks.items():
        names = [part.name for part in parts if part.stack == stack]
        for layer in range(len(blocks.blocks)):
            for unit in (each for each in every if each.part in names and each.layer == layer):
                progress, done = Progress("Removing each head", done, total), done + 1
                score = yield from choosing.score((unit,), progress)
                maps[unit.part].effects[layer, unit.head] = score.margin - intact[0].margin
                so_far = tuple(replace(each, effects=each.effects.copy()) for each in maps.values())
                yield (result := replace(result, maps=so_far))
            yield from choosing.pass_layer(stack, layer, progress)

    chosen = tuple(sorted(every, key=lambda each: maps[each.part].effects[each.layer, each.head])[:heads])
    without = yield from testing.score(chosen, Progress("Testing on the other half", done, total))
    others = [each for each in every if each not in chosen] or every
    choices = min(math.comb(len(others), heads), CONTROLS)
    yield (result := replace(result, choices=choices, units=chosen, intact=intact[1], without=without))
    generator, tried = np.random.default_rng([seed, 1]), set[frozenset[Unit]]()
    while (number := len(result.controls) + 1) <= CONTROLS:
        drawn = tuple(others[each] for each in generator.choice(len(others), heads, replace=False))
        if frozenset(drawn) in tried and len(tried) < choices:
            continue
        tried.add(frozenset(drawn))
        control = yield from testing.score(drawn, Progress("Removing random heads", done + number, total))
        yield (result := replace(result, controls=[*result.controls, control]))


def _report_use(model: Model, probe_set: ProbeSet, drawn: int, halves: Sequence[int]) -> Job:
    noun, count = probe_set.kind.noun, len(probe_set.items)
    why = (
        "are too long, or have no answer that is one token"
        if probe_set.kind is SetKind.CLOZE
        else "are too long"
    )
    if not all(halves):
        others = f" The others {why}." * (drawn > sum(halves))
        raise ClozelabError(
            f"Each half of the set needs a {noun}, and {model.name} can score only {sum(halves)}.{others}"
        )
    if drawn > sum(halves):
        yield Notice(
            f"{drawn - sum(halves):,} of {counted(drawn, noun)} {why} for {model.name}, and are left out."
        )
    if drawn < count:
        yield Notice(
            f"{drawn:,} of the set's {counted(count, noun)} were drawn, and none twice.", warning=False
        )
