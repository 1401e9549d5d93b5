"""What each column of a table of outputs or ratings holds."""

import re
from collections.abc import Collection, Sequence
from enum import StrEnum

from core.data.files.cells import is_number
from core.data.files.table import Table, plain_name
from core.data.forms.columns import describes_row, is_note
from core.data.labels.names import is_missing
from core.jobs.events import Job, Notice
from core.jobs.wording import counted


class Role(StrEnum):
    NOTHING = "not used"
    ITEM = "item's id"
    INPUT = "input"
    REFERENCE = "reference"
    SYSTEM = "system's name"
    OUTPUT = "output"  # with no column of names, each is a system's
    RATER = "rater's name"
    RATING = "rating"  # each is a criterion
    RATED_BY = "one rater's ratings"
    AGAINST = "system B's name"
    OTHER_OUTPUT = "output B"


_NAMES = {
    Role.INPUT: "input source src prompt mr question article document",
    Role.REFERENCE: "reference references ref refs target tgt gold",
    Role.SYSTEM: "system model strategy systema modela",
    Role.OUTPUT: "output hypothesis hyp prediction candidate generation generated response text outputa",
    Role.RATER: "rater raterid annotator annotatorid judge worker workerid coder participant",
    Role.RATING: "rating score winner preference preferred",
    Role.AGAINST: "against systemb modelb",
    Role.OTHER_OUTPUT: "outputb",
    Role.ITEM: "item itemid id segment segmentid segid",
}
_BY_NAME = {name: role for role, names in _NAMES.items() for name in names.split()}
KNOWN_NAMES = frozenset(_BY_NAME) | {"code"}


def _by_name(name: str) -> Role:
    if re.fullmatch(r"(ref|reference|target)\d+", name):
        return Role.REFERENCE
    if re.fullmatch(r"(r|rater|annotator|judge|coder)(\d+|[a-d])", name):
        return Role.RATED_BY
    return _BY_NAME.get(name, Role.NOTHING)


def given_cells(table: Table, index: int) -> list[str]:
    return [cell for cell in table.column(index) if not is_blank(cell)]


def is_blank(cell: str) -> bool:
    return is_missing(cell) or cell.casefold() in ("na", "n/a", "-")


def holds_numbers(cells: Sequence[str]) -> bool:
    """A few cells that are not are mistakes, to be reported with their lines."""
    return sum(map(is_number, cells)) > 0.8 * len(cells)


def detect_roles(table: Table) -> tuple[Role, ...]:
    names = list(map(plain_name, table.names))
    roles = list(map(_by_name, names))
    for index, role in enumerate(roles):  # “system_a” may hold a system's outputs, and not its name
        if (
            role in (Role.SYSTEM, Role.AGAINST)
            and table.profile(index).holds_prose
            and not table.profile(index).repeats
        ):
            roles[index] = Role.NOTHING
    if Role.AGAINST not in roles:
        roles = [Role.OUTPUT if role is Role.OTHER_OUTPUT else role for role in roles]
    if Role.INPUT in roles:  # then a bare id more likely numbers the rows
        roles = [Role.NOTHING if name == "id" else role for name, role in zip(names, roles, strict=True)]
    has_outputs, has_raters = Role.OUTPUT in roles or Role.SYSTEM in roles, Role.RATER in roles
    for index, role in enumerate(roles):
        if role is not Role.NOTHING or names[index] == "id" or not (cells := given_cells(table, index)):
            continue
        if holds_numbers(cells):
            numbers_rows = (
                len(cells) > 20 and len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))
            )
            roles[index] = Role.RATING if has_raters and not numbers_rows else role
        elif Role.AGAINST in roles and {cell.casefold() for cell in cells} <= {"a", "b", "same", "tie"}:
            roles[index] = Role.RATING
        elif not has_outputs and not has_raters and _like_outputs(table, index, roles):
            roles[index] = Role.OUTPUT
    return tuple(roles)


def _like_outputs(table: Table, index: int, roles: Sequence[Role]) -> bool:
    """Text that varies. A few repeated words are a category, unless the references are like that too."""
    profile = table.profile(index)
    references = [table.profile(at) for at, role in enumerate(roles) if role is Role.REFERENCE]
    short_answers = any(each.words < 2 for each in references)
    if not profile.holds_text or (profile.distinct == 1 and len(table.rows) > 1):
        return False
    if describes_row(table, index) or is_note(table, index):
        return False
    return short_answers or not (profile.holds_codes or (profile.words < 2 and profile.repeats))


def report_unused(table: Table, used: Collection[int], advice: str = "") -> Job:
    """A system whose column has an unknown name must not go missing unnoticed."""
    if unused := [at for at in range(len(table.names)) if at not in used and given_cells(table, at)]:
        yield Notice(
            f"{table.name}: {counted(len(unused), 'column')} not used ({table.quoted(unused)}).{advice}",
            warning=False,
        )
