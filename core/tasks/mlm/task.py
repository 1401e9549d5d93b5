"""15% of the tokens are chosen anew at each use, and predicted from both sides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.data.examples import Example
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.tasks.shared.language_model import LanguageModel, need_tokens
from core.tasks.task import Item, Options
from core.text.corruption import Corruption
from core.text.masking import choose_tokens, corrupt


class MaskedTokens(LanguageModel):
    restores = True

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        tokenizer = self.model.tokenizer
        if tokenizer.mask_id is None:
            raise ClozelabError(
                f"The tokenizer of {self.model.name} has no mask token. Choose another model."
            )
        ids = yield from self.stream(examples, ())
        size = options.max_length - tokenizer.template.overhead(pair=False)
        blocks = (ids[start : start + size] for start in range(0, len(ids), size))
        items = [
            Item(0, tokenizer.template.wrap(block)[0])
            for block in blocks
            if set(block) - tokenizer.special_ids
        ]
        # Validation always has the same masks, so that its losses can be compared.
        return need_tokens(
            items if options.training else list(self.draw(items, np.random.default_rng(0))), source
        )

    def draw(self, batch: Sequence[Item], generator: np.random.Generator, epoch: int = 0) -> Sequence[Item]:
        tokenizer, drawn = self.model.tokenizer, []
        for item in batch:
            places, shown = choose_tokens(tokenizer, item.ids, Corruption(), generator)
            ids = corrupt(tokenizer, item.ids, places, shown, generator)
            drawn.append(replace(item, ids=ids, targets=[item.ids[place] for place in places], places=places))
        return drawn
