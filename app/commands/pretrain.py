"""Pre-train a new model on plain text, or go on from a checkpoint."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from app.commands.console import Console, Report
from app.commands.options import add_device_options, add_encoding_option, check_files
from app.commands.training import train
from core.data.corpora.documents import Source
from core.data.corpora.paragraphs import DIVISIONS
from core.jobs.errors import ClozelabError
from core.models.new.shapes import SHAPE_RANGES, SIZES
from core.storage.runs import check_run_target
from core.tasks.objectives.specs import OBJECTIVES
from core.text.corruption import Corruption
from core.training.pretraining.requests import STARTS, PretrainRequest

_NUMBERS = {
    "minutes": (float, "of training, validating and saving (default 3, unless --max-steps is given)"),
    "max-steps": (int, None),
    "batch-size": (int, "passages at once; by default it suits the size"),
    "accumulation": (int, "batches in each step"),
    "learning-rate": (float, "the peak rate; by default it suits the size"),
    "dropout": (float, "of a new model (default %(default)s)"),
    "validation-share": (float, "held out when there is no validation text (default %(default)s)"),
    "snapshot-megabytes": (int, "the disk budget for snapshots (default %(default)s)"),
}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--objective", required=True, choices=OBJECTIVES)
    for name, about in (("corpus", "Python's reference manual"), ("validation", "held-out documents")):
        add(
            f"--{name}",
            action="extend",
            nargs="+",
            default=[],
            type=Path,
            metavar="FILE",
            help=f"files or folders (default: {about})",
        )
    add("--documents", choices=DIVISIONS, default="auto", help="what begins a document")
    add("--size", choices=SIZES, help="default tiny")
    for name in SHAPE_RANGES:
        add(f"--{name}", type=int, metavar="N", help="in place of the size's")
    add(
        "--tokenizer",
        default="",
        help="a model or a saved tokenizer; by default one is trained on the corpus",
    )
    add("--model", default="", help="go on from this model, with its shape and tokenizer")
    add("--start", choices=STARTS, default=STARTS[0], help="how a new model's weights begin")
    add("--rate", type=float, default=Corruption.rate, metavar="X", help="the share of tokens to predict")
    add("--shares", type=float, nargs=3, default=Corruption.shares, metavar=("MASK", "RANDOM", "KEPT"))
    add("--span", type=float, metavar="X", help="the mean span: 3.8 words for spanbert, 3 tokens for t5")
    for name, (kind, hint) in _NUMBERS.items():
        add(
            f"--{name}",
            type=kind,
            default=getattr(PretrainRequest, name.replace("-", "_")),
            metavar="N",
            help=hint,
        )
    add("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one in the data folder)")
    add_encoding_option(parser)
    add_device_options(parser)


def run(arguments: Namespace, console: Console) -> Report:
    sizes = {name: getattr(arguments, name) for name in SHAPE_RANGES if getattr(arguments, name) is not None}
    if arguments.model and (arguments.size or sizes.keys() - {"length"}):
        raise ClozelabError(
            "A model to go on from has its own size. Of the size's options, give only --length."
        )
    if arguments.tokenizer and "vocabulary" in sizes:
        raise ClozelabError(
            "--vocabulary is the size of a new tokenizer, so it does not go with --tokenizer."
        )
    if arguments.model and (arguments.dropout or arguments.start != STARTS[0]):
        raise ClozelabError("--start and --dropout are for a new model, so they do not go with --model.")
    corruption = Corruption(arguments.rate, tuple(arguments.shares), arguments.span)
    for name in ("rate", "shares", "span"):
        users = [spec.name for spec in OBJECTIVES.values() if name in spec.settings]
        if arguments.objective not in users and getattr(corruption, name) != getattr(Corruption, name):
            raise ClozelabError(
                f"--{name} does nothing for {arguments.objective}. It is for {', '.join(users)}."
            )
    request = PretrainRequest(
        arguments.objective,
        Source(tuple(arguments.corpus), arguments.documents, arguments.encoding),
        tuple(arguments.validation),
        replace(SIZES[arguments.size or ("mini" if arguments.model else "tiny")], **sizes),
        corruption,
        **{
            name: getattr(arguments, name)
            for name in (
                "tokenizer",
                "model",
                "start",
                "seed",
                "out",
                "compute",
                *(each.replace("-", "_") for each in _NUMBERS),
            )
        },
    )
    check_files(*request.corpus.paths, *request.validation)
    if request.out:
        check_run_target(request.out)
    if request.model or request.tokenizer:
        console.fetch(request.model or request.tokenizer, tokenizer_only=not request.model)
    return train(request, console, arguments.compute)
