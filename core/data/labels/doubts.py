"""Classes that are probably not meant as classes: marks for no label, and misspellings."""

import re
from collections.abc import Iterator, Mapping

from core.data.labels.names import label_key
from core.jobs.events import Job, Notice, Steps
from core.jobs.mentions import hint
from core.jobs.wording import listed

_NO_LABEL = re.compile(r"n/?a|null|\?+|-+|unsup|unlabell?ed")
_LONGEST_COMPARED = 60  # characters


def report_doubts(name: str, counts: Mapping[str, int]) -> Job:
    marks = [label for label in counts if _NO_LABEL.fullmatch(label.casefold())] + _lone_negative(counts)
    if marks:
        yield Notice(
            f"{name}: {listed(marks)} is read as a class, in {sum(counts[each] for each in marks):,} of the "
            f"rows. If it means no label, leave those out{hint('skip_label', marks[0])}."
        )
    near = yield from report_near_matches(name, counts, "classes")
    rows = sum(counts.values())
    lone = [
        label for label, count in counts.items() if count == 1 and label not in near and label not in marks
    ]
    if lone and rows >= 10 and len(lone) <= rows / 2:
        yield Notice(f"{name}: only one row has the label {listed(lone)}. Is it a typo, or a total?")


def report_near_matches(name: str, counts: Mapping[str, int], kind: str) -> Steps[set[str]]:
    """Returns the rarer spelling of each pair."""
    near = dict(_near_matches(counts))
    if near:
        pairs = (
            f"“{rare}” ({counts[rare]:,}) and “{usual}” ({counts[usual]:,})" for rare, usual in near.items()
        )
        yield Notice(
            f"{name}: these are read as different {kind}, though they are spelled almost alike: "
            f"{listed(pairs, 3)}. If they are one, mend the file."
        )
    return set(near)


def _lone_negative(counts: Mapping[str, int]) -> list[str]:
    """Data sets mark a missing label with -1. In a scale such as -1, 0, 1 it is a class like the others."""
    negative = [label for label in counts if re.fullmatch(r"-\d+", label)]
    if len(negative) != 1 or len(counts) < 3:
        return []
    others = [count for label, count in counts.items() if label != negative[0]]
    is_scale = set(counts) == {"-1", "0", "1"} and counts["-1"] >= min(others) / 2
    return [] if is_scale else negative


def _near_matches(counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """A rare label and a commoner one that differ by punctuation, or by one letter."""
    commonest: dict[str, str] = {}  # by each way to leave out a letter, so that no two labels are compared
    for label in sorted(counts, key=lambda each: -counts[each]):
        core = re.sub(r"(?<!\d)[\W_]+|[\W_]+$", "", label_key(label)) if not label.startswith("-") else label
        letters = (
            [at for at, each in enumerate(core) if each.isalpha()]
            if 4 < len(core) < _LONGEST_COMPARED
            else []
        )
        keys = [core, *(core[:at] + core[at + 1 :] for at in letters)]
        for key in keys:
            usual = commonest.get(key)
            if usual and core and counts[label] * (2 if key == core else 4) <= counts[usual]:
                yield label, usual
                break
        for key in keys:
            commonest.setdefault(key, label)
