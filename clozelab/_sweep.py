"""Sweeping a decoding setting over a set of prompts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from clozelab._model import ModelOrName, named
from clozelab._options import ComputeOptions, Files, check_options, data_files, existing, one_file, several
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.data.options import check_encoding
from core.decoding.requests import GenerateRequest
from core.decoding.strategies import OPTIONS, parse_strategy
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, Judges, Measured
from core.evaluation.ratings.study import Opened
from core.evaluation.requests import MeasureRequest
from core.evaluation.writing.names import Sweep
from core.evaluation.writing.prompt_sets import PromptSet, read_prompts
from core.evaluation.writing.requests import WriteRequest
from core.evaluation.writing.trade_off import TradeOff, TradeOffRequest
from core.jobs.errors import check_range

_IN_ROWS = ("perplexity", "chrf", "repetition", "distinct2", "self_bleu")


@dataclass(frozen=True)
class SweepPoint:
    system: str
    strategy: str
    value: float | None
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float] | None]
    texts: list[str | None]


@dataclass(frozen=True, kw_only=True, repr=False)
class Swept(Result):
    setting: str
    prompts: int
    points: list[SweepPoint]
    evaluation: Path


@explained
def sweep(
    model: ModelOrName,
    prompts: Files,
    *,
    setting: str = "temperature",
    values: Sequence[float] = (),
    strategies: Sequence[str] | None = None,
    references: Files = (),
    prefix: str = "",
    limit: int | None = None,
    max_new_tokens: int = 64,
    chat: bool = False,
    seed: int = 0,
    perplexity_model: ModelOrName | None = None,
    after_input: bool = True,
    encoding: str | None = None,
    **options: Unpack[ComputeOptions],
) -> Swept:
    """Measure quality against diversity as one decoding setting varies over a set of prompts."""
    check_options(options, ComputeOptions)
    check_encoding(encoding)
    check_range("The limit", 1 if limit is None else limit, 1, 10**9)
    (name, compute), runner = named(model, options), Runner()
    swept = Sweep(setting, tuple(values))
    given = several(strategies or OPTIONS[setting].methods[0])
    parsed = tuple(replace(each, model=each.model or name) for each in map(parse_strategy, given))
    swept.systems(parsed)  # so that a bad value is refused before any download
    settings = GenerateRequest(name, prefix, parsed, max_new_tokens, seed=seed, compute=compute, chat=chat)
    beside = existing(references)
    files = (
        [one_file(prompts, "files of references match it line by line")] if beside else data_files(prompts)
    )
    sets = [runner.last(read_prompts(path, beside, encoding), PromptSet) for path in files]
    found = PromptSet(
        " and ".join(each.name for each in sets), [item for each in sets for item in each.items]
    )
    judge = named(perplexity_model or DEFAULT_JUDGES["perplexity"], {})[0]
    for needed in dict.fromkeys([*settings.models, *(each.draft for each in parsed if each.draft), judge]):
        runner.fetch(needed, compute.precision)
    opened = runner.last(WriteRequest(found, settings, limit, swept).run(), Opened)
    judges = Judges(perplexity=judge, given_input=after_input, compute=compute)
    measured = runner.every(MeasureRequest(opened.comparison, judges).run(), Measured)
    trade_off = runner.last(TradeOffRequest(opened.comparison, tuple(measured), judges).run(), TradeOff)
    points = [
        SweepPoint(
            each.system,
            each.curve,
            each.value,
            {key: estimate.value for key, estimate in each.estimates.items()},
            {key: estimate.interval for key, estimate in each.estimates.items()},
            list(each.texts),
        )
        for each in trade_off.points
    ]
    rows = [
        {"strategy": each.strategy, setting: each.value}
        | {key: each.metrics[key] for key in _IN_ROWS if key in each.metrics}
        for each in points
    ]
    count = len(opened.comparison.items)
    return runner.finished(
        Swept(setting=setting, prompts=count, points=points, evaluation=opened.study.path, rows=rows)
    )
