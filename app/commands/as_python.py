"""The call of the library that does what a command line does."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path

import clozelab
from app.commands.parser import default_arguments, parse_call

_WIDEST_LINE = 100


def python_call(name: str, *given: object, **named: object) -> str:
    parts = [
        *(repr(_literal(each)) for each in given),
        *(f"{key}={_literal(each)!r}" for key, each in named.items()),
    ]
    call = f"clozelab.{name}({', '.join(parts)})"
    if len(call) > _WIDEST_LINE:
        call = f"clozelab.{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"
    return f"import clozelab\n\nresult = {call}\nprint(result)\n"


def as_python(words: Sequence[str]) -> str:
    """It goes through the command's own parser, so the two cannot differ."""
    name, arguments = parse_call(words[1:])
    usual: Mapping[str, object] = default_arguments(words[1])
    parameters = inspect.signature(getattr(clozelab, name)).parameters.values()
    given = [arguments.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    return python_call(name, *given, **{key: each for key, each in arguments.items() if each != usual[key]})


def _literal(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_literal, value))
    return str(value) if isinstance(value, Path) else value
