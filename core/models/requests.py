"""A request names a model. Running it opens that model, and calls an operation on the model in hand."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Concatenate, ParamSpec, Protocol, Self, TypeAlias

from core.jobs.events import Job, ModelNeeded, Steps
from core.jobs.options import Option
from core.jobs.requests import Operation
from core.models.inspection import ModelFacts, inspect_model
from core.models.units import Units, parse_units
from core.storage.compute import PRECISIONS, Compute

if TYPE_CHECKING:
    from core.models.model import Model

Arguments = ParamSpec("Arguments")

MODEL_HELP = "A Hub name, a model folder or a run folder."
ModelName: TypeAlias = Annotated[str, Option(MODEL_HELP, role="model", is_positional=True)]
_ABLATE = "Switch off layer L's head H, as L.H; or with L alone, the whole layer. Both count from 1."
Ablate: TypeAlias = Annotated[Units, Option(_ABLATE, given=tuple[str, ...], parse=parse_units)]


class NamesModel(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def compute(self) -> Compute: ...
    @property
    def ablate(self) -> Units: ...


class ModelInHand(str):
    """A model's name that also leads to the loaded model, which may no longer be as its folder has it."""

    _loaded: "Callable[[], Model | None]" = staticmethod(lambda: None)

    @classmethod
    def of(cls, name: str, model: "Model") -> Self:
        made = cls(name)
        made._loaded = weakref.ref(model)  # a result keeps its request, and must not keep the weights
        return made

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str.__str__(self),)


def in_hand(name: str) -> "Model | None":
    return name._loaded() if isinstance(name, ModelInHand) else None


def only_in_memory(name: str) -> "Model | None":
    """A model in hand, if its folder no longer holds the same weights."""
    if (model := in_hand(name)) is None:
        return None
    from core.models.shared import is_outdated

    return model if is_outdated(model) else None


def open_model(name: str, compute: Compute, ablate: Units = ()) -> Steps["Model"]:
    """It imports torch on the thread that runs it, so that the window can open first."""
    if (model := in_hand(name)) is None:
        yield ModelNeeded(name, compute.precision)
    from core.models.ablation import ablated
    from core.models.shared import shared_model

    return ablated(model or (yield from shared_model(name, compute)), ablate)


def on_model(
    request: NamesModel,
    operation: Callable[Concatenate["Model", Arguments], Job],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Job:
    model = yield from open_model(request.model, request.compute, request.ablate)
    yield from operation(model, *arguments, **options)


@dataclass(frozen=True)
class InspectModelRequest(Operation):
    """Say whether a model is supported, its size, and whether it fits in memory. No weights are fetched."""

    result = ModelFacts
    model: ModelName
    precision: Annotated[str, Option("For the memory that it needs.", choices=PRECISIONS)] = "exact"

    def run(self) -> Job:
        yield from inspect_model(self.model, self.precision)
