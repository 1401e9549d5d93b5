"""Cheap baselines, to see what is good enough before fine-tuning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from clozelab._model import ModelOrName, named
from clozelab._options import File, Files, path_of
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from clozelab._splitting import SplitOptions, split_request
from core.baselines.results import SENTENCE_MODEL, Baseline, Baselines, CurvePoint
from core.baselines.wording import baseline_cells, baseline_headings
from core.storage.runs import check_run_target
from core.training.requests import BaselinesRequest


@dataclass(frozen=True)
class SavedBaseline(Baseline):
    checkpoint: Path | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class BaselinesResult(Result):
    training: int
    validation: int
    baselines: list[SavedBaseline]
    curve: list[CurvePoint]


@explained
def baselines(
    *,
    task: str,
    train: Files,
    validation: Files = (),
    model: ModelOrName = SENTENCE_MODEL,
    shots: int | None = None,
    run: ModelOrName = "",
    out: File | None = None,
    **options: Unpack[SplitOptions],
) -> BaselinesResult:
    """Score the commonest label, a bag of words, zero-shot and frozen sentence vectors on one split."""
    runner, folder = Runner(), None if out is None else path_of(out)
    if folder:
        check_run_target(folder)
    request = split_request(model, task, train, validation, options)
    asked = BaselinesRequest(request, shots, named(run, {})[0])
    runner.fetch(request.model)
    baselines = runner.last(asked.run(), Baselines)
    assert baselines.keep_frozen
    checkpoint = runner.value(baselines.keep_frozen(folder))
    found = [
        SavedBaseline(**vars(each), checkpoint=checkpoint if each.name == "frozen" else None)
        for each in baselines.scored
    ]
    lines = [
        table([baseline_headings(baselines), *map(baseline_cells, baselines.scored)]),
        f"Fitted on {baselines.training:,} examples, and scored on {baselines.validation:,}.",
        baselines.verdict,
        f"The frozen model is in {checkpoint}.",
    ]
    result = BaselinesResult(
        training=baselines.training,
        validation=baselines.validation,
        baselines=found,
        curve=list(baselines.curve),
        rows=[
            {"name": each.name, **each.metrics, "seconds": each.seconds, "bytes": each.bytes}
            for each in found
        ],
        _text="\n".join(filter(None, lines)),
    )
    return runner.finished(result)
