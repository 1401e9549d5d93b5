"""The snapshots of a model's pre-training."""

from pathlib import Path

from core.models.sources.catalogue import hub_snapshots
from core.storage.runs import RECORD, Run

# Of Pythia's 154. Skills appear early, so the gaps double.
USUAL_HUB_STEPS = (0, 128, 512, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000, 143_000)


def snapshots_of(model: str) -> dict[int, str]:
    """By step: the folders of a run, or the revisions on the Hub, whose last is the model itself."""
    if on_hub := hub_snapshots(model):
        return on_hub | {max(on_hub): model}
    folder = Path(model).expanduser()
    if not (folder / RECORD).is_file():
        return {}
    return {step: str(each) for step, each in Run.open(folder.absolute()).snapshots.items()}
