"""An option is declared once, on its field of a request:

    top: Annotated[int, Option("Predictions for each mask.", 1, 1000)] = 5

Its flag, its keyword in the library, its control, its check and its line in the manual all come from that.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import Parameter as PythonParameter
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Self,
    TypeAlias,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from core.jobs.errors import ClozelabError, check_range

MAX_SEED = 2**31 - 1
REQUIRED: Any = PythonParameter.empty

# What a value stands for. "data" and "lines" are files to read, which the library also takes in memory: as
# a table, or with one text on each line. "prompts" may be either. "inputs" may also be texts to use as is.
Role: TypeAlias = Literal["", "model", "text", "mapping", "data", "lines", "prompts", "inputs"]
DATA_ROLES = ("data", "lines", "prompts", "inputs")


@dataclass(frozen=True, eq=False)
class Option:
    help: str
    lowest: float | None = None
    highest: float = 10**9
    caption: str = ""  # in the window; by default, its name
    choices: Collection[str] = ()
    role: Role = ""
    unset: str = ""  # what None is called in the window, such as "automatic"
    name: str = ""  # in the library; by default, its field's
    flag: str = ""  # by default, its name
    is_argument: bool = False  # a command takes it with no flag, and the library with no keyword
    is_positional: bool = False  # only the library does
    shares_flag: bool = False  # several values follow one flag
    # If the user gives something other than what the field holds: its type, its default, and the way across.
    given: Any = None
    default: Any = ...
    parse: Callable[[Any], object] | None = None


@dataclass(frozen=True)
class Group:
    """Marks a field that has options of its own: those of its class, or else of the class `of`.

    In that second case, `of_options` gets their values as a dictionary, and makes the field from them.
    """

    of: Any = None
    only: tuple[str, ...] = ()  # of their fields
    is_own_class: bool = False


class Parameter(NamedTuple):
    """An option as users meet it."""

    name: str
    option: Option
    kind: type  # of one value
    values: int | None  # how many: None for just one, and 0 for any number
    default: Any
    choices: Collection[str]

    @property
    def flag(self) -> str:
        return self.option.flag or self.name.replace("_", "-")

    @property
    def caption(self) -> str:
        return self.option.caption or self.name.replace("_", " ").capitalize()

    def check(self, value: Any) -> None:
        for each in () if value is None else [value] if self.values is None else value:
            if self.option.lowest is not None:
                check_range(self.flag, each, self.option.lowest, self.option.highest)
            if self.choices and each not in self.choices:
                raise ClozelabError(f"{self.flag} must be one of {', '.join(self.choices)}, not “{each}”.")


class HasOptions:
    """The base of a frozen dataclass that has options."""

    def __post_init__(self) -> None:
        for field, parameter in _declared(cast(Any, type(self))).items():
            if isinstance(parameter, Parameter) and not parameter.option.given:
                parameter.check(getattr(self, field))

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        """From what a user gave, by field. Override it where the options and the fields differ."""
        return cls(**values)

    def as_options(self) -> dict[str, Any]:
        """The way back."""
        return {field: getattr(self, field) for field in _declared(cast(Any, type(self)))}


Seed: TypeAlias = Annotated[
    int, Option("The same seed and settings always give the same result.", 0, MAX_SEED)
]


@cache
def _declared(holder: Any) -> dict[str, Parameter | Group]:
    found: dict[str, Parameter | Group] = {}
    for field, hint in get_type_hints(holder, include_extras=True).items():
        kind, *_, mark = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
        if isinstance(mark, Group):
            found[field] = Group(mark.of or kind, mark.only, not mark.of)
        elif isinstance(mark, Option):
            default = getattr(holder, field, REQUIRED) if mark.default is ... else mark.default
            found[field] = _parameter(mark.name or field, mark, mark.given or kind, default)
    return found


def _parameter(name: str, option: Option, kind: Any, default: Any) -> Parameter:
    count, choices = None, option.choices
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (each for each in get_args(kind) if each is not NoneType)
    if get_origin(kind) is tuple:
        kind, count = get_args(kind)[0], 0 if ... in get_args(kind) else len(get_args(kind))
    if get_origin(kind) is Literal:
        kind, choices = str, get_args(kind)
    return Parameter(name, option, kind, count, default, choices)


def _members(group: Group) -> Iterator[tuple[str, Parameter | Group]]:
    return (each for each in _declared(group.of).items() if not group.only or each[0] in group.only)


def parameters_of(holder: type | Group) -> dict[str, Parameter]:
    """By name, with those of its groups."""
    found: dict[str, Parameter] = {}
    for _, member in _members(holder if isinstance(holder, Group) else Group(holder)):
        found |= parameters_of(member) if isinstance(member, Group) else {member.name: member}
    return found


def from_arguments(holder: type | Group, arguments: Mapping[str, Any]) -> Any:
    """The request for these values by name."""
    group, values = holder if isinstance(holder, Group) else Group(holder, is_own_class=True), {}
    for field, member in _members(group):
        if isinstance(member, Group):
            values[field] = from_arguments(member, arguments)
        else:
            member.check(value := arguments.get(member.name, member.default))
            values[field] = member.option.parse(value) if member.option.parse and value is not None else value
    return group.of.of_options(values) if group.is_own_class else values


def arguments_of(request: HasOptions | Mapping[str, Any], group: Group | None = None) -> dict[str, Any]:
    """The values that would ask for it again. Those that are at their defaults are left out."""
    values = request.as_options() if isinstance(request, HasOptions) else request
    found: dict[str, Any] = {}
    for field, member in _members(group or Group(type(request))):
        if isinstance(member, Group):
            found |= arguments_of(values[field], member)
        elif (value := values.get(field, member.default)) not in (None, member.default):
            found[member.name] = (
                tuple(map(str, value)) if member.values == 0 and member.kind is str else value
            )
    return found
