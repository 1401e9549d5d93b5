"""Ablation: what a head or a layer puts out is set to zero, or to its mean."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from torch import Tensor

from core.jobs.errors import ClozelabError
from core.jobs.wording import counted
from core.models.model import Model
from core.models.units import Unit, Units, without
from core.nn.hooks import Hook, Site, StackName

Place: TypeAlias = tuple[StackName, Site, int]  # with its layer
Means: TypeAlias = Mapping[Place, Tensor]  # [heads, 1, head_width], or [1, width]


class Part(NamedTuple):
    """One kind of attention. An encoder-decoder has three."""

    name: str  # as in a `Unit`
    title: str
    stack: StackName
    heads_site: Site
    layers: int
    heads: int


def parts_of(model: Model) -> list[Part]:
    parts: list[Part] = []
    for name, stack in model.body.stacks.items():
        sizes = len(stack.blocks), stack.first_block.attention.heads
        parts.append(Part(name if parts else "", name.capitalize(), name, Site.HEADS, *sizes))
        if stack.first_block.cross_attention:
            parts.append(Part("cross", "Cross-attention", name, Site.CROSS_HEADS, *sizes))
    return parts


def part_of(model: Model, unit: Unit) -> Part:
    part = next((each for each in parts_of(model) if unit.part in (each.name, each.stack)), None)
    if part is None:
        raise ClozelabError(f"{model.name} is {model.config.kind.with_article}, so it has no “{unit}”.")
    return part


def places_of(model: Model, unit: Unit) -> list[Place]:
    part = part_of(model, unit)
    if unit.layer >= part.layers or (unit.head or 0) >= part.heads:
        raise ClozelabError(
            f"{model.name} has {counted(part.layers, 'layer')} of {counted(part.heads, 'head')}, counted "
            f"from 1, so it has no “{unit}”."
        )
    if unit.head is not None:
        return [(part.stack, part.heads_site, unit.layer)]
    sites = [Site.CROSS_ATTENTION] + [Site.ATTENTION, Site.FEED_FORWARD] * (part.name != "cross")
    return [(part.stack, site, unit.layer) for site in sites]


class Ablation(Hook):
    def __init__(self, model: Model, units: Units, means: Means | None = None) -> None:
        heads: dict[Place, list[int | None]] = {}
        for unit in units:
            for place in places_of(model, unit):
                heads.setdefault(place, []).append(unit.head)
        counts = {part.stack: part.heads for part in parts_of(model)}
        self._is_off = {
            place: model.tensor(
                [True] if None in own else [[[each in own]] for each in range(counts[place[0]])]
            )
            for place, own in heads.items()
        }
        self.sites, self._means = {site for _, site, _ in heads}, means

    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        is_off = self._is_off.get((stack, site, layer))
        if is_off is None:
            return x
        return (
            x.masked_fill(is_off, 0)
            if self._means is None
            else self._means[stack, site, layer].where(is_off, x)
        )


def ablated(model: Model, units: Units, means: Means | None = None) -> Model:
    """A view of the model with those units off. Any operation takes it."""
    if not units:
        return model
    view = model.hooked(Ablation(model, units, means))
    view.name = without(model.name, units)
    return view
