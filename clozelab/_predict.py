"""Using a trained model on texts, or on a file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Unpack

from clozelab._model import ModelOrName, opened
from clozelab._options import (
    ComputeOptions,
    DataOptions,
    File,
    check_options,
    existing,
    path_of,
    reading_of,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.data.files.writing import check_table_target
from core.data.forms.form import Reading
from core.jobs.errors import ClozelabError
from core.jobs.wording import counted
from core.tasks.registry import task_named, task_of
from core.tasks.results import Evaluated, Predicted


class _Options(DataOptions, ComputeOptions, total=False):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Result):
    """`rows` has each example with its prediction."""

    examples: int
    loss: float
    metrics: dict[str, float]

    def _repr_html_(self) -> str:
        scores = {"examples": self.examples, **self.metrics, "loss": self.loss}
        return Result(rows=[scores], notices=self.notices)._repr_html_()


@explained
def evaluate(
    model: ModelOrName,
    data: File,
    *,
    task: str | None = None,
    prefix: str | None = None,
    **options: Unpack[_Options],
) -> Evaluation:
    """Score a trained model on a labelled file."""
    check_options(options, _Options)
    runner, reading = Runner(), Reading(existing(data)[0], reading_of(options))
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
    shown = table([("examples", f"{found.examples:,}"), *scores])
    return runner.finished(
        Evaluation(examples=found.examples, loss=found.loss, metrics=found.metrics, rows=rows, _text=shown)
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Predictions(Result):
    """`rows` has each row of the input, with its `prediction`."""

    examples: int


@explained
def predict(
    model: ModelOrName,
    data: File | Iterable[str | tuple[str, str]],
    *,
    task: str | None = None,
    prefix: str | None = None,
    out: File | None = None,
    **options: Unpack[_Options],
) -> Predictions:
    """A trained model's predictions for a file, or for a list of texts or of pairs."""
    check_options(options, _Options)
    runner, target = Runner(), None if out is None else path_of(out)
    if target:
        check_table_target(target)
    given = (
        Reading(existing(data)[0], reading_of(options))
        if isinstance(data, str | os.PathLike)
        else _texts(data)
    )
    loaded = opened(model, options, runner)
    from core.tasks import applying

    spec = task_named(task) if task else task_of(loaded)
    if isinstance(given, Reading):
        job = applying.predict_file(loaded, spec, given, prefix, target)
    elif (len(given[0]) == 2 and not spec.form.captions.pair) or (
        len(given[0]) == 1 and spec.form.needs_pair
    ):
        wanted = "pairs of a question and its context" if spec.form.needs_pair else "single texts, not pairs"
        raise ClozelabError(f"{spec.title} takes {wanted}.")
    else:
        job = applying.predict(loaded, spec, [spec.form.unlabelled(*each) for each in given], prefix, target)
    found = runner.last(job, Predicted)
    rows = [
        dict(zip(found.names, (str(each) if isinstance(each, str) else each for each in row), strict=True))
        for row in found.rows
    ]
    shown = f"Wrote {counted(found.examples, 'prediction')} to {target}." if target else ""
    return runner.finished(Predictions(examples=found.examples, rows=rows, _text=shown))


def _texts(data: Iterable[object]) -> list[tuple[str, ...]]:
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
