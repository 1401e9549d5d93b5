"""Brings files back from a host. Its reply can write only inside the folders and files that we ask for."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from core.data.files.sources import files_within
from core.experiments.store import DESIGN
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Progress, Steps
from core.remote.frames import Data
from core.remote.mirror import checksum_of, paths_in
from core.remote.server_files import FileBegins, TreeEnds, Wanted, is_light
from core.remote.session import Link, Session
from core.storage.away import MARK, Away, away_of, host_of, mark_away
from core.storage.files import read_json, staged_file, staged_folder, write_json
from core.storage.runs import RECORD, Run

_LARGEST_RECORD = 2**26


class Target(NamedTuple):
    path: Path
    away: Away | None = None  # of a run or an experiment. Anything else is an output.
    part: str | None = None  # as in `Wanted`
    is_settled: bool = False  # the record here says which run it is. Training may put another in its place.

    def wanted(self, session: Session) -> Wanted:
        there = session.mirror.there(Path(self.away.folder) if self.away else self.path)
        has_run = self.is_settled and (self.path / RECORD).is_file()
        created = str(read_json(self.path / RECORD).get("created")) if has_run else ""
        return Wanted(there, _have(self.path), self.part, created)


def fetch(session: Session, targets: Sequence[Target], job: str = "") -> Steps[bool]:
    """`job` is the folder whose training they belong to. Returns whether that is still going on."""
    there, lacking = session.mirror.there, list[tuple[str, ...]]()
    wanted = [each.wanted(session) for each in targets]
    is_active = list[bool]()

    def replies() -> Job:
        is_active.append(bool((yield from session.call("offer", wanted, job and there(Path(job))))))

    with closing(replies()) as events:
        for target in targets:
            lacking.append((yield from _receive(session, target, events)))
        yield from events
    for (path, away, *_), names in zip(targets, lacking, strict=True):
        session.sent.pop(there(path), None)
        if away and path.is_dir():
            for name in (each for each in names if not is_light(each)):
                _inside(path, name, session).unlink(missing_ok=True)  # an earlier file of that name
            mark_away(path, replace(away, job=job * is_active[0], lacking=names))
            if (path / RECORD).is_file():
                Run.open(path).tidy()
    return is_active[0]


def _have(root: Path) -> dict[str, str]:
    found = {}
    for path in files_within(root) if root.is_dir() else ():
        with suppress(OSError):
            found[path.relative_to(root).as_posix()] = checksum_of(path)
    return found


def _inside(root: Path, name: object, session: Session) -> Path:
    parts = name.split("/") if isinstance(name, str) else [".."]
    # Windows drops a name's last dots and spaces, and a Mac ignores its case.
    is_plain = all(each == each.strip(". ") != "" and not {"\\", ":", "\0"} & set(each) for each in parts)
    path = root.joinpath(*parts) if is_plain else root
    if not is_plain or str(name).casefold() == MARK or not path.resolve().is_relative_to(root.resolve()):
        raise ClozelabError(f"{session.host.name} tried to write “{name}”, which is no file of {root.name}.")
    return path


def _receive(session: Session, target: Target, events: Iterator[Event]) -> Steps[tuple[str, ...]]:
    root, has_run = target.path, (target.path / RECORD).is_file()
    with ExitStack() as staging:
        for event in events:
            if isinstance(event, TreeEnds):
                if target.part is not None and has_run:
                    raise ClozelabError(f"{session.host.name} no longer has the run {root.name}.")
                # If the host has lost the run, the mark must still say what is missing.
                return target.away.lacking if has_run and target.away else event.lacking
            if not isinstance(event, FileBegins):
                yield event
            elif not (event.name or target.away):
                if event.size or not root.exists():  # an empty one only stood in for ours
                    yield from _write(root, event, events)
            elif not target.away:
                if root == target.path and not (root.exists() and any(root.iterdir())):
                    root = staging.enter_context(staged_folder(root))  # so that no half export is left
                    with suppress(FileNotFoundError):
                        target.path.rmdir()
                yield from _write(_inside(root, event.name, session), event, events)
            elif (name := str(event.name).casefold()) in (RECORD, DESIGN):
                content = yield from _read(event, events)
                if name == RECORD:  # an experiment's design is our own
                    _keep_record(root, _checked(root, content, target.away, session), target.away)
                    has_run = False
            elif name.endswith(f"/{RECORD}"):  # of one of Automatic's stages
                record = _checked(root, (yield from _read(event, events)), target.away, session)
                write_json(_inside(root, event.name, session), record)
            else:
                yield from _write(_inside(root, event.name, session), event, events)
    raise ClozelabError(f"The reply of {session.host.name} ended too soon.")


def _copy(begun: FileBegins, events: Iterator[Event], file: IO[bytes]) -> Job:
    while file.tell() < begun.size:
        if (event := next(events, None)) is None or isinstance(event, FileBegins | TreeEnds):
            raise ClozelabError(f"Only a part of {begun.name} came, so it was not kept.")
        if isinstance(event, Data):
            file.write(event.content)
            if file.tell() < begun.size:
                yield Progress(f"Fetching {Path(begun.name).name}", file.tell(), begun.size, in_bytes=True)
        else:
            yield event


def _write(path: Path, begun: FileBegins, events: Iterator[Event]) -> Job:
    with staged_file(path) as staged, staged.open("wb") as file:
        yield from _copy(begun, events, file)


def _read(begun: FileBegins, events: Iterator[Event]) -> Steps[bytes]:
    yield from _copy(replace(begun, size=min(begun.size, _LARGEST_RECORD)), events, content := io.BytesIO())
    return content.getvalue()


def _checked(folder: Path, content: bytes, away: Away, session: Session) -> dict[str, Any]:
    """Resuming sends the files that a record names. So it may name only those that were sent before."""
    try:
        record = dict(json.loads(session.mirror.here(content)))
    except (ValueError, TypeError) as error:
        raise ClozelabError(f"The run's record on {session.host.name} is damaged ({error}).") from error
    own = read_json(folder / RECORD) if (folder / RECORD).is_file() else {}
    allowed = [*map(Path, away.places), Path(away.folder), *(path for _, path in paths_in(own))]
    for _, path in paths_in(record):
        if not any(Path(os.path.normpath(path)).is_relative_to(os.path.normpath(each)) for each in allowed):
            raise ClozelabError(
                f"The run's record on {session.host.name} names {path}, which was never sent."
            )
    return record


def _keep_record(folder: Path, record: dict[str, Any], away: Away) -> None:
    own = read_json(folder / RECORD) if (folder / RECORD).is_file() else {}
    if not away_of(folder):  # first, so that a run is never taken for whole
        mark_away(folder, replace(away, job=away.job or away.folder))
    if (record := record | ({"name": own.get("name"), "renamed": True} if own.get("renamed") else {})) != own:
        write_json(folder / RECORD, record)


def bring_back(folder: Path, part: str = "") -> Job:
    """The files of a run that are only on its host: all, or those below one of its folders."""
    if (away := away_of(folder)) and (away.job or any(name.startswith(part) for name in away.lacking)):
        try:
            session = yield from Link(host_of(away)).connect()
            yield from fetch(session, [Target(folder, away, part, is_settled=True)], away.job)
        except ClozelabError as error:
            raise ClozelabError(f"The model of {folder.name} is on {away.host}. {error}") from error
