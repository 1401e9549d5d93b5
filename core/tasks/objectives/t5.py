"""T5's span corruption.

The text              a black cat sat down
The encoder reads     a <0> sat <1> </s>
The decoder writes    <0> black cat <1> down <2> </s>
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from core.models.likelihood import predicting_states
from core.models.model import Model
from core.tasks.objectives.objective import Objective, Part, PretrainingExample, target_part
from core.text.corruption import Shown
from core.text.masking import choose_token_spans
from core.text.token_store import Passages

MEAN_SPAN = 3.0


class SpanCorruption(Objective):
    def draw(
        self, passages: Passages, index: int, epoch: int, generator: np.random.Generator
    ) -> PretrainingExample:
        text, sentinels, template = passages.ids(index), self.tokenizer.sentinels, self.tokenizer.template
        spans = choose_token_spans(
            len(text), self.corruption, self.corruption.span or MEAN_SPAN, len(sentinels) - 1, generator
        )
        seen, targets, reached = list[int](), list[int](), 0
        for sentinel, (start, end) in zip(sentinels, spans, strict=False):
            seen += [*text[reached:start], sentinel]
            targets += [sentinel, *text[start:end]]
            reached = end
        targets += [sentinels[len(spans)], *template.closing]
        marks = {*sentinels[: len(spans) + 1], *template.closing}  # these are predictable from the input
        return PretrainingExample(
            index,
            template.wrap(seen + text[reached:])[0],
            (),
            targets,
            range(len(targets)),
            [Shown.KEPT if token in marks else Shown.MASK for token in targets],
            span_lengths=[end - start for start, end in spans],
            out_of=len(text),
        )

    def parts(self, model: Model, batch: Sequence[PretrainingExample]) -> dict[str, Part]:
        states = predicting_states(model, [each.ids for each in batch], [each.targets for each in batch])
        return {"spans": target_part(model, batch, states)}

    def allowed(self, example: PretrainingExample) -> Tensor:
        """The encoder's tokens, and then the decoder's, which see those and the earlier of their own."""
        total = len(example) + len(example.targets)
        return torch.ones(total, total, dtype=torch.bool).tril() | (torch.arange(total) < len(example))
