"""Finding wrong labels and near-duplicates, and correcting the labels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Unpack

from clozelab._model import ModelOrName
from clozelab._options import (
    DataOptions,
    File,
    Files,
    check_options,
    data_files,
    path_of,
    reading_of,
    several,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from clozelab._splitting import SplitOptions, split_request
from core.audit.correcting import changes_in, corrections_of, save_corrected
from core.audit.requests import AuditRequest, MapRequest, check_audited
from core.audit.results import Audited, Mapped, NearDuplicate
from core.baselines.results import SENTENCE_MODEL
from core.data.examples import LabelledData
from core.data.files.sources import files_of, parts_of, source_checksum
from core.data.files.table import place_of
from core.data.files.writing import check_table_target, save_table
from core.data.labels.names import label_key
from core.data.reading import read_examples
from core.jobs.errors import ClozelabError, check_range
from core.jobs.wording import counted, listed, percent
from core.tasks.registry import TASKS

_SHOWN = 15


@dataclass(frozen=True)
class SuspectLabel:
    example: int  # its place among the examples, from 1
    line: int
    text: str
    pair: str | None
    label: str  # several are joined by |
    suggested: str
    probability: float
    file: str | None = None  # if there are several


@dataclass(frozen=True)
class Twins:
    lines: list[int]
    texts: list[str]
    labels: list[str]
    similarity: float
    files: list[str | None]


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    suspects: list[SuspectLabel]
    duplicates: list[Twins]
    leaks: list[Twins]
    map: list[list[float] | None] | None


@explained
def audit(
    file: Files,
    *,
    task: str,
    validation: Files = (),
    model: ModelOrName = SENTENCE_MODEL,
    map: bool = False,
    out: File | None = None,
    **options: Unpack[SplitOptions],
) -> Audit:
    """List a file's examples from the most suspect label on, with its near-duplicates and leaks."""
    check_audited(task)
    runner, request = Runner(), split_request(model, task, file, validation, options)
    if target := None if out is None else path_of(out):
        check_table_target(target)
        if any(
            target.resolve() == each.resolve()
            for each in files_of((*parts_of(request.source), *request.validation))
        ):
            raise ClozelabError(f"The suspects would overwrite {target.name}. Choose another file for them.")
    runner.fetch(request.model)
    found = runner.last(AuditRequest(request).run(), Audited)
    suspects = [
        SuspectLabel(place + 1, line, each.text, each.pair, each.label, "|".join(offers[0]), chance, name)
        for place, chance, offers in found.suspects
        for each in [found.data.examples[place]]
        for name, line in [place_of(each.line)]
    ]
    rows = [{name: cell for name, cell in asdict(each).items() if cell is not None} for each in suspects]
    if target:
        runner.value(save_table(target, list(rows[0]), (list(each.values()) for each in rows)))
    points = None
    if map:
        placed = runner.last(MapRequest(found, request.recipe.seed).run(), Mapped).points.tolist()
        points = [None if math.isnan(point[0]) else point for point in placed]
    lines = [
        (
            each.example,
            percent(each.probability),
            each.label,
            each.suggested,
            " ".join(each.text.split())[:70],
        )
        for each in suspects[:_SHOWN]
    ]
    summary = (
        f"The most suspect of {len(suspects):,} examples. "
        f"{counted(len(found.duplicates), 'near-duplicate')}, and "
        f"{counted(len(found.leaks), 'leak')} between training and validation."
    )
    result = Audit(
        suspects=suspects,
        duplicates=[_twins(each) for each in found.duplicates],
        leaks=[_twins(each) for each in found.leaks],
        map=points,
        rows=rows,
        _text=f"{table([('Example', 'Probability', 'Label', 'Suggested', 'Text'), *lines])}\n{summary}",
    )
    return runner.finished(result)


def _twins(found: NearDuplicate) -> Twins:
    both = found.first, found.second
    return Twins(
        [place_of(each.line)[1] for each in both],
        [each.text for each in both],
        [each.label for each in both],
        found.similarity,
        [place_of(each.line)[0] for each in both],
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Corrected(Result):
    """`rows` has each example whose label is changed."""

    corrected: int
    file: Path | None


@explained
def correct(
    file: Files,
    *,
    task: str,
    labels: Mapping[int, str | Sequence[str]] | Iterable[tuple[int, str | Sequence[str]]] = (),
    out: File | None = None,
    **options: Unpack[DataOptions],
) -> Corrected:
    """Correct labels by their examples' numbers, and write a copy of the file with all its corrections."""
    check_options(options, DataOptions)
    check_audited(task)
    runner, source = Runner(), data_files(file)
    data = runner.value(read_examples(source, reading_of(options), TASKS[task].form))
    decided = {}
    for number, given in dict(labels).items():
        check_range("An example's number", number, 1, len(data.examples))
        decided[data.examples[number - 1].line] = _known(given, data, is_one=task == "classification")
    corrections = corrections_of(data, source_checksum(source))
    if decided:
        corrections.save(decided)
    changes, target = changes_in(data, corrections), None if out is None else path_of(out)
    if target:
        runner.value(save_corrected(data, changes, target))
    rows = [
        {"example": number, "text": each.text, "label": each.label, "corrected": "|".join(changes[each.line])}
        for number, each in enumerate(data.examples, 1)
        if each.line in changes
    ]
    said = "" if rows else "No label of this file has been corrected."
    return runner.finished(Corrected(corrected=len(rows), file=target, rows=rows, _text=said))


def _known(given: str | Sequence[str], data: LabelledData, *, is_one: bool) -> list[str]:
    """A slip of the keys must not make a new class."""
    names = {label_key(name): name for name in data.label_counts}
    labels = (
        several(given) if is_one else [part for each in several(given) for part in each.split("|") if part]
    )
    if is_one and len(labels) != 1:
        raise ClozelabError("In classification, an example has one label.")
    if unknown := [each for each in labels if label_key(each) not in names]:
        raise ClozelabError(f"The file has no label “{unknown[0]}”. It has: {listed(data.label_counts, 20)}.")
    return [names[label_key(each)] for each in labels]
