"""The jobs that run a trained model over a file: to score it, or to write its predictions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.data.examples import Example, LabelledData
from core.data.files.sources import files_of, source_checksum, source_name
from core.data.files.writing import check_table_target, write_table
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Steps
from core.storage.runs import RECORD, Run
from core.tasks.registry import open_task
from core.tasks.requests import Evaluated, EvaluateRequest, Outcome, Predicted, PredictRequest
from core.tasks.specs import TASKS
from core.tasks.task import Scores, score_all


def evaluate(request: EvaluateRequest) -> Job:
    data = yield from _read(request, labelled=True)
    examples, source = (
        _unseen(request, data) if request.unseen_only else (data.examples, source_name(data.path))
    )
    if request.most and len(examples) > request.most:
        yield Notice(
            f"{request.most:,} of the {len(examples):,} examples were scored, spread evenly.", warning=False
        )
        examples = [examples[index * len(examples) // request.most] for index in range(request.most)]
    scores = yield from _score(request, examples, "Evaluating")
    yield Evaluated(len(examples), scores.loss, scores.metrics, scores.outcomes, source)


def _record(request: EvaluateRequest) -> dict[str, Any]:
    folder = Path(request.model)
    return Run.open(folder).record if (folder / RECORD).is_file() else {}


def _read(request: EvaluateRequest, *, labelled: bool) -> Steps[LabelledData]:
    """Unless told otherwise, a run reads the columns that it was trained on, if the file has them."""
    options, borrowed, form = request.reading, request.borrowed, TASKS[request.task].form
    for used in _record(request).get("data", ())[:1] if form in ("classes", "numbers", "texts") else ():
        trained = ReadOptions.of_stored(used["columns"])
        if trained.header and (*options.columns, options.pair, options.header) == (None,) * 5:
            text, pair, label = trained.columns
            options, borrowed = replace(options, text=text, pair=pair, label=label), True
        options = replace(options, whole_labels=options.whole_labels or trained.whole_labels)
    return (yield from read_examples(request.data, options, form, labelled=labelled, borrowed=borrowed))


def _unseen(request: EvaluateRequest, data: LabelledData) -> tuple[Sequence[Example], str]:
    name, record = source_name(data.path), _record(request)
    used = record.get("data", ())
    if not used or used[0].get("sha256") != source_checksum(data.path):
        edited = used and Path(used[0]["file"]).name == data.path.name
        return data.examples, f"{name}, another version of which it was trained on" if edited else name
    settings = record["settings"]
    held = (
        hold_out(data.examples, settings["validation_share"], settings["seed"], data.form)[1]
        if len(used) == 1
        else []
    )
    return (
        (held, f"the held-out part of {name}")
        if held
        else (data.examples, f"{name}, which it was trained on")
    )


def _score(request: EvaluateRequest, examples: Sequence[Example], label: str) -> Steps[Scores]:
    task, options = yield from open_task(request.task, request.model, request.compute, request.prefix)
    items = yield from task.encode(examples, options, source_name(request.data))
    scores = yield from score_all(task, examples, items, label)
    if not math.isfinite(scores.loss):
        raise task.model.damaged()
    return scores


def predict_file(request: PredictRequest) -> Job:
    check_table_target(request.out)
    if any(request.out.resolve() == path.resolve() for path in files_of(request.data)):
        raise ClozelabError(
            f"The predictions would overwrite {request.out.name}. Choose another file for them."
        )
    form = TASKS[request.task].form
    data = yield from _read(request, labelled=False)
    unlabelled = [each._replace(label="") for each in data.examples]
    if form == "plain":
        # Each text is scored by itself here, and not run together with its neighbours.
        outcomes = []
        for example in unlabelled:
            scores = yield from _score(request, [example], "Predicting")
            outcomes.append(Outcome(example, f"{scores.metrics['perplexity']:.6g}"))
    else:
        outcomes = list((yield from _score(request, unlabelled, "Predicting")).outcomes)

    added = ["prediction", *(["confidence"] if any(each.confidence for each in outcomes) else [])]
    added += ["entities"] if form == "tags" else ["labels"] * (outcomes[0].labels is not None)
    if data.table:
        # Every row and column of the input is kept, so that the two files line up.
        by_line = {each.example.line: each for each in outcomes}
        names, rows = list(data.table.names), [(row.cells, by_line.get(row.line)) for row in data.table.rows]
    else:
        names, rows = ["text"], [([each.example.text], each) for each in outcomes]
    headings = [f"{name}_new" if name in names else name for name in added]
    write_table(
        request.out,
        names + headings,
        ([*cells, *(_cell(each, name) for name in added)] for cells, each in rows),
    )
    yield Predicted(len(outcomes), request.out)


def _cell(outcome: Outcome | None, name: str) -> str | float:
    if outcome is None:
        return ""
    if name == "entities":
        return "; ".join(f"{outcome.example.text[start:end]} ({kind})" for start, end, kind in outcome.spans)
    if name == "labels":
        return "|".join(outcome.labels or ())
    if name == "confidence":
        return "" if outcome.confidence is None else round(outcome.confidence, 6)
    return outcome.predicted
