"""Each token is predicted from those before it."""

from collections.abc import Sequence

from core.data.examples import Example
from core.jobs.events import Steps
from core.tasks.shared.language_model import LanguageModel, need_tokens
from core.tasks.task import Item, Options


class Causal(LanguageModel):
    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        ids = yield from self.stream(examples, self.model.config.end_ids[:1])
        opening = self.model.tokenizer.template.opening
        size = options.max_length - len(opening)
        # Each block begins with the last token of the one before, so that every token is predicted.
        blocks = ([*opening, *ids[start : start + size]] for start in range(0, len(ids) - 1, size - 1))
        return need_tokens([Item(0, block, (), block[1:], range(len(block) - 1)) for block in blocks], source)
