"""The models that pickers offer: the presets, and the user's own runs."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.models.config import Head, Kind
from core.storage.runs import RECORD, Run
from resources import resource_path


@dataclass(frozen=True)
class ModelEntry:
    name: str  # what a request takes as its model
    title: str
    kind: Kind
    heads: frozenset[Head]
    about: str
    repo: str = ""
    download_bytes: int = 0


@dataclass(frozen=True)
class Need:
    """What a page asks of a model."""

    kinds: tuple[Kind, ...] = tuple(Kind)
    head: Head | None = None

    def met_by(self, entry: ModelEntry) -> bool:
        return entry.kind in self.kinds and (self.head is None or self.head in entry.heads)


@cache
def presets() -> tuple[ModelEntry, ...]:
    return tuple(
        ModelEntry(
            row["name"],
            row["name"],
            Kind(row["kind"]),
            frozenset(map(Head, row["heads"])),
            row["about"],
            row["repo"],
            row["megabytes"] * 1_000_000,
        )
        for row in json.loads(resource_path("models.json").read_bytes())
    )


def find_preset(name: str) -> ModelEntry | None:
    wanted = name.casefold()
    return next(
        (entry for entry in presets() if wanted in (entry.name.casefold(), entry.repo.casefold())), None
    )


def run_entry(run: Run) -> ModelEntry | None:
    """A run as a model, once it has a checkpoint."""
    if run.checkpoint() is None:
        return None
    try:
        model = run.record["model"]
        kind, heads = Kind(model["kind"]), frozenset(map(Head, model["heads"]))
    except (KeyError, TypeError, ValueError):
        return None
    created = str(run.record.get("created", ""))[:16].replace("T", " ")
    return ModelEntry(str(run.folder), run.name, kind, heads, f"Your run of {created}")


def model_title(name: str) -> str:
    """A short name for messages and labels."""
    folder = Path(name)
    if not folder.is_absolute():
        preset = find_preset(name)
        return preset.title if preset else name
    if (folder / RECORD).is_file():
        with suppress(ClozelabError, OSError):
            return Run.open(folder).name
    return folder.name
