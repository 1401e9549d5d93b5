"""What comes before training: the data, read and split, and the model with its head."""

from collections.abc import Sequence

import psutil

from core.baselines.frozen import freeze_mean_block, frozen_classifier, unfreeze, vector_of
from core.data.examples import Example
from core.data.labels.names import label_key
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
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
from core.training.finetuning.linear_probe import starts_fitted
from core.training.finetuning.settings import Finetuning
from core.training.recipe import Recipe


def prepare_task(request: Finetuning, examples: Sequence[Example]) -> Steps[tuple[AnyTask, bool]]:
    """The task, and whether its head is still to be fitted as a linear probe."""
    spec, kind, recipe = TASKS[request.task], task_class(TASKS[request.task]), request.recipe
    device, name = choose_device(request.compute), model_title(request.model)
    yield from report_fallbacks()
    yield Progress(f"Loading {name}")
    checkpoint = Checkpoint(locate(request.model), name)
    checkpoint.config.require(spec.title, name, *spec.kinds)
    labels = kind.output_labels(examples)
    if starts_fitted(request, checkpoint.folder, checkpoint.config, len(labels), len(examples)):
        model = frozen_classifier(checkpoint, labels, device, own_pooling=True)
        yield Notice(f"The head starts as a linear model on the frozen {vector_of(model)} of {name}.", False)
        task = _set_up(request, kind(model), examples, new_head=False)
        unfreeze(model)
        _choose_weights(model, recipe)
        return task, True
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
    return task, False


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
    if not recipe.random_head:
        freeze_mean_block(model)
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
