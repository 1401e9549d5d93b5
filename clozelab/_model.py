"""A model in hand."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from core.jobs.errors import ClozelabError
from core.models.requests import ModelInHand
from core.storage.compute import Compute

if TYPE_CHECKING:
    from core.models.model import Model as Loaded


class Model:
    """Made by `load`. Nothing changes it, so several threads may use it."""

    def __init__(self, source: str, compute: Compute, loaded: "Loaded") -> None:
        self._source, self._compute, self._loaded = ModelInHand.of(source, loaded), compute, loaded
        self.name: str = loaded.name
        self.kind: str = loaded.config.kind.value
        self.device: str = loaded.device.type
        self.parameters: int = sum(each.numel() for each in loaded.parameters())

    def __repr__(self) -> str:
        return f"<{self.name}: {self.kind}, {self.parameters:,} parameters, on {self.device}>"


def with_compute_of(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """A loaded model settles the device and the precision."""
    own = asdict(model._compute)
    if any(given.get(name, value) != value for name, value in own.items()):
        raise ClozelabError(f"{model.name} is already loaded. Give its device and precision to `load`.")
    return {**given, **own}
