"""The texts on which an export is measured."""

from collections.abc import Sequence

from core.data.examples import Example, spread
from core.data.forms.classes import CLASSES
from core.data.forms.form import Reading
from core.jobs.events import Steps
from core.models.config import PAIRS_KEY, Head
from core.models.model import Model
from core.storage.runs import Run
from core.tasks.applying import read_as_trained
from core.tasks.registry import task_of
from core.training.finetuning.splits import data_of_run
from resources import resource_path

MOST_GIVEN, _MOST_BY_DEFAULT = 5000, 200


def sample_texts() -> list[str]:
    rows = resource_path("samples/topics.tsv").read_text(encoding="utf-8").splitlines()[1:]
    return [row.partition("\t")[0] for row in rows]


def texts_for(model: Model, run: Run | None, given: Reading | None) -> Steps[tuple[Sequence[Example], bool]]:
    """The given file's, or some of the run's own, or the sample's; and whether they trained the model."""
    record = run.record if run else {}
    if given:
        has_task = any(head in model.heads for head in (Head.CLASSIFIER, Head.TAGGER, Head.SPAN))
        data = yield from read_as_trained(given, task_of(model).form if has_task else CLASSES, record)
        return spread(data.examples, MOST_GIVEN), False
    own = yield from data_of_run(record)
    if own and own.training and Head.VOCABULARY not in model.heads:
        unseen = [*own.test, *own.validation]
        return spread(unseen or own.training, _MOST_BY_DEFAULT), not unseen
    texts = sample_texts()
    takes_pairs = model.config.stored.get(PAIRS_KEY) or Head.SPAN in model.heads
    examples = [Example(text, pair=texts[at - 1] if takes_pairs else None) for at, text in enumerate(texts)]
    return spread(examples, _MOST_BY_DEFAULT), False
