"""Where the texts come from, and the ones that are open."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from app.pages.evaluate.files_panel import FilesPanel
from app.pages.evaluate.prompts_panel import PromptsPanel
from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import scrolling
from app.widgets.controls import ElidedLabel, column, holder, row
from app.widgets.live_view import Tabs
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.jobs.wording import counted

_FIT_ACROSS = 6  # columns of text; more are scrolled


class TextsView(QWidget):
    def __init__(self, state: EvaluationState) -> None:
        super().__init__()
        self._state = state
        self.files, self.prompts = FilesPanel(state), PromptsPanel(state)
        self.from_files, self.from_models = scrolling(self.files), scrolling(self.prompts)
        self.sources = Tabs(
            {"models": ("From models", self.from_models), "files": ("From files", self.from_files)}
        )
        self.summary, self.table = ElidedLabel(role="heading"), TableView("The open texts", grows=False)
        self._banners = holder(self.prompts.systems.banners)
        halves = row(self.sources, column(self.summary, self.table, stretch=self.table), spacing=12)
        halves.setStretch(1, 1)
        self.setLayout(column(self._banners, halves, stretch=halves, spacing=2))
        self.sources.changed.connect(
            lambda: self._banners.setVisible(self.sources.current is self.from_models)
        )
        state.replaced.connect(self._show)
        theme().changed.connect(self._restyle)
        self._restyle()

    def _restyle(self) -> None:
        self.sources.setFixedWidth(theme().px(380))

    def _show(self) -> None:
        assert self._state.opened
        comparison = self._state.opened.comparison
        items, outputs = comparison.items, comparison.outputs
        self.summary.setText(
            f"{comparison.name}: {counted(len(items), 'item')}, {counted(len(outputs), 'system')}"
        )
        has_inputs, has_references = any(item.input for item in items), any(item.references for item in items)
        names = ["Item", *["Input"] * has_inputs, *["References"] * has_references, *outputs]

        def cells(index: int) -> Sequence[str]:
            item = items[index]
            context = [item.input] * has_inputs + ["\n".join(item.references)] * has_references
            return [str(index + 1), *context, *((own[index] or "").strip() for own in outputs.values())]

        self.table.wrap_lines(4)
        self.table.show_rows(
            names, len(items), cells, range(1, len(names)) if len(names) <= _FIT_ACROSS + 1 else ()
        )
