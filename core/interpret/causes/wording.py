"""What interventions found, in words, for the window and the commands alike."""

import math
from collections.abc import Sequence

import numpy as np

from core.data.probe_sets.items import SetKind
from core.interpret.causes.results import CONTROLS, FEWEST_TO_JUDGE, EffectMap, HeadsRanked, Patched, SetScore
from core.jobs.wording import counted, listed
from core.models.units import Unit

MARGINS = {
    SetKind.PAIRS: "log P(good) − log P(bad)",
    SetKind.CLOZE: "log P(answer)",
    SetKind.SENTENCES: "log P of a word",
}


def ranked_cells(maps: Sequence[EffectMap], *, of_heads: bool) -> list[tuple[str, float]]:
    """Each cell that is known, by name, from the most negative effect to the most positive."""
    cells = [
        (str(Unit(layer, column, each.part)) if of_heads else _place(each, layer, column), float(value))
        for each in maps
        for (layer, column), value in np.ndenumerate(each.effects)
        if not math.isnan(value)
    ]
    return sorted(cells, key=lambda cell: cell[1])


def _place(found: EffectMap, layer: int, column: int) -> str:
    return f"{found.part} layer {layer + 1}, token {column + 1} “{found.columns[column]}”".strip()


def describe_patching(patched: Patched) -> str:
    answer, foil = patched.answer, patched.foil
    return (
        f"logit({answer}) − logit({foil}) is {patched.clean:+.2f} on the clean text, and "
        f"{patched.corrupt:+.2f} on the corrupted one."
    )


def describe_score(score: SetScore) -> str:
    return f"{score.margin:.2f}" + ("" if score.accuracy is None else f" ({score.accuracy:.0%} right)")


def describe_ranking(ranked: HeadsRanked) -> str:
    if not (ranked.intact and ranked.without):
        return ""
    noun = ranked.kind.noun
    said = (
        f"Chosen on {counted(ranked.halves[0], noun)}: {listed(ranked.chosen, 12)}. On the other "
        f"{ranked.halves[1]:,}, the mean {MARGINS[ranked.kind]} goes from {describe_score(ranked.intact)} to "
        f"{describe_score(ranked.without)} without them."
    )
    if len(ranked.controls) < CONTROLS:
        return said
    if ranked.choices < CONTROLS:
        return (
            f"{said} The other heads allow only {counted(ranked.choices, 'choice')}, too few for a control."
        )
    if ranked.halves[1] < FEWEST_TO_JUDGE:
        return f"{said} To tell whether they matter, the other half needs {FEWEST_TO_JUDGE} or more."
    verdict = "so they are not shown to matter more than others" if ranked.as_harmful else "so they do matter"
    if ranked.without.margin >= ranked.intact.margin:
        verdict = "but removing them does no harm"
    return f"{said} Of {CONTROLS} random choices, {ranked.as_harmful or 'none'} did as much harm, {verdict}."
