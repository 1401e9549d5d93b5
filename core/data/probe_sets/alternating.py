"""Minimal pairs whose two sentences stand on alternate lines."""

from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest

from core.data.probe_sets.items import ALTERNATIONS, Item, SetKind
from core.jobs.errors import ClozelabError
from core.jobs.mentions import hint


def paired(found: Iterable[Item | tuple[int, str]], name: str, alternate: str) -> Iterator[Item]:
    """No line is skipped, since that would put every later sentence in the wrong pair."""
    for _, sentences in groupby((_sentence(each, name) for each in found), lambda each: each.group):
        for first, second in zip_longest(sentences, sentences):
            if second is None or first.line == second.line:
                raise ClozelabError(
                    f"{name}, line {first.line}: this sentence has no second line to make a pair with. Is a "
                    "line missing above it, or is one a template?"
                )
            good, bad = (first, second) if alternate == next(iter(ALTERNATIONS)) else (second, first)
            if good.texts[0].startswith("*"):
                raise ClozelabError(
                    f"{name}, line {good.line}: a star marks this sentence as unacceptable. Check which line "
                    f"of a pair is the acceptable one{hint('alternate')}."
                )
            yield first._replace(texts=(good.texts[0], bad.texts[0].removeprefix("*").lstrip()))


def _sentence(found: Item | tuple[int, str], name: str) -> Item:
    if isinstance(found, Item) and found.kind is SetKind.SENTENCES and not found.words:
        return found
    line = found.line if isinstance(found, Item) else found[0]
    raise ClozelabError(
        f"{name}, line {line}: pairs on alternate lines need one plain sentence on each line."
    )
