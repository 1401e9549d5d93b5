"""Parses a command line, calls the library's function of that name, and prints its result."""

import io
import json
import os
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import clozelab
from app.commands import (
    checking_flags,
    file_flags,
    labelling_flags,
    probing_flags,
    setup_flags,
    text_flags,
    torchrun,
    training_flags,
)
from app.commands.options import UNUSED
from clozelab._options import compute_of
from clozelab._running import Runner
from core import __version__
from core.data.files.text import MAX_BYTES, decode_text, too_large
from core.jobs.errors import ClozelabError, expected_message
from core.storage.crash_log import log_crash, log_path

# Each adds its command's flags, and has the name of the library's function.
_COMMANDS: tuple[Callable[[ArgumentParser], None], ...] = (
    text_flags.fill_mask,
    text_flags.tokenize,
    text_flags.generate,
    text_flags.next_token,
    text_flags.inspect_model,
    probing_flags.probe,
    probing_flags.probe_snapshots,
    probing_flags.rank_heads,
    probing_flags.patch,
    probing_flags.explain,
    probing_flags.lens,
    file_flags.inspect_data,
    labelling_flags.audit,
    labelling_flags.correct,
    labelling_flags.baselines,
    training_flags.finetune,
    training_flags.pretrain,
    training_flags.resume,
    file_flags.evaluate,
    file_flags.predict,
    labelling_flags.export,
    training_flags.experiment,
    file_flags.score,
    file_flags.sweep,
    file_flags.agreement,
    checking_flags.check_precision,
    checking_flags.doctor,
    setup_flags.pack,
    setup_flags.install_pack,
    setup_flags.launcher,
)
# These may come from standard input.
_TEXTS = dict.fromkeys(("fill_mask", "tokenize", "explain", "lens"), "text") | dict.fromkeys(
    ("generate", "next_token"), "prompt"
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ClozelabError(f"{message}. See `{self.prog} --help`.")


def _build_parser() -> ArgumentParser:
    # No abbreviations: a script that used one would break when a later option made it ambiguous.
    parser = _Parser(prog="clozelab", description="With no command, opens the window.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"clozelab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add_flags in _COMMANDS:
        about = getattr(clozelab, add_flags.__name__).__doc__
        command = commands.add_parser(
            add_flags.__name__.replace("_", "-"), help=about, description=about, allow_abbrev=False
        )
        add_flags(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def parse_call(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The name of the library's function, and its arguments. `json` is among them."""
    given = vars(_build_parser().parse_args(words))
    name = given.pop("command").replace("-", "_")
    if to := given.pop("save", None):
        kept = ("file", "thorough", "seeds", "seed", "encoding", "json")
        return "save_experiment", {option: given[option] for option in kept} | {"to": to}
    return name, {option: value for option, value in given.items() if not option.startswith(UNUSED)}


def default_arguments(command: str) -> dict[str, Any]:
    parser = ArgumentParser()
    next(each for each in _COMMANDS if each.__name__ == command.replace("-", "_"))(parser)
    return {action.dest: action.default for action in parser._actions} | {"json": False}


def _call(name: str, arguments: dict[str, Any]) -> clozelab.Result:
    runner = Runner()
    if name in _TEXTS:
        encoding = arguments.pop("encoding")
        if arguments[_TEXTS[name]] == "-":
            arguments[_TEXTS[name]] = _standard_input(encoding, runner)
    try:
        with torchrun.leading(compute_of(arguments)) if torchrun.is_distributed() else nullcontext():
            result: clozelab.Result = getattr(clozelab, name)(**arguments)
    except clozelab.Interrupted as stopped:
        result = stopped.result
    return replace(result, notices=runner.finished(result).notices + result.notices)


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
        name, arguments = parse_call(words)
        as_json = arguments.pop("json")
        if torchrun.is_distributed():
            if name not in ("finetune", "pretrain", "resume"):
                raise ClozelabError("Only finetune, pretrain and resume run under torchrun.")
            if torchrun.is_follower():
                torchrun.follow(compute_of(arguments))
                return 0
        with warnings.catch_warnings(
            action="ignore", category=clozelab.ClozelabWarning
        ):  # they are printed below
            result = _call(name, arguments)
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
    status = _print(json.dumps(result.to_dict(), indent=2) if as_json else str(result))
    return status or int(name == "doctor" and not result.to_dict()["passed"])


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
