"""Cheap baselines, to see what is good enough before fine-tuning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from clozelab._model import ModelOrName, named
from clozelab._options import File, Files, path_of
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from clozelab._splitting import SplitOptions, split_request
from core.baselines.results import SENTENCE_MODEL, CurvePoint, Ladder, Rung
from core.baselines.wording import rung_cells, rung_headings
from core.storage.runs import check_run_target
from core.training.requests import BaselinesRequest


@dataclass(frozen=True)
class Baseline(Rung):
    checkpoint: Path | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Baselines(Result):
    training: int
    validation: int
    baselines: list[Baseline]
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
) -> Baselines:
    """Score the commonest label, a bag of words, zero-shot and frozen sentence vectors on one split."""
    runner, folder = Runner(), None if out is None else path_of(out)
    if folder:
        check_run_target(folder)
    request = split_request(model, task, train, validation, options)
    asked = BaselinesRequest(request, shots, named(run, {})[0])
    runner.fetch(request.model)
    ladder = runner.last(asked.run(), Ladder)
    assert ladder.keep_frozen
    checkpoint = runner.value(ladder.keep_frozen(folder))
    found = [
        Baseline(**vars(each), checkpoint=checkpoint if each.name == "frozen" else None)
        for each in ladder.rungs
    ]
    lines = [
        table([rung_headings(ladder), *map(rung_cells, ladder.rungs)]),
        f"Fitted on {ladder.training:,} examples, and scored on {ladder.validation:,}.",
        ladder.verdict,
        f"The frozen model is in {checkpoint}.",
    ]
    result = Baselines(
        training=ladder.training,
        validation=ladder.validation,
        baselines=found,
        curve=list(ladder.curve),
        rows=[
            {"name": each.name, **each.metrics, "seconds": each.seconds, "bytes": each.bytes}
            for each in found
        ],
        _text="\n".join(filter(None, lines)),
    )
    return runner.finished(result)
