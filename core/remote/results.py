"""What setting up a host, and listing its files, give."""

from dataclasses import dataclass

from core.jobs.events import Event
from core.jobs.requests import Result
from core.jobs.tables import Rows


@dataclass(frozen=True)
class NeedsUpdate(Event):
    """Comes before the error that names the two versions."""


@dataclass(frozen=True)
class HostFiles(Result):
    folder: str  # on the host
    files: dict[str, int]  # the bytes of each file or run, by its path here
    removed: bool = False

    @property
    def rows(self) -> Rows:
        return [{"file": name, "bytes": size} for name, size in self.files.items()]
