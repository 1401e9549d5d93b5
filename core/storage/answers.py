"""A student's answers to a lesson, kept as they are typed, and handed in as one HTML file."""

import base64
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from core.storage.converting import from_json
from core.storage.files import read_versioned_json, staged_file, write_json
from core.storage.lessons import Lesson
from core.storage.paths import data_folder
from resources import resource_path

FORMAT = 1


@dataclass(frozen=True)
class Answer:
    prediction: str = ""
    text: str = ""
    caption: str = ""  # of its figure
    settings: str = ""  # as JSON


class Answers:
    def __init__(self, lesson: Lesson) -> None:
        self._lesson, self._folder = lesson, data_folder() / "answers" / lesson.key

    def _path(self, step: int, suffix: str) -> Path:
        return self._folder / f"{step + 1}{suffix}"

    def read(self, step: int) -> Answer:
        path = self._path(step, ".json")
        return (
            from_json(read_versioned_json(path, FORMAT), Answer, f"{path} is damaged")
            if path.is_file()
            else Answer()
        )

    @property
    def played(self) -> int:
        """How many steps have a prediction or an answer."""
        return sum(self._path(step, ".json").is_file() for step in range(len(self._lesson.steps)))

    def change(self, step: int, **changes: Any) -> None:
        write_json(
            self._path(step, ".json"), {"format": FORMAT, **asdict(replace(self.read(step), **changes))}
        )

    def keep_figure(self, step: int, png: bytes) -> None:
        with staged_file(self._path(step, ".png")) as staged:
            staged.write_bytes(png)

    def hand_in(self, student: str, path: Path) -> None:
        """Writes the answers as one HTML page, with no scripts and no outside links."""
        from jinja2 import Environment

        steps = []
        for index, step in enumerate(self._lesson.steps):
            figure = self._path(index, ".png")
            png = base64.b64encode(figure.read_bytes()).decode() if figure.is_file() else ""
            right = step.options[step.right - 1] if step.right else ""
            steps.append({"ask": step.ask, "png": png, "right": right, **asdict(self.read(index))})
        template = Environment(autoescape=True).from_string(
            resource_path("hand_in.html").read_text(encoding="utf-8")
        )
        page = template.render(title=self._lesson.title, student=student, day=date.today(), steps=steps)
        with staged_file(path) as staged:
            staged.write_text(page, encoding="utf-8", errors="replace")
