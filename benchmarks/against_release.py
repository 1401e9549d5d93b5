"""Times five jobs in this checkout and in another, in turn: `python -m benchmarks.against_release PATH`.

It uses only the public command and library, so the other checkout may be any release.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.inputs import MASKED, PROMPT, model_name, public_file, reviews, reviews_file, scratch
from benchmarks.timing import Options, Samples, race

_HERE = Path(__file__).parents[1]
_WORKER = """
import sys, clozelab
model = clozelab.load(sys.argv[1], device="cpu", precision=sys.argv[2])
for call in sys.stdin:
    exec(call)
    print(flush=True)
"""


class Work(NamedTuple):
    function: str
    model: str
    argument: str | None
    options: dict[str, object]
    calls: int = 1  # in one round of the library, so that a short call can be timed

    def command(self) -> list[str]:
        named = {"model": self.model, "device": "cpu"} | self.options
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in named.items()]
        flags = [flag.replace("--strategies=['greedy']", "--strategy=greedy") for flag in flags]
        return ["main.py", self.function.replace("_", "-"), *flags, *filter(None, [self.argument])]

    def call(self, model: str) -> str:
        argument = "" if self.argument is None else f"{self.argument!r}, "
        return f"clozelab.{self.function}({model}, {argument}device='cpu', **{self.options!r})"


def _works() -> dict[str, Work]:
    bert, gpt2 = (model_name(name, Options()) for name in ("bert-base-uncased", "gpt2"))
    pairs = public_file("blimp/distractor_agreement_relational_noun.jsonl")
    train = reviews_file(reviews(160, Options()), "reviews")
    recipe = {"task": "classification", "batch_size": 32, "max_steps": 4, "out": str(scratch() / "run")}
    return {
        "five_strategies": Work("generate", gpt2, PROMPT, {"min_new_tokens": 64}),
        "greedy_compact": Work(
            "generate", gpt2, PROMPT, {"min_new_tokens": 64, "strategies": ["greedy"], "precision": "compact"}
        ),
        "fill_mask": Work("fill_mask", bert, MASKED, {}, calls=20),
        "pairs": Work("probe", bert, str(pairs), {"limit": 20}),
        "finetune": Work("finetune", bert, None, {"train": str(train), **recipe}),
    }


def _start(tree: Path, *arguments: str) -> "subprocess.Popen[str]":
    environment = os.environ | {"PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": ""}
    command, pipe = [sys.executable, "-W", "ignore", *arguments], subprocess.PIPE
    return subprocess.Popen(
        command, cwd=tree, env=environment, text=True, stdin=pipe, stdout=pipe, stderr=pipe
    )


def _run(tree: Path, *arguments: str) -> None:
    """A whole process, from its launch to its end."""
    shutil.rmtree(scratch() / "run", ignore_errors=True)
    child = _start(tree, *arguments)
    _, errors = child.communicate()
    if child.returncode:
        sys.exit(errors)


@contextmanager
def _library(tree: Path, work: Work) -> Iterator[Callable[[], None]]:
    """Calls in one process that has loaded the model."""

    def call() -> None:
        shutil.rmtree(scratch() / "run", ignore_errors=True)
        assert child.stdout
        assert child.stderr
        print("; ".join([work.call("model")] * work.calls), file=child.stdin, flush=True)
        if not child.stdout.readline():
            sys.exit(child.stderr.read())

    with _start(tree, "-c", _WORKER, work.model, str(work.options.get("precision", "exact"))) as child:
        call()
        yield call


def _report(name: str, what: str, first: Samples, second: Samples) -> None:
    ratios = [own / other for own, other in zip(first, second, strict=True)]
    spread = f"{median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
    print(f"| {name} | {what} | {median(first):.2f} s | {median(second):.2f} s | {spread} |", flush=True)


def _compare(name: str, work: Work, other: Path, rounds: int) -> None:
    trees = {"here": _HERE, "other": other}
    with _library(_HERE, work) as here, _library(other, work) as there:
        is_long = work.function == "finetune"
        seconds = race({"here": here, "other": there}, Options(rounds if is_long else 3 * rounds))
    _report(name, "Library, model loaded: here ÷ other", seconds["here"], seconds["other"])
    processes = {where: partial(_run, tree, *work.command()) for where, tree in trees.items()}
    processes["script"] = partial(_run, _HERE, "-c", f"import clozelab; {work.call(repr(work.model))}")
    seconds = race(processes, Options(rounds))
    _report(name, "Command: here ÷ other", seconds["here"], seconds["other"])
    _report(name, "Here: a script of the library ÷ the command", seconds["script"], seconds["here"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.against_release", description=__doc__)
    parser.add_argument("other", type=Path, metavar="PATH", help="the other checkout")
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, every job")
    parser.add_argument("--rounds", type=int, default=Options.rounds)
    arguments = parser.parse_args()
    scratch()
    works, other = _works(), arguments.other.resolve()
    if unknown := set(arguments.names) - works.keys():
        parser.error(f"there is no job {min(unknown)}; choose from {', '.join(works)}")
    if not (other / "clozelab").is_dir():
        parser.error(f"{other} is not a checkout of Clozelab")
    print("| Job | Compared | First | Second | Ratio of times |\n|---|---|---|---|---|")
    for name in arguments.names or works:
        _compare(name, works[name], other, arguments.rounds)


if __name__ == "__main__":
    main()
