"""What comes before training: the data, read and split, and the model with its head."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from core.baselines.frozen import frozen_classifier, last_layer
from core.data.examples import Example, LabelledData
from core.data.files.sources import Source, source_name
from core.data.forms.classes import CLASSES
from core.data.joining import check_alike
from core.data.labels.names import label_key
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps, quietly
from core.jobs.mentions import flag
from core.jobs.wording import file_size, listed
from core.models.checkpoints import Checkpoint, Keep
from core.models.config import PREFIX_KEY, TASK_KEYS, Head
from core.models.model import Model
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate
from core.nn.adapters import add_lora, freeze_from_below
from core.nn.devices import choose_device
from core.nn.fast_paths import report_fallbacks
from core.tasks.registry import TASKS
from core.tasks.task import AnyTask, task_class
from core.training.finetuning.settings import Finetuning
from core.training.recipe import Recipe


@dataclass(frozen=True)
class Splits:
    files: Sequence[LabelledData]  # the training file, then the validation files
    training: Sequence[Example]
    validation: Sequence[LabelledData]


def read_splits(request: Finetuning, recorded: Sequence[Mapping[str, Any]] = ()) -> Steps[Splits]:
    """`recorded` is what a run that is being resumed wrote about its files."""
    form, files = TASKS[request.task].form, list[LabelledData]()
    for index, path in enumerate((request.source, *request.validation)):
        if recorded:
            files.append((yield from _read_as_before(path, request, recorded[index], borrowed=index > 0)))
        else:
            options = request.reading_for(validation=index > 0)
            files.append((yield from read_examples(path, options, form, borrowed=index > 0)))
        if not index:
            form.check(files[0])
        check_alike(files[0], files[-1])
    data, *others = files
    if others:
        return Splits([data, *others], data.examples, others)
    training, held = hold_out(data.examples, request.validation_share, request.recipe.seed, form)
    return Splits([data], training, [replace(data, examples=tuple(held))] if held else [])


def _read_as_before(
    path: Source, request: Finetuning, recorded: Mapping[str, Any], *, borrowed: bool
) -> Steps[LabelledData]:
    """A later release may guess otherwise, and a run must go on with the examples that it began with."""
    form, before = TASKS[request.task].form, ReadOptions.of_stored(recorded["columns"])
    for options in (
        request.reading_for(validation=borrowed),
        replace(before, documents="blank") if "documents" in form.own_options and not before.text else before,
    ):
        # For classes, `whole_labels` only lifts a refusal. For several labels, it would change them.
        whole_labels = options.whole_labels or form is CLASSES
        lenient = replace(options, whole_labels=whole_labels, allow_skipping=True)
        with suppress(ClozelabError):
            data = yield from quietly(read_examples(path, lenient, form, borrowed=borrowed))
            if len(data.examples) == recorded["examples"] and data.found.columns == before.columns:
                return data
    raise ClozelabError(
        f"{source_name(path)} no longer gives the {recorded['examples']:,} examples that the run began with, "
        "since an earlier Clozelab read it differently. The run's saved model still opens. To train, run it "
        "again."
    )


def prepare_task(request: Finetuning, examples: Sequence[Example]) -> Steps[AnyTask]:
    spec, kind, recipe = TASKS[request.task], task_class(TASKS[request.task]), request.recipe
    device, name = choose_device(request.compute), model_title(request.model)
    yield from report_fallbacks()
    yield Progress(f"Loading {name}")
    checkpoint = Checkpoint(locate(request.model), name)
    checkpoint.config.require(spec.title, name, *spec.kinds)
    labels = kind.output_labels(examples)
    if request.starts_fitted:
        yield Notice(
            f"{name} is a sentence encoder, so its head starts as the frozen baseline: a logistic "
            "regression on the sentence vectors.",
            warning=False,
        )
        task = _set_up(request, kind(frozen_classifier(checkpoint, labels, device)), examples, new_head=True)
        last_layer(task.model).requires_grad_(True)
        return task
    known = checkpoint.config.labels if spec.head in checkpoint.heads and labels else ()
    same = sorted(map(label_key, known)) == sorted(map(label_key, labels)) or len(known) == len(labels) == 1
    keep: Keep = (
        "nothing"
        if recipe.random_start
        else "body alone"
        if recipe.new_head
        else "everything"
        if same and spec.head in checkpoint.heads
        else "body"
    )
    if keep == "nothing":
        yield Notice(f"Every weight starts at random: {name} gives only its shape and its tokenizer.", False)
    elif keep == "body" and known:
        yield Notice(f"{name} has other classes ({listed(known)}), so a new head starts from random weights.")
    elif keep != "everything":
        yield Notice("The head is new, and starts from random weights.", warning=spec.head is Head.VOCABULARY)
    elif spec.head is not Head.VOCABULARY:
        yield Notice(f"{name} already has this head, so it is trained further.", False)

    if checkpoint.config.is_multi_label and keep == "everything" and spec.name == "classification":
        yield Notice(
            f"{name} is a multi-label model. The trained one will give each text one class. To keep several, "
            f"use {flag('task', 'multilabel')}."
        )

    model = checkpoint.load_for_training(
        device, spec.head, known if keep == "everything" else labels, recipe.seed, keep=keep
    )
    task = _set_up(request, kind(model), examples, new_head=keep != "everything")
    _choose_weights(model, recipe)
    return task


def _set_up(request: Finetuning, task: AnyTask, examples: Sequence[Example], *, new_head: bool) -> AnyTask:
    task.forget(TASK_KEYS)
    prefix = {PREFIX_KEY: request.recipe.prefix} if request.recipe.prefix else {}
    for key, value in (task.set_up(examples, new_head=new_head) | prefix).items():
        task.remember(key, value)
    task.calibrates = request.calibrates
    return task


def _choose_weights(model: Model, recipe: Recipe) -> None:
    """Leave only what the recipe trains, and check that it will fit."""
    blocks = model.config.blocks
    if (recipe.freeze_layers or 0) > blocks:
        raise ClozelabError(f"{model.name} has {blocks} layers, so {recipe.freeze_layers} cannot be frozen.")
    if recipe.lora_rank:
        if Head.VOCABULARY in model.heads:
            model.heads.requires_grad_(False)
        add_lora(model.body, recipe.lora_rank, recipe.seed)
    elif recipe.freeze == "body":
        model.body.requires_grad_(False)
    elif recipe.freeze != "none":
        freeze_from_below(
            model.body, (recipe.freeze_layers or blocks // 2) if recipe.freeze == "lower" else 0
        )
    trained = sum(each.nbytes for each in model.parameters() if each.requires_grad)
    if not trained:
        raise ClozelabError(
            f"{model.name}'s head has no weights of its own, so a frozen body leaves nothing to "
            "train. Try LoRA."
        )
    # A gradient and two averages for each weight. Without this check the system might kill the process.
    if model.device.type == "cpu" and 3 * trained > psutil.virtual_memory().available:
        raise ClozelabError(
            f"Training {model.name} needs {file_size(3 * trained)} more memory than the model "
            "itself, and that is "
            "not free. Use LoRA, freeze some layers, or choose a smaller model."
        )
