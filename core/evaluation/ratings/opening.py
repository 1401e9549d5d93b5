"""The jobs that bring texts and ratings in. Each ends with the study as it then stands."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from core.data.files.opening import read_table
from core.data.files.table import Table
from core.data.options import ReadOptions
from core.evaluation.comparison import Comparison, Rating, one_line
from core.evaluation.line_files import from_line_files
from core.evaluation.ratings.sheets import is_sheet, read_sheet
from core.evaluation.ratings.study import Opened, Study, saved_studies
from core.evaluation.ratings.tabular import Imported, from_table
from core.evaluation.roles import KNOWN_NAMES, Role, detect_roles, report_unused
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Progress, Steps
from core.jobs.requests import request_for
from core.jobs.wording import counted, listed
from resources import resource_path


@dataclass(frozen=True)
class RolesChosen(Event):
    """Comes before the table is used, so that the user can choose others if these fail."""

    table: Table
    roles: tuple[Role, ...]


def open_study(study: Study) -> Job:
    yield study.read()


def open_line_files(
    outputs: Sequence[Path], references: Sequence[Path], inputs: Path | None, encoding: str | None
) -> Job:
    yield from open_comparison((yield from from_line_files(outputs, references, inputs, encoding)))


def open_comparison(comparison: Comparison) -> Job:
    yield Study.of(comparison).read()


def open_sample() -> Job:
    table = yield from read_table(resource_path("samples/summaries.tsv"), KNOWN_NAMES)
    imported = yield from from_table(table, detect_roles(table))
    yield from open_comparison(replace(imported.comparison, name="A model-written sample"))


def open_latest() -> Job:
    for study in saved_studies():
        try:
            yield study.read()
            return
        except ClozelabError as error:
            yield Notice(str(error))
    yield from open_sample()


def open_or_extend(comparison: Comparison, current: Opened | None) -> Job:
    """Prompts that are sent one by one from the same columns gather in one study."""
    if current and (current.comparison.name, current.comparison.systems) == (
        comparison.name,
        comparison.systems,
    ):
        current.study.extend(comparison)
        yield current.study.read()
    else:
        yield from open_comparison(comparison)
    yield Notice("Send more prompts from the same columns, and they are added to these.", warning=False)


def open_table(table: Table, roles: tuple[Role, ...], current: Opened | None = None) -> Steps[Opened]:
    """Ratings of the texts in `current` are added to it. Anything else is a study of its own."""
    yield RolesChosen(table, roles)
    imported = yield from from_table(table, roles)
    fitted = _fitted(imported, current, table.path) if current and imported.ratings else None
    study = current.study if current and fitted else Study.of(imported.comparison, imported.criteria)
    yield from _add(study, fitted or imported.ratings, table.path, imported)
    opened = study.read()
    yield opened
    return opened


def reopen_table(table: Table, roles: tuple[Role, ...], earlier: Opened | None) -> Job:
    """`earlier` was open when the table came. If it is the table under its old roles, it takes nothing."""
    is_other = earlier and earlier.study.path.exists() and earlier.comparison.name != table.path.name
    yield from open_table(table, roles, earlier if is_other else None)


def delete_study(study: Study) -> Job:
    study.path.unlink(missing_ok=True)
    yield from open_latest()


def import_tables(paths: Sequence[Path], current: Opened | None, encoding: str | None = None) -> Job:
    """Of several files, those that can be read are, and the others are named."""
    for path in paths:
        yield Progress(f"Reading {path.name}")
        try:
            table = yield from read_table(path, KNOWN_NAMES, ReadOptions(encoding=encoding))
            if not is_sheet(table):
                roles = detect_roles(table)
                current = yield from open_table(table, roles, current)
                used = [index for index, role in enumerate(roles) if role is not Role.NOTHING]
                yield from report_unused(table, used, " Texts, From files, shows what each was taken for.")
            elif current is None:
                raise ClozelabError(
                    f"{path.name} is a blind sheet. First open the evaluation that it is from."
                )
            else:
                yield from _add(current.study, (yield from read_sheet(current, table)), path)
                yield current.study.read()
        except ClozelabError as error:
            if len(paths) == 1:
                raise
            yield Notice(f"{path.name} was not imported. {error}")


def _add(study: Study, ratings: Sequence[Rating], path: Path, imported: Imported | None = None) -> Job:
    if ratings:
        criteria = imported.criteria if imported else ()
        kinds = {each.name: each.kind for each in study.criteria()}
        if clashing := [each.name for each in criteria if kinds.get(each.name, each.kind) != each.kind]:
            raise ClozelabError(
                f"{path.name}: “{clashing[0]}” is another kind of criterion here. Rename the column."
            )
        before = study.criteria()
        added = study.add_ratings(ratings, path.name, criteria)
        for old, new in zip(before, study.criteria(), strict=False):
            if old != new:
                yield Notice(f"With {path.name}, “{new.name}” runs from {new.lowest:g} to {new.highest:g}.")
        raters = listed(dict.fromkeys(each.rater for each in ratings), 3)
        known = f" {len(ratings) - added:,} were there already." * (added < len(ratings))
        yield Notice(f"{path.name}: added {counted(added, 'rating')} by {raters}.{known}", warning=False)


def _is_among(number: int, rising: Sequence[int]) -> bool:
    return bisect_right(rising, number) > bisect_left(rising, number)


def _fitted(imported: Imported, current: Opened, path: Path) -> list[Rating] | None:
    """The ratings with the item numbers of `current`, if each is of one of its outputs and of no other."""
    ours, theirs = current.comparison, imported.comparison
    if not set(theirs.outputs) <= set(ours.outputs):
        return None
    if any(item.references for item in theirs.items) and not any(item.references for item in ours.items):
        return None  # its references would be lost
    by_input: dict[str, list[int]] = {}
    for number, item in enumerate(ours.items):
        by_input.setdefault(one_line(item.input), []).append(number)
        by_input.setdefault(f"\n{number + 1}", []).append(number)  # a table may number them instead
    by_output: dict[tuple[str, str], list[int]] = {}
    for system, outputs in ours.outputs.items():
        for number, text in enumerate(outputs):
            by_output.setdefault((system, one_line(text or "")), []).append(number)

    def same(theirs_at: int, ours_at: int) -> bool:
        pairs = (
            (outputs[theirs_at], ours.outputs[system][ours_at]) for system, outputs in theirs.outputs.items()
        )
        return all(text is None or one_line(text) == one_line(own or "") for text, own in pairs)

    places = []
    for number, item in enumerate(theirs.items):
        options = by_input.get(one_line(item.input)) or by_input.get(f"\n{item.input}", [])
        written = ((system, outputs[number]) for system, outputs in theirs.outputs.items())
        alike = [by_output.get((system, one_line(text)), []) for system, text in written if text is not None]
        fewest = min([options, *alike], key=len)  # many items may share an input, or have none
        matches = [each for each in fewest if _is_among(each, options) and same(number, each)]
        if len(matches) != 1:
            return None
        places.append(matches[0])
    guessed = current.study.guessed_scales()  # another file may show that they are wider
    known = {each.name: each for each in current.study.criteria() if each.name not in guessed}
    for rating in imported.ratings:
        if rating.criterion in known:
            known[rating.criterion].check(rating.value, path.name)
    return [each._replace(unit=each.unit._replace(item=places[each.unit.item])) for each in imported.ratings]


OpenStudyRequest = request_for(open_study)
OpenLineFilesRequest = request_for(open_line_files)
OpenComparisonRequest = request_for(open_comparison)
OpenSampleRequest = request_for(open_sample)
OpenLatestRequest = request_for(open_latest)
OpenOrExtendRequest = request_for(open_or_extend)
ReopenTableRequest = request_for(reopen_table)
DeleteStudyRequest = request_for(delete_study)
ImportTablesRequest = request_for(import_tables)
