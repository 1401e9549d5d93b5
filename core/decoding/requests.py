"""What can be asked of text generation."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import TYPE_CHECKING

from core.decoding.own_settings import resolved
from core.decoding.results import Continuation, Generated, Sampled, SampleSet, StepScores
from core.decoding.strategies import DEFAULT_STRATEGIES, Prompt, Strategy
from core.jobs.errors import MAX_SEED, ClozelabError, check_range
from core.jobs.events import Job, Notice, Progress, Steps, quietly
from core.models.requests import open_model
from core.storage.compute import AUTO, Compute

if TYPE_CHECKING:
    from core.models.model import Model


@dataclass(frozen=True)
class GenerateRequest:
    model: str
    prompt: str
    strategies: tuple[Strategy, ...] = DEFAULT_STRATEGIES
    max_new_tokens: int = 64
    min_new_tokens: int = 0
    seed: int = 0
    compute: Compute = AUTO
    chat: bool = False
    system: str = ""
    trees: bool = False
    lenient: bool = False  # a column whose model cannot be used says so, and the others go on

    def __post_init__(self) -> None:
        self.as_prompt()
        check_range("The seed", self.seed, 0, MAX_SEED)

    def as_prompt(self) -> Prompt:
        return Prompt(self.prompt, self.max_new_tokens, self.min_new_tokens, self.chat, self.system)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(strategy.model or self.model for strategy in self.strategies))

    def open(self, strategy: Strategy) -> Steps["Model"]:
        return open_model(strategy.model or self.model, self.compute)

    def open_drafts(self, *strategies: Strategy) -> Steps[dict[str, "Model"]]:
        drafts = {}
        for name in filter(None, (strategy.draft for strategy in strategies)):
            drafts[name] = yield from open_model(name, self.compute)
        return drafts

    def open_column(self) -> Steps[tuple["Model", Prompt, Strategy]]:
        """Of a request with one strategy."""
        (strategy, *_) = self.strategies
        model = yield from open_model(strategy.model or self.model, self.compute, strategy.ablate)
        return model, self.as_prompt(), resolved(strategy, model.config.decoding, model.name)

    def run(self) -> Job:
        from core.decoding.generate import generate
        from core.decoding.prompts import check_draft, encode_prompt
        from core.models.ablation import ablated

        # A fault of the only model is the job's. Any other is one column's.
        differs = (
            each.ablate or each.draft or each.require or each.groups > 1 or each.method == "contrastive"
            for each in self.strategies
        )
        prompt, lenient = self.as_prompt(), self.lenient and (len(self.models) > 1 or any(differs))
        drafts: dict[str, Model] = {}
        models, strategies, failed = [], [], {}
        for index, strategy in enumerate(self.strategies):
            try:
                model = yield from self.open(strategy)
                drafts |= yield from self.open_drafts(strategy)
                if lenient:
                    ablated(model, strategy.ablate)
                    encoded = yield from quietly(encode_prompt(model, prompt, strategy))
                    if strategy.draft:
                        check_draft(model, drafts[strategy.draft], encoded)
            except ClozelabError as error:
                if not lenient:
                    raise
                yield Notice(str(error))
                failed[index] = Continuation((), (), (), (), None, None, False, problem=str(error))
            else:
                models.append(model)
                strategies.append(strategy)
        if not strategies:
            yield Generated(tuple(failed.values()), 0.0)
            return
        for event in generate(models, prompt, strategies, self.seed, trees=self.trees, drafts=drafts):
            if failed and isinstance(event, Generated):
                written = iter(event.columns)
                columns = (failed.get(index) or next(written) for index in range(len(self.strategies)))
                event = replace(event, columns=tuple(columns))
            yield event


@dataclass(frozen=True)
class ScoreRequest:
    column: GenerateRequest
    text: str

    def run(self) -> Job:
        from core.decoding.scoring import score_text

        yield from score_text(*(yield from self.column.open_column()), self.text)


@dataclass(frozen=True)
class StepRequest:
    column: GenerateRequest
    written: tuple[int, ...]

    def run(self) -> Job:
        from core.decoding.inspection import score_step

        yield from score_step(*(yield from self.column.open_column()), self.written)


@dataclass(frozen=True)
class CompareRequest:
    column: GenerateRequest  # its model and its prompt
    written: tuple[int, ...]
    strategies: tuple[Strategy, ...]

    def run(self) -> Job:
        from core.decoding.inspection import compare_step

        model, prompt, _ = yield from self.column.open_column()
        yield from compare_step(model, prompt, self.strategies, self.written)


@dataclass(frozen=True)
class FilterRequest:
    scores: StepScores
    strategy: Strategy

    def run(self) -> Job:
        from core.decoding.inspection import apply_filters

        yield from apply_filters(self.scores, self.strategy)


@dataclass(frozen=True)
class SamplesRequest:
    columns: tuple[GenerateRequest, ...]
    count: int
    known: tuple[SampleSet | None, ...] = field(default=(), compare=False)  # need not be drawn again

    def run(self) -> Job:
        from core.decoding.samples import draw_samples

        sets: list[SampleSet] = []
        for column, found in zip_longest(self.columns, self.known):
            if not found:
                progress = Progress("Drawing samples", len(sets) * self.count, len(self.columns) * self.count)
                model, prompt, strategy = yield from column.open_column()
                drafts = yield from column.open_drafts(strategy)
                found = yield from draw_samples(
                    model, prompt, strategy, column.seed, self.count, progress, drafts
                )
            sets.append(found)
            yield Sampled(tuple(sets))
