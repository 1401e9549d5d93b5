"""Where a student writes about a step. It also keeps the view that they wrote about."""

import json
from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Signal

from app.shell.captions import caption_of
from app.shell.pages import PageStack
from app.widgets.controls import ask_for_text
from app.widgets.export.figures import as_bytes, frames_in
from app.widgets.export.whole_view import PAPERS, compose
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.text.text_box import TextBox
from core.jobs.errors import ClozelabError
from core.storage.answers import Answers
from core.storage.lessons import Lesson

_UNFINISHED = " It was still being worked out."


class AnswerSheet(TextBox):
    failed = Signal(object)  # the error

    def __init__(self, pages: PageStack) -> None:
        super().__init__("Your answer", "Your answer: what do you see, and why?", lines=1, max_lines=3)
        self.setProperty("role", "compact")
        self._pages, self._student = pages, ""
        self._place: tuple[Lesson, int] | None = None
        self._is_revealed = False
        self._as_revealed: object = None  # the page and the answer, to tell whether the student went further
        pages.leaving.connect(self.keep_view)
        self.edited.connect(
            lambda: self._attempt(lambda answers, step: answers.change(step, text=self.text()))
        )

    def _attempt(self, act: Callable[[Answers, int], object]) -> None:
        try:
            if self._place:
                act(Answers(self._place[0]), self._place[1])
        except (ClozelabError, OSError) as error:
            self.failed.emit(error)

    def open_step(self, lesson: Lesson, step: int) -> None:
        self._place, self._is_revealed = (lesson, step), False
        with QSignalBlocker(self):
            self.setPlainText("")
            self._attempt(lambda answers, step: self.setPlainText(answers.read(step).text))
        self._last_text = self.text()

    def reveal(self, prediction: str) -> None:
        """Only the first prediction counts, since the answer is known after it."""
        self._is_revealed, self._as_revealed = True, (self._pages.state(), self.text())
        self._attempt(
            lambda answers, step: answers.change(step, prediction=answers.read(step).prediction or prediction)
        )

    def keep_view(self) -> None:
        pages, place = self._pages, self._place
        if not place or not self._is_revealed or pages.current_id != place[0].steps[place[1]].page:
            return

        def keep(answers: Answers, step: int) -> None:
            earlier = answers.read(step).caption
            if (
                earlier
                and not earlier.endswith(_UNFINISHED)
                and self._as_revealed == (pages.state(), self.text())
            ):
                return  # a mere second look must not replace the view that they wrote about
            self._as_revealed = pages.state(), self.text()
            if frames := frames_in(pages.current):
                picture = compose(frames, "", PAPERS["slide"])[0]._replace(sharpness=1)
                answers.keep_figure(step, as_bytes(picture, ".png"))
            answers.change(
                step,
                caption=caption_of(pages) + _UNFINISHED * bool(pages.current.context.engine.busy_slots()),
                settings=json.dumps(pages.state(), indent=1, ensure_ascii=False),
            )

        self._attempt(keep)

    def leave(self) -> None:
        self.keep_view()
        self._is_revealed = False

    def ask_to_hand_in(self) -> None:
        if self._place is None:
            self._pages.current.notices.flash(
                self, "Open a lesson first. Your earlier answers to it are kept."
            )
            return
        self.keep_view()
        ask_for_text(self._pages, "Hand in", "Your name:", self._hand_in, self._student)

    def _hand_in(self, student: str) -> None:
        self._student = student
        if path := ask_where_to_save(self._pages, "Hand in", "answers.html", "HTML (*.html)"):

            def write(answers: Answers, _step: int) -> None:
                answers.hand_in(student, path)
                self._pages.current.notices.flash(self, f"Saved {path}.")

            self._attempt(write)
