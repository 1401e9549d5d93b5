"""Finding causes inside a model: patching, and removing each head."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from clozelab._model import ModelOrName, opened
from clozelab._options import ComputeOptions, Files, check_options, one_of, units_of
from clozelab._probe import SetOptions, read_probe_set
from clozelab._result import Result, Rows, table
from clozelab._running import Runner, explained
from core.interpret.causes.results import PATCH_SITES, EffectMap, HeadsRanked, Patched, SetScore
from core.interpret.causes.wording import describe_patching, describe_ranking, ranked_cells
from core.models.units import COUNTING
from core.probing.sets.results import FILLS, SCORINGS

_LISTED = 5


@dataclass(frozen=True, kw_only=True, repr=False)
class _Mapped(Result):
    """A list for each layer. Only an encoder-decoder has the last two: `effects` is then its encoder's."""

    effects: list[list[float]]
    decoder_effects: list[list[float]] | None = None
    cross_effects: list[list[float]] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Patching(_Mapped):
    clean: float
    corrupt: float
    site: str
    answer: str  # as the model spells them there
    foil: str
    tokens: list[str] | None  # the columns, if they are positions
    seconds: float


@explained
def patch(
    model: ModelOrName,
    *,
    clean: str,
    corrupt: str,
    answer: str,
    foil: str,
    site: str = "heads",
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> Patching:
    """Find the activations that carry the difference between a clean and a corrupted text."""
    check_options(options, ComputeOptions)
    runner, where = Runner(), one_of("site", site, PATCH_SITES)
    loaded = opened(model, options, runner, ablate)
    from core.interpret.causes import patching

    found = runner.last(patching.patch(loaded, clean, corrupt, answer, foil, where), Patched)
    of_heads = where == "heads"
    result = Patching(
        clean=found.clean,
        corrupt=found.corrupt,
        site=where,
        answer=found.tokens[0],
        foil=found.tokens[1],
        tokens=None if of_heads else list(found.maps[0].columns),
        seconds=found.seconds,
        rows=_rows(found.maps, of_heads=of_heads),
        _text=_shown(found.maps, describe_patching(found), of_heads=of_heads),
        **_effects(found.maps),
    )
    return runner.finished(result)


@dataclass(frozen=True)
class Score:
    margin: float
    accuracy: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class HeadRanking(_Mapped):
    kind: str
    halves: list[int]
    chosen: list[str]
    intact: Score
    without: Score
    controls: list[Score]
    as_harmful: int
    seconds: float


@explained
def rank_heads(
    model: ModelOrName,
    files: Files,
    *,
    heads: int = 5,
    items: int = 40,
    ablation: str = "zero",
    scoring: str = "word-l2r",
    seed: int = 0,
    ablate: Sequence[str] = (),
    **options: Unpack[SetOptions],
) -> HeadRanking:
    """Remove each head on half of a test set, and test the most harmful ones on the other half."""
    runner, fill, method = Runner(), one_of("ablation", ablation, FILLS), one_of("scoring", scoring, SCORINGS)
    off, probe_set = units_of(ablate), read_probe_set(files, options, runner)
    loaded = opened(model, options, runner)
    from core.interpret.causes import head_ranking

    started = time.perf_counter()
    found = runner.last(
        head_ranking.rank_heads(loaded, probe_set, heads, items, fill, method, seed, off), HeadsRanked
    )
    assert found.intact
    assert found.without
    result = HeadRanking(
        kind=found.kind.value,
        halves=list(found.halves),
        chosen=list(map(str, found.chosen)),
        intact=_score(found.intact),
        without=_score(found.without),
        controls=list(map(_score, found.controls)),
        as_harmful=found.as_harmful,
        seconds=time.perf_counter() - started,
        rows=_rows(found.maps, of_heads=True),
        _text=_shown(found.maps, describe_ranking(found), of_heads=True),
        **_effects(found.maps),
    )
    return runner.finished(result)


def _score(score: SetScore) -> Score:
    return Score(score.margin, None if math.isnan(score.accuracy) else score.accuracy)


def _effects(maps: Sequence[EffectMap]) -> dict[str, Any]:
    return {f"{each.part}_effects".lstrip("_"): each.effects.tolist() for each in maps}


def _rows(maps: Sequence[EffectMap], *, of_heads: bool) -> Rows:
    return [
        {"part": each.title.lower(), "layer": layer + 1}
        | ({"head": column + 1} if of_heads else {"position": column + 1, "token": each.columns[column]})
        | {"effect": float(effect)}
        for each in maps
        for (layer, column), effect in np.ndenumerate(each.effects)
    ]


def _shown(maps: Sequence[EffectMap], summary: str, *, of_heads: bool) -> str:
    tables = [
        table(
            [
                (f"{each.title} layer", *each.columns),
                *((layer, *(f"{value:+.2f}" for value in row)) for layer, row in enumerate(each.effects, 1)),
            ]
        )
        for each in maps
    ]
    cells = [f"{name} ({value:+.2f})" for name, value in ranked_cells(maps, of_heads=of_heads)]
    ends = f"Highest: {', '.join(cells[: -_LISTED - 1 : -1])}.\nLowest: {', '.join(cells[:_LISTED])}."
    return "\n\n".join([*tables, "\n".join([summary, ends, COUNTING])])
