"""A decoding strategy as plain data, and its text form: `greedy`, `beam:width=4`, `sample:top-p=0.9`."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from core.jobs.errors import ClozelabError, check_range

Method: TypeAlias = Literal["greedy", "beam", "sample"]


@dataclass(frozen=True)
class Option:
    name: str
    methods: tuple[Method, ...]
    whole: bool
    lowest: float
    highest: float

    @property
    def field(self) -> str:
        return self.name.replace("-", "_")


OPTIONS = {
    option.name: option
    for option in (
        Option("width", ("beam",), True, 1, 64),
        Option("length-penalty", ("beam",), False, -10, 10),
        Option("temperature", ("sample",), False, 0, 100),
        Option("top-k", ("sample",), True, 0, 10**9),
        Option("top-p", ("sample",), False, 0, 1),
    )
}


@dataclass(frozen=True)
class Strategy:
    method: Method = "greedy"
    width: int = 4
    length_penalty: float = 1.0
    temperature: float = 1.0
    top_k: int = 0  # 0 cuts nothing
    top_p: float = 1.0

    def __post_init__(self) -> None:
        for option in OPTIONS.values():
            check_range(option.name, getattr(self, option.field), option.lowest, option.highest)

    @property
    def rows(self) -> int:
        """How many sequences it follows at once."""
        return self.width if self.method == "beam" else 1

    def __str__(self) -> str:
        shown = [
            f"{option.name}={getattr(self, option.field):.10g}"
            for option in OPTIONS.values()
            if self.method in option.methods
            and (option.name == "width" or getattr(self, option.field) != getattr(Strategy, option.field))
        ]
        return f"{self.method}:{','.join(shown)}" if shown else self.method


DEFAULT_STRATEGIES = (
    Strategy("greedy"),
    Strategy("beam", width=4),
    Strategy("sample", top_k=40),
    Strategy("sample", top_p=0.9),
    Strategy("sample", temperature=0.7),
)


def parse_strategy(text: str) -> Strategy:
    method, _, settings = (part.strip() for part in text.partition(":"))
    if method not in ("greedy", "beam", "sample"):
        raise ClozelabError(f"Unknown strategy “{method}”. Use greedy, beam:width=4 or sample:top-p=0.9.")
    allowed = [option.name for option in OPTIONS.values() if method in option.methods]
    values: dict[str, Any] = {"method": method}
    for setting in filter(str.strip, settings.split(",")):
        name, _, value = (part.strip() for part in setting.partition("="))
        if name not in allowed:
            takes = ", ".join(allowed) or "none"
            raise ClozelabError(f"The strategy {method} has no setting “{name}”. It takes: {takes}.")
        option = OPTIONS[name]
        if option.field in values:
            raise ClozelabError(f"{name} is given twice in “{text}”.")
        try:
            values[option.field] = int(value) if option.whole else float(value)
        except ValueError:
            wanted = "a whole number" if option.whole else "a number"
            raise ClozelabError(f"{name} needs {wanted}, not “{value}”.") from None
    return Strategy(**values)
