"""The texts that a student learns from, and the examples that test it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from core.data.examples import Example, LabelledData, fingerprint
from core.data.files.sources import source_name
from core.data.forms.form import Reading
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted
from core.tasks.applying import read_as_trained
from core.tasks.spec import TaskSpec
from core.training.distillation.settings import Distilling
from core.training.finetuning.splits import (
    RunData,
    data_of_run,
    unseen_part,
)

_HELD_OUT, _FEWEST = 0.05, 20


class Material(NamedTuple):
    file: LabelledData
    labelled: Sequence[Example]  # that trained the teacher
    unlabelled: Sequence[Example]
    held: Sequence[Example]  # unlabelled texts, which measure the agreement
    test: Sequence[Example]


def read_material(request: Distilling, spec: TaskSpec, teacher: Mapping[str, Any]) -> Steps[Material]:
    """`teacher` is its run's record, if any. No test text is trained on, even without its label."""
    reading = Reading.of(request.texts, request.reading)
    file = yield from read_as_trained(replace(reading, labelled=False), spec.form, teacher)
    if (own := (yield from data_of_run(teacher))) is None:
        yield Notice("The teacher's data has changed or moved, so the student learns no true labels.")
    labelled, validation, tested = own or RunData()
    if request.test:
        reading = Reading.of(request.test, request.reading, borrowed=True)
        test = yield from read_as_trained(reading, spec.form, teacher)
        tested = (yield from unseen_part(test, [*labelled, *validation], spec.form)).examples
    known = set(map(fingerprint, (*labelled, *tested)))
    texts = [
        spec.form.unlabelled(each.text, each.pair) for each in file.examples if fingerprint(each) not in known
    ]
    if len(texts) < _FEWEST:
        raise ClozelabError(
            f"{source_name(request.texts)} has {counted(len(texts), 'text')} that the teacher was not "
            f"trained or tested on. Distillation needs at least {_FEWEST}, and does best with thousands."
        )
    unlabelled, held = hold_out(texts, _HELD_OUT, request.recipe.seed, spec.form)
    return Material(file, labelled, unlabelled, held, tested)
