"""A decoding strategy as plain data, and its text form: `greedy`, `beam:width=4`, `sample:top-p=0.9`."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from core.jobs.errors import ClozelabError, check_range
from core.text.quoting import quoted, split_at_commas, unquoted

Method: TypeAlias = Literal["greedy", "beam", "sample"]
METHODS: tuple[Method, ...] = ("greedy", "beam", "sample")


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
        Option("min-p", ("sample",), False, 0, 1),
        Option("repetition-penalty", METHODS, False, 0.01, 100),
        Option("no-repeat-ngram", METHODS, True, 0, 100),
        Option("masks", METHODS, True, 1, 32),
    )
}


@dataclass(frozen=True)
class Strategy:
    """Everything that sets one column apart from another."""

    method: Method = "greedy"
    width: int = 4
    length_penalty: float = 1.0
    temperature: float = 1.0
    top_k: int = 0  # 0 cuts nothing
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    no_repeat_ngram: int = 0  # 0 bans nothing
    masks: int = 3  # how many an encoder appends
    stop: tuple[str, ...] = ()
    model: str = ""  # in place of the request's
    branch: tuple[int, ...] = ()  # the first tokens, chosen by the user

    def __post_init__(self) -> None:
        for option in OPTIONS.values():
            check_range(option.name, getattr(self, option.field), option.lowest, option.highest)
        if not all(self.stop):
            raise ClozelabError("A stop string cannot be empty.")

    @property
    def rows(self) -> int:
        """How many sequences it follows at once."""
        return self.width if self.method == "beam" else 1

    def settings(self) -> dict[str, float]:
        """The options that apply and are not at their defaults; and a beam's width."""
        return {
            option.name: getattr(self, option.field)
            for option in OPTIONS.values()
            if self.method in option.methods
            and (option.name == "width" or getattr(self, option.field) != getattr(Strategy, option.field))
        }

    def __str__(self) -> str:
        shown = [f"{name}={value:.10g}" for name, value in self.settings().items()]
        shown += [f"stop={quoted(text)}" for text in self.stop]
        shown += [f"model={quoted(self.model)}"] if self.model else []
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
    if method not in METHODS:
        raise ClozelabError(f"Unknown strategy “{method}”. Use greedy, beam:width=4 or sample:top-p=0.9.")
    allowed = [*(option.name for option in OPTIONS.values() if method in option.methods), "stop", "model"]
    values: dict[str, Any] = {"method": method, "stop": ()}
    for setting in split_at_commas(settings):
        name, _, value = (part.strip() for part in setting.partition("="))
        field = name.replace("-", "_")
        if name not in allowed:
            raise ClozelabError(
                f"The strategy {method} has no setting “{name}”. It takes: {', '.join(allowed)}."
            )
        if name == "stop":
            values["stop"] += (unquoted(value),)
        elif field in values:
            raise ClozelabError(f"{name} is given twice in “{text}”.")
        elif name == "model":
            # A Windows path keeps its backslashes.
            values[field] = unquoted(value) if re.fullmatch('".*"', value) else value
        else:
            values[field] = _number(OPTIONS[name], value)
    return Strategy(**values)


def _number(option: Option, text: str) -> float:
    try:
        return int(text) if option.whole else float(text)
    except ValueError:
        wanted = "a whole number" if option.whole else "a number"
        raise ClozelabError(f"{option.name} needs {wanted}, not “{text}”.") from None
