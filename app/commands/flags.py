"""An operation's flags, from its options."""

from argparse import ArgumentParser, BooleanOptionalAction
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.data.options import check_encoding
from core.experiments.requests import ExperimentRequest
from core.jobs.options import REQUIRED, HasOptions, Parameter, Seed, parameters_of
from core.jobs.requests import Operation
from core.operations import options_of
from core.storage.compute import ComputeOptions

_METAVARS = {int: "N", float: "X", Path: "PATH", str: "TEXT"}


@dataclass(frozen=True)
class _Common(HasOptions):
    compute: ComputeOptions
    seed: Seed = 0


def text_argument(operation: type[Operation]) -> str | None:
    """The name of the one text that may come from standard input."""
    arguments = (each for each in parameters_of(operation).values() if each.option.is_argument)
    return next((each.name for each in arguments if each.option.role == "text" and each.values is None), None)


def add_flags(parser: ArgumentParser, operation: type[Operation]) -> None:
    for each in options_of(operation).values():
        _add(
            parser,
            each,
            each.option.help + " A - reads it from standard input." * (each.name == text_argument(operation)),
        )
    for name in operation.ignored_flags:
        _add(parser, parameters_of(_Common)[name], "It has no effect on this command.")
    if text_argument(operation):
        parser.add_argument(
            "--encoding",
            dest="stdin_encoding",
            type=check_encoding,
            metavar="NAME",
            help="Of standard input.",
        )
    if operation is ExperimentRequest:
        parser.add_argument("--save", dest="to", metavar="PATH", help="As save-experiment: run nothing.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")


def _add(parser: ArgumentParser, parameter: Parameter, about: str) -> None:
    option, default = parameter.option, None if parameter.default is REQUIRED else parameter.default
    settings: dict[str, Any] = {"help": f"{about} {default_text(parameter)}".replace("%", "%%")}
    if parameter.kind is bool:
        settings["action"] = "store_true" if default is False else BooleanOptionalAction
    else:
        settings |= {
            "type": check_encoding if option.parse is check_encoding else parameter.kind,
            "choices": parameter.choices or None,
        }
        settings["metavar"] = (
            parameter.name.upper()
            if option.is_argument
            else None
            if parameter.choices
            else "MODEL"
            if option.role == "model"
            else _METAVARS[parameter.kind]
        )
    if option.is_argument:
        parser.add_argument(parameter.name, nargs=None if parameter.values is None else "+", **settings)
        return
    if parameter.values:
        settings["nargs"] = parameter.values
    elif parameter.values == 0:
        settings |= {"action": "extend", "nargs": "+"} if option.shares_flag else {"action": "append"}
        default = None if default is None else list(default)
    required = parameter.default is REQUIRED
    parser.add_argument(
        f"--{parameter.flag}", dest=parameter.name, default=default, required=required, **settings
    )


def default_text(parameter: Parameter) -> str:
    if parameter.default in (REQUIRED, None, "", ()) or parameter.kind is bool:
        return "By default, on." * (parameter.default is True)
    return f"By default, {' '.join(map(str, parameter.default)) if parameter.values else parameter.default}."
