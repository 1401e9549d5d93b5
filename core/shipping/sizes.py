"""The job that sets the ways to ship a classifier side by side: in 32 and 8 bits, and its students."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from core.data.examples import Example, spread
from core.data.files.sources import source_name
from core.data.forms.form import Reading
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress, Steps, quietly
from core.models.checkpoints import Checkpoint
from core.models.config import Head
from core.models.model import Model
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate, record_of_run, run_of, weight_paths
from core.shipping.graphs import graph_of
from core.shipping.measuring import Answers, agreement_of, answers_of
from core.shipping.onnx_export import write_onnx
from core.shipping.quantising import quantise
from core.shipping.results import FILE, Size, Sizes
from core.shipping.texts import MOST_GIVEN, texts_for
from core.storage.files import checksum
from core.storage.runs import stored_runs
from core.tasks.applying import read_as_trained
from core.tasks.registry import task_of
from core.tasks.seen import not_trained_on
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import trained_task
from core.training.distillation.settings import Distilling
from core.training.finetuning.splits import data_of_run, never_met


def compare_sizes(name: str, beside: Sequence[str], given: Reading | None) -> Job:
    first = yield from _load(name)
    names, run = [name, *(beside or _students_of(first))], run_of(first.folder)
    test = spread(tested, MOST_GIVEN) if (tested := (yield from _test(first, names, given))) else ()
    unseen = test or (yield from _held_out_texts(first, names))
    examples, is_seen = (
        (spread(unseen, MOST_GIVEN), False) if unseen else (yield from texts_for(first, run, None))
    )
    sizes, metric, reference = list[Size](), None, list[Answers]()
    for each in names:
        model = first if each is name else (yield from _load(each))
        if model.config.labels != first.config.labels:
            raise ClozelabError(
                f"{model.name} has other labels than {first.name}, so they cannot be compared."
            )
        graph, (task, options) = graph_of(model), trained_task(model, task_of(model))
        assert isinstance(task, WholeText)
        with TemporaryDirectory(prefix="clozelab-sizes-", ignore_cleanup_errors=True) as folder:
            _, session = yield from write_onnx(graph, None, Path(folder))
            for precision in ("exact", "compact"):
                if precision == "compact":
                    yield Progress("Rounding the weights to 8 bits")
                    session = None  # on Windows, the weights that it maps could not be replaced
                    quantise(Path(folder) / FILE)
                answers, score = (yield from answers_of(graph, Path(folder), examples, session)), None
                reference = reference or [answers]
                if test:
                    scores = yield from task.judge_logits(test, answers.logits, options)
                    metric, score = next(iter(scores.metrics.items()))
                alike = agreement_of(graph, reference[0], answers)
                sizes.append(
                    Size(each, model.name, precision, score, alike, answers.bytes, answers.milliseconds)
                )
                yield Sizes(sizes[:], metric, len(examples), is_seen, len(first.config.labels) == 1)


def _load(name: str) -> Steps[Model]:
    yield Progress(f"Loading {model_title(name)}")
    model = Checkpoint(locate(name), model_title(name)).load(torch.device("cpu"))
    if Head.CLASSIFIER not in model.heads:
        raise ClozelabError(
            f"Sizes are compared for classes, several labels and numbers, and {model.name} gives none."
        )
    return model


def _students_of(teacher: Model) -> list[str]:
    """The runs in the store that were distilled from these very weights."""
    assert teacher.folder
    students = [run for run in stored_runs() if "teacher" in run.record and run.checkpoint()]
    weights = checksum(*weight_paths(teacher.folder)) if students else ""
    return [str(run.folder) for run in students if run.record["teacher"].get("sha256") == weights]


def _test(model: Model, names: Sequence[str], given: Reading | None) -> Steps[Sequence[Example]]:
    """The given examples, or those that tested the run; but none that trained or chose one of the models."""
    record = record_of_run(model.folder)
    if given:
        examples: Sequence[Example] = (
            yield from read_as_trained(given, task_of(model).form, record)
        ).examples
    else:
        examples = own.test if (own := (yield from data_of_run(record))) else ()
    for name in names:
        source = source_name(given.source) if given else "The run's test"
        examples = yield from never_met(run_of(locate(name)), examples, source)
    return examples


def _held_out_texts(model: Model, names: Sequence[str]) -> Steps[Sequence[Example]]:
    """The texts of a student's file that none of the models was trained on."""
    runs, form = list(filter(None, (run_of(locate(name)) for name in names))), task_of(model).form
    for student in (run for run in runs if "teacher" in run.record):
        with suppress(ClozelabError, OSError):
            asked = Distilling.of_run(student.record)
            reading = replace(Reading.of(asked.texts, asked.reading), labelled=False)
            texts: Sequence[Example] = (
                yield from quietly(read_as_trained(reading, form, student.record))
            ).examples
            for run in runs:
                texts = (yield from not_trained_on(run, texts)) or ()
            return texts
    return ()
