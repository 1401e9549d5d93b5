"""Scoring a test set."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypedDict, Unpack

from clozelab._model import ModelOrName, named, opened
from clozelab._options import (
    ComputeOptions,
    File,
    Files,
    check_options,
    existing,
    one_of,
    only,
    path_of,
    reading_of,
    units_of,
)
from clozelab._result import Result, Rows, table
from clozelab._running import Interrupted, Runner, explained
from core.data.files.writing import check_table_target
from core.data.probe_sets.items import ROLES, ProbeSet, SetKind, SetSource
from core.data.probe_sets.reading import read_set
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.wording import listed
from core.models.sources.catalogue import hub_snapshots, model_title
from core.models.sources.snapshots import USUAL_HUB_STEPS, snapshots_of
from core.probing.sets.results import FILLS, SCORINGS, Estimate, ItemsScored, StepScored
from core.probing.sets.tables import check_has_words, item_records, save_scores
from core.probing.sets.tally import Tally
from core.probing.sets.wording import describe_estimate, describe_tally, describe_test


class _TableOptions(TypedDict, total=False):
    header: bool | None
    encoding: str | None
    separator: str | None
    split: str | None


class SetOptions(ComputeOptions, _TableOptions, total=False):
    good_column: str | None
    bad_column: str | None
    text_column: str | None
    answer_column: str | None
    context_column: str | None
    word_column: str | None
    item_column: str | None
    group_column: str | None
    alternate: str | None
    limit: int | None


def read_probe_set(files: Files, options: Mapping[str, Any], runner: Runner) -> ProbeSet:
    check_options(options, SetOptions)
    paths, reading = existing(files), reading_of(only(options, _TableOptions))
    if not paths:
        raise ClozelabError("Give a file of minimal pairs, cloze items or sentences.")
    columns = {role: str(name) for role in ROLES if (name := options.get(f"{role}_column")) is not None}
    source = SetSource(paths, "", columns, reading, options.get("limit"), options.get("alternate"))
    return runner.value(read_set(source))


@dataclass(frozen=True)
class Group:
    name: str
    items: int
    accuracy: float | None  # of cloze items, precision at 1; None for plain sentences
    bits_per_word: float | None  # only for those
    interval: list[float] | None


@dataclass(frozen=True)
class Comparison:
    model: str
    accuracy: float | None
    interval: list[float] | None
    groups: list[Group]
    only_first: int  # items that only the first model gets right
    only_this: int
    p: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Probed(Result):
    kind: str
    items: int
    accuracy: float | None
    interval: list[float] | None
    groups: list[Group]
    ties: int
    bits_per_word: float | None
    precision_at_1: float | None
    precision_at_10: float | None
    mean_reciprocal_rank: float | None
    longer_answers: dict[str, float] | None
    beside: list[Comparison]
    complete: bool
    seconds: float
    rows: Rows = field()


@explained
def probe(
    model: ModelOrName,
    files: Files,
    *,
    beside: Sequence[ModelOrName] = (),
    scoring: str = "word-l2r",
    ablate: Sequence[str] = (),
    ablation: str = "zero",
    out: File | None = None,
    words_out: File | None = None,
    **options: Unpack[SetOptions],
) -> Probed:
    """Score a test set: minimal pairs, cloze items or plain sentences."""
    runner, units = Runner(), units_of(ablate)
    method, fill = one_of("scoring", scoring, SCORINGS), one_of("ablation", ablation, FILLS)
    probe_set = read_probe_set(files, options, runner)
    targets = {
        by_word: path_of(file) for by_word, file in ((False, out), (True, words_out)) if file is not None
    }
    for by_word, path in targets.items():
        check_table_target(path)
        if any(
            path.resolve() == each.resolve()
            for each in (*existing(files), *[targets.get(not by_word)] * (len(targets) > 1))
            if each
        ):
            raise ClozelabError(f"{path.name} would be overwritten. Give each table a file of its own.")
    if words_out is not None:
        check_has_words(probe_set)
    others = list(beside) if isinstance(beside, list | tuple) else [beside]
    first, *models = (opened(each, options, runner) for each in (model, *others))  # type: ignore[arg-type]
    from core.probing.sets.scoring import ablated_for, score_set

    models.insert(0, runner.value(ablated_for(first, units, fill, probe_set, method)))
    tallies, started = [Tally(each.name, probe_set) for each in models], time.perf_counter()

    def keep(event: Event) -> None:
        if isinstance(event, ItemsScored):
            tallies[event.model].add(event.places, event.scores)

    stopped = ""
    try:
        runner.value(score_set(models, probe_set, method), keep)
    except KeyboardInterrupt:
        stopped = f"Stopped after {len(tallies[0].scores):,} of {len(probe_set.items):,} items."
        runner.say(stopped)
    seconds = time.perf_counter() - started
    for notice in (notice for tally in tallies for notice in tally.notices()):
        runner.say(notice.text)
    if not any(not score.problem for score in tallies[0].scores.values()):
        if stopped:
            raise KeyboardInterrupt
        raise ClozelabError(" ".join(notice.text for notice in tallies[0].notices()))
    for by_word, path in targets.items():
        scores = [(each.name, each.scores) for each in tallies]
        runner.value(save_scores(path, probe_set, scores, by_word=by_word))
    result = runner.finished(_summary(tallies, seconds))
    if stopped:
        raise Interrupted(stopped, result)
    return result


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _group(kind: SetKind, name: str, estimate: Estimate) -> Group:
    value, interval = (
        _number(estimate.value),
        [estimate.low, estimate.high] if math.isfinite(estimate.low) else None,
    )
    if kind is SetKind.SENTENCES:
        return Group(name, estimate.items, None, value, interval)
    return Group(name, estimate.items, value, None, interval)


def _groups(tally: Tally) -> list[Group]:
    return [_group(tally.probe_set.kind, name, tally.estimate(name)) for name in tally.probe_set.groups]


def _summary(tallies: Sequence[Tally], seconds: float) -> Probed:
    tally, *others = tallies
    probe_set, kind, longer = tally.probe_set, tally.probe_set.kind, tally.longer_answers
    whole, comparisons = _group(kind, "", tally.estimate()), []
    for other in others:
        own, test = _group(kind, "", other.estimate()), tally.against(other)
        p = test.p if test.items else None
        comparisons.append(Comparison(other.name, own.accuracy, own.interval, _groups(other), *test[1:3], p))
    names: list[str | None] = [*probe_set.groups, None][len(probe_set.groups) == 1 :]
    rows = [
        (
            name or "All",
            " / ".join(dict.fromkeys(f"{each.estimate(name).items:,}" for each in tallies)),
            *(describe_estimate(kind, each.estimate(name)) for each in tallies),
        )
        for name in names
    ]
    lines = [table([("Group", "Items", *(each.name for each in tallies)), *rows])]
    lines += [line for each in tallies for line in describe_tally(each)]
    lines += [describe_test(tally, other) for other in others if kind is not SetKind.SENTENCES]
    at_10, reciprocal = map(_number, tally.ranking())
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
        rows=list(item_records(probe_set, tally.scores)),
        _text="\n".join(lines),
    )


@dataclass(frozen=True)
class Step:
    step: int
    accuracy: float | None
    bits_per_word: float | None
    interval: list[float] | None
    groups: list[Group]


@dataclass(frozen=True, kw_only=True, repr=False)
class ThroughTime(Result):
    kind: str
    steps: list[Step]


@explained
def probe_snapshots(
    model: ModelOrName,
    files: Files,
    *,
    steps: Sequence[int] = (),
    scoring: str = "word-l2r",
    **options: Unpack[SetOptions],
) -> ThroughTime:
    """Score a test set on each snapshot of a pre-training run, or of Pythia."""
    runner, (name, compute), method = Runner(), named(model, options), one_of("scoring", scoring, SCORINGS)
    probe_set, every = read_probe_set(files, options, runner), snapshots_of(name)
    if not every:
        raise ClozelabError(
            f"{model_title(name)} has no snapshots. Give a pre-training run's folder, or a Pythia."
        )
    wanted = sorted(set(steps)) or (USUAL_HUB_STEPS if hub_snapshots(name) else list(every))
    if missing := [step for step in wanted if step not in every]:
        raise ClozelabError(f"{model_title(name)} has no step {missing[0]}. It has: {listed(every, 20)}.")
    for step in wanted if hub_snapshots(name) else ():
        runner.fetch(every[step], compute.precision)
    from core.probing.sets.through_time import score_steps

    found = runner.every(
        score_steps({step: every[step] for step in wanted}, probe_set, method, compute), StepScored
    )
    kind, results = probe_set.kind, []
    for each in found:
        whole, groups = _group(kind, "", each.overall), [_group(kind, *own) for own in each.groups.items()]
        results.append(Step(each.step, whole.accuracy, whole.bits_per_word, whole.interval, groups))
    rows = [{"step": each.step} | asdict(group) for each in results for group in each.groups]
    lines = [
        (
            each.step,
            *(describe_estimate(kind, own, brief=True) for own in (each.overall, *each.groups.values())),
        )
        for each in found
    ]
    shown = table([("Step", "All", *probe_set.groups), *lines])
    return runner.finished(ThroughTime(kind=kind.value, steps=results, rows=rows, _text=shown))
