"""The server's side of sending and fetching files."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from core.data.files.sources import files_within
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Idle, Job, Steps
from core.remote.frames import CHUNK, Data
from core.remote.mirror import checksum_of
from core.storage.files import checksum, read_json, staged_file
from core.storage.runs import RECORD

_IN_A_MODEL = (".json", ".txt", ".safetensors", ".bin", ".model", ".spm", ".jinja")
_READ_BY_THE_WINDOW = ("config.json", "generation_config.json")


class Tree(NamedTuple):
    """A file or a folder as it is on the client. With no files, and unless it is a folder, it is absent."""

    root: str
    is_folder: bool
    files: Mapping[str, str | None]  # checksums by name, which is "" for a file itself. None leaves it be.
    run: str = ""  # when the run that it holds was created
    is_model: bool = False  # only a model's own files are listed, so folders inside it are left alone


class Upload(NamedTuple):
    path: str
    size: int
    checksum: str


class Wanted(NamedTuple):
    root: str
    have: Mapping[str, str]  # the client's checksums
    part: str | None  # of a run's checkpoints and states: those below this folder, or with None, none
    run: str = ""  # when it was created, if no other run in its place will do


@dataclass(frozen=True)
class FileBegins(Event):
    """Its `Data` follows."""

    name: str
    size: int


@dataclass(frozen=True)
class TreeEnds(Event):
    lacking: tuple[str, ...]  # files that were not wanted, and that the client does not have


def is_light(name: str) -> bool:
    """Whether a run's file is fetched at once. Weights and tokenizers wait until they are needed."""
    return "/" not in name or PurePosixPath(name).name in _READ_BY_THE_WINDOW


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _created(folder: Path) -> str:
    """With its folder, this tells one run from another. It is "" for a folder that holds none."""
    with suppress(OSError, ClozelabError):
        return str(read_json(folder / RECORD).get("created", ""))
    return ""


class Store:
    """A client's files. `index` has a link to each large one, named by its checksum."""

    def __init__(self, index: Path, aside: Path, is_training: Callable[[Path], bool]) -> None:
        self._index, self._aside, self._is_training = index, aside, is_training

    def compare(self, trees: Sequence[Tree]) -> Steps[list[tuple[int, str]]]:
        """Removes what the client no longer has. Returns each file to send, with its tree's index."""
        missing = []
        for at, tree in enumerate(trees):
            self._prune(root := Path(tree.root), tree)
            for name, wanted in tree.files.items():
                yield Idle()
                if wanted and not self._has(root / name, wanted) and not self._copy(root / name, wanted):
                    missing.append((at, name))
        return missing

    def find(self, wanted: Wanted) -> Path:
        root = Path(wanted.root)
        return self._aside_for(root, wanted.run) if wanted.run not in ("", _created(root)) else root

    def _aside_for(self, folder: Path, created: str) -> Path:
        return self._aside / hashlib.sha256(os.fsencode(f"{folder} {created}")).hexdigest()[:16]

    def _set_aside(self, run: Path) -> None:
        """The client may have moved its folder, and this may be the only copy of its weights."""
        if self._is_training(run):
            raise ClozelabError(
                f"The run in {run} is still training there. Stop it, or choose another folder."
            )
        remove(target := self._aside_for(run, _created(run)))
        self._aside.mkdir(exist_ok=True)
        run.rename(target)

    def _prune(self, root: Path, tree: Tree) -> None:
        if self._is_training(root) or _created(root) not in ("", tree.run):
            self._set_aside(root)
        if root.exists() and (root.is_dir() != tree.is_folder or not (tree.is_folder or tree.files)):
            for record in sorted(root.glob(f"**/{RECORD}")):
                self._set_aside(record.parent) if _created(record.parent) else None
            remove(root)
        if not tree.is_folder:
            return
        root.mkdir(parents=True, exist_ok=True)
        for folder, inner, names in os.walk(root):
            # A run's stages are a part of it, but a run inside a folder of data is not.
            inner[:] = [
                each for each in inner if tree.run or not (tree.is_model or _created(Path(folder, each)))
            ]
            for path in (Path(folder, name) for name in names if not name.startswith(".")):
                is_ours = not tree.is_model or path.suffix in _IN_A_MODEL
                if is_ours and path.relative_to(root).as_posix() not in tree.files:
                    path.unlink()
        for folder, _, _ in os.walk(root, topdown=False) if tree.run else ():
            with suppress(OSError):  # an empty folder would be taken for a saved checkpoint
                Path(folder).rmdir() if Path(folder) != root else None

    def _has(self, path: Path, wanted: str) -> bool:
        return path.is_file() and checksum_of(path) == wanted

    def _copy(self, path: Path, wanted: str) -> bool:
        if found := self._has(known := self._index / wanted, wanted):
            with staged_file(path) as staged:
                shutil.copyfile(known, staged)
        return found

    def receive(self, uploads: Sequence[Upload], chunks: Iterator[bytes | None]) -> Job:
        """A file appears only once it is whole. None among the `chunks` means that none has come yet."""
        self._index.mkdir(parents=True, exist_ok=True)
        for name, size, wanted in uploads:
            with staged_file(path := Path(name)) as staged:
                with staged.open("wb") as file:
                    while file.tell() < size:
                        file.write(next(chunks) or b"")
                        yield Idle()
                if checksum(staged) != wanted:
                    raise ClozelabError(f"{path} changed while it was being sent. Try again.")
            (self._index / wanted).unlink(missing_ok=True)
            with suppress(OSError):
                (self._index / wanted).symlink_to(path)


def offer(wanted: Sequence[Wanted], store: Store) -> Job:
    """Each tree's files that differ from the client's. A run's record is read first and sent last."""
    for each in wanted:
        root, have, part, lacking = store.find(each), each.have, each.part, []
        record = (root / RECORD).read_bytes() if (root / RECORD).is_file() else None
        for path in files_within(root) if root.is_dir() else filter(Path.is_file, [root]):
            own = "" if path == root else path.relative_to(root).as_posix()
            with suppress(FileNotFoundError):  # training replaces its checkpoints
                if (record and own == RECORD) or (own in have and have[own] == checksum_of(path)):
                    continue
                if record and not is_light(own) and (part is None or not own.startswith(part)):
                    lacking.append(own)
                else:
                    yield from _send(path, own)
        if record:
            yield from (FileBegins(RECORD, len(record)), Data(record))
        yield TreeEnds(tuple(lacking))


def _send(path: Path, name: str) -> Job:
    with path.open("rb") as file:
        left = os.fstat(file.fileno()).st_size  # a log may grow meanwhile
        yield FileBegins(name, left)
        while left and (chunk := file.read(min(left, CHUNK))):
            left -= len(chunk)
            yield Data(chunk)
