"""Parses a command line, runs the command, and turns its outcome into output and an exit status."""

import io
import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import NoReturn

from app.commands import (
    agreement,
    evaluate,
    experiment,
    fill_mask,
    finetune,
    generate,
    inspect_data,
    predict,
    pretrain,
    resume,
    score,
    tokenize,
)
from app.commands.console import Console
from app.commands.training import follow, is_distributed, is_follower
from core import __version__
from core.jobs.errors import ClozelabError, expected_message
from core.storage.compute import Compute
from core.storage.crash_log import log_crash, log_path

_COMMANDS = {
    "fill-mask": fill_mask,
    "tokenize": tokenize,
    "generate": generate,
    "inspect-data": inspect_data,
    "finetune": finetune,
    "pretrain": pretrain,
    "resume": resume,
    "evaluate": evaluate,
    "predict": predict,
    "experiment": experiment,
    "score": score,
    "agreement": agreement,
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ClozelabError(f"{message}. See `{self.prog} --help`.")


def _build_parser() -> ArgumentParser:
    # No abbreviations: a script that used one would break when a later option made it ambiguous.
    parser = _Parser(prog="clozelab", description="With no command, opens the window.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"clozelab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def run_command(words: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model can write what the terminal cannot
    console = Console()
    try:
        arguments = _build_parser().parse_args(words)
        if "precision" in arguments:
            arguments.compute = Compute(arguments.device, arguments.precision, arguments.packing)
        if is_distributed():
            if arguments.command not in ("finetune", "pretrain", "resume"):
                raise ClozelabError("Only finetune, pretrain and resume run under torchrun.")
            if is_follower():
                follow(console, arguments.compute)
                return 0
        report = _COMMANDS[arguments.command].run(arguments, console)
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
    if arguments.json:
        return _print(json.dumps(report.fields | {"notices": console.notices}, indent=2))
    return _print(report.text + "".join(f"\nNote: {notice}" for notice in console.notices))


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
