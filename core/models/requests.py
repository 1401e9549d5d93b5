"""A request names a model. Running it opens that model, and calls an operation on the model in hand."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol

from core.jobs.events import Job, Steps
from core.storage.compute import Compute

if TYPE_CHECKING:
    from core.models.model import Model

Arguments = ParamSpec("Arguments")


class NamesModel(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def compute(self) -> Compute: ...


def open_model(name: str, compute: Compute) -> Steps["Model"]:
    """It imports torch on the thread that runs it, so that the window can open first."""
    from core.models.shared import shared_model

    return (yield from shared_model(name, compute))


def on_model(
    request: NamesModel,
    operation: Callable[Concatenate["Model", Arguments], Job],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Job:
    model = yield from open_model(request.model, request.compute)
    yield from operation(model, *arguments, **options)
