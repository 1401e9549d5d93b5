"""The job that says what a run would be like: its data's faults and lengths, and roughly its time."""

import math
import time
from functools import cache

import torch

from core.data.splits import count_duplicates, count_shared
from core.jobs.events import Job, quietly
from core.models.catalogue import model_title
from core.models.checkpoints import read_config
from core.models.config import Head, Kind, ModelConfig
from core.models.devices import choose_device
from core.models.sources import locate
from core.tasks.specs import TASKS, TaskSpec
from core.text.loading import load_tokenizer
from core.training.preparation import read_splits
from core.training.recipe import Plan, make_plan, max_length
from core.training.requests import FinetuneRequest, Forecast

_SAMPLE = 2000
# Fitted to runs of BERT-tiny, DistilBERT, DistilGPT-2 and T5-small on two cores
_EFFICIENCY = 0.6  # of a large matrix product's speed
_OPERATIONS_TO_UPDATE_A_WEIGHT = 200
_OPERATIONS_FOR_AN_ATTENTION_WEIGHT = 1500  # mostly its dropout


def forecast(request: FinetuneRequest) -> Job:
    spec, recipe, folder = TASKS[request.task], request.recipe, locate(request.model)
    config, tokenizer = read_config(folder, request.model), load_tokenizer(folder)
    config.require(spec.title, model_title(request.model), *spec.kinds)
    splits = yield from quietly(read_splits(request))  # those notices are shown where the file is opened
    held = [example for each in splits.validation for example in each.examples]
    sample = splits.training[:: math.ceil(len(splits.training) / _SAMPLE)]
    texts, pairs, targets = (
        list(map(len, tokenizer.ids_of_many(part)))
        for part in zip(
            *((recipe.prefix + each.text, each.pair or "", each.label) for each in sample), strict=True
        )
    )
    overhead, limit = (
        tokenizer.template.overhead(pair=sample[0].pair is not None),
        max_length(recipe, spec, config),
    )
    lengths = [overhead + text + pair for text, pair in zip(texts, pairs, strict=True)]

    mean = sum(min(length, limit) for length in lengths) / len(lengths)
    items_each = 1.0
    if spec.form == "plain":
        items_each, mean = sum(texts) / len(texts) / limit, limit
    elif spec.form == "answers":
        items_each = sum(1 + math.ceil(max(0, length - limit) / (limit * 0.6)) for length in lengths) / len(
            lengths
        )
    items, checked = (math.ceil(len(part) * items_each) for part in (splits.training, held))
    plan = make_plan(recipe, spec, config, max(1, items), checked)
    written = sum(targets) / len(targets) + 1 if spec.form == "texts" else 0
    yield Forecast(
        len(splits.training),
        len(held),
        *count_duplicates(splits.files[0].examples),
        count_shared(splits.training, held),
        lengths,
        limit,
        plan.steps,
        _operations(plan, spec, config, items, checked, mean, written)
        / (_EFFICIENCY * operations_a_second(choose_device(request.device))),
    )


def _operations(
    plan: Plan, spec: TaskSpec, config: ModelConfig, items: int, checked: int, read: float, written: float
) -> float:
    """A forward pass takes two operations for each weight and token, and training three times that."""
    recipe, width = plan.recipe, config.width
    block = 4 * width * width + (2 + config.gated) * width * config.inner_width
    padding = 1.0 if config.kind is Kind.ENCODER or spec.form == "plain" else 1.7
    predicted = (
        {"mlm": 0.15 * read, "causal": read}.get(spec.name, written) if spec.head is Head.VOCABULARY else 0
    )
    forward = 2 * padding * block * (config.blocks * read + 1.3 * config.decoder_blocks * written)
    forward += 2 * predicted * width * config.vocabulary
    forward += _OPERATIONS_FOR_AN_ATTENTION_WEIGHT * config.blocks * config.heads * read * read
    few = recipe.freeze == "body" or recipe.lora_rank
    passes = 1 if recipe.freeze == "body" else 2 if few or recipe.freeze == "lower" else 3
    weights = (
        block * (config.blocks + config.decoder_blocks)
        + (recipe.freeze == "none") * width * config.vocabulary
    )
    step = (
        passes * forward * items / plan.steps_per_epoch + (not few) * _OPERATIONS_TO_UPDATE_A_WEIGHT * weights
    )
    return (
        plan.steps * step
        + math.ceil(plan.steps / plan.validate_every) * checked * forward * spec.validation_cost
    )


@cache
def operations_a_second(device: torch.device) -> float:
    """In a matrix product."""
    size = 768 if device.type == "cpu" else 4096
    matrix, best = torch.ones(size, size, device=device), math.inf
    for _ in range(4):
        started = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        best = min(best, time.perf_counter() - started)
    return 2 * size**3 / best
