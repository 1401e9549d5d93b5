"""The guide: a lesson's steps, each of which sets up a page, asks for a prediction, and then shows."""

import os
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QMenu

from app.shell.lessons.answer_sheet import AnswerSheet
from app.shell.pages import PAGE_IDS, PageStack
from app.shell.workspaces import Workspaces
from app.widgets.cards import shares
from app.widgets.controls import ElidedLabel, IconButton, as_caption, button, column, empty_menu, label, row
from app.widgets.forms.file_dialogs import ask_for_file
from app.widgets.page import Page
from app.widgets.progress import ProgressBar
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress
from core.storage.answers import Answers
from core.storage.desktop import load_desktop, remember
from core.storage.lessons import (
    Lesson,
    LessonStep,
    built_in_lesson,
    built_in_lessons,
    course,
    installed_lessons,
    read_lesson,
)
from core.storage.workspaces import PageState

_MOST_OPTIONS = 4


class Guide(QFrame):
    failed = Signal(object)  # the error
    begun = Signal()

    def __init__(self, pages: PageStack, workspaces: Workspaces) -> None:
        super().__init__()
        self.setProperty("role", "info")
        self._pages, self._workspaces, self._index = pages, workspaces, 0
        self._kept: dict[str, PageState] = {}  # each page as it was copied, or as a step left it
        self.lesson: Lesson | None = None
        self.own_lessons: dict[str, Lesson] = {}
        self.heading, self.text = ElidedLabel(role="heading"), label(wrap=True)
        self.text.setMinimumWidth(1)
        self.options = [
            button("", partial(self._show_answer, number)) for number in range(1, _MOST_OPTIONS + 1)
        ]
        self.back = IconButton("chevron-left", "The step before", lambda: self._go(self._index - 1))
        self.onward = button("Next", self._go_on, role="primary")
        close = IconButton("close", "Close the lesson", self._close)
        self.sheet = AnswerSheet(pages)
        self.sheet.failed.connect(self.failed)
        self.progress = ProgressBar()
        self.progress.setFixedWidth(theme().px(70))
        self._hand_in = button(
            "Hand in…", self.sheet.ask_to_hand_in, "Your answers and figures, as one file.", "primary"
        )
        top = row(
            self.progress,
            self.heading,
            *self.options,
            self.back,
            self._hand_in,
            self.onward,
            close,
            stretch=self.heading,
            spacing=6,
        )
        layout = column(top, shares((self.text, 5), (self.sheet, 2)), spacing=2)
        layout.setContentsMargins(14, 5, 8, 6)
        self.setLayout(layout)
        workspaces.replacing.connect(self._close)
        self.hide()

    def _close(self) -> None:
        self.sheet.leave()
        self.hide()

    def list_installed(self) -> None:
        own = [Path(name) for name in load_desktop().lessons if os.path.lexists(name)]
        for path in (*installed_lessons(), *own):
            self.add(path)

    @property
    def lessons(self) -> list[Lesson]:
        return [*built_in_lessons(), *self.own_lessons.values()]

    @property
    def step(self) -> LessonStep:
        assert self.lesson
        return self.lesson.steps[self._index]

    def fill_menu(self, menu: QMenu) -> None:
        empty_menu(menu)
        for number, topic in enumerate(course(), 1):
            own = menu.addMenu(f"{number}. {topic.title}")
            for lesson in map(built_in_lesson, topic.lessons):
                own.addAction(_with_progress(lesson), partial(self.begin, lesson))
            own.addSeparator()
            for claim in topic.claims:
                go = partial(self._go, claim.step - 1, built_in_lesson(claim.lesson))
                own.addAction(as_caption(f"Test the claim: {claim.text}"), go)
        menu.addSeparator()
        for lesson in self.own_lessons.values():
            menu.addAction(_with_progress(lesson), partial(self.begin, lesson))
        menu.addAction("Open a lesson of your own…", self._ask_for_file)

    def open(self, path: Path) -> None:
        if lesson := self.add(path):
            self.begin(lesson)

    def add(self, path: Path) -> Lesson | None:
        try:
            lesson = read_lesson(path)
            if unknown := [step.page for step in lesson.steps if step.page not in PAGE_IDS]:
                raise ClozelabError(
                    f"{path.name}: there is no page “{unknown[0]}”. Use one of: {', '.join(PAGE_IDS)}."
                )
        except (ClozelabError, OSError) as error:
            remember(lessons=tuple(name for name in load_desktop().lessons if name != str(path)))
            self.failed.emit(error)
            return None
        self.own_lessons[str(path)] = lesson
        known, name = load_desktop().lessons, str(path.absolute())
        if name not in known and path not in installed_lessons():
            remember(lessons=(*known, name))
        return lesson

    def begin(self, lesson: Lesson) -> None:
        self._go(0, lesson)

    def _ask_for_file(self) -> None:
        if path := ask_for_file(self, "A lesson's file"):
            self.open(path)

    def _go(self, index: int, lesson: Lesson | None = None) -> None:
        """The reader may have gone on working with the guide open, and the step would overwrite that."""
        lesson = lesson or self.lesson
        assert lesson
        if not self.isHidden():
            self.sheet.leave()
        page_id, states = lesson.steps[index].page, self._pages.states()
        if self.isHidden() or states.get(page_id) != self._kept.get(page_id):
            name = "Before the last lesson" if self.isHidden() else ""
            self._workspaces.keep_copy(name, partial(self._ask, lesson, index, states))
        else:
            self._ask(lesson, index, self._kept)

    def _ask(self, lesson: Lesson, index: int, kept: dict[str, PageState]) -> None:
        if self.isHidden() or lesson is not self.lesson:  # its answers are about intact models
            self._pages.switch_all_on()
        self.lesson, self._index = lesson, index
        step = self.step
        self.show()
        self.heading.setText(f"{lesson.title} · {index + 1} of {len(lesson.steps)}")
        self.text.setText(step.ask)
        self._offer(step.options or ("Show me",))
        self.back.setEnabled(index > 0)
        self.sheet.open_step(lesson, index)
        self._hand_in.hide()
        self.progress.show_progress(Progress("", index, len(lesson.steps)))
        self.begun.emit()
        self._pages.set_up(step.page, step.set)
        self._pages.open(step.page)
        self._kept = kept | {step.page: self._pages.states()[step.page]}
        self.options[0].setFocus()

    def _offer(self, captions: tuple[str, ...]) -> None:
        for index, option in enumerate(self.options):
            caption = captions[index] if index < len(captions) else ""
            option.setText(as_caption(caption))
            option.setAccessibleName(caption)
            option.setVisible(bool(caption))
        self.onward.setVisible(not captions)

    def _show_answer(self, chosen: int) -> None:
        step = self.step
        page = self._pages.open(step.page)
        if step.then and self._pages.states()[step.page] != self._kept[step.page]:
            self._workspaces.keep_copy("", partial(self._answer, page, chosen))
        else:
            self._answer(page, chosen)

    def _answer(self, page: Page, chosen: int) -> None:
        assert self.lesson
        step = self.step
        self._pages.change(step.page, step.then)
        if step.then:
            self._kept[step.page] = self._pages.states()[step.page]
        if step.start and not page.start():
            self.text.setText(f"It cannot start: mend what the page says, and choose again. {step.ask}")
            self._lead_on("Skip")
            return
        self.sheet.reveal(step.options[chosen - 1] if step.options else "")
        verdict = ""
        if step.right:
            verdict = (
                "As you thought. "
                if chosen == step.right
                else f"You said “{step.options[chosen - 1]}”. Look again: "
            )
        self.text.setText(verdict + step.answer)
        last = self._index + 1 == len(self.lesson.steps)
        self._offer(())
        self._lead_on("Next" if not last else "Next lesson" if self._following() else "Finish")
        self.progress.show_progress(Progress("", self._index + 1, len(self.lesson.steps)))
        self._hand_in.setVisible(last)
        (self._hand_in if last else self.onward).setFocus()

    def _lead_on(self, caption: str) -> None:
        self.onward.setText(caption)
        self.onward.setAccessibleName(caption)
        self.onward.show()

    def _following(self) -> Lesson | None:
        lessons = built_in_lessons()
        return lessons[lessons.index(self.lesson) + 1] if self.lesson in lessons[:-1] else None

    def _go_on(self) -> None:
        assert self.lesson
        if self._index + 1 < len(self.lesson.steps):
            self._go(self._index + 1)
        elif following := self._following():
            self.begin(following)
        else:
            self._close()


def _with_progress(lesson: Lesson) -> str:
    done, steps = Answers(lesson).played, len(lesson.steps)
    return as_caption(lesson.title) + ("\tdone" if done == steps else f"\t{done} of {steps}" * bool(done))
