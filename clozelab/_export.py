"""Exporting a model."""

from dataclasses import dataclass
from pathlib import Path

from clozelab._model import ModelOrName, named
from clozelab._options import File, one_of, path_of
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.shipping.requests import FORMATS, Exported, ExportRequest


@dataclass(frozen=True, kw_only=True, repr=False)
class Export(Result):
    """`rows` has the files of the folder."""

    file: Path
    largest_difference: float | None


@explained
def export(model: ModelOrName, *, out: File, format: str = "onnx") -> Export:
    """Save a model for other programs, with its tokenizer, its labels and a model card."""
    runner, request = (
        Runner(),
        ExportRequest(named(model, {})[0], path_of(out), one_of("format", format, FORMATS)),
    )
    runner.fetch(request.model)
    found = runner.last(request.run(), Exported)
    rows = [{"file": path.name, "bytes": path.stat().st_size} for path in sorted(found.file.parent.iterdir())]
    return runner.finished(Export(file=found.file, largest_difference=found.largest_difference, rows=rows))
