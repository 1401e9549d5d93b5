"""A model in hand."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, TypeAlias, Unpack

from clozelab._options import ComputeOptions, File, check_options, compute_of, only, units_of
from clozelab._running import Runner, explained
from core.jobs.errors import ClozelabError
from core.models.requests import open_model
from core.models.sources.locating import local_folder
from core.storage.compute import Compute

if TYPE_CHECKING:
    from core.models.model import Model as Loaded


class Model:
    """Made by `load`. Nothing changes it, so several threads may use it."""

    def __init__(self, source: str, compute: Compute, loaded: "Loaded") -> None:
        self._source, self._compute, self._loaded = source, compute, loaded
        self.name: str = loaded.name
        self.kind: str = loaded.config.kind.value
        self.device: str = loaded.device.type
        self.parameters: int = sum(each.numel() for each in loaded.parameters())

    def __repr__(self) -> str:
        return f"<{self.name}: {self.kind}, {self.parameters:,} parameters, on {self.device}>"


ModelOrName: TypeAlias = Model | File


@explained
def load(model: ModelOrName, **options: Unpack[ComputeOptions]) -> Model:
    """Open a Hub name, a model folder or a run folder. A model that is not here is downloaded."""
    check_options(options, ComputeOptions)
    name, compute = named(model, options)
    loaded = opened(model, options, runner := Runner())
    runner.warn(3)
    return Model(
        name if loaded.folder is None or not local_folder(name) else str(loaded.folder), compute, loaded
    )


def only_in_memory(model: ModelOrName) -> "Loaded | None":
    """A loaded model, if its folder no longer holds the same weights."""
    if not isinstance(model, Model):
        return None
    from core.models.shared import is_outdated

    return model._loaded if is_outdated(model._loaded) else None


def named(model: ModelOrName, options: Mapping[str, object]) -> tuple[str, Compute]:
    """A model's name and where it runs, for a job that reads it from its folder."""
    if loaded := only_in_memory(model):
        raise ClozelabError(
            f"{loaded.folder} has changed since {loaded.name} was loaded. Load it again; or export the "
            "loaded model for transformers, and use that folder."
        )
    return model._source if isinstance(model, Model) else str(model), compute_for(model, options)


def compute_for(model: ModelOrName, options: Mapping[str, object]) -> Compute:
    if not isinstance(model, Model):
        return compute_of(options)
    if compute_of(asdict(model._compute) | only(options, ComputeOptions)) != model._compute:
        raise ClozelabError(f"{model.name} is already loaded. Give its device and precision to `load`.")
    return model._compute


def opened(
    model: ModelOrName, options: Mapping[str, object], runner: Runner, ablate: object = ()
) -> "Loaded":
    compute, units = compute_for(model, options), units_of(ablate)
    if isinstance(model, Model):
        from core.models.ablation import ablated

        return ablated(model._loaded, units)
    runner.fetch(str(model), compute.precision)
    return runner.value(open_model(str(model), compute, units))
