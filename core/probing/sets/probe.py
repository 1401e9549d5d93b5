"""The operations that score a whole test set: with a few models, or with each snapshot of one."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from core.data.files.writing import check_table_target
from core.data.probe_sets.items import SetKind, SetSource
from core.data.probe_sets.reading import read_set
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, ModelNeeded, Notice, all_of
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Result
from core.jobs.tables import Rows
from core.jobs.wording import finite, listed
from core.models.requests import Ablate, ModelName
from core.models.sources.catalogue import hub_snapshots, model_title
from core.models.sources.snapshots import USUAL_HUB_STEPS, snapshots_of
from core.probing.sets.requests import (
    AblationOption,
    ScoringOption,
    Subject,
    ThroughTimeRequest,
    open_subjects,
)
from core.probing.sets.results import Estimate, ItemsScored, StepScored
from core.probing.sets.tables import check_has_words, item_records, save_scores
from core.probing.sets.tally import Tally
from core.probing.sets.wording import describe_estimate, describe_tally, describe_test
from core.storage.compute import AUTO, ComputeOptions


@dataclass(frozen=True)
class GroupScore:
    name: str
    items: int
    accuracy: float | None  # of cloze items, precision at 1; None for plain sentences
    bits_per_word: float | None  # only for those
    interval: list[float] | None


@dataclass(frozen=True)
class OtherModel:
    model: str
    accuracy: float | None
    interval: list[float] | None
    groups: list[GroupScore]
    only_first: int  # items that only the first model gets right
    only_this: int
    p: float | None


@dataclass(frozen=True)
class Probed(Result):
    kind: str
    items: int
    accuracy: float | None
    interval: list[float] | None
    groups: list[GroupScore]
    ties: int
    bits_per_word: float | None
    precision_at_1: float | None
    precision_at_10: float | None
    mean_reciprocal_rank: float | None
    longer_answers: dict[str, float] | None
    beside: list[OtherModel]
    complete: bool
    seconds: float
    item_rows: Rows
    estimates: list[tuple[str, ...]]  # a table of the groups by the models, in words
    remarks: list[str]
    stopped: str
    json_keys = (
        "kind items accuracy interval groups ties bits_per_word precision_at_1 precision_at_10 "
        "mean_reciprocal_rank longer_answers beside complete seconds rows"
    )

    @property
    def rows(self) -> Rows:
        return self.item_rows

    @property
    def interruption(self) -> str:
        return self.stopped


@dataclass(frozen=True)
class ProbeRequest(Operation):
    """Score a test set: minimal pairs, cloze items or plain sentences."""

    result, ignored_flags = Probed, ("seed",)
    model: ModelName
    source: Annotated[SetSource, Group()]
    beside: Annotated[tuple[str, ...], Option("Another model, with a paired test.", role="model")] = ()
    scoring: ScoringOption = "word-l2r"
    ablate: Ablate = ()
    ablation: AblationOption = "zero"
    out: Annotated[Path | None, Option("Save a row for each item: .csv, .tsv or .jsonl.")] = None
    words_out: Annotated[Path | None, Option("Save a row for each word, with its surprisal.")] = None
    compute: ComputeOptions = AUTO

    def run(self) -> Job:
        probe_set, taken = (yield from read_set(self.source)), {each.resolve() for each in self.source.files}
        for path in filter(None, (self.out, self.words_out)):
            check_table_target(path)
            if path.resolve() in taken:
                raise ClozelabError(f"{path.name} would be overwritten. Give each table a file of its own.")
            taken.add(path.resolve())
        if self.words_out:
            check_has_words(probe_set)
        subjects = (Subject(self.model, self.ablate, self.ablation), *map(Subject, self.beside))
        models = yield from open_subjects(subjects, probe_set, self.scoring, self.compute)
        from core.probing.sets.scoring import score_set

        tallies, started, stopped = [Tally(each.name, probe_set) for each in models], time.perf_counter(), ""
        try:
            with closing(score_set(models, probe_set, self.scoring)) as job:
                for event in job:
                    if isinstance(event, ItemsScored):
                        tallies[event.model].add(event.places, event.scores)
                    yield event
        except KeyboardInterrupt:
            if all(score.problem for score in tallies[0].scores.values()):
                raise
            yield Notice(
                stopped := f"Stopped after {len(tallies[0].scores):,} of {len(probe_set.items):,} items."
            )
        seconds = time.perf_counter() - started
        if all(score.problem for score in tallies[0].scores.values()):
            raise ClozelabError(" ".join(notice.text for notice in tallies[0].notices()))
        yield from (Notice(notice.text) for tally in tallies for notice in tally.notices())
        for target, by_word in ((self.out, False), (self.words_out, True)):
            if target:
                yield from save_scores(
                    target, probe_set, [(each.name, each.scores) for each in tallies], by_word=by_word
                )
        yield _summary(tallies, seconds, stopped)


def _group(kind: SetKind, name: str, estimate: Estimate) -> GroupScore:
    value = finite(estimate.value)
    interval = [estimate.low, estimate.high] if math.isfinite(estimate.low) else None
    if kind is SetKind.SENTENCES:
        return GroupScore(name, estimate.items, None, value, interval)
    return GroupScore(name, estimate.items, value, None, interval)


def _groups(tally: Tally) -> list[GroupScore]:
    return [_group(tally.probe_set.kind, name, tally.estimate(name)) for name in tally.probe_set.groups]


def _summary(tallies: Sequence[Tally], seconds: float, stopped: str) -> Probed:
    tally, *others = tallies
    probe_set, kind, longer = tally.probe_set, tally.probe_set.kind, tally.longer_answers
    whole, comparisons = _group(kind, "", tally.estimate()), []
    for other in others:
        own, test = _group(kind, "", other.estimate()), tally.against(other)
        p = test.p if test.items else None
        comparisons.append(OtherModel(other.name, own.accuracy, own.interval, _groups(other), *test[1:3], p))
    names: list[str | None] = [*probe_set.groups, None][len(probe_set.groups) == 1 :]
    rows = [
        (
            name or "All",
            " / ".join(dict.fromkeys(f"{each.estimate(name).items:,}" for each in tallies)),
            *(describe_estimate(kind, each.estimate(name)) for each in tallies),
        )
        for name in names
    ]
    lines = [line for each in tallies for line in describe_tally(each)]
    lines += [describe_test(tally, other) for other in others if kind is not SetKind.SENTENCES]
    at_10, reciprocal = map(finite, tally.ranking())
    return Probed(
        kind=kind.value,
        items=whole.items + len(longer),
        accuracy=whole.accuracy,
        interval=whole.interval,
        groups=_groups(tally),
        ties=tally.ties,
        bits_per_word=whole.bits_per_word,
        precision_at_1=whole.accuracy if kind is SetKind.CLOZE else None,
        precision_at_10=at_10,
        mean_reciprocal_rank=reciprocal,
        longer_answers={"items": len(longer), "log_probability": float(longer.mean())}
        if len(longer)
        else None,
        beside=comparisons,
        complete=all(each.is_whole for each in tallies),
        seconds=seconds,
        item_rows=list(item_records(probe_set, tally.scores)),
        estimates=[("Group", "Items", *(each.name for each in tallies)), *rows],
        remarks=lines,
        stopped=stopped,
    )


@dataclass(frozen=True)
class Step:
    step: int
    accuracy: float | None
    bits_per_word: float | None
    interval: list[float] | None
    groups: list[GroupScore]


@dataclass(frozen=True)
class SnapshotsProbed(Result):
    kind: SetKind
    scored: list[StepScored]
    json_keys = "kind steps"

    @property
    def steps(self) -> list[Step]:
        steps = []
        for each in self.scored:
            whole = _group(self.kind, "", each.overall)
            groups = [_group(self.kind, *own) for own in each.groups.items()]
            steps.append(Step(each.step, whole.accuracy, whole.bits_per_word, whole.interval, groups))
        return steps

    @property
    def rows(self) -> Rows:
        return [{"step": each.step} | asdict(group) for each in self.steps for group in each.groups]


@dataclass(frozen=True)
class ProbeSnapshotsRequest(Operation):
    """Score a test set on each snapshot of a pre-training run, or of Pythia."""

    result, ignored_flags = SnapshotsProbed, ("seed",)
    model: ModelName
    source: Annotated[SetSource, Group()]
    steps: Annotated[
        tuple[int, ...], Option("By default, all of a run's snapshots, or eleven of Pythia's.", flag="step")
    ] = ()
    scoring: ScoringOption = "word-l2r"
    compute: ComputeOptions = AUTO

    def run(self) -> Job:
        probe_set = yield from read_set(self.source)
        every = snapshots_of(self.model)
        title = model_title(self.model)
        if not every:
            raise ClozelabError(f"{title} has no snapshots. Give a pre-training run's folder, or a Pythia.")
        wanted = sorted(set(self.steps)) or (USUAL_HUB_STEPS if hub_snapshots(self.model) else list(every))
        if missing := [step for step in wanted if step not in every]:
            raise ClozelabError(f"{title} has no step {missing[0]}. It has: {listed(every, 20)}.")
        yield from (ModelNeeded(every[step], self.compute.precision) for step in wanted)
        scoring = ThroughTimeRequest(
            tuple((step, every[step]) for step in wanted), probe_set, self.scoring, self.compute
        )
        yield SnapshotsProbed(probe_set.kind, (yield from all_of(scoring.run(), StepScored)))
