"""Each activation's mean over a test set, for mean ablation."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from itertools import groupby

from torch import Tensor

from core.data.probe_sets.items import Item, SetKind
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress, Steps
from core.models.ablation import Means, Place
from core.models.batching import by_length, in_batches
from core.models.model import Model
from core.models.scoring import PredictionSite, states_at
from core.nn.hooks import Hook, Site, StackName
from core.probing.sets.plan import Plan
from core.probing.sets.results import Scoring

_ITEMS_AT_ONCE = 128


class _Sums(Hook):
    def __init__(self, sites: Collection[Site]) -> None:
        self.sites, self.counts = sites, Counter[Place]()
        self.sums: dict[Place, Tensor] = {}

    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        place, total = (stack, site, layer), x.sum(0).sum(-2, keepdim=True)
        self.sums[place] = self.sums[place] + total if place in self.sums else total
        self.counts[place] += x.shape[0] * x.shape[-2]
        return x


def _lengths(site: PredictionSite) -> tuple[int, int]:
    return len(site.ids), len(site.decoder_ids)


def mean_activations(
    model: Model, kind: SetKind, items: Sequence[Item], scoring: Scoring, sites: Collection[Site]
) -> Steps[Means]:
    """Over every position of every input that the intact model reads to score these items."""
    sums = _Sums(sites)
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        plan, progress = Plan(model, kind, scoring), Progress("Finding the means", start, len(items))
        yield from plan.add(items[start : start + _ITEMS_AT_ONCE], progress)
        for lengths, group in groupby(sorted(plan.inputs, key=_lengths), _lengths):  # so that none is padded
            alike = list(group)
            batches = by_length([sum(lengths)] * len(alike), model.batch_tokens)
            view = model.hooked(sums)
            yield from in_batches(view, partial(states_at, view), alike, progress, batches)
    if not sums.sums:
        raise ClozelabError(f"{model.name} can score none of these items in one pass, so there is no mean.")
    return {place: total / sums.counts[place] for place, total in sums.sums.items()}
