"""Asking for an export."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from core.data.forms.form import Reading
from core.data.options import ReadingOptions, ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, ModelNeeded, Notice
from core.jobs.mentions import hint
from core.jobs.options import Option
from core.jobs.requests import Operation
from core.models.requests import ModelName, in_hand, only_in_memory
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate
from core.shipping.results import FORMATS, Exported, Sizes, Wanted
from core.storage.compute import PRECISIONS
from core.storage.runs import Run, snapshot_of


@dataclass(frozen=True)
class ExportRequest(Operation):
    """Save a model for other programs, with its tokenizer, its labels and a model card."""

    result, ignored_flags = Exported, ("device", "packing", "seed")
    model: ModelName
    out: Annotated[Path, Option("A new folder.")]
    format: Annotated[str, Option("For ONNX Runtime, or for transformers.", choices=FORMATS)] = FORMATS[0]
    precision: Annotated[
        str, Option("compact has 8-bit weights, in ONNX only. Otherwise they have 32.", choices=PRECISIONS)
    ] = "auto"
    data: Annotated[
        tuple[Path, ...], Option("Texts to measure it on. By default, some of the run's own.", role="data")
    ] = ()
    reading: ReadingOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision == "fast":
            raise ClozelabError(
                "An export has 32-bit or 8-bit weights, and cannot be made fast. Choose exact or compact."
            )
        if self.format != "onnx" and (self.precision == "compact" or self.data):
            raise ClozelabError(
                f"Only an ONNX export{hint('format', 'onnx')} has 8-bit weights, or is measured on data."
            )

    def run(self) -> Job:
        is_compact = self.precision == "compact"
        if (model := in_hand(self.model)) and model.precision in ("fast", "compact") and not is_compact:
            yield Notice(f"The model was loaded as {model.precision}, but its export has 32-bit weights.")
        data = replace(Reading.of(self.data, self.reading), labelled=False) if self.data else None
        wanted = Wanted(self.out, self.format, is_compact, data)
        if model := only_in_memory(self.model):
            from core.shipping.exporting import export_in_hand

            yield from export_in_hand(model, wanted)
            return
        yield ModelNeeded(self.model)
        source = locate(self.model)
        run = Run.open(found[0]) if (found := snapshot_of(source)) else None
        run = run if run and run.checkpoint() == source.absolute() else None  # its card is of the best one
        if run is None and self.format == "transformers":
            raise ClozelabError(f"{self.model} is no run's model. transformers loads it as it is.")
        from core.shipping.exporting import export_folder

        yield from export_folder(source, model_title(self.model), run, wanted)


@dataclass(frozen=True)
class SizesRequest(Operation):
    """Compare a trained model in 32 and 8 bits, and its students: score, size and time for a text."""

    result = Sizes
    model: ModelName
    test: Annotated[
        tuple[Path, ...], Option("Labelled examples. By default, those that tested the run.", role="data")
    ] = ()
    beside: Annotated[
        tuple[str, ...], Option("Other models. By default, its students under Runs.", role="model")
    ] = ()
    reading: ReadingOptions = field(default_factory=ReadOptions)

    def run(self) -> Job:
        yield from map(ModelNeeded, (self.model, *self.beside))
        from core.shipping.sizes import compare_sizes

        test = Reading.of(self.test, self.reading, borrowed=True) if self.test else None
        yield from compare_sizes(self.model, self.beside, test)
