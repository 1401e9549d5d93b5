"""The job that fine-tunes a classifier: reads the data, prepares the model, and starts a run."""

import hashlib
import platform
import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from core import __version__
from core.data.examples import Example, LabelledData, read_examples
from core.data.labels import label_key, match_by_name, match_labels
from core.data.splits import check_leakage, check_trainable, hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.wording import listed
from core.models.catalogue import model_title
from core.models.checkpoints import Checkpoint
from core.models.config import Kind
from core.models.devices import choose_device
from core.models.model import Model
from core.models.sources import locate
from core.storage.runs import Run, check_run_target
from core.tasks.classification import PAIRS_KEY, Classification, Labelled
from core.training.loop import Training, ValidationSet
from core.training.recipe import make_plan
from core.training.requests import FinetuneRequest


def finetune(request: FinetuneRequest, stop: threading.Event) -> Job:
    if request.out:
        check_run_target(request.out)
    data = yield from read_examples(request.train, request.columns)
    check_trainable(data)
    others = []
    for path in request.validation:
        others.append((yield from read_examples(path, request.columns, borrowed=True)))
        if bool(others[-1].columns.pair) != bool(data.columns.pair):
            raise ClozelabError(
                f"One of {data.path.name} and {path.name} has pairs of texts, and the other does not."
            )

    task = Classification()
    model = yield from _prepare_model(request, list(data.label_counts))
    model.config = replace(model.config, stored={**model.config.stored, PAIRS_KEY: bool(data.columns.pair)})
    examples, validation = yield from _split(request, model, data, others)
    plan = make_plan(request.recipe, model.config, len(examples), sum(len(each.items) for each in validation))
    classes = match_by_name(data.label_counts, model.config.labels)
    items = yield from task.encode(model, examples, classes, plan.max_length, data.path.name)

    description = {
        "task": task.name,
        "model": {"base": request.model, "kind": model.config.kind, "heads": list(model.heads)},
        "labels": model.config.labels,
        "settings": asdict(plan)
        | {"validation_share": request.validation_share, "device": model.device.type},
        "data": [_describe(data, "train"), *(_describe(each, "validation") for each in others)],
        "versions": {"clozelab": __version__, "python": platform.python_version()}
        | {library: version(library) for library in ("torch", "tokenizers", "safetensors", "numpy")},
    }
    run = Run.create(f"{model.name} on {_data_name(data.path)}", description, request.out)
    yield from Training(model, task, items, validation, plan, run).job(stop)


def _prepare_model(request: FinetuneRequest, labels: Sequence[str]) -> Steps[Model]:
    device, name, head = choose_device(request.device), model_title(request.model), Classification.head
    yield Progress(f"Loading {name}")
    checkpoint = Checkpoint(locate(request.model), name)
    checkpoint.config.require("Training a [CLS] classifier", name, Kind.ENCODER)
    known = checkpoint.config.labels if head in checkpoint.heads else ()
    same_classes = sorted(map(label_key, known)) == sorted(map(label_key, labels))
    if same_classes:
        yield Notice(
            f"{name} already has these classes, so its classification head is trained further.", False
        )
    elif known:
        yield Notice(f"{name} has other classes ({listed(known)}), so a new head starts from random weights.")
    else:
        yield Notice("The classification head is new, and starts from random weights.", warning=False)
    classes = known if same_classes else labels
    return checkpoint.load_for_training(device, head, classes, request.recipe.seed, keep_head=same_classes)


def _split(
    request: FinetuneRequest, model: Model, data: LabelledData, others: Sequence[LabelledData]
) -> Steps[tuple[Sequence[Example], list[ValidationSet[Labelled]]]]:
    """The training examples, and the validation sets."""
    training: Sequence[Example] = data.examples
    if not others:
        training, held = hold_out(data.examples, request.validation_share, request.recipe.seed)
        if not held:
            yield Notice("Nothing is held out for validation, so the last step's model is kept.")
            return training, []
        yield Notice(f"{len(held):,} of {len(data.examples):,} examples are held out for validation.", False)
        others = [replace(data, examples=tuple(held))]
    sets = []
    for each in others:
        yield from check_leakage(training, each.examples, each.path.name)
        classes = yield from match_labels(list(each.label_counts), model.config.labels)
        # Validation keeps no gradients, so it can read as far as `evaluate` does.
        items = yield from Classification().encode(
            model, each.examples, classes, model.config.max_tokens, each.path.name
        )
        sets.append(ValidationSet(str(each.path), items, held_out=not request.validation))
    return training, sets


def _data_name(path: Path) -> str:
    says_nothing = path.stem.lower() in ("train", "training", "data", "dev", "test", "valid", "validation")
    return f"{path.absolute().parent.name}/{path.stem}" if says_nothing else path.stem


def _describe(data: LabelledData, role: str) -> dict[str, object]:
    return {
        "role": role,
        "file": str(data.path.absolute()),
        "sha256": _checksum(data.path),
        "examples": len(data.examples),
        "columns": asdict(data.columns),
    }


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
