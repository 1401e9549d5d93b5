"""Options that several commands share."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

from clozelab._judges import metric_key
from core.data.options import SEPARATORS, TEXT_BREAKS, check_encoding
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, METRICS
from core.storage.compute import DEVICES, PRECISIONS
from core.tasks.registry import TASKS
from core.training.finetuning.settings import Finetuning

UNUSED = "_"  # begins the name of an option that is accepted, and is not passed to the library
_COMPUTE = ("device", "precision", "packing")


class _AddFiles(Action):
    """One file stays as it is, and several become a list."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option: Any = None) -> None:
        given = (getattr(namespace, self.dest), values)
        files = [each for own in given if own for each in (own if isinstance(own, list) else [own])]
        setattr(namespace, self.dest, files if len(files) > 1 else files[0])


def add_data_files(parser: ArgumentParser, name: str) -> None:
    """A flag that may be repeated, or the arguments at the end."""
    files: dict[str, Any] = {"type": Path, "action": _AddFiles, "metavar": "FILE"}
    about = "or a folder of classes, or two parallel files as TEXTS,LABELS or SOURCE,TARGET"
    if name.startswith("-"):
        parser.add_argument(name, required=True, help=f"{about}; repeat it for more", **files)
    else:
        parser.add_argument(name, help=about, **files)
        parser.add_argument(name, nargs="*", default=None, help="more of the same", **files).required = False


def add_compute_options(parser: ArgumentParser, *, used: Collection[str] = _COMPUTE) -> None:
    def add(name: str, **settings: Any) -> None:
        parser.add_argument(f"--{name}", dest=name if name in used else UNUSED + name, **settings)

    add("device", choices=DEVICES, default="auto", help="auto takes a GPU if there is one")
    add(
        "precision",
        choices=PRECISIONS,
        default="auto",
        help="fast: 16-bit weights on a CPU, and bfloat16 in training; compact: 8-bit weights; auto is exact "
        "on a CPU",
    )
    add("packing", action=BooleanOptionalAction, default=True, help="lay the weights out for the CPU")


def add_seed_option(parser: ArgumentParser, *, used: bool = True) -> None:
    about = "fixes everything random (default 0)" if used else "has no effect on this command"
    parser.add_argument(
        "--seed", dest="seed" if used else f"{UNUSED}seed", type=int, default=0, metavar="N", help=about
    )


def add_model_options(parser: ArgumentParser, *, seeded: bool = False) -> None:
    parser.add_argument("--model", required=True, help="a Hub name, a model folder or a run folder")
    add_compute_options(parser)
    add_seed_option(parser, used=seeded)


def add_ablate_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ablate",
        action="append",
        default=[],
        metavar="L.H",
        help="switch off layer L's head H, or with L alone the whole layer; both count from 1",
    )


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument("--task", required=True, choices=TASKS)
    roles = {
        "text": "the text, words or question",
        "pair": "the second text or context",
        "label": "the target",
    }
    for role, holds in roles.items():
        parser.add_argument(
            f"--{role}-column", metavar="COLUMN", help=f"name or number of the column with {holds}"
        )
    add = parser.add_argument
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--separator", metavar="S", help=f"between columns: one character, or {', '.join(SEPARATORS)}")
    add(
        "--documents", choices=TEXT_BREAKS, help="what ends a text in plain text: every line, or an empty one"
    )
    add(
        "--skip-label",
        dest="skip_labels",
        action="append",
        default=[],
        metavar="LABEL",
        help="leave out the rows that have it",
    )
    add("--whole-labels", action="store_true", help="a label such as a|b is one class, and not two")
    add("--allow-skipping", action="store_true", help="go on even if most rows cannot be used")
    add_split_option(parser)
    add_encoding_option(parser)


def add_split_option(parser: ArgumentParser) -> None:
    parser.add_argument("--split", metavar="NAME", help="of a JSON object with a list for each; A+B is both")


def add_validation_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--validation", action="append", default=[], type=Path, metavar="FILE", help="the first one decides")
    add(
        "--validation-share",
        type=float,
        default=Finetuning.validation_share,
        metavar="X",
        help="held out when there is no validation file (default %(default)s)",
    )
    add("--validation-split", metavar="NAME", help="of the validation file, or else of the training file")


def add_encoding_option(parser: ArgumentParser, of: str = "the files") -> None:
    def encoding(name: str) -> str:
        check_encoding(name)
        return name

    parser.add_argument(
        "--encoding", type=encoding, metavar="NAME", help=f"of {of}, such as cp1252; by default it is guessed"
    )


def add_text_argument(parser: ArgumentParser, name: str) -> None:
    parser.add_argument(name, metavar=name.upper(), help="or - to read it from standard input")
    add_encoding_option(parser, "standard input")


def add_judge_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        dest="metrics",
        action="append",
        default=[],
        type=metric_key,
        choices=METRICS,
        metavar="NAME",
        help=f"besides BLEU, chrF and ROUGE; one of {', '.join(METRICS)}",
    )
    for metric, model in DEFAULT_JUDGES.items():
        parser.add_argument(f"--{metric}-model", metavar="M", help=f"implies the metric; default {model}")
    parser.add_argument(
        "--bertscore-layer", type=int, metavar="N", help="default: the usual one for the model"
    )
    add_compute_options(parser)
    add_seed_option(parser, used=False)
