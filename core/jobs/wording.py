"""Numbers and names as they are written in messages, tables and labels."""

import math
from collections import Counter
from collections.abc import Iterable


def finite(value: float) -> float | None:
    """JSON has no NaN."""
    return value if math.isfinite(value) else None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(items: Iterable[object], most: int = 6) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def distinct_names(names: Iterable[str]) -> list[str]:
    taken, uses = dict[str, None](), Counter[str]()
    for name in names:
        distinct = name
        while distinct in taken:
            uses[name] += 1
            distinct = f"{name} ({uses[name] + 1})"
        taken[distinct] = None
    return list(taken)


def short_count(count: int) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e4, "k")):
        if count >= size:
            return f"{count / 1e3:.0f} k" if unit == "k" else f"{count / size:.1f} {unit}"
    return f"{count:,}"


def file_size(size: float) -> str:
    if size <= 999e3:
        return f"{math.ceil(size / 1e3)} kB"
    return f"{size / 1e9:.1f} GB" if size >= 999.5e6 else f"{size / 1e6:.0f} MB"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def percent(share: float) -> str:
    if share >= 0.01 or share == 0:
        return f"{share:.1%}"
    return f"{share:.2%}" if share >= 0.0001 else "<0.01%"
