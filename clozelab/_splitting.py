"""For the functions that read and split a file as fine-tuning would."""

from collections.abc import Mapping
from typing import Any

from clozelab._model import ModelOrName, named
from clozelab._options import ComputeOptions, DataOptions, File, Files, check_options, existing, reading_of
from core.training.finetuning.settings import Finetuning
from core.training.recipe import Recipe


class SplitOptions(DataOptions, ComputeOptions, total=False):
    validation_share: float
    seed: int


def split_request(
    model: ModelOrName, task: str, train: File, validation: Files, options: Mapping[str, Any]
) -> Finetuning:
    check_options(options, SplitOptions)
    name, compute = named(model, options)
    return Finetuning(
        name,
        existing(train)[0],
        existing(validation),
        options.get("validation_share", Finetuning.validation_share),
        reading_of(options),
        Recipe(seed=options.get("seed", 0)),
        compute=compute,
        task=task,
    )
