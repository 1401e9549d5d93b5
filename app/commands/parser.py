"""Parses a command line, runs its operation as the library does, and prints the result."""

import io
import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from app.commands import torchrun
from app.commands.flags import add_flags, text_argument
from clozelab._running import Interrupted, Runner
from core import __version__
from core.data.files.text import MAX_BYTES, decode_text, too_large
from core.doctor.results import Report
from core.experiments.findings import Findings
from core.jobs.errors import ClozelabError, expected_message
from core.jobs.options import from_arguments
from core.jobs.requests import Result
from core.operations import OPERATIONS, options_of
from core.storage.compute import Compute
from core.storage.crash_log import log_crash, log_path


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ClozelabError(f"{message}. See `{self.prog} --help`.")


def _build_parser() -> ArgumentParser:
    # No abbreviations: a script that used one would break when a later option made it ambiguous.
    parser = _Parser(prog="clozelab", description="With no command, opens the window.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"clozelab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, operation in OPERATIONS.items():
        about = str(operation.__doc__).replace("%", "%%")
        add_flags(
            commands.add_parser(name.replace("_", "-"), help=about, description=about, allow_abbrev=False),
            operation,
        )
    return parser


def _call(given: dict[str, Any]) -> Result:
    name = "save_experiment" if given["command"] == "experiment" and given["to"] else given["command"]
    operation, runner = OPERATIONS[name.replace("-", "_")], Runner()
    arguments = {name: given[name] for name in options_of(operation)}
    if (text := text_argument(operation)) and arguments[text] == "-":
        arguments[text] = _standard_input(given["stdin_encoding"], runner)
    try:
        with torchrun.leading(from_arguments(Compute, given)) if torchrun.is_distributed() else nullcontext():
            return runner.call(operation, arguments)
    except Interrupted as stopped:
        said = [str(stopped)] * isinstance(stopped.result, Findings)  # the others say so themselves
        return replace(stopped.result, notices=stopped.result.notices + said)


def _standard_input(encoding: str | None, runner: Runner) -> str:
    """The one line break that ends a file, or that `echo` adds, is no part of the text."""
    source = Path("Standard input")
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_BYTES:
        raise too_large(source)
    return runner.value(decode_text(source, data, encoding)).content.removesuffix("\n")


def run_command(words: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would give a pipe or a file its old code page, which lacks most scripts.
            is_settled = stream.isatty() or "PYTHONIOENCODING" in os.environ
            # A model can write what the terminal cannot.
            stream.reconfigure(encoding=None if is_settled else "utf-8", errors="backslashreplace")
    try:
        given = vars(_build_parser().parse_args(words))
        if torchrun.is_distributed():
            if given["command"] not in ("finetune", "distill", "pretrain", "resume"):
                raise ClozelabError("Only finetune, distill, pretrain and resume run under torchrun.")
            if torchrun.is_follower():
                torchrun.follow(from_arguments(Compute, given))
                return 0
        result = _call(given)
    except KeyboardInterrupt:
        print("clozelab: interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        message = expected_message(error)
        if message:
            print(f"clozelab: {message}", file=sys.stderr)
            return 2
        log_crash(error)
        print(f"clozelab: unexpected error: {error!r}. The details are in {log_path()}.", file=sys.stderr)
        return 1
    status = _print(json.dumps(result.to_dict(), indent=2) if given["json"] else str(result))
    return status or int(isinstance(result, Report) and not result.passed)


def _print(text: str) -> int:
    try:
        print(text, flush=True)
    except OSError as error:
        # Python would try again to write what is left when it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has all that it wants
            print(f"clozelab: the output could not be written: {error.strerror}.", file=sys.stderr)
            return 2
    return 0
