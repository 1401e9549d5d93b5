"""What an export gives."""

from dataclasses import dataclass
from pathlib import Path

from core.jobs.requests import Result
from core.jobs.tables import Rows

FORMATS = ("onnx", "transformers")


@dataclass(frozen=True)
class Exported(Result):
    file: Path
    largest_difference: float | None = None

    @property
    def rows(self) -> Rows:
        return [
            {"file": path.name, "bytes": path.stat().st_size} for path in sorted(self.file.parent.iterdir())
        ]
