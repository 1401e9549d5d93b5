"""The options that choose metrics, and the models behind them."""

from argparse import ArgumentParser, Namespace

from app.commands.console import Console
from app.commands.options import add_device_options
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, METRICS, Judges

_BY_SPELLING = {key.lower().replace("_", ""): key for key in METRICS}


def _metric(name: str) -> str:
    return _BY_SPELLING.get(name.lower().replace("_", "").replace("-", ""), name)


def add_judge_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        type=_metric,
        choices=METRICS,
        metavar="NAME",
        help=f"besides BLEU, chrF and ROUGE; one of {', '.join(METRICS)}",
    )
    for metric, model in DEFAULT_JUDGES.items():
        parser.add_argument(f"--{metric}-model", metavar="M", help=f"implies the metric; default {model}")
    parser.add_argument(
        "--bertscore-layer", type=int, metavar="N", help="default: the usual one for the model"
    )
    add_device_options(parser, "has no effect: resampling always draws the same")


def judges_of(arguments: Namespace, console: Console, *, given_input: bool = False) -> Judges:
    """Their models are downloaded if need be."""
    models = {}
    for metric, default in DEFAULT_JUDGES.items():
        given = getattr(arguments, f"{metric}_model")
        if given or metric in arguments.metric:
            arguments.metric = [*arguments.metric, metric]
            models[metric] = given or default
            console.fetch(models[metric])
    return Judges(
        layer=arguments.bertscore_layer, given_input=given_input, compute=arguments.compute, **models
    )
