"""Running a transfer experiment."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from clozelab._options import ComputeOptions, File, check_options, compute_of, path_of
from clozelab._result import Result, table
from clozelab._running import Interrupted, Runner, explained, training
from core.experiments import findings, requests
from core.experiments.blueprint import blueprint_of
from core.experiments.design import Design, presets, read_design, save_design
from core.experiments.findings import Findings, review
from core.experiments.kinds import KINDS
from core.experiments.requests import ExperimentRequest
from core.experiments.store import Store
from core.jobs.errors import ClozelabError
from core.tasks.spec import metric_title


@dataclass(frozen=True)
class ArmResult:
    arm: str
    condition: str
    metric: str
    mean: float
    deviation: float | None
    values: list[float]
    examples: int


@dataclass(frozen=True)
class Difference:
    arm: str
    control: str
    condition: str
    difference: float
    margin: float
    clear: bool


@dataclass(frozen=True)
class StageRun:
    stage: str
    seed: int
    run: Path


@dataclass(frozen=True, kw_only=True, repr=False)
class Experiment(Result):
    folder: Path
    complete: bool
    sentence: str
    results: list[ArmResult]
    differences: list[Difference]
    runs: list[StageRun]


@dataclass(frozen=True, kw_only=True, repr=False)
class SavedExperiment(Result):
    file: Path


@explained
def experiment(
    file: File,
    *,
    thorough: bool = False,
    seeds: int | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    start_over: bool = False,
    **options: Unpack[ComputeOptions],
) -> Experiment:
    """Run a transfer experiment, or go on with one."""
    check_options(options, ComputeOptions)
    runner, design, compute = Runner(), _design(file, thorough, seeds, seed, encoding), compute_of(options)
    if start_over:
        runner.value(requests.start_over(design))
    for model in () if review(design).is_complete else design.models:
        runner.fetch(model)
    with training() as control:
        found = runner.last(ExperimentRequest(design, compute).run(control), Findings)
    if not found.is_complete:
        runner.say("The experiment is paused. The same command goes on with it.")
    results = [
        ArmResult(
            arm, condition, each.metric, each.mean, each.deviation, list(each.values.values()), each.examples
        )
        for (arm, condition), each in found.results.items()
    ]
    blueprint = blueprint_of(design)
    lines = [
        (arm, *(_cell(found.results.get((arm, each))) for each in blueprint.conditions))
        for arm in blueprint.arms
    ]
    result = runner.finished(
        Experiment(
            folder=Store(design).folder,
            complete=found.is_complete,
            sentence=found.sentence,
            results=results,
            differences=[
                Difference(
                    gap.contrast.arm,
                    gap.contrast.control,
                    gap.contrast.condition,
                    gap.difference,
                    min(gap.margin, 2),
                    gap.is_clear,
                )
                for gap in found.gaps
            ],
            runs=[StageRun(stage, number, each.folder) for (stage, number), each in found.runs.items()],
            rows=list(map(asdict, results)),
            _text=f"{table([('', *blueprint.conditions), *lines])}\n\n{found.sentence}",
        )
    )
    if not found.is_complete:
        raise Interrupted("The experiment is paused. The same call goes on with it.", result)
    return result


@explained
def save_experiment(
    file: File,
    to: File,
    *,
    thorough: bool = False,
    seeds: int | None = None,
    seed: int | None = None,
    encoding: str | None = None,
) -> SavedExperiment:
    """Write an experiment's file, to be edited or shared, and run nothing."""
    save_design(_design(file, thorough, seeds, seed, encoding), path_of(to))
    return SavedExperiment(file=path_of(to), rows=[{"file": str(to)}], _text=f"Wrote {to}.")


def _design(file: File, thorough: bool, seeds: int | None, seed: int | None, encoding: str | None) -> Design:
    if path_of(file).is_file():
        if thorough:
            raise ClozelabError(
                "--thorough works only with a preset. Remove it, or name a preset and not a file."
            )
        design = read_design(path_of(file))
    elif str(file) in KINDS:
        design = presets()[str(file)]["thorough" if thorough else "quick"]
    else:
        raise ClozelabError(f"{file} is not a file, nor one of the presets: {', '.join(KINDS)}.")
    given: dict[str, Any] = {"seeds": seeds, "first_seed": seed, "encoding": encoding}
    return replace(design, **{name: value for name, value in given.items() if value is not None})


def _cell(result: findings.Result | None) -> str:
    if result is None:
        return "–"
    spread = "" if result.deviation is None else f" ± {result.deviation:.3f}"
    return f"{metric_title(result.metric)} {result.mean:.3f}{spread}"
