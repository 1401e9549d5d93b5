"""The causal objective: each token is predicted from those before it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from core.models.model import Model
from core.nn.passes import causal_mask
from core.tasks.objectives.objective import Objective, Part, PretrainingExample, target_part
from core.tasks.task import hidden_states, places_of
from core.text.corruption import Shown
from core.text.token_store import Passages


class Causal(Objective):
    @property
    def room(self) -> int:
        return self.length - len(self.tokenizer.template.opening) - 1

    def draw(
        self, passages: Passages, index: int, epoch: int, generator: np.random.Generator
    ) -> PretrainingExample:
        assert self.end_id is not None
        store, (start, end) = passages.store, passages.span(index)
        opening, closing = store.document_of(start)
        before = store.ids(start - 1, start) if start > opening else [self.end_id]
        text = [*before, *store.ids(start, end), *[self.end_id] * (end == closing)]
        ids, count = [*self.tokenizer.template.opening, *text[:-1]], len(text) - 1
        places = range(len(ids) - count, len(ids))
        return PretrainingExample(index, ids, (), text[1:], places, [Shown.MASK] * count, out_of=count)

    def parts(self, model: Model, batch: Sequence[PretrainingExample]) -> dict[str, Part]:
        return {"next_token": target_part(model, batch, hidden_states(model, batch, places_of(batch)))}

    def allowed(self, example: PretrainingExample) -> Tensor:
        mask = causal_mask(len(example), len(example), None, torch.device("cpu"))
        return super().allowed(example) if mask is None else mask
