"""Asking for an export."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, ModelNeeded, Notice
from core.jobs.options import Option
from core.jobs.requests import Operation
from core.models.requests import ModelName, in_hand, only_in_memory
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate
from core.shipping.results import FORMATS, Exported
from core.storage.compute import PRECISIONS
from core.storage.runs import Run, snapshot_of


@dataclass(frozen=True)
class ExportRequest(Operation):
    """Save a model for other programs, with its tokenizer, its labels and a model card."""

    result, ignored_flags = Exported, ("device", "packing", "seed")
    model: ModelName
    out: Annotated[Path, Option("A new folder.")]
    format: Annotated[str, Option("For ONNX Runtime, or for transformers.", choices=FORMATS)] = FORMATS[0]
    precision: Annotated[str, Option("An export is always exact.", choices=PRECISIONS)] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision in ("fast", "compact"):
            raise ClozelabError(
                f"An export has exact, 32-bit weights, and cannot be made {self.precision}. Leave out "
                "the precision."
            )

    def run(self) -> Job:
        if (model := in_hand(self.model)) and model.precision in ("fast", "compact"):
            yield Notice(f"The model was loaded as {model.precision}, but its export has 32-bit weights.")
        if model := only_in_memory(self.model):
            from core.shipping.exporting import export_in_hand

            yield from export_in_hand(model, self.out, self.format)
            return
        yield ModelNeeded(self.model)
        source = locate(self.model)
        run = Run.open(found[0]) if (found := snapshot_of(source)) else None
        run = run if run and run.checkpoint() == source.absolute() else None  # its card is of the best one
        if run is None and self.format == "transformers":
            raise ClozelabError(f"{self.model} is no run's model. transformers loads it as it is.")
        from core.shipping.exporting import export_folder

        yield from export_folder(source, model_title(self.model), run, self.out, self.format)
