"""Rows that cannot be used are reported. If they are most of a file, it has been misunderstood."""

from collections.abc import Mapping, Sequence

from core.data.files.table import Table
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.wording import counted


def report_skipped(
    table: Table, skipped: Mapping[str, Sequence[int]], kept: int, *, allowed: bool = False, advice: str = ""
) -> Job:
    """`skipped` has the lines for each reason, which is worded to follow “3 rows”."""
    noun = table.unit if table.unit == "file" else "row"
    parts = [
        f"{counted(len(lines), noun)} {why} ({table.places(lines)})"
        for why, lines in skipped.items()
        if lines
    ]
    count = sum(map(len, skipped.values()))
    if not kept:
        raise ClozelabError(
            f"{table.name} has no {noun} that can be used: it has {', and '.join(parts) or 'none'}."
        )
    if count > kept and not allowed:
        raise ClozelabError(
            f"{table.name}: only {kept:,} of {counted(count + kept, noun)} can be used. It has "
            f"{', and '.join(parts)}. {advice or 'Check its columns, or remove those rows.'}"
        )
    for part in parts:
        yield Notice(f"{table.name}: skipped {part}.")
