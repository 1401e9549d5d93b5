"""Linear probing, then fine-tuning (Kumar et al. 2022): a new head is first fitted on the frozen body."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from core.baselines.frozen import fit_head, head_inputs, last_layer
from core.baselines.problems import Array, Number, fits_linear_model, problem_of
from core.baselines.results import TASKS_WITH_BASELINES
from core.data.examples import Example
from core.jobs.events import Steps
from core.models.config import Kind, ModelConfig
from core.models.sources.sentence_modules import is_sentence_encoder
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import AnyTask, Item
from core.training.finetuning.settings import Finetuning
from core.training.recipe import FEW_LABELS

Vectors: TypeAlias = Mapping[Example, Array]
_TEMPERATURE = 1.5


def starts_fitted(request: Finetuning, folder: Path, config: ModelConfig, labels: int, examples: int) -> bool:
    """A sentence encoder's head does. Another encoder's gains from it only with many labels."""
    recipe = request.recipe
    if recipe.random_head or recipe.random_start or not request.fits_recipe:
        return False
    if request.always_probes:
        return True
    has_head = "ForSequenceClassification" in str(config.stored.get("architectures")) and not recipe.new_head
    if has_head or request.task not in TASKS_WITH_BASELINES or not fits_linear_model(labels, examples):
        return False
    has_many = config.kind is Kind.ENCODER and labels > FEW_LABELS and recipe.freeze != "body"
    return has_many or is_sentence_encoder(folder)


def fit_probe(
    request: Finetuning,
    task: AnyTask,
    everything: Sequence[Example],
    training: Sequence[Example],
    items: Sequence[Item],
    known: Vectors | None,
) -> Steps[None]:
    """`known` has the frozen body's vectors, if they were computed before."""
    assert isinstance(task, WholeText)
    vectors = np.stack([known[each] for each in training]) if known else (yield from head_inputs(task, items))
    problem = problem_of(request.task, everything)
    problem.is_balanced = request.recipe.class_weights
    yield from fit_head(task.model, problem, vectors, training)
    if request.recipe.freeze != "body" and not isinstance(problem, Number):
        # The probe is sure of its own examples, which would leave the body little to learn from them.
        for parameter in last_layer(task.model).parameters():
            parameter.data /= _TEMPERATURE
