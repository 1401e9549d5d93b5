"""One JSON object with a list of records for each split, as CLINC150 has."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Steps
from core.jobs.mentions import hint
from core.jobs.wording import listed


@dataclass(frozen=True)
class SplitsFound(Event):
    """The names of a file's splits, reported before one is read so that the user can choose."""

    sizes: Mapping[str, int]


def chosen_records(path: Path, splits: Mapping[str, list[Any]], wanted: str | None) -> Steps[list[Any]]:
    """`train+oos_train` is both, as in the `datasets` library."""
    if len(splits) > 1:
        yield SplitsFound({name: len(records) for name, records in splits.items()})
        if not wanted:
            raise ClozelabError(
                f"{path.name} holds several lists of records ({listed(splits, 20)}). Choose the split "
                f"for training{hint('split')}, and for validation{hint('validation_split')}."
            )
    names = list(splits) if not wanted else [wanted] if wanted in splits else wanted.split("+")
    if missing := [name for name in names if name not in splits]:
        raise ClozelabError(f"{path.name} has no split “{missing[0]}”. It has: {listed(splits, 20)}.")
    return [record for name in dict.fromkeys(names) for record in splits[name] if record is not None]


def refuse_split(path: Path, wanted: str | None) -> None:
    if wanted:
        raise ClozelabError(
            f"{path.name} has no split “{wanted}”: only a JSON object with a list for each split has any."
        )
