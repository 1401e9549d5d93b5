"""What an architecture must provide: its modules, and where their weights lie in a checkpoint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from core.models.config import Head, ModelConfig
from core.nn.layers import Embedding


class Body(nn.Module):
    """Everything below the heads."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = Embedding(config.vocabulary, config.width)

    def input_parts(self, ids: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        """The embeddings that add up to each position's input vector."""
        return {"token": self.tokens(ids)}


@dataclass(frozen=True)
class Key:
    """One stored tensor, and the parameters of ours that it holds end to end. It works both ways."""

    stored: str
    ours: tuple[str, ...]
    transposed: bool = False

    def read(self, tensor: Tensor) -> dict[str, Tensor]:
        parts = (tensor.t() if self.transposed else tensor).chunk(len(self.ours))
        return dict(zip(self.ours, parts, strict=True))

    def write(self, parameters: Mapping[str, Tensor]) -> Tensor:
        joined = torch.cat([parameters[name] for name in self.ours])
        return (joined.t() if self.transposed else joined).contiguous()


def layer_keys(names: Mapping[str, str], ours: str = "", stored: str = "", *, bias: bool = True) -> list[Key]:
    """The keys of layers named as {ours: stored}, each under a prefix."""
    return [
        Key(f"{stored}{stored_name}.{part}", (f"{ours}{our_name}.{part}",))
        for our_name, stored_name in names.items()
        for part in (("weight", "bias") if bias else ("weight",))
    ]


@dataclass(frozen=True)
class HeadLayout:
    build: Callable[[ModelConfig], nn.Module]
    keys: list[Key]
    reference_class: str  # what `transformers` calls the body with this head


@dataclass(frozen=True)
class Architecture:
    read_config: Callable[[Mapping[str, Any]], ModelConfig]
    build_body: Callable[[ModelConfig], Body]
    body_keys: Callable[[ModelConfig], list[Key]]
    heads: Mapping[Head, HeadLayout]
    prefix: str  # of the body's keys; a checkpoint of the body alone leaves it out
    body_pattern: str  # stored names that belong to the body, so that unknown ones can be refused
    output_key: str  # the vocabulary head's matrix, stored only when it is not tied
    aliases: Mapping[str, str]  # other names under which a tensor may be stored
