"""Opening a model once, for many calls."""

import os
from dataclasses import dataclass

from clozelab._arguments import request_of
from clozelab._model import Model
from clozelab._running import Runner, explained
from core.jobs.requests import Request
from core.models.requests import ModelName, open_model
from core.models.sources.locating import local_folder
from core.remote.returning import with_models_brought_back
from core.storage.compute import ComputeOptions


@dataclass(frozen=True)
class _Loading(Request):
    model: ModelName
    compute: ComputeOptions


def load(
    model: Model | str | os.PathLike[str],
    *,
    device: str | None = None,
    precision: str | None = None,
    packing: bool | None = None,
) -> Model:
    """Open a Hub name, a model folder or a run folder. A model that is not here is downloaded."""
    runner, given = Runner(), {"model": model, "device": device, "precision": precision, "packing": packing}
    with explained(), request_of(_Loading, given) as asked:
        loaded = runner.value(with_models_brought_back(lambda: open_model(asked.model, asked.compute)))
    runner.warn()
    return Model(
        str(loaded.folder if loaded.folder and local_folder(asked.model) else asked.model),
        asked.compute,
        loaded,
    )
