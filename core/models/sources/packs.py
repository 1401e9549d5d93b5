"""A class pack: what some lessons need, in one folder, for computers that have no network."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from core.data.catalogue import public_sets
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, quietly
from core.jobs.options import Option
from core.jobs.requests import Operation, Result
from core.jobs.tables import Rows
from core.jobs.wording import counted, file_size
from core.models.sources.adapter_settings import read_adapter
from core.models.sources.downloads import fetch_for_lessons
from core.models.sources.locating import base_folder, downloaded, packed_folder, weight_paths
from core.storage.converting import from_json
from core.storage.files import checksum, read_versioned_json, staged_file, staged_folder, write_json
from core.storage.lessons import Lesson, built_in_lesson, built_in_lessons, read_lesson, write_lesson
from core.storage.paths import data_folder, datasets_folder, path_of

FORMAT = 1
MANIFEST = "pack.json"
_ROOMS = ("models", "datasets", "lessons")  # in a pack, and in the data folder
_WEIGHTS = (".safetensors", ".bin", ".h5", ".msgpack", ".onnx", ".ot", ".tflite")


@dataclass(frozen=True)
class _Manifest:
    lessons: tuple[str, ...]  # titles
    files: dict[str, str]  # the SHA-256 of each, by its path in the pack


@dataclass(frozen=True)
class Packed(Result):
    folder: Path
    lessons: list[str]
    files: int
    bytes: int

    @property
    def rows(self) -> Rows:
        return [{"lesson": title} for title in self.lessons]


def _model_files(name: str) -> dict[str, Path]:
    """Without other programs' kinds of weights. Ours come last, to mark a whole copy."""
    folder = downloaded(name)
    if folder is None:
        raise ClozelabError(f"{name} is no model from the Hub, so it cannot be packed.")
    weights = [each for each in weight_paths(folder) if each.parent == folder]
    room, base = packed_folder(name).relative_to(data_folder()), dict[str, Path]()
    if base_folder(folder) != folder:
        base = _model_files(read_adapter(folder).base)
    others = [each for each in folder.rglob("*") if each.is_file() and each.suffix not in _WEIGHTS]
    modules = [each for each in folder.glob("[0-9]*/*") if each.suffix in (".safetensors", ".bin")]
    return base | {
        (room / each.relative_to(folder)).as_posix(): each for each in (*others, *modules, *weights)
    }


def make_pack(lessons: Sequence[Lesson], target: Path) -> Job:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ClozelabError(f"{target} is there already. Give a new or an empty folder.")
    known = {each.name for each in public_sets()}
    datasets = dict.fromkeys(name for lesson in lessons for name in lesson.datasets)
    if unknown := [name for name in datasets if name not in known]:
        raise ClozelabError(f"“{unknown[0]}” is not in the catalogue of public data, so it cannot be packed.")
    yield from quietly(fetch_for_lessons(lessons))
    sources: dict[str, Path] = {}
    for model in dict.fromkeys(name for lesson in lessons for name in lesson.models):
        sources |= _model_files(model)
    for name in datasets:
        sources |= {f"datasets/{name}/{each.name}": each for each in (datasets_folder() / name).iterdir()}
    if target.exists():
        target.rmdir()
    with staged_folder(target) as staged:
        sums = {}
        for done, (name, source) in enumerate(sources.items()):
            yield Progress("Packing", done, len(sources))
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            sums[name] = checksum(Path(shutil.copyfile(source, staged / name)))
        for lesson in (each for each in lessons if each not in built_in_lessons()):
            name = f"lessons/{lesson.key}.json"
            write_lesson(lesson, staged / name)
            sums[name] = checksum(staged / name)
        manifest = _Manifest(tuple(each.title for each in lessons), sums)
        write_json(staged / MANIFEST, {"format": FORMAT, **asdict(manifest)})
    yield (packed := _packed(target, manifest))
    yield Notice(
        f"Packed {counted(len(lessons), 'lesson')} in {target} ({file_size(packed.bytes)}).", warning=False
    )


def _packed(folder: Path, manifest: _Manifest) -> Packed:
    size = sum((folder / name).stat().st_size for name in manifest.files)
    return Packed(folder, list(manifest.lessons), len(manifest.files), size)


def install_pack(folder: Path) -> Job:
    """It is copied into the data folder, so the drive that it came on can go to the next computer."""
    path = folder / MANIFEST
    if not path.is_file():
        raise ClozelabError(f"{folder} is not a class pack: it has no {MANIFEST}.")
    manifest = from_json(read_versioned_json(path, FORMAT), _Manifest, f"{path} is damaged")
    for name in manifest.files:
        parts = name.split("/")
        if parts[0] not in _ROOMS or ".." in parts or {"\\", ":"} & set(name):
            raise ClozelabError(f"{path} is damaged: “{name}” is no place within a pack.")
        if not (folder / name).is_file():
            raise ClozelabError(f"The pack lacks {name}. Copy the whole folder again.")
    for done, (name, expected) in enumerate(manifest.files.items()):
        yield Progress("Copying the class pack", done, len(manifest.files))
        target = data_folder() / name
        if target.is_file() and checksum(target) == expected:
            continue
        with staged_file(target) as staged:
            if checksum(Path(shutil.copyfile(folder / name, staged))) != expected:
                raise ClozelabError(f"{folder / name} is not as it was packed. Copy the whole folder again.")
    yield _packed(folder, manifest)
    yield Notice(
        f"With this pack, {counted(len(manifest.lessons), 'lesson')} can be played with no network.",
        warning=False,
    )


def _lesson(name: str) -> Lesson:
    lessons = built_in_lessons()
    if not name.isdecimal():
        return read_lesson(path_of(name))
    if not 1 <= int(name) <= len(lessons):
        raise ClozelabError(f"There is no lesson {name}. They are numbered from 1 to {len(lessons)}.")
    return built_in_lesson(int(name))


@dataclass(frozen=True)
class PackRequest(Operation):
    """Gather the models and data of some lessons in a folder, for computers with no network."""

    result = Packed
    out: Annotated[Path, Option("A new or an empty folder.")]
    lessons: Annotated[
        tuple[str, ...], Option("A lesson's number or file. By default, every built-in one.", flag="lesson")
    ] = ()
    in_hand: tuple[Lesson, ...] = ()  # that the window has read already

    def run(self) -> Job:
        yield from make_pack([*self.in_hand, *map(_lesson, self.lessons)] or built_in_lessons(), self.out)


@dataclass(frozen=True)
class InstallPackRequest(Operation):
    """Copy a class pack onto this computer."""

    result = Packed
    folder: Annotated[Path, Option("The folder that pack made.", is_argument=True)]

    def run(self) -> Job:
        yield from install_pack(self.folder)
