"""The labels in a cell, and telling when a file gives several to a text."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from core.data.files.cells import cell_of, structure_of
from core.data.labels.names import label_key

_JOINERS = "|;,#"  # doccano's is the last
_HOLDERS = ("choices", "taxonomy", "rating", "number", "label", "name")  # where an object has its label


def labels_in(cell: str) -> list[str] | None:
    """`good`, `["good"]` and `{"choices": ["good"]}` are one label. None if the cell holds something else."""
    value = structure_of(cell)
    if value is None:
        return [str(cell)] if cell else []
    found = _unpacked(value)
    return found and list(dict.fromkeys(filter(None, found)))


def _unpacked(value: Any, depth: int = 0) -> list[str] | None:
    if isinstance(value, dict):
        key = next((key for key in _HOLDERS if key in value), None)
        if key == "taxonomy" and isinstance(value[key], list):  # paths from the root of a tree
            return [" / ".join(map(str, path)) for path in value[key] if isinstance(path, list)]
        is_span = any(str(name).startswith(("start", "begin")) for name in value)
        return None if key is None or is_span or depth > 1 else _unpacked(value[key], depth + 1)
    if not isinstance(value, list):
        return [str(cell_of(value))]
    parts = [None if isinstance(each, list) else _unpacked(each, depth) for each in value]
    return None if None in parts else [label for part in parts for label in part or ()]


def joined_label(labels: Collection[str]) -> str | None:
    """One that is made of others, as `price|quality` is. In `food#price` each part keeps its place."""
    for joiner in _JOINERS:
        split = {label: _parts(label, joiner) for label in labels}
        places, uses = defaultdict[str, set[int]](set), defaultdict[str, int](int)
        for parts in split.values():
            for place, part in enumerate(parts):
                places[part].add(place if len(parts) > 1 else -1)
                uses[part] += 1
        uneven = len(set(map(len, split.values()))) > 1
        for label, parts in split.items():
            if len(parts) < 2:
                continue
            moves = any(len(places[part]) > 1 for part in parts)
            # A comma is also punctuation, so there every part must come again in another label.
            if (moves and all(uses[part] > 1 for part in parts)) if joiner == "," else (moves or uneven):
                return label
    # A space joins labels only if each word is also a label by itself.
    keys = set(map(label_key, labels))
    return next(
        (each for each in labels if " " in each and keys.issuperset(map(label_key, each.split()))), None
    )


def joiner_of(cells: Collection[str]) -> str:
    """What divides the labels in cells that are known to hold several; or nothing."""
    for joiner in _JOINERS[:-1]:
        if any(len(split_label(cell, joiner)) > 1 for cell in cells):
            return joiner
    joined = joined_label(cells)  # the other marks are also used within a label
    return "" if joined is None else "#" if "#" in joined else " "


def split_label(label: str, joiner: str) -> list[str]:
    parts = [part.strip() for part in label.strip("[]{}").split(joiner)] if joiner else [label]
    return list(filter(None, parts)) if joiner != "#" or all(parts) else [label]  # as in C#


def _parts(label: str, joiner: str) -> Sequence[str]:
    parts = [label_key(part) for part in label.strip("[]{}()").split(joiner)]
    return parts if all(parts) else [label]  # as in C#
