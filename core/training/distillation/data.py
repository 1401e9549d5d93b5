"""The texts that a student learns from, and the examples that test it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from core.data.examples import Example, LabelledData, fingerprint
from core.data.files.sources import source_name
from core.data.forms.form import Reading
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted
from core.storage.runs import Run
from core.tasks.applying import read_as_trained
from core.tasks.estimates import HELD_OUT, TEST_FILE
from core.tasks.spec import TaskSpec
from core.training.distillation.settings import Distilling
from core.training.finetuning.splits import (
    RunData,
    data_of_run,
    never_met,
)

_HELD_OUT, _FEWEST = 0.05, 20


class Material(NamedTuple):
    file: LabelledData
    labelled: Sequence[Example]  # that trained the teacher
    unlabelled: Sequence[Example]
    held: Sequence[Example]  # unlabelled texts, which measure the agreement
    test: Sequence[Example]
    method: str  # of the estimate


def read_material(request: Distilling, spec: TaskSpec, run: Run | None) -> Steps[Material]:
    """`run` is the teacher's, if it has one. No test text is trained on, even without its label."""
    reading, teacher = Reading.of(request.texts, request.reading), run.record if run else {}
    file = yield from read_as_trained(replace(reading, labelled=False), spec.form, teacher)
    if (own := (yield from data_of_run(teacher))) is None:
        yield Notice("The teacher's data has changed or moved, so the student learns no true labels.")
    labelled, _, tested = own or RunData()
    if request.test:
        reading = Reading.of(request.test, request.reading, borrowed=True)
        test = yield from read_as_trained(reading, spec.form, teacher)
        tested = yield from never_met(run, test.examples, source_name(request.test))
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
    return Material(
        file,
        labelled,
        unlabelled,
        held,
        tested,
        TEST_FILE if request.test or teacher.get("test_sha256") else HELD_OUT,
    )
