"""One strategy: its main control, its text and its figures."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QSignalBlocker, QSize, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QMenu, QToolButton

from app.engine.context import Context
from app.pages.decoding.editor import StrategyEditor
from app.pages.decoding.figures import Figures
from app.pages.decoding.options import (
    Box,
    about,
    details,
    main_setting,
    setting_box,
    title,
)
from app.pages.decoding.shaded_text import ShadedText
from app.widgets.cards import Card
from app.widgets.controls import IN_FIGURES, ElidedLabel, IconButton, as_tooltip, column, holder, row
from app.widgets.theme import theme
from core.decoding.requests import GenerateRequest
from core.decoding.results import PHRASES_MISSING, Continuation
from core.decoding.strategies import OPTIONS, Strategy
from core.models.units import without

_BESIDE_THE_TITLE = 56  # the menu and the margins
_ARROWS = 34  # which a control does without, to stay beside a long title


class Column(Card):
    about_to_change = Signal()
    changed = Signal()
    pressed = Signal()

    def __init__(self, context: Context, actions: Mapping[str, Callable[["Column"], object]]) -> None:
        self.strategy = Strategy()
        self.asked: GenerateRequest | None = None  # what its text answers
        self.written: Continuation | None = None
        self.control: Box | None = None
        self._main: str | None = None
        self._number = 0
        self.editor = StrategyEditor(context)
        self.banner = holder(column(self.editor.picker.banner, self.editor.draft.banner, spacing=0))
        self.text = ShadedText("Generated text")
        self.heading, self.details = ElidedLabel(role="heading"), ElidedLabel(role="small")
        self.figures, self.stale = Figures(), ElidedLabel("Changed: press Run", "warning")
        self.menu_button = IconButton("dots-vertical", "Go on from this, edit, duplicate or remove")
        self.menu_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.menu_button.setMenu(QMenu(self.menu_button))
        for caption, action in actions.items():
            self.menu_button.menu().addAction(caption, lambda action=action: action(self))  # type: ignore[misc]
        self._top = row(self.heading, self.menu_button, stretch=self.heading, spacing=2)
        super().__init__(self._top, self.details, self.text, self.stale, self.figures, stretch=self.text)
        self.stale.hide()
        self.problem = ""  # why its model could not write
        self.editor.edited.connect(self._on_edit)

    @property
    def name(self) -> str:
        return f"{self._number}. {title(self.strategy, self._main)}"

    @property
    def result_name(self) -> str:
        """The name of what it shows, which may be older than its settings."""
        strategy = self.asked.strategies[0] if self.asked else self.strategy
        applies = self._main is not None and strategy.method in OPTIONS[self._main].methods
        name = title(strategy, self._main if applies else main_setting(strategy))
        return f"{self._number}. {without(name, strategy.ablate)}"

    @property
    def is_whole(self) -> bool:
        return self.written is not None and self.written.ending is not None

    @property
    def main(self) -> str | None:
        return self._main

    def set_number(self, number: int) -> None:
        self._number = number
        self._refresh()

    def set_strategy(self, strategy: Strategy, main: str | None = None) -> None:
        """`main` is the setting to show beside the title."""
        self.strategy, main = strategy, None if strategy.own else main or main_setting(strategy)
        if main != self._main:
            self._main = main
            if self.control:
                self.control.hide()
                self.control.deleteLater()
            self.control = setting_box(main) if main else None
            if main and self.control:
                self.control.valueChanged.connect(
                    lambda value: self._on_edit(self.strategy.with_setting(main, value))
                )
                self.control.setProperty(IN_FIGURES, True)
                self._top.insertWidget(1, self.control)
                self.setTabOrder(self.menu_button, self.control)
                self.setTabOrder(self.control, self.text)
        if main and self.control and self.control.value() != strategy.value_of(main):
            with QSignalBlocker(self.control):
                self.control.setValue(strategy.value_of(main))
        self.editor.show_strategy(strategy)
        self._refresh()

    def _on_edit(self, strategy: Strategy) -> None:
        self.about_to_change.emit()
        kept = self._main is not None and strategy.method in OPTIONS[self._main].methods
        self.set_strategy(strategy, self._main if kept else None)
        self.changed.emit()

    def _refresh(self) -> None:
        short = f"{self._number}. {OPTIONS[self._main].short}" if self._main else ""
        px = theme().px
        free = self.width() - self.heading.fontMetrics().horizontalAdvance(short) - px(_BESIDE_THE_TITLE)
        wanted = px(88 if self._main in ("epsilon", "eta") else 72)
        roomy = self.control is not None and free >= wanted - px(_ARROWS)
        if self.control:
            symbols = self.control.ButtonSymbols
            self.control.setButtonSymbols(symbols.UpDownArrows if free >= wanted else symbols.NoButtons)
            self.control.setStyleSheet("" if free >= wanted else "padding-left: 2px; padding-right: 0;")
            self.control.setFixedWidth(max(1, min(free, wanted)))
            self.control.setVisible(roomy)
        self.heading.setText(short if roomy else self.name)
        self.heading.setMinimumHeight(theme().px(34))
        tip = f"\n{OPTIONS[self._main].tip}" if self._main else ""
        self.heading.setToolTip(as_tooltip(about(self.strategy) + tip))
        room = self.width() - px(_BESIDE_THE_TITLE)
        is_cut = not roomy and self.heading.fontMetrics().horizontalAdvance(self.name) > room
        self.details.setText(details(self.strategy, None if is_cut else self._main))
        self.details.setVisible(bool(self.details.text()))
        self.editor.title.setText(f"Column {self._number}")
        self.text.setAccessibleName(f"Text written by {self.name}")

    def set_chosen(self, chosen: bool) -> None:
        if bool(self.property("chosen")) != chosen:
            self.setProperty("chosen", chosen)
            self.style().polish(self)
            self.update()

    def begin(self, asked: GenerateRequest | None) -> None:
        self.asked, self.written, self.problem = asked, None, ""
        self.text.show_continuation(None)
        self.figures.show_continuation(None)

    def show_continuation(self, written: Continuation) -> None:
        if self.asked and (self.written is None or self.written.ending is None):
            self.written = written
            self.problem = PHRASES_MISSING if written.ending == "phrases missing" else written.problem
            self.text.show_continuation(written, self.asked.prompt, len(self.asked.strategies[0].branch))
            self.figures.show_continuation(written)

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(128), super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pressed.emit()
