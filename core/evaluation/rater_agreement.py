"""The operation that measures agreement between raters, and of metrics with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from core.data.files.opening import read_table
from core.data.files.table import Table, plain_name
from core.data.options import Encoding, ReadOptions
from core.evaluation.metrics.definitions import METRICS, Judges, Measured
from core.evaluation.ratings.sheets import is_sheet
from core.evaluation.ratings.tabular import from_table
from core.evaluation.requests import MeasureRequest
from core.evaluation.roles import KNOWN_NAMES, Role, detect_roles
from core.evaluation.score import Metrics
from core.evaluation.statistics.agreement import Agreement, AgreementRequest
from core.evaluation.statistics.resampling import FEWEST_ITEMS
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, all_of, last_of
from core.jobs.mentions import flag
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Result
from core.jobs.tables import Rows
from core.jobs.wording import listed


@dataclass(frozen=True)
class RaterAgreement(Result):
    items: int
    raters: int
    alpha: Mapping[str, float | None]
    spearman: dict[str, float | None]

    @property
    def rows(self) -> Rows:
        figures = {
            "items": self.items,
            "raters": self.raters,
            **{f"alpha, {level}": value for level, value in self.alpha.items()},
            **{f"Spearman with {METRICS[key].title}": value for key, value in self.spearman.items()},
        }
        return [{"figure": name, "value": value} for name, value in figures.items()]


def _columns(holds: str) -> Option:
    return Option(f"The columns with {holds}.", shares_flag=True)


@dataclass(frozen=True)
class RaterAgreementRequest(Operation):
    """Measure how far raters agree with each other, and metrics with them."""

    result, ignored_flags = RaterAgreement, ("seed",)
    ratings: Annotated[Path, Option("One table, with a row for each rating.", role="data")]
    criterion: Annotated[str, Option("The column of ratings.")]
    rater_column: Annotated[tuple[str, ...], _columns("the rater")] = ()
    output_column: Annotated[tuple[str, ...], _columns("the output")] = ()
    reference_column: Annotated[tuple[str, ...], _columns("the references")] = ()
    item_column: Annotated[tuple[str, ...], _columns("what is rated. By default, an input and a system")] = ()
    encoding: Encoding = None
    metrics: Metrics = ()
    judges: Annotated[Judges, Group()] = field(default_factory=Judges)

    def run(self) -> Job:
        columns = {
            Role.RATER: self.rater_column,
            Role.OUTPUT: self.output_column,
            Role.REFERENCE: self.reference_column,
            Role.ITEM: self.item_column,
        }
        names = KNOWN_NAMES | {
            plain_name(name) for own in ([self.criterion], *columns.values()) for name in own
        }
        table = yield from read_table(self.ratings, names, ReadOptions(encoding=self.encoding))
        if is_sheet(table):
            raise ClozelabError(
                f"{table.name} is a blind sheet. Import it on the Evaluate page, and export the ratings."
            )
        imported = yield from from_table(table, _roles(table, self.criterion, columns))
        if not imported.ratings:
            raise ClozelabError(f"{table.name} has no ratings in “{self.criterion}”.")
        measuring = MeasureRequest(
            imported.comparison, (yield from self.judges.ready_for(self.metrics)), diversity=False
        )
        measured = tuple((yield from all_of(measuring.run(), Measured)))
        found = yield from last_of(
            AgreementRequest(imported.criteria[0], imported.ratings, measured).run(), Agreement
        )
        if found.caveat:
            yield Notice(found.caveat)
        if not found.correlations:
            yield Notice("Correlations with metrics need a column of outputs and one of references.", False)
        elif any(each.spearman is None for each in found.correlations):
            yield Notice(f"A correlation needs at least {FEWEST_ITEMS} items whose scores and ratings vary.")
        spearman = {each.metric.key: each.spearman for each in found.correlations}
        yield RaterAgreement(len(found.units), len(found.raters), found.alphas, spearman)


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
            f"({listed(ratings.names, 20)}). Give {flag('rater_column')}."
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
