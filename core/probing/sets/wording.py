"""A test set's results in words, for the window and the commands alike."""

import math
from collections.abc import Iterator

from core.data.probe_sets.items import SetKind
from core.jobs.wording import counted
from core.probing.sets.results import Estimate
from core.probing.sets.tally import Tally

MEASURES = {
    SetKind.PAIRS: "Accuracy (%)",
    SetKind.CLOZE: "Precision at 1 (%)",
    SetKind.SENTENCES: "Bits a word",
}


def in_shown_units(kind: SetKind, estimate: Estimate) -> tuple[float, float, float]:
    factor = 1 if kind is SetKind.SENTENCES else 100
    return estimate.value * factor, estimate.low * factor, estimate.high * factor


def describe_estimate(kind: SetKind, estimate: Estimate, *, brief: bool = False) -> str:
    value, low, high = in_shown_units(kind, estimate)
    unit = " bits" if kind is SetKind.SENTENCES else "%"
    interval = "" if brief or math.isnan(low) else f" ({low:.1f}–{high:.1f})"
    return f"{value:.1f}{unit}{interval}" if estimate.items else "–"


def describe_tally(tally: Tally) -> Iterator[str]:
    """What the estimates leave out."""
    if tally.ties:
        yield f"{tally.name}: {counted(tally.ties, 'tie')}, counted as wrong."
    at_10, reciprocal = tally.ranking()
    if not math.isnan(at_10):
        yield f"{tally.name}: precision at 10 is {at_10:.1%}, and the mean reciprocal rank {reciprocal:.3f}."
    if len(longer := tally.longer_answers):
        yield (
            f"{tally.name}, apart: {counted(len(longer), 'item')} with only answers of several pieces, at a "
            f"mean log-probability of {longer.mean():.2f}."
        )


def describe_test(first: Tally, second: Tally) -> str:
    test = first.against(second)
    better = first if test.only_first > test.only_second else second
    verdict = f"{better.name} does better" if test.p < 0.05 else "no clear difference"
    p = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.2g}"
    verb = "is" if test.only_first == 1 else "are"
    return (
        f"Of {counted(test.items, 'item')}, {test.only_first:,} {verb} right only for {first.name}, "
        f"and {test.only_second:,} only for {second.name}: {verdict} (McNemar's test, {p})."
    )
