"""How two models differ, layer by layer: in their vectors for the same tokens, and in their weights."""

import random
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from core.data.examples import Example
from core.jobs.events import Job, Notice, Progress, Steps, quietly
from core.models.batching import by_length
from core.models.model import Model
from core.models.shared import with_plain_weights
from core.representations.results import LayerChange, ModelsCompared
from core.representations.vectors import depth_of, layer_states, mean_of_tokens, text_items
from core.tasks.task import Item

_VECTORS_AT_ONCE = 2000


class LinearCka:
    """‖YᵀX‖² / (‖XᵀX‖ ‖YᵀY‖) of the centred vectors (Kornblith et al. 2019), summed batch by batch."""

    def __init__(self) -> None:
        self.count = 0
        self._origins: list[Tensor] = []
        self._sums: defaultdict[tuple[int, ...], Tensor] = defaultdict(
            lambda: torch.zeros((), dtype=torch.float64)
        )

    def add(self, *both: Tensor) -> None:
        """Each is [layers, vectors, width]."""
        # Measured from the first batch's mean, the sums stay small, and centring them loses no digits.
        self._origins = self._origins or [each.mean(1, keepdim=True) for each in both]
        moved = [each - origin for each, origin in zip(both, self._origins, strict=True)]
        self.count += both[0].shape[1]
        for side in (0, 1):
            self._sums[side,] = self._sums[side,] + moved[side].sum(1, keepdim=True).cpu().double()
        for left, right in ((0, 0), (0, 1), (1, 1)):
            self._sums[left, right] = self._sums[left, right] + (moved[left].mT @ moved[right]).cpu().double()

    def _norms(self, left: int, right: int) -> Tensor:
        centred = self._sums[left, right].baddbmm(
            self._sums[left,].mT, self._sums[right,], alpha=-1 / self.count
        )
        norms: Tensor = torch.linalg.vector_norm(centred, dim=(1, 2))
        return norms

    def values(self) -> list[float | None]:
        found = self._norms(0, 1) ** 2 / (self._norms(0, 0) * self._norms(1, 1))
        return [min(1.0, float(each)) if each.isfinite() else None for each in found]


def compare_models(model: Model, beside: Model, examples: Sequence[Example], source: str, limit: int) -> Job:
    """The weights' change is measured from `beside`."""
    if len(examples) > limit:
        yield Notice(f"A random {limit:,} of the {len(examples):,} texts are read.", warning=False)
        examples = random.Random(0).sample(examples, limit)
    ours = yield from text_items(model, examples, source)
    theirs = yield from quietly(text_items(beside, examples, source))
    pairs = [(own, other) for own, other in zip(ours, theirs, strict=True) if own.ids and other.ids]
    by_token = all(len(own) == len(other) for own, other in pairs) and _same_pieces(
        model, beside, ours, theirs
    )
    if not by_token:
        yield Notice(
            "The models divide the texts into different tokens, so each text's mean vector is compared."
        )
    layers = 1 + min(depth_of(model), depth_of(beside))
    if depth_of(model) != depth_of(beside):
        yield Notice(f"The models differ in depth, so their first {layers - 1} blocks are compared.", False)
    cka, done, waiting = LinearCka(), 0, list[list[Tensor]]()
    for batch in by_length([max(map(len, pair)) for pair in pairs], model.batch_tokens):
        yield Progress("Comparing", done, len(pairs))
        done += len(batch)
        with torch.inference_mode():
            waiting.append([])
            for side, each in enumerate((model, beside)):
                states, is_token = layer_states(each, [pairs[index][side] for index in batch])
                waiting[-1].append(
                    (states[:, is_token] if by_token else mean_of_tokens(states, is_token))[:layers]
                )
            # Adding to the sums costs as much for a few vectors as for many.
            if done == len(pairs) or sum(each[0].shape[1] for each in waiting) > _VECTORS_AT_ONCE:
                cka.add(*(torch.cat(side, 1) for side in zip(*waiting, strict=True)))
                waiting.clear()
    changes = yield from weight_changes(model, beside)
    similarities = cka.values() if cka.count else [None] * layers
    yield ModelsCompared(
        [LayerChange(at, each, changes[at]) for at, each in enumerate(similarities)], cka.count
    )


def _same_pieces(model: Model, beside: Model, ours: Sequence[Item], theirs: Sequence[Item]) -> bool:
    met = {
        pair for own, other in zip(ours, theirs, strict=True) for pair in zip(own.ids, other.ids, strict=True)
    }
    return all(model.tokenizer.piece(own) == beside.tokenizer.piece(other) for own, other in met)


def _parameters_by_layer(model: Model) -> list[dict[str, Tensor]]:
    """Layer 0 has the token embeddings, and whatever else comes before the blocks."""
    stack, layers = next(iter(model.body.stacks.values())), [{"tokens.weight": model.body.tokens.weight.data}]
    for name, each in stack.named_parameters():
        if not name.startswith(("blocks.", "final_norm.")):
            layers[0][name] = each.data
    return layers + [{name: each.data for name, each in block.named_parameters()} for block in stack.blocks]


def _squared_norm(tensor: Tensor) -> float:
    """Row by row, since one long sum in float32 loses digits."""
    return float(torch.linalg.vector_norm(tensor, dim=-1).double().square().sum())


def weight_changes(model: Model, beside: Model) -> Steps[list[float | None]]:
    """‖after − before‖ / ‖before‖ for each layer; or None, where the shapes differ."""
    afters = _parameters_by_layer((yield from with_plain_weights(model)))
    befores = _parameters_by_layer((yield from with_plain_weights(beside)))
    changes = list[float | None]()
    for after, before in zip(afters, befores, strict=False):
        if {name: each.shape for name, each in after.items()} != {
            name: each.shape for name, each in before.items()
        }:
            changes.append(None)
            continue
        moved = sum(_squared_norm(after[name] - each) for name, each in before.items())
        changes.append((moved / sum(map(_squared_norm, before.values()))) ** 0.5)
    return changes
