"""Asking for an export."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Progress
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate
from core.storage.files import staged_folder
from core.storage.runs import Run, snapshot_of
from core.training.model_card import model_card

FORMATS = ("onnx", "transformers")


@dataclass(frozen=True)
class Exported(Event):
    file: Path
    largest_difference: float | None = None


@dataclass(frozen=True)
class ExportRequest:
    model: str
    folder: Path
    format: str = FORMATS[0]

    def run(self) -> Job:
        source, target = locate(self.model), self.folder.absolute()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise ClozelabError(f"{target} already exists. Choose a new name for the exported folder.")
        run = Run.open(found[0]) if (found := snapshot_of(source)) else None
        run = run if run and run.checkpoint() == source.absolute() else None  # its card is of the best one
        with staged_folder(target) as staged:
            if self.format == "onnx":
                from core.models.checkpoints import Checkpoint
                from core.shipping.onnx_export import FILE, write_onnx

                difference = yield from write_onnx(Checkpoint(source, model_title(self.model)), run, staged)
                result = Exported(target / FILE, difference)
            elif run is None:
                raise ClozelabError(f"{self.model} is no run's model. transformers loads it as it is.")
            else:
                for path in source.iterdir():
                    yield Progress(f"Exporting {path.name}")
                    (shutil.copytree if path.is_dir() else shutil.copyfile)(path, staged / path.name)
                (staged / "README.md").write_text(model_card(run), encoding="utf-8")
                result = Exported(target / "model.safetensors")
            if target.is_dir():
                target.rmdir()
        checked = result.largest_difference is not None
        within = (
            f" In ONNX Runtime it is within {result.largest_difference:.1e} of our answers."
            if checked
            else ""
        )
        yield Notice(f"Exported to {target}.{within}", warning=False)
        yield result
