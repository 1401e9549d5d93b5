"""Makes a host's copy of what a request needs the same as ours. A file that it has is not sent again."""

import hashlib
import io
import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from core.data.files.sources import files_within
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Idle, Job, ModelNeeded, Notice, Progress, Steps
from core.jobs.waiting import abandonable
from core.jobs.wording import counted, file_size
from core.models.sources.adapter_settings import ADAPTER_CONFIG, read_adapter
from core.models.sources.catalogue import model_title
from core.models.sources.locating import downloaded, fetch_model, local_folder, packed_folder, weight_paths
from core.models.sources.sentence_modules import MODULES, module_files
from core.remote.asking import Asking, Question
from core.remote.connection import POLL_SECONDS, ConnectionLost
from core.remote.fetching import bring_back
from core.remote.frames import CHUNK, Data
from core.remote.mirror import checksum_of, with_paths
from core.remote.needs import Needs
from core.remote.server_files import Tree, Upload, is_light
from core.remote.session import Session
from core.storage.away import MARK, away_of
from core.storage.files import read_json
from core.storage.runs import RECORD
from core.text.tokenizer_files import files_in
from resources import resource_path

Content: TypeAlias = Path | bytes | None  # None leaves the host's file as it is
_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
_SETTINGS = ("config.json", "generation_config.json", ADAPTER_CONFIG, MODULES, *_INDEXES)
_LISTED, _REFUSED_SECONDS = 12, 3


class Copy(NamedTuple):
    """What the host should have at a path of ours."""

    root: Path
    is_folder: bool
    files: Mapping[str, Content]
    run: str = ""  # as in `Tree`
    is_model: bool = False


def copies_of(needs: Needs, session: Session) -> Steps[list[Copy]]:
    copies = [_as_it_is(path) for path in needs.data if not any(map(path.is_relative_to, needs.runs))]
    copies += [_model(folder, session, has_weights=weights) for folder, weights in needs.models.items()]
    for folder, parts in needs.runs.items():
        copies += yield from _run(folder, parts, session)
    if needs.experiment and not ((away := away_of(needs.experiment)) and away.job):
        copies = [each for each in copies if not each.root.is_relative_to(needs.experiment)]
        copies.append(_as_it_is(needs.experiment))
    # The host refuses a file as we would, if it finds one there. It need not see what is in ours.
    for out in needs.outputs:
        if not (out.is_file() and any(map(out.is_relative_to, needs.data))):
            copies.append(Copy(out, False, {"": b""} if out.is_file() else {}))
    return copies


def _as_it_is(path: Path) -> Copy:
    if not path.is_dir():
        return Copy(path, False, {"": path} if path.is_file() else {})
    paths = [each for each in files_within(path) if each != path / MARK]
    # A run that is kept in a folder of data is no part of the data.
    runs = [each.parent for each in paths if each.name == RECORD and not (path / RECORD).is_file()]
    return Copy(
        path, True, _by_name(path, [each for each in paths if not any(map(each.is_relative_to, runs))])
    )


def _by_name(folder: Path, paths: Sequence[Path]) -> dict[str, Content]:
    return {each.relative_to(folder).as_posix(): each for each in paths}


def _with_paths_there(path: Path, session: Session) -> bytes:
    """Laid out as the host would write it, so that a record which came from there is not sent back."""
    moved = with_paths(read_json(path), lambda _, each: session.mirror.as_given(each))
    return (json.dumps(moved, indent=2) + "\n").encode()


def _model(folder: Path, session: Session, *, has_weights: bool) -> Copy:
    """Only the files that are read. Others may lie beside them."""
    there = [path.relative_to(folder).as_posix() for depth in ("*", "*/*") for path in folder.glob(depth)]
    names = [name for name in _SETTINGS if name in there] + files_in(folder) + module_files(folder, there)
    files: dict[str, Content] = {name: folder / name for name in names}
    with suppress(ClozelabError):  # the job says what is missing
        for path in (each for each in weight_paths(folder) if each.parent == folder):
            files[path.name] = path if has_weights else None
    if ADAPTER_CONFIG in files:
        files[ADAPTER_CONFIG] = _with_paths_there(folder / ADAPTER_CONFIG, session)
    return Copy(folder, True, files, is_model=True)


def _run(folder: Path, parts: set[str], session: Session) -> Steps[list[Copy]]:
    away = away_of(folder)
    if away and (away.host, Path(away.folder)) != (session.host.name, folder):  # or they are there already
        for part in parts:
            yield from bring_back(folder, part)
    elif away and away.job:
        return []
    if not (folder / RECORD).is_file():
        return [Copy(folder, False, {})]
    files = dict(_as_it_is(folder).files) | dict.fromkeys(away.lacking if (away := away_of(folder)) else ())
    files |= {name: None for name in files if not is_light(name) and not name.startswith(tuple(parts))}
    for name in (
        each for each in files if Path(each).name == RECORD and files[each]
    ):  # its stages have records too
        files[name] = _with_paths_there(folder / name, session)
    return [Copy(folder, True, files, str(read_json(folder / RECORD).get("created")))]


def _checksum(content: Content) -> str | None:
    if isinstance(content, Path):
        return checksum_of(content)
    return None if content is None else hashlib.sha256(content).hexdigest()


def send(session: Session, copies: Sequence[Copy], *, outputs: Sequence[Path] = ()) -> Job:
    """The `outputs` are compared every time, since jobs change them there."""
    trees, contents, owner = list[Tree](), dict[str, tuple[Copy, Path | bytes, str]](), object()
    try:
        for copy in sorted(copies, key=lambda each: each.root):  # in one order, so that no two jobs deadlock
            root, sums = session.mirror.there(copy.root), dict[str, str | None]()
            for name, content in copy.files.items():
                yield Idle()
                sums[name] = found = _checksum(content)
                if content is not None and found:
                    contents[f"{root}/{name}".rstrip("/")] = copy, content, found
            while session.sending.setdefault(root, owner) is not owner:
                time.sleep(POLL_SECONDS)
                yield Progress(f"Sending files to {session.host.name}")
            if (
                session.sent.get(root) != (tree := Tree(root, copy.is_folder, sums, copy.run, copy.is_model))
                or copy.root in outputs
            ):
                trees.append(tree)
        if trees:
            missing = yield from session.call("compare", trees)
            paths = (f"{trees[at].root}/{name}".rstrip("/") for at, name in missing)
            # The reply only chooses among what we offered.
            yield from _upload(session, {path: contents[path] for path in paths if path in contents})
            # Making one tree the same may have changed another inside it, or around it.
            roots = [f"{each.root}/" for each in trees]
            for other in [f"{each}/" for each in session.sent.copy() if isinstance(each, str)]:
                if any(other.startswith(each) or each.startswith(other) for each in roots):
                    session.sent.pop(other[:-1], None)
            session.sent |= {each.root: each for each in trees}
    finally:
        for root in [root for root, whose in session.sending.copy().items() if whose is owner]:
            del session.sending[root]


def _size(content: Path | bytes) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def _upload(session: Session, files: Mapping[str, tuple[Copy, Path | bytes, str]]) -> Job:
    if not files:
        return
    uploads = [Upload(path, _size(content), found) for path, (_, content, found) in files.items()]
    sizes = dict[Path, int]()
    for (copy, _, _), upload in zip(files.values(), uploads, strict=True):
        sizes[copy.root] = sizes.get(copy.root, 0) + upload.size
    yield from _ask(session, {path: size for path, size in sizes.items() if size})
    label, total = f"Sending files to {session.host.name}", sum(sizes.values())

    def pieces() -> Iterator[Event]:
        done = 0
        for (_, content, _), upload in zip(files.values(), uploads, strict=True):
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
                for start in range(0, upload.size, CHUNK):
                    # A file that has shrunk is filled up, so that the host finds its checksum wrong.
                    size = min(CHUNK, upload.size - start)
                    yield Data(file.read(size).ljust(size))
                    yield Progress(label, done := done + size, total, in_bytes=True)

    yield from session.call("receive", uploads, data=pieces())


def _ask(session: Session, sizes: Mapping[Path, int]) -> Job:
    """The window asks once about each file, but not about a sample, or a run that came from there."""
    name, own = session.host.name, [path for path in sizes if not path.is_relative_to(resource_path(""))]
    own = [path for path in own if not ((away := away_of(path)) and away.host == name)]
    new = [path for path in own if session.answers.get(path, 0) < time.monotonic()]
    if new and (ask := Asking.ask):
        lines = [f"{path} ({'a folder, ' * path.is_dir()}{file_size(sizes[path])})" for path in new[:_LISTED]]
        lines += [f"and {counted(len(new) - _LISTED, 'other')}"] * (len(new) > _LISTED)
        text = "\n".join([f"This work needs these files on {name}:", "", *lines, ""])
        text += f"\nThey go into {session.mirror.root}, which only you can read. Remove them in Settings."
        question, waiting = Question(name, text, "files"), Progress("Waiting for your answer")
        is_allowed = (yield from abandonable(lambda _: ask(question), lambda: waiting)) is not None
        # Views that wanted the same file meanwhile get the same answer.
        session.answers |= dict.fromkeys(new, math.inf if is_allowed else time.monotonic() + _REFUSED_SECONDS)
    if refused := [path for path in own if Asking.ask and session.answers[path] < math.inf]:
        raise ClozelabError(f"{refused[0].name} was not sent to {name}, so nothing was done.")


def provide(session: Session, needed: ModelNeeded) -> Job:
    """The host downloads a model from the Hub. If it cannot, it is sent from here."""
    name, alone = needed.name, needed.tokenizer_only
    if needed in session.models:
        return
    try:
        yield from session.call("download", needed)
    except ConnectionLost:
        raise
    except ClozelabError as error:
        if local_folder(name, tokenizer_only=True):  # the host may only name one that is on the Hub
            raise
        yield from fetch_model(name, tokenizer_only=alone)
        yield Notice(f"{model_title(name)} is sent from here. On {session.host.name}: {error}", warning=False)
        while name and (folder := downloaded(name, tokenizer_only=alone)):
            copy = _model(folder, session, has_weights=not alone)._replace(root=packed_folder(name))
            yield from send(session, [copy])
            name = read_adapter(folder).base if ADAPTER_CONFIG in copy.files else ""
    session.models.add(needed)
