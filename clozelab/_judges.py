"""The options that choose metrics, and the models behind them."""

from collections.abc import Sequence

from clozelab._model import ModelOrName, named
from clozelab._options import ComputeOptions, compute_of, only, several
from clozelab._running import Runner
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, METRICS, Judges
from core.jobs.errors import ClozelabError

_BY_SPELLING = {key.lower().replace("_", ""): key for key in METRICS}


class JudgeOptions(ComputeOptions, total=False):
    metrics: Sequence[str]
    bertscore_model: ModelOrName | None
    similarity_model: ModelOrName | None
    perplexity_model: ModelOrName | None
    bertscore_layer: int | None


def metric_key(name: str) -> str:
    return _BY_SPELLING.get(name.lower().replace("_", "").replace("-", ""), name)


def metrics_of(options: JudgeOptions) -> list[str]:
    """Naming a metric's model asks for the metric."""
    metrics = list(map(metric_key, several(options.get("metrics", ()))))
    if unknown := set(metrics) - METRICS.keys():
        raise ClozelabError(f"There is no metric “{min(unknown)}”. Choose from: {', '.join(METRICS)}.")
    return metrics + [metric for metric in DEFAULT_JUDGES if options.get(f"{metric}_model")]


def judges_of(options: JudgeOptions, runner: Runner, *, given_input: bool = False) -> Judges:
    """Their models are downloaded if need be."""
    given = only(options, JudgeOptions)
    models = {
        metric: named(given.get(f"{metric}_model") or usual, {})[0]
        for metric, usual in DEFAULT_JUDGES.items()
        if metric in metrics_of(options)
    }
    for model in models.values():
        runner.fetch(model)
    return Judges(
        layer=options.get("bertscore_layer"), given_input=given_input, compute=compute_of(options), **models
    )
