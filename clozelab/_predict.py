"""Using a trained model on texts, or on a file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from clozelab._model import ModelOrName, opened
from clozelab._options import (
    ComputeOptions,
    DataOptions,
    File,
    Files,
    check_options,
    data_files,
    path_of,
    reading_of,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.data.files.cells import as_it_was
from core.data.files.sources import DELIMITED_SUFFIXES, RECORD_SUFFIXES
from core.data.files.table import place_of
from core.data.files.writing import check_table_target
from core.data.forms.form import Reading
from core.jobs.errors import ClozelabError
from core.jobs.wording import counted
from core.tasks.errors import TOP, ClassScore, Confusion, Errors
from core.tasks.registry import task_named, task_of
from core.tasks.results import Evaluated, Outcome, Output, Predicted

_SHOWN = 8
_DATA_FILES = (*DELIMITED_SUFFIXES, *RECORD_SUFFIXES, ".txt", ".conll", ".conllu")


class _Options(DataOptions, ComputeOptions, total=False):
    pass


@dataclass(frozen=True)
class Mistake:
    line: int
    text: str
    pair: str | None
    expected: str
    predicted: str
    confidence: float | None
    top: dict[str, float]
    file: str | None = None  # if there are several


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Result):
    """`rows` has each example with its prediction."""

    examples: int
    loss: float
    metrics: dict[str, float]
    # The rest is empty, or None, where the task has no classes or no confidence.
    classes: list[ClassScore]
    confused: list[Confusion]
    confusion_matrix: dict[str, Any] | None
    mistakes: list[Mistake]
    calibration_error: float | None
    top_3_accuracy: float | None
    handoff: list[dict[str, float]]

    def _repr_html_(self) -> str:
        scores = {"examples": self.examples, **self.metrics, "loss": self.loss}
        return Result(rows=[scores], notices=self.notices)._repr_html_()


@explained
def evaluate(
    model: ModelOrName,
    data: Files,
    *,
    task: str | None = None,
    prefix: str | None = None,
    **options: Unpack[_Options],
) -> Evaluation:
    """Score a trained model on a labelled file."""
    check_options(options, _Options)
    runner, reading = Runner(), Reading.of(data_files(data), reading_of(options))
    loaded = opened(model, options, runner)
    from core.tasks import applying

    spec = task_named(task) if task else task_of(loaded)
    found = runner.last(applying.evaluate(loaded, spec, reading, prefix), Evaluated)
    rows = [
        {"text": each.example.text}
        | ({} if each.example.pair is None else {"pair": each.example.pair})
        | {"expected": each.example.target, "predicted": each.predicted, "right": each.right}
        for each in found.outcomes
    ]
    scores = [(name, f"{value:.4f}") for name, value in {**found.metrics, "loss": found.loss}.items()]
    errors = Errors(found.outcomes)
    labels, counts = errors.matrix
    result = Evaluation(
        examples=found.examples,
        loss=found.loss,
        metrics=found.metrics,
        classes=errors.classes,
        confused=errors.confused,
        confusion_matrix={"labels": list(labels), "counts": counts.tolist()} if labels else None,
        mistakes=list(map(_mistake, errors.mistakes)) if errors.pairs else [],
        calibration_error=errors.calibration_error,
        top_3_accuracy=errors.top_accuracy,
        handoff=[each._asdict() for each in errors.handoff],
        rows=rows,
        _text="\n\n".join([table([("examples", f"{found.examples:,}"), *scores]), *_worst(errors)]),
    )
    return runner.finished(result)


def _mistake(outcome: Outcome) -> Mistake:
    example, top = outcome.example, dict(outcome.bars[:TOP])
    file, line = place_of(example.line)
    return Mistake(
        line, example.text, example.pair, example.target, outcome.predicted, outcome.confidence, top, file
    )


def _worst(errors: Errors) -> list[str]:
    if not errors.confused:
        return []
    classes = [
        (each.label, each.examples, f"{each.precision:.3f}", f"{each.recall:.3f}", f"{each.f1:.3f}")
        for each in sorted(errors.classes, key=lambda each: each.f1)[:_SHOWN]
    ]
    pairs = [(each.expected, each.predicted, each.count) for each in errors.confused[:_SHOWN]]
    return [
        table([("Weakest classes", "Examples", "Precision", "Recall", "F1"), *classes]),
        table([("Most often: expected", "Predicted", "Times"), *pairs]),
    ]


@dataclass(frozen=True, kw_only=True, repr=False)
class Predictions(Result):
    """`rows` has each row of the input, with its `prediction`."""

    examples: int


@explained
def predict(
    model: ModelOrName,
    data: Files | Iterable[str | tuple[str, str]],
    *,
    task: str | None = None,
    prefix: str | None = None,
    out: File | None = None,
    top: int = 1,
    formula_guard: bool = True,
    **options: Unpack[_Options],
) -> Predictions:
    """A trained model's predictions for files, or for a list of texts or of pairs."""
    check_options(options, _Options)
    runner, target = Runner(), None if out is None else path_of(out)
    output = Output(target, top, formula_guard)
    if target:
        check_table_target(target)
    given = Reading.of(data_files(files), reading_of(options)) if (files := _files(data)) else _texts(data)
    loaded = opened(model, options, runner)
    from core.tasks import applying

    spec = task_named(task) if task else task_of(loaded)
    if isinstance(given, Reading):
        job = applying.predict_file(loaded, spec, given, prefix, output)
    elif (len(given[0]) == 2 and not spec.form.captions.pair) or (
        len(given[0]) == 1 and spec.form.needs_pair
    ):
        wanted = "pairs of a question and its context" if spec.form.needs_pair else "single texts, not pairs"
        raise ClozelabError(f"{spec.title} takes {wanted}.")
    else:
        examples = [spec.form.unlabelled(*map(spec.form.trimmed, each)) for each in given]
        job = applying.predict(loaded, spec, examples, prefix, output)
    found = runner.last(job, Predicted)
    rows = [
        dict(
            zip(
                found.names,
                [*map(str, row[: -found.added]), *map(as_it_was, row[-found.added :])],
                strict=True,
            )
        )
        for row in found.rows
    ]
    shown = f"Wrote {counted(found.examples, 'prediction')} to {target}." if target else ""
    return runner.finished(Predictions(examples=found.examples, rows=rows, _text=shown))


def _files(data: object) -> Sequence[File]:
    """Empty for texts. Strings in a list are files only if all are named as data files, and one exists."""
    if isinstance(data, str | os.PathLike):
        return [data]
    if not isinstance(data, list | tuple):
        return []
    if any(isinstance(each, os.PathLike) for each in data):
        return data
    names = [
        each
        for each in data
        if isinstance(each, str) and each.lower().removesuffix(".gz").endswith(_DATA_FILES)
    ]
    # A mistyped name among them is then reported, and not taken for a text.
    return names if len(names) == len(data) and any(map(os.path.isfile, map(path_of, names))) else []


def _texts(data: Any) -> list[tuple[str, ...]]:
    if isinstance(data, Mapping) or getattr(data, "ndim", 1) != 1:  # these would give their columns' names
        raise ClozelabError("Give a list of texts, such as one column of a table, and not the whole table.")
    texts = [tuple(each) if isinstance(each, tuple | list) else (each,) for each in data]
    if not texts:
        raise ClozelabError("There is no text to predict for.")
    for number, parts in enumerate(texts, 1):
        if not all(isinstance(each, str) and each.strip() for each in parts) or len(parts) not in (1, 2):
            raise ClozelabError(
                f"Item {number} is empty, or is not a text or a pair of texts: {parts!r:.60}."
            )
        if len(parts) != len(texts[0]):
            raise ClozelabError(f"Item {number} differs from the first: give only texts, or only pairs.")
    return texts
