"""Blind sheets for people to fill in elsewhere, and reading them back."""

from collections.abc import Sequence
from pathlib import Path

from core.data.files.numbers import read_numbers
from core.data.files.table import Row, Table, plain_name
from core.data.files.writing import check_table_target, write_table
from core.evaluation.comparison import PREFERENCES, Criterion, Rating
from core.evaluation.ratings.blind import prompts
from core.evaluation.ratings.study import Opened
from core.evaluation.roles import given_cells, is_blank
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Steps
from core.jobs.requests import request_for
from core.jobs.wording import counted

_SAME = ("same", "tie", "equal", "neither", "both", "draw")


def write_sheet(opened: Opened, criterion: Criterion, path: Path, *, references: bool) -> Job:
    check_table_target(path)
    comparison, is_pair = opened.comparison, criterion.kind == "pair"
    answers = "A, B or same" if is_pair else f"{criterion.lowest:g} to {criterion.highest:g}"
    context = {"input": [item.input for item in comparison.items]}
    if references:
        context["reference"] = ["\n".join(item.references) for item in comparison.items]
    context = {name: cells for name, cells in context.items() if any(cells)}
    rows = [
        (each.code, "", *(cells[each.unit.item] for cells in context.values()), *each.texts(comparison), "")
        for each in prompts(comparison, opened.salt, criterion)
    ]
    question = f"rating of {criterion.name} ({answers}) {criterion.question}".strip()
    write_table(path, ("code", "rater", *context, *(("A", "B") if is_pair else ("text",)), question), rows)
    yield Notice(
        f"{path.name} has {counted(len(rows), 'row')}. Each rater fills in a copy, with their name in any "
        "row or as the file's name.",
        warning=False,
    )


def is_sheet(table: Table) -> bool:
    names = list(map(plain_name, table.names))
    return "code" in names and any(name.startswith("ratingof") for name in names)


def read_preference(path: Path, line: int, cell: str, first: str = "", second: str = "") -> float:
    """A, B or same; or the name of one of the two systems."""
    known = dict.fromkeys(_SAME, 0.5) | {name.casefold(): value for name, value in PREFERENCES.items()}
    known |= {f"model{letter}": known[letter] for letter in "ab"} | {"": 0.5}
    if cell in (first, second):
        return float(cell == first)
    if plain_name(cell) not in known or (not plain_name(cell) and cell.strip("'") != "="):
        raise ClozelabError(f"{path.name}, line {line}: “{cell[:40]}” should be A, B or same.")
    return known[plain_name(cell)]


def _raters(table: Table) -> list[str]:
    """A name holds until the next one, and the first also for the rows above it."""
    cells = (
        table.column(table.find("rater"))
        if "rater" in map(plain_name, table.names)
        else [""] * len(table.rows)
    )
    rater, raters = next(filter(None, cells), table.path.stem), []
    for cell in cells:
        rater = cell or rater
        raters.append(rater)
    return raters


def _answer_column(table: Table) -> int:
    named = [index for index, name in enumerate(table.names) if plain_name(name).startswith("ratingof")]
    filled = [index for index in named if given_cells(table, index)]
    if len(filled) > 1:
        raise ClozelabError(
            f"{table.path.name} has {len(filled)} columns of ratings. Give each rater a copy of the sheet."
        )
    return (filled or named)[0]


def read_sheet(opened: Opened, table: Table) -> Steps[list[Rating]]:
    path, code = table.path, table.find("code")
    answer = _answer_column(table)
    known = {
        each.code: (criterion, each)
        for criterion in opened.study.criteria()
        for each in prompts(opened.comparison, opened.salt, criterion)
    }
    filled: Sequence[tuple[Row, str]] = [
        (row, rater)
        for row, rater in zip(table.rows, _raters(table), strict=True)
        if not is_blank(row.cells[answer])
    ]
    if not filled:
        raise ClozelabError(f"{path.name} has no ratings: its column “{table.names[answer]}” is empty.")
    ratings = []
    for row, rater in filled:
        if row.cells[code].lower() not in known:
            raise ClozelabError(
                f"{path.name}, line {row.line}: the code “{row.cells[code][:20]}” is not from the open "
                "evaluation. Open the one that the sheet was exported from."
            )
        criterion, prompt = known[row.cells[code].lower()]
        if criterion.kind == "pair":
            value = read_preference(path, row.line, row.cells[answer])
        else:
            (value,) = read_numbers(table, [(row.line, row.cells[answer])])
            criterion.check(value, f"{path.name}, line {row.line}")
        ratings.append(prompt.rating(criterion.name, rater, value))
    if blank := len(table.rows) - len(filled):
        yield Notice(f"{path.name} has {counted(blank, 'row')} with no rating.", warning=False)
    return ratings


WriteSheetRequest = request_for(write_sheet)
