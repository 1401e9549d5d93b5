"""Exporting a model."""

from dataclasses import dataclass
from pathlib import Path

from clozelab._model import ModelOrName, named, only_in_memory
from clozelab._options import File, one_of, path_of
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.jobs.errors import ClozelabError
from core.shipping.requests import ExportRequest
from core.shipping.results import FORMATS, Exported
from core.storage.compute import PRECISIONS


@dataclass(frozen=True, kw_only=True, repr=False)
class Export(Result):
    """`rows` has the files of the folder."""

    file: Path
    largest_difference: float | None


@explained
def export(model: ModelOrName, *, out: File, format: str = "onnx", precision: str = "auto") -> Export:
    """Save a model for other programs, with its tokenizer, its labels and a model card."""
    runner, folder, form = Runner(), path_of(out), one_of("format", format, FORMATS)
    if one_of("precision", precision, PRECISIONS) in ("fast", "compact"):
        raise ClozelabError(
            f"An export has exact, 32-bit weights, and cannot be made {precision}. Leave out the precision."
        )
    if loaded := only_in_memory(model):
        from core.shipping.exporting import export_in_hand

        job = export_in_hand(loaded, folder, form)
    else:
        name, compute = named(model, {})
        if compute.precision in ("fast", "compact"):
            runner.say(f"The model was loaded as {compute.precision}, but its export has 32-bit weights.")
        runner.fetch(name)
        job = ExportRequest(name, folder, form).run()
    found = runner.last(job, Exported)
    rows = [{"file": path.name, "bytes": path.stat().st_size} for path in sorted(found.file.parent.iterdir())]
    return runner.finished(Export(file=found.file, largest_difference=found.largest_difference, rows=rows))
