"""Ways to train less than a whole model, or a layer in other units. Saving folds them into plain weights."""

import math

import torch
from torch import Tensor, nn

from core.nn.attention import Attention
from core.nn.blocks import Stack
from core.nn.kernels import linear
from core.nn.layers import Embedding, Linear

_WITH_EMBEDDINGS = ("embedding_norm", "projection", "relative_norm")


class _Wrapped(nn.Module):
    def __init__(self, plain: Linear) -> None:
        super().__init__()
        self.weight, self.bias = plain.weight, plain.bias

    def folded(self) -> dict[str, Tensor]:
        raise NotImplementedError


class LoraLinear(_Wrapped):
    """W x + 2 B A x. Only the thin A and B are trained. B starts at zero, so nothing changes at first."""

    def __init__(self, plain: Linear, rank: int, generator: torch.Generator) -> None:
        super().__init__(plain)
        outputs, inputs = plain.weight.shape
        drawn = (2 * torch.rand(rank, inputs, generator=generator) - 1) / math.sqrt(inputs)
        self.down = nn.Parameter(drawn.to(plain.weight.device))
        self.up = nn.Parameter(plain.weight.new_zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias) + 2 * (x @ self.down.T @ self.up.T)

    def folded(self) -> dict[str, Tensor]:
        return {"weight": self.weight + 2 * self.up @ self.down}


class ScaledLinear(_Wrapped):
    """Learns in units of the targets' spread, so that prices are as easy to reach as scores from 0 to 5."""

    def __init__(self, plain: Linear, mean: float, spread: float) -> None:
        super().__init__(plain)
        self.mean, self.spread = mean, spread

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, **self.folded())

    def folded(self) -> dict[str, Tensor]:
        if self.bias is None:
            return {"weight": self.weight * math.hypot(self.mean, self.spread)}
        return {"weight": self.weight * self.spread, "bias": self.bias * self.spread + self.mean}


def add_lora(body: nn.Module, rank: int, seed: int) -> None:
    """Freeze the body, and adapt the queries and values of all its attention."""
    body.requires_grad_(False)
    generator = torch.Generator().manual_seed(seed)
    for attention in [each for each in body.modules() if isinstance(each, Attention)]:
        for name in ("query", "value"):
            setattr(attention, name, LoraLinear(getattr(attention, name), rank, generator))


def freeze_from_below(body: nn.Module, blocks: int) -> None:
    """Freeze the embeddings, and this many blocks of each stack."""
    for name, layer in body.named_modules():
        if isinstance(layer, Embedding) or name.rpartition(".")[2] in _WITH_EMBEDDINGS:
            layer.requires_grad_(False)
        elif isinstance(layer, Stack):
            for block in list(layer.blocks)[:blocks]:
                block.requires_grad_(False)


@torch.no_grad()
def plain_parameters(model: nn.Module) -> dict[str, Tensor]:
    parameters: dict[str, Tensor] = dict(model.named_parameters())
    for name, layer in model.named_modules():
        if isinstance(layer, _Wrapped):
            parameters |= {f"{name}.{part}": value for part, value in layer.folded().items()}
    return parameters
