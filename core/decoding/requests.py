"""What can be asked of text generation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias

from core.decoding.own_settings import resolved
from core.decoding.results import Continuation, Generated, NextToken, Sampled, SampleSet, StepScores
from core.decoding.strategies import (
    DEFAULT_STRATEGIES,
    MAX_NEW_TOKENS,
    METHODS,
    NEWER_STRATEGIES,
    OPTIONS,
    Prompt,
    Strategy,
    parse_strategy,
)
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps, last_of, quietly
from core.jobs.mentions import flag
from core.jobs.options import Option, Seed
from core.jobs.requests import Operation, Request
from core.models.requests import Ablate, ModelName, open_model
from core.models.units import in_order
from core.storage.compute import AUTO, ComputeOptions

if TYPE_CHECKING:
    from core.models.model import Model


_STRATEGY = (
    "Such as sample:top-p=0.9,temperature=0.7; or own, for the model's own settings. Each also takes "
    "stop=TEXT, "
    "model=M, ablate=L.H and rules=own; a beam, require=TEXT; greedy and sample, draft=M. "
) + " ".join(
    f"{method}: {', '.join(name for name, each in OPTIONS.items() if method in each.methods)}."
    for method in METHODS
)
Strategies: TypeAlias = Annotated[
    tuple[Strategy, ...], Option(_STRATEGY, flag="strategy", given=tuple[str, ...], default=None)
]
MaxNewTokens: TypeAlias = Annotated[int, Option("The most tokens to write.", 1, MAX_NEW_TOKENS, "Tokens")]
Chat: TypeAlias = Annotated[
    bool,
    Option(
        "Put the prompt to a chat model as a message, as it was tuned to expect.", caption="Chat template"
    ),
]
_Prompt: TypeAlias = Annotated[str, Option("The text to continue.", role="text", is_argument=True)]
_System: TypeAlias = Annotated[
    str,
    Option(
        "Standing instructions. They imply the chat template.",
        caption="System message",
        role="text",
        unset="the template's own",
    ),
]
_History: TypeAlias = Annotated[
    tuple[str, ...],
    Option(
        "The earlier turns of a conversation: the user's, the assistant's, and so on. They imply the chat "
        "template.",
        caption="Earlier turns",
        role="text",
        flag="turn",
    ),
]


def _with_strategies(values: dict[str, Any], usual: Sequence[Strategy]) -> dict[str, Any]:
    names = values["strategies"] or tuple(map(str, usual))
    return values | {
        "names": names,
        "strategies": tuple(map(parse_strategy, names)),
        "chat": values["chat"] or bool(values["system"] or values["history"]),
    }


@dataclass(frozen=True)
class GenerateRequest(Operation):
    """Continue a prompt under several decoding strategies at once."""

    result = Generated
    model: ModelName
    prompt: _Prompt
    strategies: Strategies = DEFAULT_STRATEGIES
    max_new_tokens: MaxNewTokens = 64
    min_new_tokens: Annotated[int, Option("Forbid the end token until then.", 0, MAX_NEW_TOKENS)] = 0
    seed: Seed = 0
    compute: ComputeOptions = AUTO
    chat: Chat = False
    system: _System = ""
    trees: bool = False
    lenient: bool = False  # a column whose model cannot be used says so, and the others go on
    ablate: Ablate = ()  # in every column's model, besides its own
    names: tuple[str, ...] = ()  # the strategies, as the user wrote them
    history: _History = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.as_prompt()

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        return cls(**_with_strategies(values, DEFAULT_STRATEGIES))

    def as_prompt(self) -> Prompt:
        return Prompt(
            self.prompt, self.max_new_tokens, self.min_new_tokens, self.chat, self.system, self.history
        )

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
        for index, given in enumerate(self.strategies):
            strategy = replace(given, ablate=in_order(given.ablate + self.ablate))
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
        if not self.lenient:
            yield from self._explain_chat(any(model.tokenizer.chat for model in models))
        names = self.names or tuple(map(str, self.strategies))
        for event in generate(models, prompt, strategies, self.seed, trees=self.trees, drafts=drafts):
            if isinstance(event, Generated):
                written = iter(event.columns)
                columns = (failed.get(index) or next(written) for index in range(len(self.strategies)))
                event = Generated(tuple(columns), event.seconds, names)
            yield event

    def _explain_chat(self, is_offered: bool) -> Job:
        if is_offered and not self.chat:
            yield Notice(
                f"The prompt is continued as plain text. Add {flag('chat')} to put it in the model's "
                "chat template."
            )
        elif self.chat and not is_offered:
            yield Notice("The model has no chat template, so the prompt is used as it is.")


@dataclass(frozen=True)
class ScoreRequest(Request):
    column: GenerateRequest
    text: Annotated[str, Option("The continuation to score.", role="text")]

    def run(self) -> Job:
        from core.decoding.scoring import score_text

        yield from score_text(*(yield from self.column.open_column()), self.text)


@dataclass(frozen=True)
class StepRequest(Request):
    column: GenerateRequest
    written: tuple[int, ...]

    def run(self) -> Job:
        from core.decoding.inspection import score_step

        yield from score_step(*(yield from self.column.open_column()), self.written)


@dataclass(frozen=True)
class NextTokenRequest(Operation):
    """Show what each decoding strategy keeps of the next token's distribution."""

    result, ignored_flags = NextToken, ("seed",)
    model: ModelName
    prompt: _Prompt
    strategies: Strategies
    chat: Chat = False
    system: _System = ""
    ablate: Ablate = ()
    compute: ComputeOptions = AUTO
    written: tuple[int, ...] = ()  # after the prompt
    max_new_tokens: int = 2  # a long prompt is cut to leave them room
    names: tuple[str, ...] = ()
    history: _History = ()

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        request = cls(**_with_strategies(values, (*DEFAULT_STRATEGIES, *NEWER_STRATEGIES)))
        if any(each.model or each.ablate or each.draft for each in request.strategies):
            raise ClozelabError(
                "The strategies share one distribution here, so leave out model=, ablate= and draft=."
            )
        return request

    def run(self) -> Job:
        model = yield from open_model(self.model, self.compute, self.ablate)
        from core.decoding.inspection import compare_step

        prompt = Prompt(
            self.prompt, self.max_new_tokens, chat=self.chat, system=self.system, history=self.history
        )
        found = yield from last_of(compare_step(model, prompt, self.strategies, self.written), NextToken)
        yield replace(found, names=self.names or tuple(map(str, self.strategies)))


@dataclass(frozen=True)
class FilterRequest(Request):
    scores: StepScores
    strategy: Strategy

    def run(self) -> Job:
        from core.decoding.inspection import apply_filters

        yield from apply_filters(self.scores, self.strategy)


@dataclass(frozen=True)
class SamplesRequest(Request):
    columns: tuple[GenerateRequest, ...]
    count: Annotated[
        int, Option("For each column. Sample i uses the seed plus i.", 2, 500, "Samples", name="samples")
    ]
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
