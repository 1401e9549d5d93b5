"""A comparison and its ratings, from a table whose columns have roles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from core.data.files.numbers import read_numbers
from core.data.files.skipping import report_skipped
from core.data.files.table import Row, Table, text_in, texts_in
from core.evaluation.comparison import (
    Comparison,
    Criterion,
    Item,
    Rating,
    Ratings,
    Unit,
    one_line,
    preference,
)
from core.evaluation.ratings.sheets import read_preference
from core.evaluation.roles import Role, is_blank
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.mentions import hint
from core.jobs.wording import counted, listed

_MOST_SYSTEMS = 40
_MOST_CANDIDATES = 100
_SINGLE = (Role.SYSTEM, Role.RATER, Role.AGAINST, Role.OTHER_OUTPUT)


@dataclass(frozen=True)
class Imported:
    comparison: Comparison
    criteria: tuple[Criterion, ...] = ()
    ratings: Ratings = ()


@dataclass
class _Draft:
    number: int
    input: str
    references: dict[str, None] = field(default_factory=dict)
    outputs: dict[str, str | None] = field(default_factory=dict)

    def takes(self, outputs: dict[str, str | None], references: Sequence[str], *, rated: bool) -> bool:
        """Whether a row belongs here. With no rating, a row that adds nothing is the same text once more."""
        agrees = all(
            one_line(self.outputs.get(system, text) or "") == one_line(text or "")
            for system, text in outputs.items()
        )
        adds = outputs.keys() - self.outputs.keys() or any(each not in self.references for each in references)
        return agrees and bool(rated or adds)


class _SameKey:
    """The drafts that share a key. A table with no inputs has one key for all, so they are indexed."""

    def __init__(self) -> None:
        self.drafts: list[_Draft] = []
        self._by_output = defaultdict[tuple[str, str], dict[int, _Draft]](dict)
        self._filled = defaultdict[str, int](int)  # how many of the first drafts have each system

    def candidates(self, outputs: dict[str, str | None]) -> list[_Draft]:
        """The first that have a row's first output, and the first that lack its system."""
        system, text = next(iter(outputs.items()))
        while self._filled[system] < len(self.drafts) and system in self.drafts[self._filled[system]].outputs:
            self._filled[system] += 1
        same = islice(self._by_output[system, one_line(text or "")].values(), _MOST_CANDIDATES)
        lacking = self.drafts[self._filled[system] : self._filled[system] + _MOST_CANDIDATES]
        return sorted([*same, *lacking], key=lambda draft: draft.number)

    def put(self, draft: _Draft, outputs: dict[str, str | None]) -> None:
        draft.outputs |= outputs
        for system, text in outputs.items():
            self._by_output[system, one_line(text or "")][draft.number] = draft


class _Placed(NamedTuple):
    row: Row
    item: int
    systems: Sequence[str]
    rater: str | None


class _Reader:
    def __init__(self, table: Table, roles: Sequence[Role]) -> None:
        self.table, self.path = table, table.path
        self.columns = {role: [index for index, each in enumerate(roles) if each is role] for role in Role}
        self.rated = bool(self.columns[Role.RATING] or self.columns[Role.RATED_BY])
        self._check()

    def _check(self) -> None:
        has, name = self.columns, self.path.name
        for role in (*_SINGLE, *([Role.OUTPUT] if has[Role.SYSTEM] or self.rated else [])):
            if len(has[role]) > 1:
                names = listed(self.table.names[index] for index in has[role])
                raise ClozelabError(f"{name}: only one column can hold the {role}, not all of {names}.")
        if not has[Role.OUTPUT] and not self.rated:
            raise ClozelabError(f"{name}: no column is known to hold outputs or ratings. Say which does.")
        if has[Role.AGAINST] and not has[Role.SYSTEM]:
            raise ClozelabError(f"{name}: a column names system B, but none names system A.")
        if has[Role.RATER] and not any(
            has[role] for role in (Role.ITEM, Role.INPUT, Role.REFERENCE, Role.OUTPUT)
        ):
            raise ClozelabError(
                f"{name}: it is not clear what each row rates. Choose the item's column{hint('item_column')}."
            )

    def cells(self, row: Row, role: Role) -> list[str]:
        return [text_in(self.table, row, index) for index in self.columns[role]]

    def references(self, row: Row) -> list[str]:
        return [text for index in self.columns[Role.REFERENCE] for text in texts_in(self.table, row, index)]

    def outputs(self, row: Row) -> dict[str, str | None]:
        if not self.columns[Role.SYSTEM]:
            named = {
                self.table.names[index]: text_in(self.table, row, index)
                for index in self.columns[Role.OUTPUT]
            }
            return dict(named) or {"system": None}
        systems = self.cells(row, Role.SYSTEM) + self.cells(row, Role.AGAINST)
        texts = (next(iter(self.cells(row, role)), None) for role in (Role.OUTPUT, Role.OTHER_OUTPUT))
        return dict(zip(systems, texts, strict=False))

    def key(self, row: Row) -> tuple[object, ...]:
        """Rows with the same key are about the same item, unless one system wrote two things for it."""
        named = self.cells(row, Role.ITEM) or self.cells(row, Role.INPUT)
        if named or self.columns[Role.SYSTEM] or self.columns[Role.RATER]:
            return tuple(map(one_line, named or self.references(row)))
        return (row.line,)

    def ratings(self, placed: Sequence[_Placed]) -> Steps[tuple[list[Criterion], list[Rating]]]:
        by_criterion = {self.table.names[index]: [index] for index in self.columns[Role.RATING]}
        if self.columns[Role.RATED_BY]:
            by_criterion["rating"] = self.columns[Role.RATED_BY]
        criteria, ratings, repeated = [], dict[tuple[str, str, Unit], Rating](), []
        for name, indices in by_criterion.items():
            given = [(each, at) for each in placed for at in indices if not is_blank(each.row.cells[at])]
            if blank := len(placed) * len(indices) - len(given):
                yield Notice(
                    f"{self.path.name}: “{name}” has {counted(blank, 'cell')} with no rating.", False
                )
            values = self._values(given)
            if values:
                kind = Criterion(name, "pair", 0, 1) if self.columns[Role.AGAINST] else None
                criteria.append(kind or Criterion(name, "scale", min(1, *values), max(5, *values)))
            own = {
                at: self.table.names[at] if at in self.columns[Role.RATED_BY] else self.path.stem
                for at in indices
            }
            for ((row, item, (first, *second), named), index), value in zip(given, values, strict=True):
                rater = named or own[index]
                rating = (
                    preference(name, rater, item, first, second[0], value)
                    if second
                    else Rating(name, rater, Unit(item, first), value)
                )
                repeated += [row.line] * (rating[:3] in ratings)
                ratings[rating[:3]] = rating
        if repeated:
            yield Notice(
                f"{self.path.name}: where one person rated an item twice, the later rating counts (line "
                f"{listed(dict.fromkeys(repeated))})."
            )
        return criteria, list(ratings.values())

    def _values(self, given: Sequence[tuple[_Placed, int]]) -> list[float]:
        if not self.columns[Role.AGAINST]:
            return read_numbers(self.table, [(each.row.line, each.row.cells[at]) for each, at in given])
        return [
            read_preference(self.path, each.row.line, each.row.cells[at], *each.systems) for each, at in given
        ]


def from_table(table: Table, roles: Sequence[Role]) -> Steps[Imported]:
    reader, path = _Reader(table, roles), table.path
    drafts, by_key = list[_Draft](), defaultdict[tuple[object, ...], _SameKey](_SameKey)
    placed, skipped, systems = list[_Placed](), list[int](), dict[str, None]()
    for count, row in enumerate(table.rows):
        if count % 2000 == 0:
            yield Progress(f"Reading {path.name}", count, len(table.rows))
        names = [cell for role in (Role.SYSTEM, Role.AGAINST) for cell in reader.cells(row, role)]
        raters = reader.cells(row, Role.RATER)
        if not all(names + raters) or len(set(names)) < len(names):
            skipped.append(row.line)
            continue
        outputs, references = reader.outputs(row), reader.references(row)
        same_key = by_key[reader.key(row)]
        draft = next(
            (
                each
                for each in same_key.candidates(outputs)
                if each.takes(outputs, references, rated=reader.rated)
            ),
            None,
        )
        if draft is None:
            draft = _Draft(
                len(drafts), "\n".join(reader.cells(row, Role.INPUT) or reader.cells(row, Role.ITEM))
            )
            drafts.append(draft)
            same_key.drafts.append(draft)
        same_key.put(draft, outputs)
        draft.references |= dict.fromkeys(references)
        systems |= dict.fromkeys(outputs)
        placed.append(_Placed(row, draft.number, list(outputs), next(iter(raters), None)))
        if len(systems) > _MOST_SYSTEMS:
            raise ClozelabError(
                f"{path.name} names more than {_MOST_SYSTEMS} systems. Is that the right column?"
            )
    why = "with no system, no rater, or one system against itself"
    yield from report_skipped(table, {why: skipped}, len(placed))
    if split := sum(len(each.drafts) > 1 for key, each in by_key.items() if key):
        yield Notice(
            f"{path.name}: {counted(split, 'input')} came more than once for a system, each time as an item "
            "of its own.",
            False,
        )
    written = {system: [draft.outputs.get(system) for draft in drafts] for system in systems}
    if uneven := [system for system in systems if any(system not in draft.outputs for draft in drafts)]:
        yield Notice(  # with no names, since a table may be imported while someone rates
            f"Some items are missing for {counted(len(uneven), 'system')}. A system is scored on its own "
            "items, and tested on shared ones."
        )
    criteria, ratings = yield from reader.ratings(placed)
    items = [Item(draft.input, tuple(draft.references)) for draft in drafts]
    return Imported(Comparison(path.name, items, written), tuple(criteria), tuple(ratings))
