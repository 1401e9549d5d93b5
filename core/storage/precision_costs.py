"""What a precision was measured to cost each model. It is kept, to be shown beside the setting."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.jobs.requests import Result
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, write_json
from core.storage.paths import data_folder

FORMAT = 1


@dataclass(frozen=True)
class PrecisionCost(Result):
    model: str
    title: str
    precision: str
    text: str  # what it was measured on
    positions: int
    answer: str  # what is compared at each: the top token, the class, the nearest text
    agreement: float
    exact_perplexity: float | None = None
    perplexity: float | None = None
    json_keys = "precision positions agreement exact_perplexity perplexity"

    @property
    def sentence(self) -> str:
        same = f"the same {self.answer} as exact in {self.agreement:.1%} of {self.positions:,} cases"
        if self.perplexity and self.exact_perplexity:
            change = self.perplexity / self.exact_perplexity - 1
            same += f", and perplexity {self.perplexity:.2f} for {self.exact_perplexity:.2f} ({change:+.2%})"
        return f"{self.title}, {self.precision}: {same}, on {self.text}."


def _path() -> Path:
    return data_folder() / "precision.json"


def stored_costs() -> list[PrecisionCost]:
    """They can be measured again, so a file that cannot be read counts as empty."""
    with suppress(OSError, ClozelabError, KeyError, TypeError):
        return [from_json(each, PrecisionCost, "") for each in read_versioned_json(_path(), FORMAT)["costs"]]
    return []


def store_cost(cost: PrecisionCost) -> None:
    others = [each for each in stored_costs() if (each.model, each.precision) != (cost.model, cost.precision)]
    costs = [
        {name: getattr(each, name) for name in PrecisionCost.__annotations__} for each in (*others, cost)
    ]
    write_json(_path(), {"format": FORMAT, "costs": costs})
