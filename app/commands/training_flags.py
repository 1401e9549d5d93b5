"""The flags of the commands that train."""

from argparse import ArgumentParser
from pathlib import Path

from app.commands.options import (
    add_compute_options,
    add_data_files,
    add_data_options,
    add_encoding_option,
    add_model_options,
    add_seed_option,
    add_validation_options,
)
from core.data.corpora.paragraphs import DIVISIONS
from core.experiments.kinds import KINDS
from core.models.new.shapes import SHAPE_RANGES, SIZES
from core.tasks.objectives.specs import OBJECTIVES
from core.text.corruption import Corruption
from core.training.pretraining.requests import PretrainRequest
from core.training.pretraining.settings import STARTS
from core.training.recipe import FREEZES, SCHEDULES, Recipe

_FINETUNING = {
    "epochs": (float, "default 3, or more for many labels, or a small model on little data"),
    "max-steps": (int, None),
    "batch-size": (int, "default %(default)s"),
    "accumulation": (int, "batches in each step (default %(default)s)"),
    "learning-rate": (float, "the peak rate; by default it suits the model and the data"),
    "warmup": (float, "the share of steps in which the rate rises (default %(default)s)"),
    "weight-decay": (float, "default %(default)s"),
    "clip-norm": (float, "the largest gradient norm; 0 for no limit (default %(default)s)"),
    "max-length": (int, "tokens; by default it suits the task and the texts"),
    "stride": (int, "for qa, the tokens that two windows share (default 128)"),
    "freeze-layers": (int, "with --freeze lower; default half"),
    "lora-rank": (int, "train adapters of this rank, and not the body"),
    "patience": (int, "stop after this many validations without a new best"),
    "save-every": (int, "keep the latest checkpoint, and the state to resume from, every N steps"),
}


_PRETRAINING = {
    "minutes": (float, "of training, validating and saving (default 3, unless --max-steps is given)"),
    "max-steps": (int, None),
    "batch-size": (int, "passages at once; by default it suits the size"),
    "accumulation": (int, "batches in each step"),
    "learning-rate": (float, "the peak rate; by default it suits the size"),
    "dropout": (float, "of a new model (default %(default)s)"),
    "validation-share": (float, "held out when there is no validation text (default %(default)s)"),
    "snapshot-megabytes": (int, "the disk budget for snapshots (default %(default)s)"),
}


def finetune(parser: ArgumentParser) -> None:
    add_model_options(parser, seeded=True)
    add_data_options(parser)
    add = parser.add_argument
    add_data_files(parser, "--train")
    add_validation_options(parser)
    for name, (kind, about) in _FINETUNING.items():
        add(f"--{name}", type=kind, default=getattr(Recipe, name.replace("-", "_")), metavar="N", help=about)
    add("--schedule", choices=SCHEDULES, default=Recipe.schedule, help="how the rate falls")
    add("--freeze", choices=FREEZES, default=Recipe.freeze)
    add("--random-start", action="store_true", help="use only the model's shape and tokenizer")
    add("--new-head", action="store_true", help="start the whole head afresh, even if the model has one")
    add("--validations", type=int, metavar="N", help="validate at most so many times")
    add("--class-weights", action="store_true", help="weigh rare classes more")
    add("--prefix", default="", metavar="TEXT", help="for seq2seq, put before each input")
    add("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one in the data folder)")


def pretrain(parser: ArgumentParser) -> None:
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
    for name, (kind, hint) in _PRETRAINING.items():
        add(
            f"--{name}",
            type=kind,
            default=getattr(PretrainRequest, name.replace("-", "_")),
            metavar="N",
            help=hint,
        )
    add("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one in the data folder)")
    add_encoding_option(parser)
    add_compute_options(parser)
    add_seed_option(parser)


def resume(parser: ArgumentParser) -> None:
    add_compute_options(parser)
    add_seed_option(parser, used=False)
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")


def experiment(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=f"an experiment's file, or a preset: {', '.join(KINDS)}")
    parser.add_argument("--thorough", action="store_true", help="of a preset, the thorough one")
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="write the experiment's file, and run nothing"
    )
    parser.add_argument("--start-over", action="store_true", help="first delete its runs and scores")
    parser.add_argument("--seeds", type=int, metavar="N", help="how many; more can be added later")
    parser.add_argument("--seed", type=int, metavar="N", help="the first")
    add_encoding_option(parser, "its data files")
    add_compute_options(parser)
