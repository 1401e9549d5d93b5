"""Writes what follows from the operations' options: the library's type stubs, and the manual's list of them.

python -m scripts.reference
"""

import textwrap
from collections import Counter
from pathlib import Path

from app.commands.flags import default_text
from clozelab._functions import signature_of
from core.jobs.options import REQUIRED, Parameter
from core.operations import OPERATIONS, options_of

ROOT = Path(__file__).parents[1]
_STUBS = """# Written by `python -m scripts.reference`, from the options of each operation.
# fmt: off
from collections.abc import Iterable
from typing import Any

from clozelab._arguments import Data, File
from clozelab._load import load
from clozelab._model import Model
from clozelab._running import ClozelabWarning, Interrupted
from core import __version__
from core.jobs.errors import ClozelabError
from core.jobs.requests import Result
"""
_OPTIONS = """# Options

Every option of every [command](commands.md), with its keyword in the [library](library.md).
`…` marks one that takes several values: repeat its flag, or give the library a list.
This page is written by `python -m scripts.reference`.
"""
_SHARED_BY = 4  # commands; such an option is described once


def _wrapped(start: str, parts: list[str], end: str) -> str:
    joined = ", ".join(part.replace(" ", "\0") for part in parts) + end.replace(" ", "\0")
    lines = textwrap.wrap(
        joined,
        110,
        initial_indent=start,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


def stubs() -> str:
    import clozelab

    results = {operation.result for operation in OPERATIONS.values()}
    lines = sorted(f"from {each.__module__} import {each.__name__}" for each in results)
    lines += ["", _wrapped("__all__ = [", [f'"{name}"' for name in clozelab.__all__], "]"), ""]
    for name, operation in OPERATIONS.items():
        parts = []
        for each in signature_of(operation).parameters.values():
            parts += ["*"] * (each.kind is each.KEYWORD_ONLY and "*" not in parts)
            parts.append(
                f"{each.name}: {each.annotation}" + f" = {each.default!r}" * (each.default is not REQUIRED)
            )
        lines += [
            _wrapped(f"def {name}(", parts, f") -> {operation.result.__name__}:"),
            f'    """{operation.__doc__}"""',
        ]
    return _STUBS + "\n".join(lines) + "\n"


def _flag(parameter: Parameter) -> str:
    if parameter.option.is_argument:
        return f"`{parameter.name.upper()}`"
    can_be_negated = parameter.kind is bool and parameter.default is not False
    return f"`--{'[no-]' * can_be_negated}{parameter.flag}`"


def _row(parameter: Parameter) -> str:
    option = parameter.option
    notes = [option.help, "Required." * (parameter.default is REQUIRED), default_text(parameter)]
    if parameter.choices:
        notes.append(f"One of {', '.join(f'`{each}`' for each in parameter.choices)}.")
    if option.lowest is not None:
        notes.append(f"From {option.lowest:,} to {option.highest:,}.")
    about = " ".join(filter(None, notes)).replace("|", "\\|")
    return f"| {_flag(parameter)}{' …' * (parameter.values is not None)} | `{parameter.name}` | {about} |"


def options() -> str:
    own = {name: list(options_of(operation).values()) for name, operation in OPERATIONS.items()}
    uses = Counter(_row(each) for parameters in own.values() for each in parameters)
    shared, head = (
        [row for row, count in uses.items() if count >= _SHARED_BY],
        ["| Flag | Keyword | |", "|---|---|---|"],
    )
    lines = [_OPTIONS, "## Shared options\n", *head, *shared]
    for name, parameters in own.items():
        others = ", ".join(_flag(each) for each in parameters if _row(each) in shared)
        rows = [_row(each) for each in parameters if _row(each) not in shared]
        lines.append(
            f"\n## {name.replace('_', '-')}\n\n{OPERATIONS[name].__doc__}"
            + f" It shares {others}." * bool(others)
        )
        lines += ["", *head, *rows] * bool(rows)
    return "\n".join(lines) + "\n"


WRITTEN = {ROOT / "clozelab/__init__.pyi": stubs, ROOT / "docs/options.md": options}

if __name__ == "__main__":
    for path, content in WRITTEN.items():
        path.write_text(content(), encoding="utf-8", newline="\n")
