"""What every result can do: print as a table, give its rows, and become JSON."""

import html
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

Rows: TypeAlias = list[dict[str, Any]]
_MOST_SHOWN = 30  # rows


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Its attributes are the keys of the command's JSON. `pandas.DataFrame(result.rows)` is its table."""

    rows: Rows = field(compare=False)
    notices: list[str] = field(default_factory=list)
    _text: str = field(default="", compare=False)  # what the command prints; by default, the rows

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        names = [each.name for each in fields(self) if each.compare and each.name != "notices"]
        stored: dict[str, Any] = json.loads(
            json.dumps({name: getattr(self, name) for name in (*names, "notices")}, default=_plain)
        )
        return stored

    def __repr__(self) -> str:
        text = self._text or table(self._shown()) + self._more("\n{}")
        return text + "".join(f"\nNote: {notice}" for notice in self.notices)

    def _repr_html_(self) -> str:
        lines = (
            "".join(f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in row)
            for tag, row in zip(["th", *["td"] * _MOST_SHOWN], self._shown(), strict=False)
        )
        notes = "".join(f"<p>Note: {html.escape(notice)}</p>" for notice in self.notices)
        return (
            f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{self._more('<p>{}</p>')}{notes}"
        )

    def _shown(self) -> list[list[str]]:
        names = list(dict.fromkeys(name for row in self.rows[:_MOST_SHOWN] for name in row))
        return [names, *([_cell(row.get(name)) for name in names] for row in self.rows[:_MOST_SHOWN])]

    def _more(self, form: str) -> str:
        hidden = len(self.rows) - _MOST_SHOWN
        return form.format(f"… and {hidden:,} more in .rows") if hidden > 0 else ""


def _plain(value: Any) -> object:
    if isinstance(value, Path):
        return str(value)
    return asdict(value) if is_dataclass(type(value)) else value.tolist()


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
