"""The same test set on each snapshot of a model's pre-training."""

from collections.abc import Mapping
from pathlib import Path

from core.data.probe_sets.items import ProbeSet
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.models.model import Model
from core.models.requests import open_model
from core.probing.sets.results import ItemsScored, Scoring, StepScored
from core.probing.sets.scoring import score_set
from core.probing.sets.tally import Tally
from core.storage.compute import Compute


def score_steps(snapshots: Mapping[int, str], probe_set: ProbeSet, scoring: Scoring, compute: Compute) -> Job:
    for done, (step, name) in enumerate(snapshots.items()):
        yield (progress := Progress("Scoring the snapshots", done, len(snapshots)))
        try:
            model = yield from open_model(name, compute)
        except (ClozelabError, OSError):
            if not Path(name).is_absolute() or Path(name).is_dir():
                raise
            yield Notice(f"The run no longer keeps step {step:,}.", warning=False)
            continue
        tally = yield from _tally(model, probe_set, scoring, progress)
        if not done:  # every step has the same tokenizer
            yield from tally.notices()
        yield StepScored(step, tally.estimate(), {group: tally.estimate(group) for group in probe_set.groups})


def _tally(model: Model, probe_set: ProbeSet, scoring: Scoring, progress: Progress) -> Steps[Tally]:
    tally = Tally(model.name, probe_set)
    for event in score_set([model], probe_set, scoring):
        if isinstance(event, ItemsScored):
            tally.add(event.places, event.scores)
        yield progress
    return tally
