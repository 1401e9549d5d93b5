"""Lessons, which are JSON files of words and settings. Nothing in one is ever run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.storage.files import read_versioned_json
from core.storage.workspaces import PageState
from resources import resource_path

FORMAT = 1


@dataclass(frozen=True)
class LessonStep:
    page: str
    set: PageState  # before the question; whatever it does not name is as on a new page
    ask: str
    options: tuple[str, ...]  # the reader's possible predictions
    right: int  # of those, from 1; or 0 if none is
    then: PageState  # once the reader has predicted
    start: bool  # whether the page's own job is started then
    answer: str
    checks: tuple[str, ...]  # for tests: patterns that the page must show by then


@dataclass(frozen=True)
class Lesson:
    title: str
    steps: tuple[LessonStep, ...]
    models: tuple[str, ...]
    datasets: tuple[str, ...]  # of the catalogue


def _fields(stored: object, usual: Mapping[str, Any], needed: tuple[str, ...], where: str) -> dict[str, Any]:
    """Each has the type of its usual value. The items of a list are texts, except those of `steps`."""
    if not isinstance(stored, dict):
        raise ClozelabError(f"{where} should be a JSON object.")
    for name, value in stored.items():
        if name not in usual:
            raise ClozelabError(f"{where} has an unknown key “{name}”. It may have: {', '.join(usual)}.")
        texts = not isinstance(value, list) or name == "steps" or all(isinstance(each, str) for each in value)
        if type(value) is not type(usual[name]) or not texts:
            raise ClozelabError(f"{where}: “{name}” has the wrong kind of value.")
    if lacking := [name for name in needed if not stored.get(name)]:
        raise ClozelabError(f"{where} needs “{lacking[0]}”.")
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in {**usual, **stored}.items()
    }


def _step(stored: object, where: str) -> LessonStep:
    usual = {
        "page": "",
        "set": {},
        "ask": "",
        "options": [],
        "right": 0,
        "then": {},
        "start": False,
        "answer": "",
        "checks": [],
    }
    fields = _fields(stored, usual, ("page", "ask"), where)
    if not 0 <= fields["right"] <= len(fields["options"]) <= 4:
        raise ClozelabError(f"{where} may have up to four options, and “right” must number one of them.")
    return LessonStep(**fields)


def read_lesson(path: Path) -> Lesson:
    usual = {"format": 0, "title": "", "steps": [], "models": [], "datasets": []}
    fields = _fields(read_versioned_json(path, FORMAT), usual, ("title", "steps"), path.name)
    steps = (_step(each, f"Step {number} of {path.name}") for number, each in enumerate(fields["steps"], 1))
    return Lesson(fields["title"], tuple(steps), fields["models"], fields["datasets"])


@cache
def built_in_lessons() -> tuple[Lesson, ...]:
    return tuple(map(read_lesson, sorted(resource_path("lessons").glob("*.json"))))
