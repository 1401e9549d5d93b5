"""What has been downloaded: listing it, removing it, and fetching all that some lessons need."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from core.data.catalogue import fetch_data, public_sets
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Progress, quietly
from core.jobs.requests import request_for
from core.jobs.wording import listed
from core.models.sources.catalogue import find_preset, model_title
from core.models.sources.locating import downloaded, fetch_model
from core.storage import hub
from core.storage.lessons import Lesson
from core.storage.paths import corpora_folder, datasets_folder, packed_models_folder


class Download(NamedTuple):
    name: str
    kind: str
    size: int
    folder: Path
    in_hub_cache: bool = False


@dataclass(frozen=True)
class DownloadsListed(Event):
    downloads: Sequence[Download]
    lacking: Sequence[str]  # for the lessons
    lacking_bytes: int


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # a download may be under way
            total += path.stat().st_size if path.is_file() and not path.is_symlink() else 0
    return total


def _wanted(lessons: Sequence[Lesson]) -> tuple[list[str], list[str]]:
    models = dict.fromkeys(name for lesson in lessons for name in lesson.models)
    here = {
        each.name
        for each in public_sets()
        if all((datasets_folder() / each.name / file.name).is_file() for file in each.files)
    }
    sets = dict.fromkeys(name for lesson in lessons for name in lesson.datasets)
    return [name for name in models if not downloaded(name)], [name for name in sets if name not in here]


def list_downloads(lessons: Sequence[Lesson]) -> Job:
    found = []
    for kind, repo, folder, size in hub.cached_repos():
        yield Progress("Looking at the downloads")
        alone = kind == "model" and not downloaded(repo)
        found.append(
            Download(
                model_title(repo), "part of a model" if alone else kind, size or _size(folder), folder, True
            )
        )
    for folder in filter(Path.is_dir, packed_models_folder().glob("*")):
        found.append(
            Download(model_title(folder.name.replace("--", "/")), "from a class pack", _size(folder), folder)
        )
    titles = {each.name: each.title for each in public_sets()}
    for folder in (*datasets_folder().glob("*"), *datasets_folder().glob("hub/*")):
        if folder.is_dir() and folder != datasets_folder() / "hub":
            found.append(Download(titles.get(folder.name, folder.name), "data set", _size(folder), folder))
    if size := _size(corpora_folder()):
        found.append(Download("Tokenized corpora", "cache", size, corpora_folder()))
    models, sets = _wanted(lessons)
    size = sum(preset.download_bytes for preset in map(find_preset, models) if preset)
    size += sum(file.bytes for each in public_sets() if each.name in sets for file in each.files)
    yield DownloadsListed(sorted(found, key=lambda each: -each.size), models + sets, size)


def remove_downloads(downloads: Sequence[Download]) -> Job:
    for each in downloads:
        yield Progress(f"Removing {each.name}")
        if each.folder.is_symlink():
            each.folder.unlink()
        elif each.in_hub_cache:
            hub.remove_cached(each.folder)
        if each.folder.exists():  # the Hub's client only logs a failure
            shutil.rmtree(each.folder)


def fetch_for_lessons(lessons: Sequence[Lesson]) -> Job:
    """One that fails does not keep the others from coming."""
    models, sets = _wanted(lessons)
    failed = dict[str, ClozelabError]()
    for name, fetch in (*((name, fetch_model) for name in models), *((name, fetch_data) for name in sets)):
        try:
            yield from quietly(fetch(name))
        except ClozelabError as error:
            failed[name] = error
    if failed:
        raise ClozelabError(f"{listed(failed, 12)} could not be downloaded. {next(iter(failed.values()))}")
    yield Notice("The lessons now work with no network.", warning=False)


ListDownloadsRequest = request_for(list_downloads)
FetchForLessonsRequest = request_for(fetch_for_lessons)
RemoveDownloadsRequest = request_for(remove_downloads)
