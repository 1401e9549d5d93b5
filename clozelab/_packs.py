"""Class packs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clozelab._options import File, path_of, several
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.models.sources import packs
from core.storage.lessons import Lesson, built_in_lessons, read_lesson


@dataclass(frozen=True, kw_only=True, repr=False)
class Pack(Result):
    folder: Path
    lessons: list[str]
    files: int
    bytes: int


def _lesson(name: str) -> Lesson:
    lessons = built_in_lessons()
    if not name.isdecimal():
        return read_lesson(path_of(name))
    if not 1 <= int(name) <= len(lessons):
        raise ClozelabError(f"There is no lesson {name}. They are numbered from 1 to {len(lessons)}.")
    return lessons[int(name) - 1]


def _result(job: Job) -> Pack:
    runner = Runner()
    found = runner.last(job, packs.Packed)
    rows = [{"lesson": title} for title in found.lessons]
    return runner.finished(
        Pack(folder=found.folder, lessons=list(found.lessons), files=found.files, bytes=found.size, rows=rows)
    )


@explained
def pack(*, out: File, lessons: Sequence[int | File] = ()) -> Pack:
    """Gather the models and data of some lessons in a folder, for computers with no network."""
    return _result(
        packs.make_pack([_lesson(name) for name in several(lessons)] or built_in_lessons(), path_of(out))
    )


@explained
def install_pack(folder: File) -> Pack:
    """Copy a class pack onto this computer."""
    return _result(packs.install_pack(path_of(folder)))
