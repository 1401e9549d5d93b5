"""What an experiment has shown so far: its scores, their spread, and one sentence."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev, variance
from typing import Any, NamedTuple

import numpy as np

from core.experiments.blueprint import blueprint_of, runs_of
from core.experiments.design import Design
from core.experiments.plans.parts import Contrast
from core.experiments.store import Score, Store
from core.jobs.errors import ClozelabError
from core.jobs.requests import Result
from core.jobs.tables import Rows
from core.jobs.wording import counted


class SeedScores(NamedTuple):
    metric: str
    values: Mapping[int, float]  # by seed
    examples: int

    @property
    def mean(self) -> float:
        return fmean(self.values.values())

    @property
    def deviation(self) -> float | None:
        return stdev(self.values.values()) if len(self.values) > 1 else None


class Gap(NamedTuple):
    contrast: Contrast
    difference: float
    margin: float  # half of its 95% interval

    @property
    def is_clear(self) -> bool:
        return abs(self.difference) > self.margin


class RunState(NamedTuple):
    folder: Path
    status: str
    checkpoint: Path | None

    @property
    def is_over(self) -> bool:
        return self.status in ("finished", "diverged")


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


@dataclass(frozen=True, eq=False)
class Findings(Result):
    design: Design
    scores: Mapping[tuple[str, str], SeedScores]  # by arm and condition
    gaps: Sequence[Gap]
    sentence: str
    complete: bool
    states: Mapping[tuple[str, int], RunState]  # of the runs that were begun, by stage and seed
    json_keys = "folder complete sentence paper results differences runs"

    @property
    def paper(self) -> str:
        return self.design.claim[1]

    @property
    def folder(self) -> Path:
        return Store(self.design).folder

    @property
    def results(self) -> list[ArmResult]:
        return [
            ArmResult(
                *cell, each.metric, each.mean, each.deviation, list(each.values.values()), each.examples
            )
            for cell, each in self.scores.items()
        ]

    @property
    def differences(self) -> list[Difference]:
        return [
            Difference(
                gap.contrast.arm,
                gap.contrast.control,
                gap.contrast.condition,
                gap.difference,
                min(gap.margin, 2),
                gap.is_clear,
            )
            for gap in self.gaps
        ]

    @property
    def runs(self) -> list[StageRun]:
        return [StageRun(*key, each.folder) for key, each in self.states.items()]

    @property
    def rows(self) -> Rows:
        return list(map(asdict, self.results))

    @property
    def interruption(self) -> str:
        return "" if self.complete else "The experiment is paused. The same command goes on with it."


def gap_between(contrast: Contrast, ours: Sequence[Score], theirs: Sequence[Score]) -> Gap:
    """Its uncertainty has two parts: which test examples there happen to be, and the luck of the seeds.

    The first is a jackknife over parts of the test set, and the second is Welch's.
    """
    from scipy.stats import t

    left_out = np.mean([each.without for each in ours], 0) - np.mean([each.without for each in theirs], 0)
    terms = [((len(left_out) - 1) * float(left_out.var()), len(left_out) - 1)] if len(left_out) > 1 else []
    terms += [
        (variance(each.value for each in own) / len(own), len(own) - 1)
        for own in (ours, theirs)
        if len(own) > 1
    ]
    total = sum(part for part, _ in terms)
    difference = fmean(each.value for each in ours) - fmean(each.value for each in theirs)
    if total < 1e-18:
        return Gap(contrast, difference, 1e-9 if terms else math.inf)
    freedom = total**2 / sum(part**2 / own for part, own in terms)
    return Gap(contrast, difference, float(t.ppf(0.975, freedom)) * math.sqrt(total))


def _joined(parts: Sequence[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]] if len(parts) > 1 else parts)


def sentence_of(gaps: Sequence[Gap]) -> str:
    clauses = defaultdict[str, list[str]](list)
    one_test = len({gap.contrast.condition for gap in gaps}) == 1 < len(gaps)
    for gap in gaps:
        (arm, control, condition, forgetting) = gap.contrast
        points = f"{100 * abs(gap.difference):.1f} points"
        where = "" if one_test else f" on {condition}"
        if forgetting and gap.is_clear:
            clauses["learning B"].append(
                f" {'raises' if gap.difference > 0 else 'costs'} {condition} "
                f"{'by ' * (gap.difference > 0)}{points}"
            )
        elif forgetting:
            clauses["there is no clear forgetting"].append(f" of {condition}")
        elif gap.is_clear:
            clauses[f"“{arm}” {'beats' if gap.difference > 0 else 'trails'} “{control}”"].append(
                f" by {points}{where}"
            )
        else:
            clauses[f"there is no clear difference between “{arm}” and “{control}”"].append(where)
    text = "; ".join(
        f"{start} {_joined([each.strip() for each in ends])}".strip() for start, ends in clauses.items()
    )
    return f"{text[:1].upper()}{text[1:]}." if text else ""


def _caveats(design: Design, runs: Iterable[RunState], arms: Sequence[Mapping[str, Any]]) -> list[str]:
    """Caveats that the confidence intervals do not cover. `arms` are the varied runs' settings."""
    doubts = []
    if design.seeds == 1:
        doubts.append("one seed, so the luck of training is not counted")
    elif any(stage.once for stage in blueprint_of(design).stages.values()):
        doubts.append("each is pre-trained once, so the luck of that is not counted")
    if design.setting in ("vocabulary", "tokenizer", "size", "length") and design.kind == "pretraining":
        doubts.append("their tokens or passages may differ, and then so do the questions")
    for name in ("learning_rate", "batch_size"):
        if name != design.setting and len({each[name] for each in arms}) > 1:
            doubts.append(f"the automatic {name.replace('_', ' ')} differs too")
    if diverged := sum(run.status == "diverged" for run in runs):
        doubts.append(f"{counted(diverged, 'run')} diverged")
    return doubts


def review(design: Design) -> Findings:
    blueprint, store = blueprint_of(design), Store(design)
    by_cell = defaultdict[tuple[str, str], list[Score]](list)
    places = {(check.arm, check.condition): at for at, check in enumerate(blueprint.checks)}
    for score in sorted(store.scores(), key=lambda each: places.get((each.arm, each.condition), 0)):
        by_cell[score.arm, score.condition].append(score)
    results = {
        cell: SeedScores(own[0].metric, {each.seed: each.value for each in own}, own[0].examples)
        for cell, own in by_cell.items()
    }
    is_complete = all(len(by_cell[check.arm, check.condition]) == design.seeds for check in blueprint.checks)
    pairs = (
        (each, by_cell[each.arm, each.condition], by_cell[each.control, each.condition])
        for each in blueprint.contrasts
    )
    gaps = [gap_between(contrast, ours, theirs) for contrast, ours, theirs in pairs if ours and theirs]
    runs, arms = {}, []
    for stage, seed in runs_of(design):
        with suppress(ClozelabError, OSError):  # it may be deleted meanwhile
            if run := store.run(stage, seed):
                runs[stage.key, seed] = RunState(run.folder, str(run.record.get("status")), run.checkpoint())
                arms += (
                    [run.record["settings"]]
                    if design.setting in stage.changes or (design.setting and stage.model)
                    else []
                )
    sentence = sentence_of(gaps)
    if sentence and not is_complete:
        sentence = f"So far: {sentence}"
    elif sentence and (doubts := _caveats(design, runs.values(), arms)):
        sentence = f"{sentence[:-1]} ({'; '.join(doubts)})."
    return Findings(design, results, gaps, sentence, is_complete, runs)
