"""Timing contestants in turn, so that whatever disturbs the machine disturbs them alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeAlias

Samples: TypeAlias = Sequence[float]


@dataclass(frozen=True)
class Options:
    rounds: int = 3
    device: str = "cpu"
    random: bool = False  # weights of the real shapes and made-up text, for a machine with no network


def race(
    contestants: Mapping[str, Callable[[], object]], options: Options, rounds: int | None = None
) -> dict[str, Samples]:
    """Each one's seconds in each round. Warm them up first."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds or options.rounds):
        for name, work in contestants.items():
            started = time.perf_counter()
            work()
            if options.device == "cuda":
                import torch

                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - started)
    return dict(seconds)


def _spread(samples: Samples, unit: str) -> str:
    ends = f" ({min(samples):.3g}–{max(samples):.3g})" if len(samples) > 1 else ""
    return f"{median(samples):.3g}{unit}{ends}"


def report(
    work: str, peer: str, ours: Samples, theirs: Samples, least: float | None, unit: str = " s"
) -> None:
    """One row of a Markdown table. The ratio is the peer's time over ours, round by round."""
    ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
    verdict = "" if least is None else f"{least:.3g}×" + ", missed" * (median(ratios) < least)
    print(
        f"| {work} | {_spread(ours, unit)} | {peer} | {_spread(theirs, unit)} | {_spread(ratios, '×')} | "
        f"{verdict} |",
        flush=True,
    )


def remark(text: str) -> None:
    print(f"| {text} | | | | | |", flush=True)
