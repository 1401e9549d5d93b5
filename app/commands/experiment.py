"""Run a transfer experiment, or go on with one."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from app.commands.console import Console, Report, table
from app.commands.options import add_compute_options, add_encoding_option
from app.commands.training import stoppable
from core.experiments.blueprint import blueprint_of
from core.experiments.design import Design, presets, read_design, write_design
from core.experiments.findings import Findings, Result, review
from core.experiments.kinds import KINDS
from core.experiments.requests import ExperimentRequest, start_over
from core.experiments.store import Store
from core.jobs.errors import ClozelabError
from core.tasks.specs import metric_title


def configure(parser: ArgumentParser) -> None:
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


def _design(arguments: Namespace) -> Design:
    if Path(arguments.file).is_file():
        if arguments.thorough:
            raise ClozelabError("--thorough goes with a preset, not with a file.")
        design = read_design(Path(arguments.file))
    elif arguments.file in KINDS:
        design = presets()[arguments.file]["thorough" if arguments.thorough else "quick"]
    else:
        raise ClozelabError(f"{arguments.file} is not a file, nor one of the presets: {', '.join(KINDS)}.")
    given = {"seeds": arguments.seeds, "first_seed": arguments.seed, "encoding": arguments.encoding}
    return replace(design, **{name: value for name, value in given.items() if value is not None})


def run(arguments: Namespace, console: Console) -> Report:
    design = _design(arguments)
    if arguments.save:
        write_design(design, arguments.save)
        return Report({"file": str(arguments.save)}, f"Wrote {arguments.save}.")
    if arguments.start_over:
        console.result(start_over(design), Findings)
    for model in () if review(design).is_complete else design.models:
        console.fetch(model)
    with stoppable() as control:
        found = console.result(ExperimentRequest(design, arguments.compute).run(control), Findings)
    if not found.is_complete:
        console.notices.append("The experiment is paused. The same command goes on with it.")
    fields = {
        "folder": str(Store(design).folder),
        "complete": found.is_complete,
        "sentence": found.sentence,
        "results": [
            {
                "arm": arm,
                "condition": condition,
                "metric": each.metric,
                "mean": each.mean,
                "deviation": each.deviation,
            }
            | {"values": list(each.values.values()), "examples": each.examples}
            for (arm, condition), each in found.results.items()
        ],
        "differences": [
            {name: getattr(gap.contrast, name) for name in ("arm", "control", "condition")}
            | {"difference": gap.difference, "margin": min(gap.margin, 2), "clear": gap.is_clear}
            for gap in found.gaps
        ],
        "runs": [
            {"stage": stage, "seed": seed, "run": str(each.folder)}
            for (stage, seed), each in found.runs.items()
        ],
    }
    blueprint = blueprint_of(design)
    rows = [
        (arm, *(_cell(found.results.get((arm, each))) for each in blueprint.conditions))
        for arm in blueprint.arms
    ]
    return Report(fields, f"{table([('', *blueprint.conditions), *rows])}\n\n{found.sentence}")


def _cell(result: Result | None) -> str:
    if result is None:
        return "–"
    spread = "" if result.deviation is None else f" ± {result.deviation:.3f}"
    return f"{metric_title(result.metric)} {result.mean:.3f}{spread}"
