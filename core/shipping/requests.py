"""Asking for an export."""

from dataclasses import dataclass
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate
from core.shipping.results import FORMATS
from core.storage.runs import Run, snapshot_of


@dataclass(frozen=True)
class ExportRequest:
    model: str
    folder: Path
    format: str = FORMATS[0]

    def run(self) -> Job:
        source = locate(self.model)
        run = Run.open(found[0]) if (found := snapshot_of(source)) else None
        run = run if run and run.checkpoint() == source.absolute() else None  # its card is of the best one
        if run is None and self.format == "transformers":
            raise ClozelabError(f"{self.model} is no run's model. transformers loads it as it is.")
        from core.shipping.exporting import export_folder

        yield from export_folder(source, model_title(self.model), run, self.folder, self.format)
