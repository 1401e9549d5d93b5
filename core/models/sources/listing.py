"""The job that finds which models and tokenizers are on this computer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.jobs.events import Event, Job
from core.jobs.requests import request_for
from core.models.sources.catalogue import ModelEntry, presets, run_entry
from core.models.sources.locating import downloaded
from core.storage.runs import stored_runs
from core.storage.saved_tokenizers import saved_tokenizers


@dataclass(frozen=True)
class Shelf:
    entries: tuple[ModelEntry, ...]
    on_disk: frozenset[str]


@dataclass(frozen=True)
class ModelsListed(Event):
    models: Shelf
    tokenizers: Shelf


def list_models() -> Job:
    runs = [entry for entry in map(run_entry, stored_runs()) if entry]
    saved = [
        ModelEntry(str(each.folder), each.name, None, frozenset(), f"Your tokenizer of {each.created}")
        for each in saved_tokenizers()
    ]
    yield ModelsListed(_shelf(runs, tokenizer_only=False), _shelf(saved + runs, tokenizer_only=True))


def _shelf(own: Sequence[ModelEntry], *, tokenizer_only: bool) -> Shelf:
    offered = [
        replace(entry, download_bytes=entry.tokenizer_bytes) if tokenizer_only else entry
        for entry in presets()
    ]
    here = [entry for entry in offered if downloaded(entry.name, tokenizer_only=tokenizer_only)]
    return Shelf((*offered, *own), frozenset(entry.name for entry in (*here, *own)))


ListModelsRequest = request_for(list_models)
