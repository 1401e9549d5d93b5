"""Constrained beam search (Post and Vilar 2018): every result has the required phrases.

A phrase is improbable, so a plain beam would drop it. Here sequences are put in banks by how many of the
required tokens they have, and the banks take turns to fill the beam, the fullest first.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import zip_longest
from typing import TypeAlias

from torch import Tensor

from core.decoding.results import Ending
from core.decoding.searches.base import Hypothesis
from core.decoding.searches.beam import Beam
from core.decoding.trace import Fate, Node
from core.nn.ranking import largest
from core.text.ngrams import ngrams

Phrases: TypeAlias = tuple[tuple[int, ...], ...]


def _begun(ids: tuple[int, ...], phrase: tuple[int, ...]) -> int:
    """How many of the phrase's first tokens the sequence ends with."""
    return next((size for size in range(len(phrase) - 1, 0, -1) if ids[-size:] == phrase[:size]), 0)


def _lacking(ids: tuple[int, ...], phrases: Phrases) -> Phrases:
    return tuple(phrase for phrase in phrases if phrase not in ngrams(ids, len(phrase)))


@lru_cache(10_000)
def _needed_after(phrase: tuple[int, ...], phrases: Phrases) -> int:
    """The tokens that the other phrases add. After “red wine”, “wine glass” adds only one."""
    if not (others := _lacking(phrase, phrases)):
        return 0
    following = max(others, key=partial(_begun, phrase))
    return len(following) - _begun(phrase, following) + _needed_after(following, others)


class ConstrainedBeam(Beam):
    def _lacking(self, ids: tuple[int, ...]) -> Phrases:
        return _lacking(ids, self.prompt.required)

    def _still_needed(self, ids: tuple[int, ...]) -> int:
        """The fewest tokens that would complete all the required phrases."""
        lacking = self._lacking(ids)
        return min(
            (len(each) - _begun(ids, each) + _needed_after(each, lacking) for each in lacking), default=0
        )

    def _places(self, totals: Tensor, running: Sequence[Hypothesis], count: int) -> list[tuple[int, int]]:
        """The best (beam, token) pairs, plus each beam's best tokens and those that advance a phrase."""
        places = super()._places(totals, running, count)
        for row, each in enumerate(running):
            tokens = largest(totals[row], 2)[1].tolist()
            tokens += [phrase[_begun(each.ids, phrase)] for phrase in self._lacking(each.ids)]
            places += [(row, token) for token in tokens]
        return list(dict.fromkeys(places))

    def _ranked(self, candidates: list[Hypothesis]) -> list[Hypothesis]:
        banks: dict[int, list[Hypothesis]] = {}
        limit = self.prompt.max_new_tokens - bool(self.prompt.rules.last)
        for each in sorted(candidates, key=lambda each: -each.score):
            needed = self._still_needed(each.ids)
            if not needed or (not each.ending and len(each.ids) + needed <= limit):
                banks.setdefault(needed, []).append(each)
        turns = zip_longest(*(banks[needed] for needed in sorted(banks)))
        return [each for turn in turns for each in turn if each]

    def _dead_end(self, hypothesis: Hypothesis) -> Ending:
        return "phrases missing" if self._lacking(hypothesis.ids) else "every token banned"

    def _node(self, each: Hypothesis, fate: Fate, group: int) -> Node:
        bank = max(0, self._still_needed(()) - self._still_needed(each.ids))
        return super()._node(each, fate, group)._replace(bank=bank)
