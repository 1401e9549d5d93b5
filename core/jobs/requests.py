"""A request says in plain data what job to run. An operation is a request that ends in one result."""

import inspect
import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass, replace
from functools import singledispatch
from pathlib import Path
from typing import Any, ClassVar, ParamSpec

from core.jobs.events import Control, Event, Job, Steps
from core.jobs.options import HasOptions
from core.jobs.tables import Rows, html_table, text_table

Arguments = ParamSpec("Arguments")


class Request(HasOptions):
    """A frozen dataclass. Its module imports no torch, so the window opens first; `run` imports the rest."""

    def run(self) -> Job:
        raise NotImplementedError

    def events(self, control: Control | None = None) -> Job:
        """Those of `run`. Each result keeps this request."""
        with closing(self.run(control) if isinstance(self, TrainingRequest) else self.run()) as job:
            for event in job:
                try:
                    yield replace(event, request=self) if isinstance(event, Result) else event
                except KeyboardInterrupt as interrupt:  # the job may still give what it has so far
                    yield job.throw(interrupt)


class TrainingRequest(Request):
    """Its job can be stopped or paused between two steps, and resumed."""

    @property
    def title(self) -> str:
        raise NotImplementedError

    def run(self, control: Control | None = None) -> Job:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Result(Event):
    """Its attributes include the keys of the command's JSON. `pandas.DataFrame(result.rows)` is its table."""

    request: Request | None = field(default=None, kw_only=True, compare=False)
    notices: list[str] = field(default_factory=list, kw_only=True, compare=False)

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]  # or `dataclass` would write its own

    @property
    def json_keys(self) -> str:
        """The attributes that go into the JSON, with spaces between them. By default, every field."""
        return " ".join(each.name for each in fields(self) if each.name not in ("request", "notices"))

    @property
    def rows(self) -> Rows:
        """By default, its JSON as one row."""
        return [{name: value for name, value in self.to_dict().items() if name != "notices"}]

    @property
    def overview(self) -> Rows:
        """The table that a notebook shows."""
        return self.rows

    @property
    def interruption(self) -> str:
        """What to say if its job was stopped before the end."""
        return ""

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""
        values = {name: getattr(self, name) for name in (*self.json_keys.split(), "notices")}
        plain: dict[str, Any] = json.loads(json.dumps(values, default=_for_json))
        return plain

    def __repr__(self) -> str:
        return as_text(self) + "".join(f"\nNote: {notice}" for notice in self.notices)

    def _repr_html_(self) -> str:
        return html_table(self.overview, self.notices)


def _for_json(value: Any) -> object:
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return str(value) if isinstance(value, Path) else value.tolist()


@singledispatch
def as_text(result: Result) -> str:
    """What its command prints. A result with a layout of its own registers it."""
    return text_table(result.rows)


class Operation(Request):
    """It has a command, a function of the library and a form in the window. Its docstring is their help."""

    result: ClassVar[type[Result]]
    keeps_data: ClassVar[bool] = False  # it saves a run, which will read its data again
    ignored_flags: ClassVar[tuple[str, ...]] = ()  # that its command takes, as the others do, to no effect


def request_for(function: Callable[Arguments, Steps[object]]) -> Callable[Arguments, Request]:
    """The request for a job with no options, such as listing runs. Its fields are the parameters."""

    def run(request: Request) -> Job:
        yield from function(**vars(request))  # type: ignore[call-arg]

    declared = [
        (each.name, each.annotation, field() if each.default is each.empty else field(default=each.default))
        for each in inspect.signature(function).parameters.values()
    ]
    name = function.__name__.title().replace("_", "") + "Request"
    kind = make_dataclass(name, declared, bases=(Request,), namespace={"run": run}, frozen=True)
    kind.__module__ = function.__module__
    return kind
