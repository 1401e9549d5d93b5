"""Makes a lesson from views of the window. The draft is on disk from its first step."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QDialog, QMenu

from app.shell.captions import models_in_sight, switched_off
from app.shell.pages import PageStack
from app.widgets.controls import (
    as_caption,
    ask_for_text,
    button,
    check_box,
    column,
    label,
    line_edit,
    row,
    whole_number,
)
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.forms.parts import form
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice
from core.jobs.wording import counted, listed
from core.storage.lessons import Lesson, LessonStep, read_lesson, write_lesson
from core.storage.paths import data_folder
from core.text.quoting import read_list


class QuestionDialog(QDialog):
    def __init__(self, pages: PageStack, use: Callable[[LessonStep], None]) -> None:
        super().__init__(pages)
        self.setWindowTitle("Record a question")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._step, self._use = LessonStep(page=pages.current_id, set=pages.changes(), ask=""), use
        self.ask = line_edit("Question", "What should the reader predict?")
        self.options = line_edit("Predictions", "up to four, with commas between them")
        self.right = whole_number("The right one", 0, 4, 0, "Its number among the predictions.")
        self.right.setSpecialValueText("none")
        self.answer = line_edit("Explanation", "shown after the prediction")
        self.start = check_box(
            "Press the page's Start after the prediction", "For a run, or a set of prompts."
        )
        self.problem, record = label(role="muted", wrap=True), button("Record", self._record, role="primary")
        record.setDefault(True)
        fields = form(self.ask, self.options, self.right, self.answer, self.start)
        layout = column(
            fields, row(self.problem, button("Cancel", self.reject), record, stretch=self.problem)
        )
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.setMinimumWidth(theme().px(640))

    def _record(self) -> None:
        ask, options, right = self.ask.text().strip(), read_list(self.options.text()), self.right.value()
        if not ask or not right <= len(options) <= 4:
            self.problem.setText(
                "It needs a question, up to four predictions, and the right one among those."
            )
            return
        self.accept()
        self._use(
            replace(
                self._step,
                ask=ask,
                options=options,
                right=right,
                answer=self.answer.text(),
                start=self.start.isChecked(),
            )
        )


class Recorder(QObject):
    failed = Signal(object)  # the error
    saved = Signal(object)  # the lesson's file

    def __init__(self, pages: PageStack) -> None:
        super().__init__(pages)
        self._pages = pages

    @property
    def _path(self) -> Path:
        return data_folder() / "lesson-draft.json"

    def _draft(self) -> Lesson:
        return read_lesson(self._path) if self._path.is_file() else Lesson("My lesson", ())

    def _attempt(self, act: Callable[[Lesson], object]) -> None:
        try:
            act(self._draft())
        except (ClozelabError, OSError) as error:
            self.failed.emit(error)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction("A question on this view…", lambda: QuestionDialog(self._pages, self._add).open())
        self._attempt(lambda draft: self._offer(menu, draft) if draft.steps else None)

    def _offer(self, menu: QMenu, draft: Lesson) -> None:
        answering = menu.addAction(
            "This view as the last question's answer", lambda: self._attempt(self._answer)
        )
        answering.setEnabled(draft.steps[-1].page == self._pages.current_id)
        menu.addAction(
            as_caption(f"Remove step {len(draft.steps)}: {draft.steps[-1].ask[:40]}"),
            lambda: self._attempt(self._remove),
        )
        menu.addAction(
            f"Save the lesson of {counted(len(draft.steps), 'step')}…",
            lambda: ask_for_text(self._pages, "Save the lesson", "Its title:", self._save, draft.title),
        )

    def _keep(self, draft: Lesson, said: str) -> None:
        models = (name for name in models_in_sight(self._pages) if not Path(name).is_absolute())
        datasets = re.findall(r'"public:([^/"]+)/', json.dumps(self._pages.state()))
        draft = replace(draft, models=tuple(dict.fromkeys([*draft.models, *models])))
        write_lesson(replace(draft, datasets=tuple(dict.fromkeys([*draft.datasets, *datasets]))), self._path)
        notices = self._pages.current.notices
        notices.flash(self, said)
        if switched_off(self._pages) and self._pages.current_id != "inside":
            notices.add(self, Notice("Heads are off only after a step on Inside that switches them off."))

    def _add(self, step: LessonStep) -> None:
        said = "Recorded. You can now change the view, and record it as the answer."
        self._attempt(lambda draft: self._keep(replace(draft, steps=(*draft.steps, step)), said))

    def _answer(self, draft: Lesson) -> None:
        *earlier, last = draft.steps
        state, changes = self._pages.state(), self._pages.changes()
        names = [
            name
            for name in state
            if (name in changes or name in last.set) and state[name] != last.set.get(name)
        ]
        answered = replace(last, then={name: state[name] for name in names})
        self._keep(
            replace(draft, steps=(*earlier, answered)), f"Recorded as the answer of step {len(draft.steps)}."
        )

    def _remove(self, draft: Lesson) -> None:
        if draft.steps[1:]:
            write_lesson(replace(draft, steps=draft.steps[:-1]), self._path)
        else:
            self._path.unlink()

    def _save(self, title: str) -> None:
        def write(draft: Lesson) -> None:
            if path := ask_where_to_save(self._pages, "Save the lesson", "lesson.json", "JSON (*.json)"):
                write_lesson(replace(draft, title=title.strip() or draft.title), path)
                self._path.unlink()
                self.saved.emit(path)
                notices = self._pages.current.notices
                notices.flash(self, f"Saved {path}. It is now under Lessons.")
                if own := dict.fromkeys(_own_files([(step.set, step.then) for step in draft.steps])):
                    notices.add(
                        self, Notice(f"It uses {listed(own, 3)}, which other computers will not have.")
                    )

        self._attempt(write)


def _own_files(value: object) -> list[str]:
    if isinstance(value, dict | list | tuple):
        return [
            name
            for each in (value.values() if isinstance(value, dict) else value)
            for name in _own_files(each)
        ]
    # Path.exists would raise for a long text.
    return [value] if isinstance(value, str) and Path(value).is_absolute() and os.path.lexists(value) else []
