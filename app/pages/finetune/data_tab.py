"""The Data tab: the examples as they were read, or what an audit finds in them."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from app.pages.finetune.audit.view import PARTS, AuditView
from app.pages.finetune.data_preview import DataPreview
from app.widgets.controls import IdChoice, column, row
from app.widgets.page import Page
from core.training.finetuning.settings import Finetuning


class DataTab(QWidget):
    changed = Signal()

    def __init__(self, page: Page, preview: DataPreview, split: Callable[[], Finetuning | str]) -> None:
        super().__init__()
        self.audit, self._preview = AuditView(page, split), preview
        self.part = IdChoice(
            "Show",
            {"examples": "Examples", **PARTS},
            "The examples as they were read, or what may be wrong in them.",
        )
        self._views = QStackedWidget()
        for view in (preview.table, self.audit):
            self._views.addWidget(view)
        self.tools = row(self.part, preview, stretch=preview)
        self.setLayout(column(self.tools, self._views, stretch=self._views, spacing=4))
        self.part.currentIndexChanged.connect(self._open)

    @property
    def audits(self) -> bool:
        return self.part.currentIndex() > 0

    def _open(self) -> None:
        if self.audits:
            self.audit.open_part(self.part.currentData())
        self._views.setCurrentIndex(self.audits)
        self.changed.emit()
