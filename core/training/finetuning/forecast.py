"""The job that says what a run would be like: its data's faults and lengths, and roughly its time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

import torch

from core.data.examples import Example, count_shared, spread
from core.jobs.events import Job, quietly
from core.models.checkpoints import read_config
from core.models.config import Kind, ModelConfig
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate, tokenizer_folder
from core.models.sources.sentence_modules import is_sentence_encoder
from core.nn.devices import choose_device
from core.tasks.registry import TASKS
from core.tasks.spec import TaskSpec
from core.text.backend.loading import load_tokenizer
from core.text.backend.tokenizer import Tokenizer
from core.training.events import Forecast
from core.training.finetuning.linear_probe import starts_fitted
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import read_splits
from core.training.recipe import Plan, Recipe, make_plan, max_length
from core.training.speed import OPERATIONS_TO_UPDATE_A_WEIGHT, operations_a_second

_LONGEST_MEASURED = 8192  # tokens of one text
_SAMPLE = 2000
# Fitted to runs of BERT-tiny, DistilBERT, DistilGPT-2 and T5-small on two cores
_OPERATIONS_FOR_AN_ATTENTION_WEIGHT = 1500  # mostly its dropout
_OPERATIONS_TO_CALL_A_BLOCK = 4e8  # the time in Python, which is most of a tiny model's step


def forecast(request: Finetuning) -> Job:
    spec, recipe, folder = TASKS[request.task], request.recipe, locate(request.model)
    config, tokenizer = read_config(folder, request.model), load_tokenizer(tokenizer_folder(folder))
    config.require(spec.title, model_title(request.model), *spec.kinds)
    splits = yield from quietly(read_splits(request))  # those notices are shown where the file is opened
    held = [example for each in splits.validation for example in each.examples]
    overhead = tokenizer.template.overhead(pair=splits.training[0].pair is not None)
    length = max_length(recipe, spec, config, sampled_lengths(tokenizer, recipe, splits.training))
    labels = len(splits.files[0].label_counts)
    is_fitted = starts_fitted(request, folder, config, labels, len(splits.files[0].examples))
    work = workload(
        spec,
        replace(recipe, max_length=length),
        config,
        lambda texts: list(map(len, tokenizer.ids_within(texts, _LONGEST_MEASURED))),
        overhead,
        splits.training,
        len(held),
        choose_device(request.compute),
        partial(request.plan, config, labels, is_short=is_fitted and is_sentence_encoder(folder)),
    )
    yield Forecast(
        len(splits.training),
        len(held),
        *spec.form.duplicates(splits.files[0].examples),
        count_shared(splits.training, held),
        work.lengths,
        length,
        work.steps,
        work.seconds,
    )


def sampled_lengths(tokenizer: Tokenizer, recipe: Recipe, examples: Sequence[Example]) -> list[int]:
    """The lengths in tokens of a sample of the examples."""
    sample = spread(examples, _SAMPLE)
    texts = [f"{recipe.prefix} {each.text} {each.pair or ''}".strip() for each in sample]
    rows = tokenizer.ids_within(texts, _LONGEST_MEASURED)
    return [len(ids) + tokenizer.template.overhead(pair=sample[0].pair is not None) for ids in rows]


class Workload(NamedTuple):
    lengths: list[int]  # in tokens, of a sample
    steps: int
    seconds: float
    seconds_to_read: float  # the examples once, without training


def workload(
    spec: TaskSpec,
    recipe: Recipe,
    config: ModelConfig,
    count_tokens: Callable[[Sequence[str]], list[int]],
    overhead: int,
    training: Sequence[Example],
    held: int,
    device: torch.device,
    plan_for: Callable[[int, int], Plan] | None = None,  # of so many items to train on, and to validate
) -> Workload:
    sample, limit = spread(training, _SAMPLE), max_length(recipe, spec, config)
    parts = zip(*((recipe.prefix + each.text, each.pair or "", each.label) for each in sample), strict=True)
    texts, pairs, targets = map(count_tokens, parts)
    lengths = [overhead + text + pair for text, pair in zip(texts, pairs, strict=True)]
    mean, items_each = fmean(min(length, limit) for length in lengths), 1.0
    if spec.long_texts == "stream":
        items_each, mean = fmean(texts) / limit, limit
    elif spec.long_texts == "windows":
        items_each = fmean(1 + math.ceil(max(0, length - limit) / (limit * 0.6)) for length in lengths)
    items, checked = (math.ceil(count * items_each) for count in (len(training), held))
    plan = (plan_for or partial(make_plan, recipe, spec, config))(max(1, items), checked)
    whole, forward = _operations(
        plan, spec, config, items, checked, mean, fmean(targets) + 1 if spec.form.label_is_text else 0
    )
    speed = operations_a_second(device)
    return Workload(lengths, plan.steps, whole / speed, items * forward / speed)


def _operations(
    plan: Plan, spec: TaskSpec, config: ModelConfig, items: int, checked: int, read: float, written: float
) -> tuple[float, float]:
    """FLOPs of the run and of one forward pass: two per weight and token, and three times that to train."""
    recipe, width = plan.recipe, config.width
    block = 4 * width * width + (2 + config.gated) * width * config.inner_width
    padding = 1.0 if config.kind is Kind.ENCODER or spec.long_texts == "stream" else 1.7
    predicted = spec.predicted_share * read + written
    forward = (
        2
        * padding
        * block
        * (config.blocks * read + (1.3 * config.decoder_blocks or config.blocks) * written)
    )
    forward += 2 * predicted * width * config.vocabulary
    forward += _OPERATIONS_FOR_AN_ATTENTION_WEIGHT * config.blocks * config.heads * read * read
    few = recipe.freeze == "body" or recipe.lora_rank
    passes = 1 if recipe.freeze == "body" else 2 if few or recipe.freeze == "lower" else 3
    weights = (
        block * (config.blocks + config.decoder_blocks)
        + (recipe.freeze == "none") * width * config.vocabulary
    )
    step = (
        passes * forward * items / plan.steps_per_epoch + (not few) * OPERATIONS_TO_UPDATE_A_WEIGHT * weights
    )
    step += _OPERATIONS_TO_CALL_A_BLOCK * passes * (config.blocks + config.decoder_blocks)
    return (
        plan.steps * step
        + math.ceil(plan.steps / plan.validate_every) * checked * forward * spec.validation_cost
    ), forward
