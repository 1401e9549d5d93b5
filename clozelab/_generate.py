"""Generating text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, Unpack

from clozelab._model import ModelOrName, compute_for, opened
from clozelab._options import (
    ComputeOptions,
    check_options,
    several,
    units_of,
)
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.decoding.results import Compared, Generated
from core.decoding.strategies import DEFAULT_STRATEGIES, NEWER_STRATEGIES, Prompt, parse_strategy
from core.decoding.trace import Reasons
from core.jobs.errors import MAX_SEED, ClozelabError, check_range
from core.jobs.wording import counted
from core.models.units import in_order


@dataclass(frozen=True)
class Continuation:
    strategy: str
    text: str
    ids: list[int]
    log_probability: float
    ending: str | None
    reasons: dict[str, Any]


@dataclass(frozen=True, kw_only=True, repr=False)
class Continuations(Result):
    results: list[Continuation]
    seconds: float


def _plain(reasons: Reasons) -> dict[str, Any]:
    found = {
        "contrasts": [[each._asdict() for each in step] for step in reasons.contrasts],
        "drafts": [each._asdict() for each in reasons.drafts],
        "alternatives": [each._asdict() for each in reasons.alternatives],
    }
    return {name: own for name, own in found.items() if own}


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
    compute = asdict(compute_for(model, options))
    models = [opened(strategy.model or model, compute, runner) for strategy in parsed]
    drafts = {each.draft: opened(each.draft, compute, runner) for each in parsed if each.draft}
    from core.decoding import generate as decoding

    generated = runner.last(decoding.generate(models, asked, parsed, seed, drafts=drafts), Generated)
    offered = any(column.offers_chat for column in generated.columns)
    if offered and not asked.chat:
        runner.say(
            "The prompt is continued as plain text. Add --chat to put it in the model's chat template."
        )
    elif asked.chat and not offered:
        runner.say("The model has no chat template, so the prompt is used as it is.")
    results = [
        Continuation(
            name, column.text, list(column.ids), column.log_probability, column.ending, _plain(column.reasons)
        )
        for name, column in zip(names, generated.columns, strict=True)
    ]
    shown = "\n\n".join(
        f"── {each.strategy} ({counted(len(each.ids), 'token')}, "
        f"log-probability {each.log_probability:.2f})\n" + each.text
        for each in results
    )
    rows = [
        {name: value for name, value in asdict(each).items() if name not in ("ids", "reasons")}
        for each in results
    ]
    return runner.finished(Continuations(results=results, seconds=generated.seconds, rows=rows, _text=shown))


@dataclass(frozen=True)
class Band:
    first: int
    last: int
    token: str
    probability: float


@dataclass(frozen=True)
class Truncation:
    strategy: str
    kept: int
    mass: float
    counts: list[int]
    chances: list[float] | None


@dataclass(frozen=True, kw_only=True, repr=False)
class NextToken(Result):
    bands: list[Band]
    strategies: list[Truncation]


@explained
def next_token(
    model: ModelOrName,
    prompt: str,
    *,
    strategies: Sequence[str] | None = None,
    chat: bool = False,
    system: str = "",
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> NextToken:
    """Show what each decoding strategy keeps of the next token's distribution."""
    check_options(options, ComputeOptions)
    names, runner = several(strategies or (*DEFAULT_STRATEGIES, *NEWER_STRATEGIES)), Runner()
    parsed = list(map(parse_strategy, names))
    if any(each.model or each.ablate or each.draft for each in parsed):
        raise ClozelabError(
            "The strategies share one distribution here, so leave out model=, ablate= and draft=."
        )
    loaded = opened(model, options, runner, ablate)
    from core.decoding.inspection import compare_step

    found = runner.last(
        compare_step(loaded, Prompt(prompt, 2, chat=chat or bool(system), system=system), parsed), Compared
    )
    bands = [
        Band(start + 1, end, label, mass)
        for (start, end), label, mass in zip(pairwise(found.edges), found.labels, found.masses, strict=True)
    ]
    kept = [
        Truncation(
            name, each.count, each.mass, list(each.counts), list(each.chances) if each.chances else None
        )
        for name, each in zip(names, found.kept, strict=True)
    ]
    rows = [{"strategy": each.strategy, "kept": each.kept, "mass": each.mass} for each in kept]
    return runner.finished(NextToken(bands=bands, strategies=kept, rows=rows))
