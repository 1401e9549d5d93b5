"""Each task by its name, and a trained model opened for one."""

from typing import Any

from core.jobs.events import Steps
from core.models.config import Head
from core.models.model import Model
from core.models.shared import shared_model
from core.storage.compute import Compute
from core.tasks.answering import Answering
from core.tasks.classification import Classification, Regression
from core.tasks.language_models import Causal, MaskedTokens
from core.tasks.seq2seq import Seq2Seq
from core.tasks.specs import TASKS, TaskSpec
from core.tasks.tagging import Tagging
from core.tasks.task import PREFIX_KEY, Options, Task

TASK_CLASSES: dict[str, type[Task[Any]]] = {
    "classification": Classification,
    "regression": Regression,
    "tagging": Tagging,
    "qa": Answering,
    "seq2seq": Seq2Seq,
    "mlm": MaskedTokens,
    "causal": Causal,
}


def scoring_options(spec: TaskSpec, model: Model, prefix: str | None = None) -> Options:
    """Scoring keeps no gradients, so a text is read as far as the model can. Windows keep their size."""
    windowed = spec.head is Head.SPAN or spec.form == "plain"
    length = min(spec.max_length, model.config.max_tokens) if windowed else model.config.max_tokens
    return Options(length, prefix=model.config.stored.get(PREFIX_KEY, "") if prefix is None else prefix)


def open_task(
    name: str, model_name: str, compute: Compute, prefix: str | None
) -> Steps[tuple[Task[Any], Options]]:
    spec, model = TASKS[name], (yield from shared_model(model_name, compute))
    model.require(spec.title, *spec.kinds)
    model.head(spec.head)
    return TASK_CLASSES[name](model), scoring_options(spec, model, prefix)
