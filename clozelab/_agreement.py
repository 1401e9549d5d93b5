"""Agreement between raters, and of metrics with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

from clozelab._judges import JudgeOptions, judges_of
from clozelab._options import (
    File,
    check_options,
    one_file,
    several,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.data.files.opening import read_table
from core.data.files.table import Table, plain_name
from core.data.options import ReadOptions
from core.evaluation.metrics.definitions import Measured
from core.evaluation.ratings.sheets import is_sheet
from core.evaluation.ratings.tabular import from_table
from core.evaluation.requests import MeasureRequest
from core.evaluation.roles import KNOWN_NAMES, Role, detect_roles
from core.evaluation.statistics.agreement import Agreement, AgreementRequest
from core.evaluation.statistics.resampling import FEWEST_ITEMS
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed


@dataclass(frozen=True, kw_only=True, repr=False)
class RaterAgreement(Result):
    items: int
    raters: int
    alpha: Mapping[str, float | None]
    spearman: dict[str, float | None]


@explained
def agreement(
    *,
    ratings: File,
    criterion: str,
    rater_column: Sequence[str] = (),
    output_column: Sequence[str] = (),
    reference_column: Sequence[str] = (),
    item_column: Sequence[str] = (),
    encoding: str | None = None,
    **options: Unpack[JudgeOptions],
) -> RaterAgreement:
    """Measure how far raters agree with each other, and metrics with them."""
    check_options(options, JudgeOptions)
    runner = Runner()
    columns = {
        Role.RATER: several(rater_column),
        Role.OUTPUT: several(output_column),
        Role.REFERENCE: several(reference_column),
        Role.ITEM: several(item_column),
    }
    names = KNOWN_NAMES | {plain_name(name) for own in ([criterion], *columns.values()) for name in own}
    file = one_file(ratings, "raters are compared within one table, so put all their rows in it")
    read = runner.value(read_table(file, names, ReadOptions(encoding=encoding)))
    if is_sheet(read):
        raise ClozelabError(
            f"{read.path.name} is a blind sheet. Import it on the Evaluate page, and export the ratings."
        )
    imported = runner.value(from_table(read, _roles(read, criterion, columns)))
    if not imported.ratings:
        raise ClozelabError(f"{read.path.name} has no ratings in “{criterion}”.")
    request = MeasureRequest(imported.comparison, judges_of(options, runner), diversity=False)
    measured = tuple(runner.every(request.run(), Measured))
    found = runner.last(AgreementRequest(imported.criteria[0], imported.ratings, measured).run(), Agreement)
    if found.caveat:
        runner.say(found.caveat)
    if not found.correlations:
        runner.say("Correlations with metrics need a column of outputs and one of references.", warning=False)
    elif any(each.spearman is None for each in found.correlations):
        runner.say(f"A correlation needs at least {FEWEST_ITEMS} items whose scores and ratings vary.")
    counts = {"items": len(found.units), "raters": len(found.raters)}
    figures = {f"alpha, {level}": value for level, value in found.alphas.items()}
    figures |= {f"Spearman with {each.metric.title}": each.spearman for each in found.correlations}
    shown = table(
        [
            *counts.items(),
            *((name, "–" if value is None else f"{value:.4f}") for name, value in figures.items()),
        ]
    )
    return runner.finished(
        RaterAgreement(
            items=len(found.units),
            raters=len(found.raters),
            alpha=found.alphas,
            spearman={each.metric.key: each.spearman for each in found.correlations},
            rows=[{"figure": name, "value": value} for name, value in {**counts, **figures}.items()],
            _text=shown,
        )
    )


def _roles(ratings: Table, criterion: str, columns: Mapping[Role, Sequence[str]]) -> list[Role]:
    others = {Role.RATING: Role.NOTHING, Role.RATED_BY: Role.NOTHING}
    roles = [others.get(role, role) for role in detect_roles(ratings)]
    if not (columns[Role.OUTPUT] or Role.RATER in roles):  # then unknown columns were taken for outputs
        roles = [
            role if plain_name(name) in KNOWN_NAMES else Role.NOTHING
            for name, role in zip(ratings.names, roles, strict=True)
        ]
    for role, names in columns.items():
        chosen = [ratings.find(name) for name in names]
        if chosen:
            roles = [Role.NOTHING if each is role else each for each in roles]
        if chosen and role is Role.ITEM:
            roles = _by_item_columns(ratings, roles, chosen)
        for index in chosen if role is not Role.ITEM else ():
            roles[index] = role
    roles[ratings.find(criterion)] = Role.RATING
    if Role.RATER not in roles:
        raise ClozelabError(
            f"{ratings.path.name}: it is not clear which column names the rater "
            f"({listed(ratings.names, 20)}). Give --rater-column."
        )
    return roles


def _by_item_columns(ratings: Table, roles: list[Role], chosen: list[int]) -> list[Role]:
    """Only these say what is rated. An output or a system that varies within an item is set aside."""
    keys = [tuple(row.cells[index] for index in chosen) for row in ratings.rows]
    result = []
    for index, role in enumerate(roles):
        varies = len(set(zip(keys, ratings.column(index), strict=True))) > len(set(keys))
        if index in chosen and role not in (Role.SYSTEM, Role.AGAINST, Role.OUTPUT):
            result.append(Role.ITEM)
        else:
            result.append(Role.NOTHING if varies and role in (Role.SYSTEM, Role.OUTPUT, Role.INPUT) else role)
    return (
        result if Role.ITEM in result else [Role.NOTHING if role is Role.INPUT else role for role in result]
    )
