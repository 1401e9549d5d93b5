"""What a pre-training run would cost, before anything is tokenized."""

import math

from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.jobs.wording import file_size
from core.models.architecture import architecture_of
from core.models.config import Kind, ModelConfig
from core.nn.devices import choose_device, free_memory
from core.tasks.objectives.specs import OBJECTIVES
from core.training.pretraining.results import PretrainingCost
from core.training.pretraining.settings import PretrainSettings
from core.training.pretraining.setup import base_config, make_plan, new_config, wanted_tokenizer
from core.training.speed import OPERATIONS_TO_UPDATE_A_WEIGHT, operations_a_second

_CHARACTERS_A_TOKEN = 4
_FILLED = 0.75  # whole sentences leave some of a passage's room
# Roughly fitted to the tiny size on two cores
_OPERATIONS_AROUND_A_BLOCK = 2e9  # the time outside its matrix products, which is half of a tiny model's step


def _config(request: PretrainSettings) -> ModelConfig:
    if request.model:
        return base_config(request)
    wanted = wanted_tokenizer(request)
    return new_config(request, wanted.size)


def estimate(request: PretrainSettings, characters: int) -> PretrainingCost:
    return _cost(request, characters, operations_a_second(choose_device(request.compute)))


def _cost(request: PretrainSettings, characters: int, speed: float) -> PretrainingCost:
    """`speed` is in FLOP/s."""
    config, spec, device = _config(request), OBJECTIVES[request.objective], choose_device(request.compute)
    architecture = architecture_of(config.stored)
    body = architecture.build_body()
    modules = [body, *(architecture.heads[head].build(config) for head in request.heads)]
    parameters = sum(each.numel() for module in modules for each in module.parameters())
    length = min(request.shape.length, config.max_tokens)
    passages = max(1, round(characters / _CHARACTERS_A_TOKEN / (_FILLED * length)))
    plan = make_plan(request, config, device, passages)

    # For each token of the input: how many pass through a decoder, and how many are scored
    rate = request.corruption.rate
    written = 1.6 * rate * (config.kind is Kind.ENCODER_DECODER)
    scored = 1.0 if config.kind is Kind.DECODER else written or rate * (1 + ("span" in spec.settings))
    blocks = config.blocks + 1.5 * written * config.decoder_blocks
    block = (
        4 * config.width**2
        + (2 + config.gated) * config.width * config.inner_width
        + 2 * length * config.width
    )
    tokens = min(plan.recipe.batch_size, passages) * length
    step = (
        6 * tokens * plan.recipe.accumulation * (blocks * block + scored * config.width * config.vocabulary)
    )
    step += OPERATIONS_TO_UPDATE_A_WEIGHT * parameters
    step += _OPERATIONS_AROUND_A_BLOCK * (config.blocks + config.decoder_blocks)
    step_seconds = step / speed
    steps = (
        min(plan.steps, math.ceil((plan.seconds or math.inf) / step_seconds)) if plan.seconds else plan.steps
    )

    # A weight, its gradient and two averages; then what the backward pass needs of the forward one
    kept = blocks * (
        12 * config.width
        + 3 * config.inner_width
        + 3 * bool(body.first_block.attention.dropout) * config.heads * length
    )
    memory = round(4 * (4 * parameters + tokens * (kept + 3 * scored * config.vocabulary)))
    seconds = min(steps * step_seconds, plan.seconds or math.inf)
    return PretrainingCost(
        parameters, memory, memory <= free_memory(device), steps, seconds, steps / plan.steps_per_epoch
    )


def check_fits(request: PretrainSettings) -> Steps[None]:
    """Refuses a run that needs more memory than there is, before the system kills the process."""
    yield from ()
    cost = _cost(request, 10**9, speed=1.0)  # the memory does not depend on it, so nothing is timed
    if not cost.fits:
        raise ClozelabError(
            f"This run needs about {file_size(cost.memory)} of memory, and that is not free. "
            "Choose a smaller model, batch or length."
        )
