"""The button that takes an access token for the Hub. The token goes to the Hub's client, and nowhere else."""

from PySide6.QtWidgets import QLineEdit, QPushButton

from app.engine.context import Context
from app.widgets.controls import ask_for_text, described
from core.lanes import Lane
from core.storage.hub import SignInRequest


class TokenButton(QPushButton):
    def __init__(self, context: Context) -> None:
        super().__init__("Paste a token…")
        described(self, "Paste a token", "An access token opens the Hub's gated and private models.")
        self.setAutoDefault(False)
        self.signing = context.slot(self, Lane.DOWNLOADS)
        self.clicked.connect(self._ask)

    def _ask(self) -> None:
        question = "An access token from your account's settings on the Hugging Face Hub:"
        dialog = ask_for_text(
            self, "Hub token", question, lambda token: self.signing.start(SignInRequest(token))
        )
        dialog.setTextEchoMode(QLineEdit.EchoMode.Password)
