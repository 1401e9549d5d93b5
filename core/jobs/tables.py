"""Rows as a table, for a terminal or a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

Rows: TypeAlias = list[dict[str, Any]]
_MOST_SHOWN = 30  # rows


def aligned(lines: Iterable[Iterable[object]]) -> str:
    cells = [list(map(str, line)) for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def cell_text(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def column_names(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _first_lines(rows: Rows) -> tuple[list[list[str]], list[str]]:
    """The names and the first rows, and a note on the rest."""
    names, hidden = column_names(rows[:_MOST_SHOWN]), len(rows) - _MOST_SHOWN
    lines = [[cell_text(row.get(name)) for name in names] for row in rows[:_MOST_SHOWN]]
    return [names, *lines], [f"… and {hidden:,} more in .rows"] * (hidden > 0)


def text_table(rows: Rows) -> str:
    lines, rest = _first_lines(rows)
    return "\n".join([aligned(lines), *rest])


def html_table(rows: Rows, notices: Sequence[str]) -> str:
    (names, *lines), rest = _first_lines(rows)
    table = (
        "".join(f'<{tag} style="text-align: left">{html.escape(str(cell))}</{tag}>' for cell in line)
        for tag, line in [("th", names), *(("td", line) for line in lines)]
    )
    notes = (f"<p>{html.escape(note)}</p>" for note in [*rest, *(f"Note: {each}" for each in notices)])
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in table)}</table>{''.join(notes)}"
