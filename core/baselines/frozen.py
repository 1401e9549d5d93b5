"""Frozen sentence vectors with a linear model on top, as an ordinary classifier checkpoint.

BERT's classifier reads `[CLS]`, but a sentence vector is the mean of all the tokens. So one block is added
that puts the mean at `[CLS]`. Its queries and keys are zero, so it attends evenly; its values are the
tokens themselves; and its output is so large that the token's own vector no longer counts. The block's norm
then scales the mean to a fixed length. Any program that runs BERT gives the same answers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from core.baselines.problems import Array, LinearModel, Problem
from core.data.examples import Example
from core.jobs.events import Progress, Steps
from core.models.architecture import architecture_of
from core.models.checkpoints import Checkpoint
from core.models.config import POOLING_KEY, TASK_KEYS, Head, Kind
from core.models.model import Model
from core.models.pooling import read_pooling
from core.nn.blocks import Block
from core.nn.layers import Linear, Norm
from core.tasks.shared.whole_text import WholeText
from core.tasks.spec import TaskSpec
from core.tasks.task import Item, Options, task_class

_LARGE = 1000.0
_SMALL = 0.1  # near zero, tanh and GELU are almost straight lines


def frozen_classifier(
    checkpoint: Checkpoint, labels: Sequence[str], device: torch.device, *, own_pooling: bool = False
) -> Model:
    """Its head passes the sentence vector on to its last layer, which is still to be fitted.

    An encoder that names no pooling takes the mean; or with `own_pooling`, what its usual classifier reads.
    """
    stored, pooling = dict(checkpoint.config.stored), read_pooling(checkpoint.folder)
    wants_mean = pooling.modes == ("mean",) and (pooling.is_own or not own_pooling)
    adds_block = wants_mean and not stored.get(POOLING_KEY) and _can_take_mean(checkpoint)
    if adds_block:
        counts = {key: stored[key] + 1 for key in ("num_hidden_layers", "n_layers") if key in stored}
        stored |= counts | {POOLING_KEY: True}
    elif wants_mean and "classifier_pooling" in stored:
        stored["classifier_pooling"] = "mean"
    model = checkpoint.load_with_more(device, stored, labels).requires_grad_(False).eval()
    if adds_block:
        _take_mean(model.body.stacks["encoder"].blocks[-1])
    head = model.head(Head.CLASSIFIER)
    if isinstance(dense := getattr(head, "dense", None), Linear):
        _scale_by(dense, _SMALL)
        if dense.bias is not None and head.activation(torch.tensor(-_SMALL)) == 0:  # type: ignore[operator]
            dense.bias.fill_(2.0)  # ReLU would drop the negative half
    return model


def unfreeze(model: Model) -> None:
    """Lets a frozen classifier learn, except for the layers that only pass the sentence vector on."""
    for part in (model.body, last_layer(model)):
        part.requires_grad_(True)
    freeze_mean_block(model)


def freeze_mean_block(model: Model) -> None:
    if model.config.stored.get(POOLING_KEY):
        model.body.stacks["encoder"].blocks[-1].requires_grad_(False)


def vector_of(model: Model) -> str:
    """What its head reads, in words."""
    is_mean = model.config.stored.get(POOLING_KEY) or model.pooling == "mean"
    return "mean vector" if is_mean else f"{model.pooling} token's vector"


def _can_take_mean(checkpoint: Checkpoint) -> bool:
    """Whether a mean-pooling block can be added: it needs post-norm, and attention with no positions."""
    block = architecture_of(checkpoint.config.stored).build_body().first_block
    return checkpoint.config.kind is Kind.ENCODER and block.is_like_bert


def _scale_by(layer: Linear, factor: float) -> None:
    layer.weight.copy_(factor * torch.eye(*layer.weight.shape))


def _take_mean(block: nn.Module) -> None:
    assert isinstance(block, Block)
    for layer in block.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            parameter.fill_(isinstance(layer, Norm) and name == "weight")
    _scale_by(block.attention.value, 1)
    _scale_by(block.attention.output, _LARGE)


def frozen_task(
    spec: TaskSpec,
    checkpoint: Checkpoint,
    labels: Sequence[str],
    training: Sequence[Example],
    device: torch.device,
    *,
    own_pooling: bool = False,
) -> WholeText[Any]:
    task = task_class(spec)(frozen_classifier(checkpoint, labels, device, own_pooling=own_pooling))
    assert isinstance(task, WholeText)
    task.forget(TASK_KEYS)
    for key, value in task.set_up(training, new_head=False).items():
        task.remember(key, value)
    return task


def weight_bytes(model: Model) -> int:
    return 4 * sum(each.numel() for each in model.parameters())


def vectors_of(task: WholeText[Any], examples: Sequence[Example], name: str) -> Steps[Array]:
    """[examples, width]. Each text is read as far as the model can."""
    items = yield from task.items(examples, [0] * len(examples), Options(task.model.config.max_tokens), name)
    return (yield from head_inputs(task, items))


def head_inputs(task: WholeText[Any], items: Sequence[Item]) -> Steps[Array]:
    """[items, width]: what the head's last layer reads."""
    head = task.model.head(Head.CLASSIFIER)
    last, head.output = head.output, nn.Identity()
    try:
        return (yield from task.logits(items, "Encoding texts"))
    finally:
        head.output = last


def fit_to_vectors(
    problem: Problem[Any], vectors: Array, examples: Sequence[Example], *, has_bias: bool = True
) -> Steps[LinearModel]:
    """The vectors are centred and scaled to a mean length of 1, and that is folded into the result."""
    centre = vectors.mean(0) * has_bias
    length = float(np.sqrt(np.square(vectors - centre).sum(1).mean())) or 1.0
    progress = Progress("Fitting a linear model")
    weight, bias = yield from problem.fit((vectors - centre) / length, examples, progress, has_bias=has_bias)
    return LinearModel(weight / length, (bias - weight @ centre / length) * has_bias)


def last_layer(model: Model) -> Linear:
    layer = model.head(Head.CLASSIFIER).output
    assert isinstance(layer, Linear)
    return layer


def fit_head(
    model: Model, problem: Problem[Any], vectors: Array, examples: Sequence[Example]
) -> Steps[LinearModel]:
    fitted = yield from fit_to_vectors(
        problem, vectors, examples, has_bias=last_layer(model).bias is not None
    )
    set_head(model, fitted)
    return fitted


def set_head(model: Model, fitted: LinearModel) -> None:
    layer = last_layer(model)
    for parameter, values in zip((layer.weight, layer.bias), fitted, strict=True):
        if parameter is not None:
            parameter.data = torch.from_numpy(values).float().contiguous().to(model.device)
