"""An encoder fills gaps one token a mask.

Several tokens are scored by the chain rule: each is predicted with the earlier ones shown and the later ones
still masked. Showing the later ones would flatter long words, since `##raffe` all but gives away `gi`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from torch import Tensor

from core.jobs.events import Steps
from core.models.scoring import PredictionSite
from core.probing.cloze import Cloze, Gap
from core.probing.filler import Asked, Filler, original_ids
from core.probing.queries import Query, collect, surroundings, window_around
from core.probing.results import JointFilling, JointlyFilled, MaskResult, Side, WordScore
from core.probing.writing import Placed, prediction

_LEAST_WIDTH = 10  # a beam as narrow as a short list would miss good fillings
_Filled: TypeAlias = tuple[float, tuple[int, ...]]


class MaskFiller(Filler):
    def fill(
        self, cloze: Cloze, gaps: Sequence[Gap], top: int, side: Side = "both"
    ) -> Steps[list[MaskResult]]:
        results: dict[Gap, MaskResult] = {}
        single = [gap for gap in gaps if len(gap.positions) == 1]
        # With both sides in view, one pass answers for every mask.
        queries = [
            self._query(cloze, group, side)
            for group in ([single] if side == "both" else zip(single))
            if group
        ]
        for result in (
            yield from collect(self.model, queries, lambda n, row: self.ranked(cloze, single[n], row, top))
        ):
            results[result.gap] = result
        for gap in gaps:
            if gap not in results:
                results[gap] = yield from self._fill_several(cloze, gap, top, side)
        return [results[gap] for gap in gaps]

    def ask(self, cloze: Cloze, gap: Gap) -> Steps[Asked]:
        yield from ()
        kept = window_around(self.model, len(cloze.tokens), gap.positions[0], gap.positions[0])
        query = Query(cloze.input_ids, cloze.segments, ()).part(kept, gap.positions[:1])
        prediction_site = PredictionSite(tuple(query.ids), query.positions[0], segments=tuple(query.segments))
        return Asked(prediction_site, {position: place for place, position in enumerate(kept)})

    def _fill_several(self, cloze: Cloze, gap: Gap, top: int, side: Side) -> Steps[MaskResult]:
        query = self._query(cloze, [gap], side)
        found = yield from self._beam(query, top)
        predictions = tuple(
            prediction(self.tokenizer, cloze, gap, ids, score, rank)
            for rank, (score, ids) in enumerate(found, 1)
        )
        if gap.typed:
            return MaskResult(gap, predictions, None)
        hidden = original_ids(cloze, gap)
        listed = next((each for each in predictions if each.ids == hidden), None)
        score = yield from self._chain(query, hidden)
        return MaskResult(
            gap, predictions, listed or prediction(self.tokenizer, cloze, gap, hidden, score, None)
        )

    def fill_jointly(self, cloze: Cloze, top: int) -> Steps[JointlyFilled]:
        # The bytes of one character, and the pieces of one word, make sense only together.
        gaps = cloze.gaps(lambda before, after: after.start <= before.end)
        query = self._query(cloze, gaps, "both")
        fillings = []
        for score, ids in (yield from self._beam(query, top)):
            remaining = iter(ids)
            chosen = [tuple(islice(remaining, len(gap.positions))) for gap in gaps]
            parts = (
                (gap.span, prediction(self.tokenizer, cloze, gap, each, score, None))
                for gap, each in zip(gaps, chosen, strict=True)
            )
            fillings.append(JointFilling(tuple(parts), score))
        original = None
        if not any(gap.typed for gap in gaps):
            original = yield from self._chain(
                query, [each for gap in gaps for each in original_ids(cloze, gap)]
            )
        return JointlyFilled(cloze.passage, tuple(fillings), original)

    def _beam(self, query: Query, top: int) -> Steps[list[_Filled]]:
        width = max(top, _LEAST_WIDTH)
        beam: list[_Filled] = [(0.0, ())]

        def best(_: int, row: Tensor) -> list[tuple[float, int]]:
            values, tokens = row.topk(min(width, len(row)))
            return list(zip(values.tolist(), tokens.tolist(), strict=True))

        for _ in query.positions:
            found = yield from collect(
                self.model, [_knowing(query, ids) for _, ids in beam], best, "Searching"
            )
            grown = (
                (score + value, (*ids, token))
                for (score, ids), options in zip(beam, found, strict=True)
                for value, token in options
            )
            beam = sorted(grown, reverse=True)[:width]
        return beam[:top]

    def _chain(self, query: Query, ids: Sequence[int]) -> Steps[float]:
        queries = [_knowing(query, ids[:known]) for known in range(len(ids))]
        return sum((yield from collect(self.model, queries, lambda number, row: float(row[ids[number]]))))

    def _score_placed(self, cloze: Cloze, gap: Gap, placed: Placed) -> Steps[float]:
        ids, segments = list(cloze.input_ids), list(cloze.segments)
        taken, count = slice(placed.first, placed.last + 1), len(placed.pieces)
        ids[taken], segments[taken] = [self.mask_id] * count, [segments[placed.first]] * count
        query = Query(ids, segments, range(placed.first, placed.first + count))
        return (yield from self._chain(query, placed.pieces))

    def score_words(self, cloze: Cloze, words: Sequence[Gap]) -> Steps[list[WordScore]]:
        queries, tokens = list[Query](), list[int]()
        for word in words:
            query, hidden = self._query(cloze, [word], "both"), original_ids(cloze, word)
            query = query.masking(query.positions, self.mask_id)
            queries += [_knowing(query, hidden[:known]) for known in range(len(hidden))]
            tokens += hidden
        found = yield from collect(
            self.model, queries, lambda n, row: (float(row[tokens[n]]), int(row.argmax()))
        )
        remaining, scores = iter(found), []
        for word in words:
            values, best = zip(*islice(remaining, len(word.positions)), strict=True)
            scores.append(WordScore(sum(values), len(values), self.tokenizer.label(best[0])))
        return scores

    def _query(self, cloze: Cloze, gaps: Sequence[Gap], side: Side) -> Query:
        """It has only what lies near the gaps, so that its cost does not grow with the text."""
        positions = [position for gap in gaps for position in gap.positions]
        kept = surroundings(self.model, len(cloze.tokens), positions[0], positions[-1])
        # The other side is masked. Cut off, or hidden from attention, it would say that the text ends here.
        other = (
            place
            for place, position in enumerate(kept)
            if not cloze.tokens[position].special
            and (position > positions[-1] if side == "left" else side == "right" and position < positions[0])
        )
        return Query(cloze.input_ids, cloze.segments, ()).part(kept, positions).masking(other, self.mask_id)


def _knowing(query: Query, known: Sequence[int]) -> Query:
    """Fill the query's first positions, and ask about the next."""
    ids = list(query.ids)
    for position, token in zip(query.positions, known, strict=False):
        ids[position] = token
    return replace(query, ids=ids, positions=[query.positions[len(known)]])
