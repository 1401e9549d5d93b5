"""A decoding strategy as plain data, and its text form: `greedy`, `beam:width=4`, `sample:top-p=0.9`."""

import math
import re
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias, get_args

from core.jobs.errors import ClozelabError, check_range
from core.models.units import Units, parse_units
from core.text.quoting import quoted, split_at_commas, unquoted

MAX_NEW_TOKENS = 100_000
Method: TypeAlias = Literal["greedy", "beam", "sample", "contrastive", "mbr"]
METHODS: tuple[Method, ...] = get_args(Method)


_BEAM: tuple[Method, ...] = ("beam",)
SAMPLING: tuple[Method, ...] = ("sample", "mbr")
DRAFTING: tuple[Method, ...] = ("greedy", "sample")
_CONTRASTIVE: tuple[Method, ...] = ("contrastive",)
_ALWAYS_NAMED = ("width", "alpha", "k", "samples")

_LENGTH_PENALTY = (
    "A finished text scores its summed log-probability ÷ length^penalty. Higher favours longer texts."
)
_TEMPERATURE = "P(w) ∝ exp(score / τ). Below 1 it is safer, and above 1 wilder. 0 is greedy."
_TOP_K = "Keep only the k most probable tokens. A larger k is more diverse and riskier."
_TOP_P = "Keep the smallest set of most probable tokens whose mass reaches p."
_MIN_P = "Keep the tokens whose probability is at least this share of the best one's."
_TYPICAL = "Keep the tokens whose surprisal is nearest the entropy, until their mass reaches this."
_EPSILON = "Keep the tokens whose probability is at least this."
_ETA = "Keep the tokens with p ≥ min(η, √η·exp(−entropy)), so a flat distribution keeps more."
_GROUPS = "Split the beam into groups, each of which avoids the tokens that earlier groups took."
_DIVERSITY = "A token loses this much for each beam of an earlier group that took it at this step."
_ALPHA = "A token scores (1 − α)·p − α·(its highest cosine with an earlier token). 0 is greedy."
_K = "How many of the most probable tokens are compared."
_SAMPLES = "How many texts are drawn. The one that agrees most with the others wins."
_LOOKAHEAD = "How many tokens the small model drafts for each check by the large one."
_PENALTY = "The score of a token that is already there is divided by this, or multiplied if it is negative."
_BAN = "No run of this many tokens may occur twice."
_MASKS = (
    "For an encoder: how many masks stand between the text and [SEP]. The first of them is filled. "
    "With one, the model knows that the text is about to end."
)


@dataclass(frozen=True)
class Setting:
    """A number that tunes a strategy. The parser, the checks and the window's editor all read this."""

    methods: tuple[Method, ...]
    lowest: float
    highest: float
    step: float
    caption: str
    short: str
    tip: str
    sweep: tuple[float, ...] = ()  # values worth seeing side by side
    off: str = ""  # what the lowest value is called
    field: str = ""
    whole: bool = False

    @property
    def name(self) -> str:
        return self.field.replace("_", "-")

    def place_of(self, value: float) -> float:
        """For putting values in order. A count of 0 is no limit, so it comes after the largest."""
        return math.inf if self.off and self.whole and not value else value


@dataclass(frozen=True)
class Strategy:
    """Everything that sets one column apart from another."""

    method: Method = "greedy"
    width: Annotated[
        int, Setting(_BEAM, 1, 64, 1, "Beam width", "Beam", "How many partial texts are kept.", (1, 2, 4, 8))
    ] = 4
    length_penalty: Annotated[
        float, Setting(_BEAM, -10, 10, 0.5, "Length penalty", "Length", _LENGTH_PENALTY, (0, 0.5, 1, 2))
    ] = 1.0
    groups: Annotated[int, Setting(_BEAM, 1, 64, 1, "Beam groups", "Groups", _GROUPS, (1, 2, 4))] = 1
    diversity: Annotated[float, Setting(_BEAM, 0, 100, 0.5, "Diversity penalty", "Diversity", _DIVERSITY)] = (
        1.0
    )
    alpha: Annotated[
        float,
        Setting(
            _CONTRASTIVE, 0, 1, 0.1, "Contrastive weight", "Contrastive", _ALPHA, (0, 0.2, 0.4, 0.6, 0.8)
        ),
    ] = 0.6
    k: Annotated[int, Setting(_CONTRASTIVE, 1, 64, 1, "Contrastive candidates", "Candidates", _K)] = 4
    samples: Annotated[int, Setting(("mbr",), 2, 64, 1, "MBR samples", "MBR", _SAMPLES, (2, 4, 8, 16))] = 16
    temperature: Annotated[
        float,
        Setting(SAMPLING, 0, 100, 0.1, "Temperature", "Temperature", _TEMPERATURE, (0.3, 0.7, 1, 1.3, 1.8)),
    ] = 1.0
    top_k: Annotated[
        int, Setting(SAMPLING, 0, 10**9, 5, "Top-k", "Top-k", _TOP_K, (2, 5, 20, 100, 1000), "off")
    ] = 0
    top_p: Annotated[
        float, Setting(SAMPLING, 0, 1, 0.05, "Top-p", "Top-p", _TOP_P, (0.3, 0.6, 0.8, 0.9, 0.99))
    ] = 1.0
    min_p: Annotated[
        float, Setting(SAMPLING, 0, 1, 0.01, "Min-p", "Min-p", _MIN_P, (0.5, 0.2, 0.1, 0.05, 0.01), "off")
    ] = 0.0
    typical: Annotated[
        float, Setting(SAMPLING, 0, 1, 0.05, "Typical", "Typical", _TYPICAL, (0.2, 0.5, 0.8, 0.9, 0.95))
    ] = 1.0
    epsilon: Annotated[
        float, Setting(SAMPLING, 0, 1, 1e-4, "Epsilon", "Epsilon", _EPSILON, (0.02, 3e-3, 9e-4, 3e-4), "off")
    ] = 0.0
    eta: Annotated[
        float, Setting(SAMPLING, 0, 1, 1e-4, "Eta", "Eta", _ETA, (0.02, 4e-3, 9e-4, 3e-4), "off")
    ] = 0.0
    lookahead: Annotated[int, Setting(DRAFTING, 1, 32, 1, "Drafted tokens", "Drafts", _LOOKAHEAD)] = 4
    repetition_penalty: Annotated[
        float,
        Setting(METHODS, 0.01, 100, 0.1, "Repetition penalty", "Penalty", _PENALTY, (1, 1.1, 1.3, 1.6, 2)),
    ] = 1.0
    no_repeat_ngram: Annotated[
        int, Setting(METHODS, 0, 100, 1, "N-gram ban", "Ban", _BAN, (0, 4, 3, 2, 1), "off")
    ] = 0
    masks: Annotated[int, Setting(METHODS, 1, 32, 1, "Appended masks", "Masks", _MASKS)] = 3
    stop: tuple[str, ...] = ()
    require: tuple[str, ...] = ()  # phrases that a beam's result must have
    draft: str = ""  # a small model that proposes the tokens
    model: str = ""  # in place of the request's
    ablate: Units = ()  # what is switched off in its model
    branch: tuple[int, ...] = ()  # the first tokens, chosen by the user
    own: bool = False  # the method and the numbers are the model's: see `own_settings.resolved`
    own_rules: bool = False  # with the model's forced and banned tokens, and its least length

    def __post_init__(self) -> None:
        for option in OPTIONS.values():
            check_range(option.name, getattr(self, option.field), option.lowest, option.highest)
        if not all(self.stop):
            raise ClozelabError("A stop string cannot be empty.")
        if not all(phrase.strip() for phrase in self.require):
            raise ClozelabError("A required phrase cannot be empty.")

    def check_groups(self) -> None:
        """Not on every change, since a width of 12 is 1 while it is being typed."""
        if self.method == "beam" and self.groups > self.width:
            raise ClozelabError(f"{self.groups} groups need a beam width of at least {self.groups}.")

    @property
    def rows(self) -> int:
        """How many sequences it follows at once."""
        return {"beam": self.width, "contrastive": self.k, "mbr": self.samples}.get(self.method, 1)

    def with_method(self, method: Method) -> "Strategy":
        """Without the draft or the phrases, if that method cannot use them."""
        draft, require = self.draft * (method in DRAFTING), self.require * (method == "beam")
        return replace(self, method=method, draft=draft, require=require, own=False)

    def value_of(self, name: str) -> Any:
        return getattr(self, OPTIONS[name].field)

    def with_setting(self, name: str, value: float) -> "Strategy":
        """The method changes to one that has the setting."""
        option = OPTIONS[name]
        changes: dict[str, Any] = {option.field: int(value) if option.whole else value}
        return replace(
            self.with_method(self.method if self.method in option.methods else option.methods[0]), **changes
        )

    def uses(self, name: str) -> bool:
        """Whether the option can change what it writes."""
        needs = {"lookahead": bool(self.draft), "diversity": self.groups > 1}
        return self.method in OPTIONS[name].methods and needs.get(name, True)

    def settings(self) -> dict[str, float]:
        """The options that apply and are not at their defaults; and those that define a method."""
        return {
            option.name: getattr(self, option.field)
            for option in OPTIONS.values()
            if self.uses(option.name)
            and (
                option.name in _ALWAYS_NAMED or getattr(self, option.field) != getattr(Strategy, option.field)
            )
        }

    def __str__(self) -> str:
        shown = [f"{name}={value:.10g}" for name, value in self.settings().items()]
        shown += [f"stop={quoted(text)}" for text in self.stop] + ["rules=own"] * self.own_rules
        shown += [f"require={quoted(phrase)}" for phrase in self.require]
        shown += [f"draft={quoted(self.draft)}"] if self.draft else []
        method, shown = ("own", []) if self.own else (self.method, shown)
        shown += [f"model={quoted(self.model)}"] if self.model else []
        shown += [f"ablate={unit}" for unit in self.ablate]
        return f"{method}:{','.join(shown)}" if shown else method


OPTIONS: dict[str, Setting] = {
    name.replace("_", "-"): replace(get_args(hint)[1], field=name, whole=get_args(hint)[0] is int)
    for name, hint in Strategy.__annotations__.items()
    if isinstance(next(reversed(get_args(hint)), None), Setting)
}
FILTERS = tuple(name for name, option in OPTIONS.items() if option.methods == SAMPLING)  # in their order
OWN = Strategy(own=True, own_rules=True)
DEFAULT_STRATEGIES = (
    Strategy("greedy"),
    Strategy("beam", width=4),
    Strategy("sample", top_k=40),
    Strategy("sample", top_p=0.9),
    Strategy("sample", temperature=0.7),
)
NEWER_STRATEGIES = (
    Strategy("sample", min_p=0.1),
    Strategy("sample", typical=0.9),
    Strategy("sample", epsilon=3e-4),
    Strategy("sample", eta=3e-4),
    Strategy("contrastive"),
)


@dataclass(frozen=True)
class Prompt:
    """What all the columns continue, and how far."""

    text: str
    max_new_tokens: int = 64
    min_new_tokens: int = 0
    chat: bool = False  # for each model that has a chat template
    system: str = ""
    history: tuple[str, ...] = ()  # earlier turns: the user's, the assistant's, and so on

    def __post_init__(self) -> None:
        check_range("min-new-tokens", self.min_new_tokens, 0, self.max_new_tokens)
        if len(self.history) % 2:
            raise ClozelabError(
                "The earlier turns come in pairs: the user's message, and then the assistant's answer. "
                "The last answer is missing."
            )


def parse_strategy(text: str) -> Strategy:
    method, _, settings = (part.strip() for part in text.partition(":"))
    if method not in (*METHODS, "own"):
        raise ClozelabError(
            f"Unknown strategy “{method}”. Use greedy, beam:width=4, sample:top-p=0.9, contrastive, mbr "
            "or own."
        )
    allowed = [option.name for option in OPTIONS.values() if method in option.methods]
    allowed += ["model", "ablate"] if method == "own" else ["stop", "model", "rules", "ablate"]
    allowed += ["require"] * (method == "beam") + ["draft"] * (method in DRAFTING)
    values: dict[str, Any] = {"own": True, "own_rules": True} if method == "own" else {"method": method}
    for setting in split_at_commas(settings):
        name, _, value = (part.strip() for part in setting.partition("="))
        field = name.replace("-", "_")
        if name not in allowed:
            raise ClozelabError(
                f"The strategy {method} has no setting “{name}”. It takes: {', '.join(allowed)}."
            )
        if name in ("stop", "require"):
            values[name] = (*values.get(name, ()), unquoted(value))
        elif name == "ablate":
            values["ablate"] = parse_units([*values.get("ablate", ()), value])
        elif name == "rules":
            if value != "own":
                raise ClozelabError(f"rules can only be own, not “{value}”.")
            values["own_rules"] = True
        elif field in values:
            raise ClozelabError(f"{name} is given twice in “{text}”.")
        elif name in ("model", "draft"):
            # A Windows path keeps its backslashes.
            values[field] = unquoted(value) if re.fullmatch('".*"', value) else value
        else:
            values[field] = _number(OPTIONS[name], value)
    for name, needed in (("diversity", "groups"), ("lookahead", "draft")):
        if name in values and needed not in values:
            raise ClozelabError(f"{name} works only with {needed}. Add that to “{text}”, or remove {name}.")
    return Strategy(**values)


def _number(option: Setting, text: str) -> float:
    try:
        return int(text) if option.whole else float(text)
    except ValueError:
        wanted = "a whole number" if option.whole else "a number"
        raise ClozelabError(f"{option.name} needs {wanted}, not “{text}”.") from None
