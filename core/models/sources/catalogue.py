"""The models that pickers offer: the presets, and the user's own runs."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.models.config import Head, Kind
from core.storage.runs import RECORD, Run, snapshot_of
from core.storage.saved_tokenizers import SavedTokenizer
from resources import resource_path

AUTOMATIC = "auto"  # in place of a model to fine-tune
_PYTHIA = re.compile(r"(EleutherAI/)?pythia-[\d.]+[mb](-deduped)?", re.IGNORECASE)
_PYTHIA_STEPS = (0, *(2**power for power in range(10)), *range(1000, 143_001, 1000))


@dataclass(frozen=True)
class ModelEntry:
    name: str  # what a request takes as its model
    title: str
    kind: Kind | None  # None for a tokenizer with no model
    heads: frozenset[Head]
    about: str
    repo: str = ""
    download_bytes: int = 0
    tokenizer_bytes: int = 0
    has_mask: bool = True
    not_compact: str = ""  # why 8-bit weights are withheld
    translates: bool = False
    shape: tuple[int, ...] = ()  # blocks, width and vocabulary, to time a run before the download

    @property
    def purpose(self) -> str:
        """The heading that it has in a menu."""
        if self.kind is not Kind.ENCODER:
            return (
                "To continue a text or chat (decoders)"
                if self.kind is Kind.DECODER
                else "To translate or summarise (encoder-decoders)"
            )
        if Head.VOCABULARY in self.heads:
            return "To fill masks or fine-tune (encoders)"
        return "Fine-tuned for one task" if self.heads else "For sentence vectors"


@dataclass(frozen=True)
class Need:
    """What a page asks of a model."""

    kinds: tuple[Kind, ...] = tuple(Kind)
    head: Head | None = None
    tokenizer_only: bool = False
    mask: bool = False
    trainable: bool = False  # the head may be a new one, which not every encoder-decoder can have

    def met_by(self, entry: ModelEntry) -> bool:
        may_get_one = self.trainable and entry.kind is not Kind.ENCODER_DECODER
        has_head = self.head is None or self.head in entry.heads or may_get_one
        return self.tokenizer_only or (entry.kind in self.kinds and has_head and entry.has_mask >= self.mask)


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
            row["tokenizer_megabytes"] * 1_000_000,
            row.get("has_mask", True),
            row.get("not_compact", ""),
            row.get("translates", False),
            tuple(row.get("shape", ())),
        )
        for row in json.loads(resource_path("models.json").read_bytes())
    )


def find_preset(name: str) -> ModelEntry | None:
    wanted = name.casefold()
    return next(
        (entry for entry in presets() if wanted in (entry.name.casefold(), entry.repo.casefold())), None
    )


def hub_snapshots(name: str) -> dict[int, str]:
    """By step, the revisions in which a model's makers kept its pre-training."""
    return {step: f"{name}@step{step}" for step in _PYTHIA_STEPS} if _PYTHIA.fullmatch(name) else {}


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
    facts = [f"Your run of {created}"]
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        estimate = run.record["estimate"]
        facts.append(f"{estimate['metric'].replace('_', ' ')} {estimate['value']:.3g}")
    if run.record.get("status") != "finished":
        facts.append(str(run.record.get("status")))
    return ModelEntry(str(run.folder), run.name, kind, heads, " · ".join(facts))


def model_title(name: str) -> str:
    """A short name for messages and labels."""
    folder = Path(name)
    if name == AUTOMATIC:
        return "Automatic"
    if not folder.is_absolute():
        short, at, revision = name.partition("@")
        preset = find_preset(short)
        return preset.title + at + revision if preset else name
    with suppress(ClozelabError, OSError):
        if snapshot := snapshot_of(folder.parent):
            return f"{Run.open(snapshot[0]).name}, {folder.name.replace('-', ' ')}"
        if snapshot := snapshot_of(folder):
            return f"{Run.open(snapshot[0]).name}, step {snapshot[1]:,}"
        return Run.open(folder).name if (folder / RECORD).is_file() else SavedTokenizer.open(folder).name
    return folder.name


def cost_key(name: str) -> str:
    """One name for a model, however it was given."""
    folder = Path(name).expanduser()
    return model_title(name) if find_preset(name) or not folder.is_dir() else str(folder.resolve())
