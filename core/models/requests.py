"""A request names a model. Running it opens that model, and calls an operation on the model in hand."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol

from core.jobs.events import Job, Steps
from core.models.units import Units
from core.storage.compute import Compute

if TYPE_CHECKING:
    from core.models.model import Model

Arguments = ParamSpec("Arguments")


class NamesModel(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def compute(self) -> Compute: ...
    @property
    def ablate(self) -> Units: ...


def open_model(name: str, compute: Compute, ablate: Units = ()) -> Steps["Model"]:
    """It imports torch on the thread that runs it, so that the window can open first."""
    from core.models.ablation import ablated
    from core.models.shared import shared_model

    return ablated((yield from shared_model(name, compute)), ablate)


def on_model(
    request: NamesModel,
    operation: Callable[Concatenate["Model", Arguments], Job],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Job:
    model = yield from open_model(request.model, request.compute, request.ablate)
    yield from operation(model, *arguments, **options)
