"""Setting a host up, and clearing it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from core.doctor.requests import DoctorRequest
from core.jobs.events import Job, Notice
from core.jobs.wording import file_size
from core.lanes import Lane
from core.remote.fetching import bring_back
from core.remote.installing import install
from core.remote.results import HostFiles, NeedsUpdate
from core.remote.routing import events_on
from core.remote.session import connector, disconnect
from core.remote.ssh import NotInstalled, OtherVersion
from core.storage.away import away_of
from core.storage.hosts import Host, save_host
from core.storage.runs import RECORD, run_folders


def set_up(host: Host, *, update: bool) -> Job:
    try:
        yield from connector(host)()
    except (NotInstalled, OtherVersion) as error:
        if isinstance(error, OtherVersion) and not update:
            yield NeedsUpdate()
            raise
        yield from install(host.name)
        disconnect(host.name)  # it remembers the failure
        yield from connector(host := replace(host, command=""))()
    save_host(host)
    yield from events_on(host, DoctorRequest(), None, Lane.LONG)


def host_files(host: Host, *, remove: bool) -> Job:
    session = yield from connector(host)()
    sizes: dict[str, int] = yield from session.call("sizes")
    # A run or a model counts as one file.
    folders = {Path(name).parent for name in sizes if Path(name).name in (RECORD, "config.json")}
    files = Counter[str]()
    for name, size in sorted(sizes.items()):
        files[str(next((each for each in reversed(Path(name).parents) if each in folders), name))] += size
    if remove:
        for folder in {*map(Path, files), *run_folders()}:
            if folder.is_dir() and (away := away_of(folder)) and away.host == host.name:
                yield from bring_back(folder)
        yield from session.call("remove_all")
        session.connection.close()
        yield Notice(f"Removed {file_size(files.total())} from {host.name}.", warning=False)
    yield HostFiles(session.mirror.root, dict(files), remove)
