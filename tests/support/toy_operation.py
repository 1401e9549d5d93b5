"""An operation that is added from outside: how many tokens a model needs for each word of a text."""

from dataclasses import dataclass
from typing import Annotated

from core.jobs.options import Option
from core.jobs.requests import Operation, Result
from core.models.requests import ModelName, open_model
from core.storage.compute import AUTO, ComputeOptions


@dataclass(frozen=True)
class Fertility(Result):
    words: int
    tokens_per_word: float


@dataclass(frozen=True)
class FertilityRequest(Operation):
    """Count a model's tokens for each word."""

    result = Fertility
    model: ModelName
    text: Annotated[str, Option("The words.", role="text", is_argument=True)]
    shortest: Annotated[int, Option("Leave out words with fewer letters.", 1, 20)] = 1
    compute: ComputeOptions = AUTO

    def run(self):
        model = yield from open_model(self.model, self.compute)
        words = [word for word in self.text.split() if len(word) >= self.shortest]
        yield Fertility(len(words), len(model.tokenizer.ids(" ".join(words))) / len(words))
