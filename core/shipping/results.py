"""What an export gives."""

from dataclasses import dataclass
from pathlib import Path

from core.jobs.events import Event

FORMATS = ("onnx", "transformers")


@dataclass(frozen=True)
class Exported(Event):
    file: Path
    largest_difference: float | None = None
