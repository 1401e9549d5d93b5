"""Runs a trained model over a file: to score it, or to write its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.data.examples import Example, LabelledData
from core.data.files.cells import Cell, untrimmed
from core.data.files.sources import files_of, source_checksum, source_name
from core.data.files.table import Table
from core.data.files.writing import check_table_target, write_table
from core.data.forms.form import DataForm, Reading
from core.data.forms.labelled_text import LabelledText
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Steps
from core.jobs.mentions import flag, hint
from core.jobs.wording import counted
from core.models.model import Model
from core.models.sources.locating import record_of_run, run_of
from core.storage.runs import Run
from core.tasks.evaluated import Evaluated
from core.tasks.results import Outcome, Output, Predicted
from core.tasks.seen import not_trained_on, out_of_fold
from core.tasks.shared.whole_text import WholeText
from core.tasks.spec import TaskSpec
from core.tasks.task import trained_task


def evaluate(
    model: Model,
    spec: TaskSpec,
    reading: Reading,
    prefix: str | None = None,
    *,
    most: int | None = None,  # examples, spread evenly over the file
    unseen_only: bool = False,  # of a run's own training file, only what it held out
) -> Job:
    task, options = trained_task(model, spec, prefix)
    yield from _check_prefix(spec, prefix)
    run = run_of(model.folder)
    data = yield from read_as_trained(reading, spec.form, run.record if run else {})
    name, places = source_name(data.source), _places_in(run, data) if run and unseen_only else []
    # The first validation file chooses a run's model; or with none, examples of the training file do.
    chose_it = bool(run and min(1, len(run.record.get("data", ())) - 1) in places)
    if run and unseen_only and (stored := out_of_fold(run, data.examples)):
        assert isinstance(task, WholeText)
        scores = yield from task.judge_logits(*stored, options)
        yield Evaluated(
            len(stored[0]), scores.loss, scores.metrics, scores.outcomes, f"{name}, out of fold", True
        )
        return
    examples, source = (
        (yield from _unseen(data, spec.form, run, places)) if run and unseen_only else (data.examples, name)
    )
    if run and len(run.record.get("data", ())) == 1:  # a copy of its file has the same held-out examples
        chose_it |= len(examples) < len(data.examples) / 2
    if most and len(examples) > most:
        yield Notice(f"{most:,} of the {len(examples):,} examples were scored, spread evenly.", warning=False)
        examples = [examples[index * len(examples) // most] for index in range(most)]
    scores = yield from task.score(examples, options, name, "Evaluating")
    yield Evaluated(len(examples), scores.loss, scores.metrics, scores.outcomes, source, chose_it)


def _places_in(run: Run, data: LabelledData) -> list[int]:
    """Which of the run's files this is: 0 for the training file, and then its validation files."""
    own = source_checksum(data.source), data.found.split
    return [
        at
        for at, each in enumerate(run.record.get("data", ()))
        if (each.get("sha256"), each.get("columns", {}).get("split")) == own
    ]


def _check_prefix(spec: TaskSpec, prefix: str | None) -> Job:
    if prefix and "prefix" not in spec.settings:
        yield Notice(f"The prefix is not used, since the task {spec.name} takes none.")


def read_as_trained(reading: Reading, form: DataForm, run: Mapping[str, Any]) -> Steps[LabelledData]:
    """Unless told otherwise, a run reads the columns that it was trained on, if the file has them."""
    options, borrowed = reading.options, reading.borrowed
    for used in run.get("data", ())[:1] if isinstance(form, LabelledText) else ():
        trained = ReadOptions.of_stored(used["columns"])
        if trained.header and (*options.columns, options.pair, options.header) == (None,) * 5:
            text, pair, label = trained.columns
            options, borrowed = replace(options, text=text, pair=pair, label=label), True
        options = replace(options, whole_labels=options.whole_labels or trained.whole_labels)
    return (
        yield from read_examples(reading.source, options, form, labelled=reading.labelled, borrowed=borrowed)
    )


def _unseen(
    data: LabelledData, form: DataForm, run: Run, places: Sequence[int]
) -> Steps[tuple[Sequence[Example], str]]:
    name, used = source_name(data.source), run.record.get("data", ())
    if not used or any(places):
        return data.examples, name
    if not places or len(data.examples) != used[0]["examples"]:
        if (rest := (yield from not_trained_on(run, data.examples))) is None:
            return data.examples, f"{name}, which it may have been trained on"
        if len(rest) < len(data.examples):
            return (
                (rest, f"{name} that it was not trained on")
                if rest
                else (data.examples, f"{name}, which it was trained on")
            )
        return data.examples, name
    settings = run.record["settings"]
    held = (
        hold_out(data.examples, settings["validation_share"], settings["seed"], form)[1]
        if len(used) == 1
        else []
    )
    return (
        (held, f"the held-out part of {name}")
        if held
        else (data.examples, f"{name}, which it was trained on")
    )


def predict_file(model: Model, spec: TaskSpec, reading: Reading, prefix: str | None, output: Output) -> Job:
    out = output.file
    if out and any(out.resolve() == path.resolve() for path in files_of(reading.source)):
        raise ClozelabError(f"The predictions would overwrite {out.name}. Choose another file for them.")
    data = yield from read_as_trained(
        replace(reading, labelled=False), spec.form, record_of_run(model.folder)
    )
    yield from predict(model, spec, data.examples, prefix, output, source_name(data.source), data.table)


def predict(
    model: Model,
    spec: TaskSpec,
    examples: Sequence[Example],
    prefix: str | None,
    output: Output,
    source: str = "The input",
    table: Table | None = None,
) -> Job:
    """Every row and column of the examples' `table` is kept, so that the two line up."""
    if out := output.file:
        check_table_target(out)
        _check_not_run_data(out, record_of_run(model.folder))
    task, options = trained_task(model, spec, prefix)
    yield from _check_prefix(spec, prefix)
    outcomes = yield from task.answer(examples, options, source)
    if output.top > 1 and not outcomes[0].bars:
        raise ClozelabError(
            f"{flag('top')} works only with {flag('task', 'classification')} or multilabel. Remove it."
        )
    answers = [task.cells(each) | _top_labels(each, output.top) for each in outcomes]
    added = [name for name in answers[0] if any(each[name] is not None for each in answers)]
    if table:
        by_line = {example.line: each for example, each in zip(examples, answers, strict=True)}
        texts = {example.line: example.text for example in examples}
        names = list(table.names)
        rows = [(_as_read(row.cells, texts.get(row.line)), by_line.get(row.line, {})) for row in table.rows]
    else:
        names = ["text", *["pair"] * (examples[0].pair is not None)]
        rows = [
            ([example.text, example.pair or ""][: len(names)], each)
            for example, each in zip(examples, answers, strict=True)
        ]
    names += [f"{name}_new" if name in names else name for name in added]
    cells = [[*given, *map(each.get, added)] for given, each in rows]
    if out and (guarded := write_table(out, names, cells, guard=output.formula_guard)):
        yield Notice(
            f"{out.name}: an apostrophe was put before {counted(guarded, 'cell')} that a spreadsheet would "
            "run as a formula. To keep every cell as it was, save as .jsonl or .parquet, or switch the guard "
            f"off{hint('no_formula_guard')}."
        )
    yield Predicted(len(examples), out, names, cells, len(added))


def _check_not_run_data(out: Path, run: Mapping[str, Any]) -> None:
    tests = [{"role": "test", "file": each} for each in run.get("request", {}).get("test", ())]
    for used in (*run.get("data", ()), *tests):
        files = files_of(tuple(map(Path, (used["file"], *used.get("more_files", ())))))
        if out.exists() and any(path.exists() and out.samefile(path) for path in files):
            role = {"train": "trained", "test": "tested"}.get(used["role"], "validated")
            raise ClozelabError(
                f"The model was {role} on {out.name}. Choose another file for the predictions."
            )


def _as_read(cells: Sequence[str], text: str | None) -> list[str]:
    """If the model read a cell with the white space around it, offsets count that, so it is written too."""
    return [Cell(text, text) if text and text == untrimmed(cell) != cell else cell for cell in cells]


def _top_labels(outcome: Outcome, top: int) -> dict[str, str | float | None]:
    cells: dict[str, str | float | None] = {}
    for rank, (label, chance) in enumerate(outcome.bars[:top] if top > 1 else (), 1):
        cells |= {f"label_{rank}": label, f"probability_{rank}": round(chance, 6)}
    return cells
