"""RoBERTa: masked tokens in consecutive sentences, drawn anew at each use."""

from collections.abc import Sequence

import numpy as np

from core.models.model import Model
from core.tasks.objectives.objective import Objective, Part, PretrainingExample, target_part
from core.tasks.task import hidden_states, places_of
from core.text.masking import choose_tokens, corrupt
from core.text.token_store import Passages


class Roberta(Objective):
    def draw(
        self, passages: Passages, index: int, epoch: int, generator: np.random.Generator
    ) -> PretrainingExample:
        return self.masked(index, *self.tokenizer.template.wrap(passages.ids(index)), generator)

    def masked(
        self, index: int, ids: list[int], segments: list[int], generator: np.random.Generator
    ) -> PretrainingExample:
        places, shown = choose_tokens(self.tokenizer, ids, self.corruption, generator)
        seen, targets = corrupt(self.tokenizer, ids, places, shown, generator), [ids[each] for each in places]
        return PretrainingExample(index, seen, segments, targets, places, shown, out_of=self.ordinary(ids))

    def parts(self, model: Model, batch: Sequence[PretrainingExample]) -> dict[str, Part]:
        return {"mlm": target_part(model, batch, hidden_states(model, batch, places_of(batch)))}
