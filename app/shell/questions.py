"""Shows the questions that work on another computer raises: ssh's own, and whether files may be sent."""

from concurrent.futures import Future

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QWidget

from app.widgets.controls import button, column, label, line_edit, row
from app.widgets.theme import theme
from core.remote.asking import Asking, Question

# The title, and the button that agrees
_WORDS = {
    "secret": ("Sign in to {}", "Sign in"),
    "yes or no": ("ssh asks about {}", "Yes"),
    "files": ("Send files to {}", "Send"),
}


class QuestionDialog(QDialog):
    def __init__(self, question: Question, parent: QWidget) -> None:
        super().__init__(parent)
        title, verb = _WORDS[question.kind]
        self.setWindowTitle(title.format(question.host))
        self.text = label(question.text.strip(), wrap=True)
        self.text.setFixedWidth(theme().px(560))
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.secret = line_edit("Answer", "", tip="It goes to ssh, and is never stored.")
        self.secret.setEchoMode(QLineEdit.EchoMode.Password)
        agree, refuse = button(verb, self.accept, role="primary"), button("Cancel", self.reject)
        self.setLayout(column(self.text, self.secret, row(None, agree, refuse), spacing=12))
        self.setContentsMargins(14, 12, 14, 12)
        self.secret.setVisible(is_secret := question.kind == "secret")
        # The dialog may open under someone's typing, and Enter must then agree to nothing.
        (agree if is_secret else refuse).setDefault(True)
        (self.secret if is_secret else refuse).setFocus()


class Questions(QObject):
    _asked = Signal(object, object)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window, self._waiting = window, set[Future[str | None]]()
        self._asked.connect(self._show, Qt.ConnectionType.QueuedConnection)
        Asking.ask = self._ask

    def close(self) -> None:
        if Asking.ask == self._ask:
            Asking.ask = None
        for answer in list(self._waiting):
            self._give(answer, None)

    def _ask(self, question: Question) -> str | None:
        """On a job's thread."""
        self._waiting.add(answer := Future[str | None]())
        self._asked.emit(question, answer)
        return answer.result()

    def _show(self, question: Question, answer: Future[str | None]) -> None:
        dialog = QuestionDialog(question, QApplication.activeModalWidget() or self._window)

        def reply(agreed: int) -> None:
            given = dialog.secret.text() if question.kind == "secret" else "yes"
            self._give(answer, given if agreed else None)
            dialog.deleteLater()

        dialog.finished.connect(reply)
        dialog.destroyed.connect(lambda: self._give(answer, None))
        dialog.open()

    def _give(self, answer: Future[str | None], given: str | None) -> None:
        if answer in self._waiting:
            self._waiting.remove(answer)
            answer.set_result(given)
