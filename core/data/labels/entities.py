"""Entities in a sequence of tags, as conlleval reads them."""

import re
from collections.abc import Iterable, Sequence

_ENTITY_TAG = re.compile(r"([BIESLU])-(.+)|([BIES])")


def are_entity_tags(tags: Iterable[str]) -> bool:
    others = set(tags) - {"O"}
    return bool(others) and all(map(_ENTITY_TAG.fullmatch, others))


def entities(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """The start, end and type of each. It reads IOB1, IOB2, BIOES, BILOU, and tags that are all I-."""
    found: list[tuple[int, int, str]] = []
    open_kind: str | None = None
    for index, tag in enumerate(tags):
        parts = _ENTITY_TAG.fullmatch(tag)
        place, kind = (parts[1] or parts[3], parts[2] or "entity") if parts else ("O", None)
        if kind is not None and kind == open_kind and place in "IEL":
            found[-1] = found[-1][0], index + 1, kind
        elif kind is not None:
            found.append((index, index + 1, kind))
        open_kind = None if place in "ESLU" else kind
    return found


def as_iob2(tags: Sequence[str]) -> tuple[str, ...]:
    result = ["O"] * len(tags)
    for start, end, kind in entities(tags):
        result[start:end] = [f"B-{kind}", *[f"I-{kind}"] * (end - start - 1)]
    return tuple(result)


def tidy_tag(tag: str) -> str:
    """`b_PER` is `B-PER`, and `o` or `0` is `O`."""
    return (
        "O"
        if tag in ("o", "0")
        else re.sub(r"^([biesluBIESLU])[-_]", lambda start: f"{start[1].upper()}-", tag)
    )
