"""The operation that sweeps a decoding setting over a set of prompts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from core.data.options import Encoding
from core.decoding.requests import Chat, GenerateRequest, MaxNewTokens, Strategies
from core.decoding.strategies import OPTIONS, parse_strategy
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, Judges, Measured
from core.evaluation.ratings.study import Opened
from core.evaluation.requests import MeasureRequest
from core.evaluation.writing.names import SWEPT, Sweep
from core.evaluation.writing.prompt_sets import PromptSet, read_prompts
from core.evaluation.writing.requests import WriteRequest
from core.evaluation.writing.trade_off import TradeOff, TradeOffRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, ModelNeeded, all_of, last_of
from core.jobs.options import MAX_SEED, Option
from core.jobs.requests import Operation, Result
from core.jobs.tables import Rows
from core.models.requests import ModelName
from core.storage.compute import AUTO, ComputeOptions

_IN_ROWS = ("perplexity", "chrf", "repetition", "distinct2", "self_bleu")


@dataclass(frozen=True)
class SweepPoint:
    system: str
    strategy: str
    value: float | None
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float] | None]
    texts: list[str | None]


@dataclass(frozen=True)
class Swept(Result):
    setting: str
    prompts: int
    points: list[SweepPoint]
    evaluation: Path

    @property
    def rows(self) -> Rows:
        return [
            {"strategy": each.strategy, self.setting: each.value}
            | {key: each.metrics[key] for key in _IN_ROWS if key in each.metrics}
            for each in self.points
        ]


@dataclass(frozen=True)
class SweepRequest(Operation):
    """Measure quality against diversity as one decoding setting varies over a set of prompts."""

    result = Swept
    model: ModelName
    prompts: Annotated[
        tuple[Path, ...], Option("One prompt a line, or a table.", role="prompts", is_argument=True)
    ]
    setting: Annotated[
        str, Option("Each strategy that has it is run at several values of it.", choices=SWEPT)
    ] = "temperature"
    values: Annotated[tuple[float, ...], Option("A value of the swept setting.", flag="value")] = ()
    strategies: Strategies = ()
    references: Annotated[tuple[Path, ...], Option("One text a line.", role="lines")] = ()
    prefix: Annotated[str, Option("Goes before every prompt. T5 needs its task named.", unset="none")] = ""
    limit: Annotated[
        int | None, Option("How many of the prompts to use.", 1, caption="First", unset="all")
    ] = None
    max_new_tokens: MaxNewTokens = 64
    chat: Chat = False
    seed: Annotated[
        int, Option("Each prompt is sampled with this seed plus its place in the set.", 0, MAX_SEED)
    ] = 0
    perplexity_model: Annotated[
        str | None, Option(f"By default, {DEFAULT_JUDGES['perplexity']}.", role="model")
    ] = None
    after_input: Annotated[bool, Option("Perplexity reads each prompt before its output.")] = True
    encoding: Encoding = None
    compute: ComputeOptions = AUTO

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        if values["references"] and len(values["prompts"]) > 1:
            raise ClozelabError(
                f"Give one file, and not {len(values['prompts'])}: files of references match it line by line."
            )
        names = values["strategies"] or OPTIONS[values["setting"]].methods[:1]
        values["strategies"] = tuple(map(parse_strategy, names))
        return cls(**values)

    def run(self) -> Job:
        sweep = Sweep(self.setting, self.values)
        strategies = tuple(replace(each, model=each.model or self.model) for each in self.strategies)
        sweep.systems(strategies)  # so that a bad value is refused before any download
        settings = GenerateRequest(
            self.model,
            self.prefix,
            strategies,
            self.max_new_tokens,
            seed=self.seed,
            compute=self.compute,
            chat=self.chat,
        )
        sets = []
        for path in self.prompts:
            sets.append((yield from last_of(read_prompts(path, self.references, self.encoding), PromptSet)))
        prompts = PromptSet(
            " and ".join(each.name for each in sets), [item for each in sets for item in each.items]
        )
        yield from (ModelNeeded(name, self.compute.precision) for name in settings.models)
        judges = Judges(
            perplexity=self.perplexity_model or "", given_input=self.after_input, compute=self.compute
        )
        judges = yield from judges.ready_for(["perplexity"])
        opened = yield from last_of(WriteRequest(prompts, settings, self.limit, sweep).run(), Opened)
        measured = yield from all_of(MeasureRequest(opened.comparison, judges).run(), Measured)
        found = yield from last_of(
            TradeOffRequest(opened.comparison, tuple(measured), judges).run(), TradeOff
        )
        points = [
            SweepPoint(
                each.system,
                each.curve,
                each.value,
                {key: estimate.value for key, estimate in each.estimates.items()},
                {key: estimate.interval for key, estimate in each.estimates.items()},
                list(each.texts),
            )
            for each in found.points
        ]
        yield Swept(self.setting, len(opened.comparison.items), points, opened.study.path)
