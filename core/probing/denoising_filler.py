"""BART fills a gap of any length by writing the whole text again.

    The encoder reads     a <mask> sat down
    The decoder writes    a black cat sat down

The decoder is given the text up to the gap. A span ends where it writes the token that follows the gap.
"""

from collections.abc import Sequence

from core.jobs.events import Steps
from core.models.model import Model
from core.probing.span_filler import Source, SpanFiller, Writing


class DenoisingFiller(SpanFiller):
    def __init__(self, model: Model, mask_id: int) -> None:
        super().__init__(model, [mask_id] * model.config.max_tokens)

    def _parts(self, source: Source) -> list[Sequence[int]]:
        """The text before the first gap, and after each."""
        places = [place for place, token in enumerate(source.ids) if token == self.mask_id]
        ends = zip([-1, *places], [*places, len(source.ids)], strict=True)
        return [source.ids[before + 1 : after] for before, after in ends]

    def _target(self, source: Source, spans: Sequence[Sequence[int]]) -> tuple[int, ...]:
        parts = zip(self._parts(source), spans, strict=False)
        return tuple(token for part, span in parts for token in (*part, *span))

    def _stops(self, source: Source, index: int) -> list[int]:
        return list(self._parts(source)[index + 1][:1] or self.model.config.end_ids)

    def _search_all(self, source: Source, top: int) -> Steps[list[Writing]]:
        beam = [Writing(0.0, ())]
        for count in range(1, len(source.gaps) + 1):
            grown: list[Writing] = []
            for score, earlier in beam:
                found = yield from self._search(source, earlier, count, top)
                grown += [Writing(score + each.score, each.spans) for each in found]
            beam = sorted(grown, reverse=True)[:top]
        return beam
