"""What a family of models provides: its settings and modules, and where their weights lie in a checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from core.models.bodies import Body
from core.models.config import Head, ModelConfig
from core.models.registry import FAMILIES
from core.models.settings import UnsupportedError
from core.nn.layers import ACTIVATIONS, Activation


@dataclass(frozen=True)
class Key:
    """Maps one checkpoint tensor to the parameters that it concatenates, for loading and for saving."""

    stored: str
    ours: tuple[str, ...]
    transposed: bool = False
    groups: int = 1  # the parameters are interleaved this many times, as in q₁ k₁ v₁ q₂ k₂ v₂

    def read(self, tensor: Tensor) -> dict[str, Tensor]:
        tensor = tensor.t() if self.transposed else tensor
        if self.groups > 1 and len(tensor) % (self.groups * len(self.ours)) == 0:
            tensor = tensor.unflatten(0, (self.groups, len(self.ours), -1)).transpose(0, 1).flatten(0, 2)
        parts = tensor.chunk(len(self.ours))
        return dict(zip(self.ours, parts, strict=True))

    def write(self, parameters: Mapping[str, Tensor]) -> Tensor:
        joined = torch.cat(
            [parameters[name].unflatten(0, (self.groups, -1)) for name in self.ours], 1
        ).flatten(0, 1)
        return (joined.t() if self.transposed else joined).contiguous()


def layer_keys(names: Mapping[str, str], ours: str = "", stored: str = "", *, bias: bool = True) -> list[Key]:
    """The keys of layers named as {ours: stored}, each under a prefix."""
    return [
        Key(f"{stored}{stored_name}.{part}", (f"{ours}{our_name}.{part}",))
        for our_name, stored_name in names.items()
        for part in (("weight", "bias") if bias else ("weight",))
    ]


def joined_keys(stored: str, ours: Sequence[str], *, bias: bool = True, groups: int = 1) -> list[Key]:
    """The keys of one stored layer that holds several of ours, such as the query, key and value."""
    return [
        Key(f"{stored}.{part}", tuple(f"{name}.{part}" for name in ours), groups=groups)
        for part in (("weight", "bias") if bias else ("weight",))
    ]


@dataclass(frozen=True)
class HeadLayout:
    build: Callable[[ModelConfig], nn.Module]
    keys: list[Key]
    reference_class: str  # what `transformers` calls the body with this head


class Architecture(ABC):
    """Made from a config.json. A setting that it cannot honour raises `SettingError`."""

    prefix = ""  # of the body's keys; a checkpoint of the body alone leaves it out
    body_pattern: ClassVar[str]  # stored names that belong to the body, so that unknown ones can be refused
    output_key = "lm_head.weight"  # the vocabulary head's matrix, stored only when it is not tied
    aliases: ClassVar[Mapping[str, str]] = {}  # other names under which a tensor may be stored
    tied_by_default = True  # if config.json does not say whether that head reuses the embeddings
    about = ""  # how it differs from BERT or GPT-2, in a sentence
    # The hidden state that a classifier reads. By default, an encoder's first and a decoder's last.
    pooling: Literal["first", "last", "mean"] | None = None
    config: ModelConfig

    @abstractmethod
    def __init__(self, stored: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def build_body(self) -> Body: ...

    @abstractmethod
    def body_keys(self) -> list[Key]: ...

    @property
    @abstractmethod
    def heads(self) -> Mapping[Head, HeadLayout]: ...

    def untrained(self, head: Head) -> str | None:
        """Why this checkpoint's head must not be used, even if its tensors are there."""
        return None

    def implied_tensors(self) -> dict[str, Tensor]:
        """The tensors that a checkpoint may leave out."""
        return {}

    def head_keys(self, head: Head, *, tied: bool) -> list[Key]:
        own_matrix = head is Head.VOCABULARY and not tied
        return self.heads[head].keys + ([Key(self.output_key, ("weight",))] if own_matrix else [])


def architecture_of(stored: Mapping[str, Any]) -> Architecture:
    family: type[Architecture] = resolve_name(FAMILIES[stored["model_type"]])
    return family(stored)


def activation(name: str) -> Activation:
    if name not in ACTIVATIONS:
        raise UnsupportedError(f"the activation {name!r} is not supported")
    return ACTIVATIONS[name]
