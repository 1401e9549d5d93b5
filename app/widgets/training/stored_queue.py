"""Keeps a page's waiting runs on disk, so that closing the window loses none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from core.experiments.requests import ExperimentRequest
from core.jobs.errors import ClozelabError
from core.jobs.requests import TrainingRequest
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, set_aside, write_json
from core.storage.migrations.runs import migrate_finetuning
from core.storage.paths import data_folder
from core.training.pretraining.requests import PretrainRequest
from core.training.requests import DistillRequest, FinetuneRequest, ResumeRequest

FORMAT = 1
_KINDS: dict[str, type[TrainingRequest]] = {
    "finetune": FinetuneRequest,
    "distill": DistillRequest,
    "pretrain": PretrainRequest,
    "experiment": ExperimentRequest,
    "resume": ResumeRequest,
}


def _path(name: str) -> Path:
    return data_folder() / "queues" / f"{name}.json"


def save_queue(name: str, requests: Sequence[TrainingRequest]) -> None:
    kind_of = {kind: key for key, kind in _KINDS.items()}
    runs = [(kind_of[type(each)], msgspec.to_builtins(each, enc_hook=str)) for each in requests]
    write_json(_path(name), {"format": FORMAT, "runs": runs})


def load_queue(name: str) -> list[TrainingRequest]:
    path = _path(name)
    if not path.is_file():
        return []
    try:
        problem = f"{path} is damaged"
        runs = from_json(
            read_versioned_json(path, FORMAT).get("runs"), list[tuple[str, dict[str, Any]]], problem
        )
        if any(kind not in _KINDS for kind, _ in runs):
            raise ClozelabError(f"{problem}: it has an unknown kind of run.")
        return [
            from_json(migrate_finetuning(stored) if kind == "finetune" else stored, _KINDS[kind], problem)
            for kind, stored in runs
        ]
    except ClozelabError as error:
        raise ClozelabError(
            f"{error} It is kept as {set_aside(path).name}, and the queue is empty."
        ) from error
