"""Setting a host up, and clearing it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from core.doctor.requests import DoctorRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.wording import file_size
from core.lanes import Lane
from core.remote.fetching import Target, fetch
from core.remote.installing import install
from core.remote.results import HostFiles, NeedsUpdate
from core.remote.routing import events_on
from core.remote.session import Link, disconnect
from core.remote.ssh import NotInstalled, OtherVersion
from core.storage.away import away_of, host_of
from core.storage.hosts import Host, host_named, save_host
from core.storage.runs import RECORD, is_linked, run_folders


def set_up(host: Host, *, update: bool) -> Job:
    host = host_named(host.name) if update and host == Host(host.name) else host  # it keeps its settings
    try:
        yield from Link(host).connect()
    except (NotInstalled, OtherVersion) as error:
        if isinstance(error, OtherVersion) and not update:
            yield NeedsUpdate()
            raise
        yield from install(host.name)
        disconnect(host.name)  # it remembers the failure
        yield from Link(host := replace(host, command="")).connect()
    save_host(host)
    yield from events_on(host, DoctorRequest(), None, Lane.LONG)


def host_files(host: Host, *, remove: bool) -> Job:
    session = yield from Link(host).connect()
    sizes: dict[str, int] = yield from session.call("sizes")
    # A run or a model counts as one file.
    folders = {Path(name).parent for name in sizes if Path(name).name in (RECORD, "config.json")}
    files = Counter[str]()
    for name, size in sorted(sizes.items()):
        files[str(next((each for each in reversed(Path(name).parents) if each in folders), name))] += size
    if remove:
        for folder in {*map(Path, files), *run_folders()}:
            # It may have been trained there under another name of the same computer.
            away = away_of(folder) if folder.is_dir() else None
            if away and (away.host == host.name or away.folder in files):
                yield from fetch(session, [Target(folder, away, "", is_settled=True)], away.job)
        yield from session.call("remove_all")
        session.connection.close()
        yield Notice(f"Removed {file_size(files.total())} from {host.name}.", warning=False)
    yield HostFiles(session.mirror.root, dict(files), remove)


def remove_copies(folders: Sequence[Path], device: str) -> Job:
    """Of runs that are about to be deleted here. One that is whole here may have a copy on the `device`."""
    for folder in (each for each in folders if not is_linked(each)):
        if not ((away := away_of(folder)) or device):
            continue
        host = host_of(away) if away else host_named(device)
        try:
            session = yield from Link(host).connect()
        except ClozelabError as error:
            if away and away.job and not away.is_cancelled:
                raise ClozelabError(f"{folder.name} may still be training on {host.name}. {error}") from error
            yield Notice(f"Its copy on {host.name} is not deleted. {error}")
            continue
        if (
            yield from session.call(
                "is_training", session.mirror.there(Path(away.job) if away and away.job else folder)
            )
        ):
            raise ClozelabError(
                f"{folder.name} is being trained on {host.name}. Resume it, and stop it first."
            )
        yield from session.call(
            "remove", [Target(folder, away, is_settled=True).wanted(session)._replace(have={})]
        )
