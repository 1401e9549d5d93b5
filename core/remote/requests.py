"""What can be asked about a host itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from core.doctor.results import Report
from core.jobs.events import Job, Notice
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, request_for
from core.remote.results import HostFiles
from core.storage.away import MARK
from core.storage.hosts import Host, host_named
from core.training.library import remove_runs


@dataclass(frozen=True)
class SetUpHostRequest(Operation):
    """Find or install Clozelab on another computer, keep its settings, and run the doctor there."""

    result = Report
    host: Annotated[Host, Group()]
    update: Annotated[bool, Option("If it has another version, install this one beside it.")] = False

    def run(self) -> Job:
        from core.remote.upkeep import set_up

        yield from set_up(self.host, update=self.update)


@dataclass(frozen=True)
class HostFilesRequest(Operation):
    """List the files and runs that Clozelab keeps on another computer, or remove them."""

    result = HostFiles
    host: Annotated[Host, Group(only=("name", "command"))]
    remove: Annotated[bool, Option("Fetch the models that are only there, and then delete everything.")] = (
        False
    )

    def run(self) -> Job:
        from core.remote.upkeep import host_files

        yield from host_files(host_named(self.host.name, self.host.command), remove=self.remove)


def fetch_run(folder: Path) -> Job:
    from core.remote.fetching import bring_back

    yield from bring_back(folder)
    yield Notice(f"{folder} now has all the run's files.", warning=False)


def delete_runs(folders: Sequence[Path], host: str) -> Job:
    """Their copies on a host go too."""
    if host or any((each / MARK).exists() for each in folders):
        from core.remote.upkeep import remove_copies

        yield from remove_copies(folders, host)
    yield from remove_runs(folders)


DeleteRunsRequest = request_for(delete_runs)
FetchRunRequest = request_for(fetch_run)
