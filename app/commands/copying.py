"""The command line, and the call of the library, that ask for what a request does."""

from pathlib import Path

from core.jobs.options import arguments_of, parameters_of
from core.jobs.requests import Operation
from core.operations import name_of

_WIDEST_LINE = 100


def command_line(request: Operation, host: str = "") -> list[str]:
    parameters, flags, arguments = parameters_of(type(request)), list[str](), list[str]()
    for name, value in arguments_of(request).items():
        parameter, flag = parameters[name], f"--{parameters[name].flag}"
        words = list(map(str, value if isinstance(value, tuple) else [value]))
        if parameter.option.is_argument:
            arguments += words
        elif parameter.kind is bool:
            flags.append(flag if value else f"--no-{parameter.flag}")
        elif parameter.values or parameter.option.shares_flag:
            flags += [flag, *words]
        else:
            flags += [
                word
                for each in words
                for word in ([f"{flag}={each}"] if each.startswith("-") else [flag, each])
            ]
    flags += ["--host", host] * (bool(host) and "host" not in parameters)
    guard = ["--"] * any(each.startswith("-") for each in arguments)
    return ["clozelab", name_of(request).replace("_", "-"), *flags, *guard, *arguments]


def python_call(request: Operation, host: str = "") -> str:
    options = {name: each.option for name, each in parameters_of(type(request)).items()}
    positional, named = list[str](), list[str]()
    for name, value in arguments_of(request).items():
        if options[name].is_argument or options[name].is_positional:
            positional.append(repr(_literal(value)))
        else:
            named.append(f"{name}={_literal(value)!r}")
    named += [f"host={host!r}"] * (bool(host) and "host" not in options)
    call = f"clozelab.{name_of(request)}({', '.join(positional + named)})"
    if len(call) > _WIDEST_LINE:
        call = (
            f"clozelab.{name_of(request)}(\n" + "".join(f"    {part},\n" for part in positional + named) + ")"
        )
    return f"import clozelab\n\nresult = {call}\nprint(result)\n"


def _literal(value: object) -> object:
    if isinstance(value, tuple):
        return str(value[0]) if len(value) == 1 and isinstance(value[0], Path) else list(map(_literal, value))
    return str(value) if isinstance(value, Path) else value
