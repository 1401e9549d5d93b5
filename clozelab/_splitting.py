"""For the functions that read and split a file as fine-tuning would."""

from collections.abc import Mapping
from typing import Any

from clozelab._model import ModelOrName, named
from clozelab._options import (
    ComputeOptions,
    DataOptions,
    Files,
    check_options,
    data_files,
    existing,
    reading_of,
)
from core.training.finetuning.settings import Finetuning
from core.training.recipe import Recipe


class SplitOptions(DataOptions, ComputeOptions, total=False):
    validation_share: float
    validation_split: str | None
    seed: int


def split_request(
    model: ModelOrName, task: str, train: Files, validation: Files, options: Mapping[str, Any]
) -> Finetuning:
    check_options(options, SplitOptions)
    name, compute = named(model, options)
    first, *more = data_files(train)
    return Finetuning(
        name,
        first,
        existing(validation),
        options.get("validation_share", Finetuning.validation_share),
        reading_of(options),
        Recipe(seed=options.get("seed", 0)),
        compute=compute,
        task=task,
        more_train=tuple(more),
        validation_split=options.get("validation_split"),
    )
