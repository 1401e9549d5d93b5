"""SpanBERT: spans of whole words, predicted in place and again from the outputs just outside them."""

from collections.abc import Sequence

import numpy as np

from core.models.config import Head
from core.models.model import Model
from core.tasks.objectives.objective import Objective, Part, PretrainingExample, target_part
from core.tasks.task import hidden_states, places_of
from core.text.masking import choose_word_spans, corrupt
from core.text.token_store import Passages


class SpanBert(Objective):
    def draw(
        self, passages: Passages, index: int, epoch: int, generator: np.random.Generator
    ) -> PretrainingExample:
        ids, segments = self.tokenizer.template.wrap(passages.ids(index))
        spans = choose_word_spans(self.tokenizer, ids, self.corruption, generator)
        places = [place for span in spans for place in range(span.start, span.end)]
        shown = [span.shown for span in spans for _ in range(span.start, span.end)]
        return PretrainingExample(
            index,
            corrupt(self.tokenizer, ids, places, shown, generator),
            segments,
            [ids[place] for place in places],
            places,
            shown,
            [(span.start, span.end) for span in spans],
            [span.words for span in spans],
            self.ordinary(ids),
        )

    def parts(self, model: Model, batch: Sequence[PretrainingExample]) -> dict[str, Part]:
        spans = [(row, *span) for row, each in enumerate(batch) for span in each.spans]
        edges = [(row, place) for row, start, end in spans for place in (start - 1, end)]
        hidden = hidden_states(model, batch, edges + places_of(batch))
        masked = target_part(model, batch, hidden[len(edges) :])
        inside = [
            (number, offset) for number, (_, start, end) in enumerate(spans) for offset in range(end - start)
        ]
        numbers, offsets = model.tensor(inside).unbind(1)
        scores = model.head(Head.BOUNDARY)(
            hidden[2 * numbers], hidden[2 * numbers + 1], offsets, model.body.tokens.weight
        )
        return {"mlm": masked, "boundary": masked._replace(scores=scores)}
