"""Generating text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Unpack

from clozelab._model import ModelOrName, named, opened
from clozelab._options import (
    ComputeOptions,
    check_options,
    several,
    units_of,
)
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.decoding.results import Generated
from core.decoding.strategies import DEFAULT_STRATEGIES, Prompt, parse_strategy
from core.jobs.errors import MAX_SEED, check_range
from core.jobs.wording import counted
from core.models.units import in_order


@dataclass(frozen=True)
class Continuation:
    strategy: str
    text: str
    ids: list[int]
    log_probability: float
    ending: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Continuations(Result):
    results: list[Continuation]
    seconds: float


@explained
def generate(
    model: ModelOrName,
    prompt: str,
    *,
    strategies: Sequence[str] | None = None,
    max_new_tokens: int = 64,
    min_new_tokens: int = 0,
    chat: bool = False,
    system: str = "",
    seed: int = 0,
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> Continuations:
    """Continue a prompt under several decoding strategies at once."""
    check_options(options, ComputeOptions)
    check_range("The seed", seed, 0, MAX_SEED)
    names, runner = several(strategies or DEFAULT_STRATEGIES), Runner()
    units = units_of(ablate)
    parsed = [replace(each, ablate=in_order(each.ablate + units)) for each in map(parse_strategy, names)]
    asked = Prompt(prompt, max_new_tokens, min_new_tokens, chat or bool(system), system)
    compute = asdict(named(model, options)[1])
    models = [opened(strategy.model or model, compute, runner) for strategy in parsed]
    from core.decoding import generate as decoding

    generated = runner.last(decoding.generate(models, asked, parsed, seed), Generated)
    offered = any(column.offers_chat for column in generated.columns)
    if offered and not asked.chat:
        runner.say(
            "The prompt is continued as plain text. Add --chat to put it in the model's chat template."
        )
    elif asked.chat and not offered:
        runner.say("The model has no chat template, so the prompt is used as it is.")
    results = [
        Continuation(name, column.text, list(column.ids), column.log_probability, column.ending)
        for name, column in zip(names, generated.columns, strict=True)
    ]
    shown = "\n\n".join(
        f"── {each.strategy} ({counted(len(each.ids), 'token')}, "
        f"log-probability {each.log_probability:.2f})\n" + each.text
        for each in results
    )
    rows = [{name: value for name, value in asdict(each).items() if name != "ids"} for each in results]
    return runner.finished(Continuations(results=results, seconds=generated.seconds, rows=rows, _text=shown))
