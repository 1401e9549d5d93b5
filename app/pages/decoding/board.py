"""The row of columns, and which column and token are chosen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

from app.pages.decoding.column import Column
from app.widgets.controls import column, row
from app.widgets.page import Page
from core.decoding.strategies import DEFAULT_STRATEGIES, OPTIONS, Strategy
from core.jobs.events import Notice
from core.models.units import Units

MAX_COLUMNS = 8


class Board(QWidget):
    changed = Signal()  # a column's settings
    rearranged = Signal()  # there are new columns to run
    written = Signal()
    chosen = Signal()
    token_chosen = Signal()
    edit_wanted = Signal()
    answer_picked = Signal(object)  # the column to go on from

    def __init__(self, page: Page) -> None:
        super().__init__()
        self.page = page
        self.columns: list[Column] = []
        self.step = 0
        self.editors, self.banners = QStackedWidget(), column(spacing=0)
        self._spare: list[Column] = []  # kept, since a removed one may still have signals on their way
        self._history: list[list[tuple[Strategy, str | None]]] = []
        self._last_edited: Column | None = None
        self._row = row()
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus)
        self.setLayout(self._row)
        self._arrange([self._fresh(each) for each in DEFAULT_STRATEGIES])

    def add(self, strategy: Strategy, after: Column | None = None, main: str | None = None) -> None:
        self.page.notices.clear(self)
        if len(self.columns) == MAX_COLUMNS:
            self.page.notices.add(self, Notice(f"There is room for {MAX_COLUMNS} columns. Remove one first."))
            return
        place = self.columns.index(after) + 1 if after else len(self.columns)
        self.remember()
        added = self._fresh(strategy, main)
        self._arrange([*self.columns[:place], added, *self.columns[place:]], added)

    def branch(self, source: Column, step: int, token: int) -> None:
        """A copy of a column that is made to take another token at that step."""
        if source.asked and source.written:
            branch = (*source.written.ids[:step], token)
            own = source.strategy.model
            # Its ids mean something only to the model that wrote them.
            model = own if (own or self.page.picker.model) == source.asked.model else source.asked.model
            self.add(replace(source.asked.strategies[0], model=model, branch=branch), source, source.main)

    def show_ablated(self, units: Units) -> None:
        """Columns of the page's model follow what is off in it. If none does, one joins its intact twin."""
        own = [each for each in self.columns if not each.strategy.model]
        twins = [each for each in own if each.strategy.ablate]
        if units and own and not twins:
            source = self.current if self.current in own else own[0]
            self.add(replace(source.strategy, ablate=units), source, source.main)
        elif any(each.strategy.ablate != units for each in twins):
            self.remember()
            intact = [each.strategy for each in self.columns]
            for each in twins:
                each.set_strategy(replace(each.strategy, ablate=units), each.main)
            self._arrange(
                [each for each in self.columns if units or each not in twins or each.strategy not in intact]
            )

    def remove(self, removed: Column) -> None:
        self.page.notices.clear(self)
        if len(self.columns) == 1:
            self.page.notices.add(self, Notice("The last column stays. Add another first."))
            return
        self.remember()
        self._arrange([each for each in self.columns if each is not removed])

    def sweep(self, name: str) -> None:
        base = replace(self.current.strategy, branch=())
        self.replace_all([(base.with_setting(name, value), name) for value in OPTIONS[name].sweep])

    def replace_all(self, wanted: Sequence[tuple[Strategy, str | None]]) -> None:
        self.remember()
        self._restore(wanted)

    def undo(self) -> None:
        self._last_edited = None
        if self._history:
            self._restore(self._history.pop())

    def forget_branches(self, *, of_own_models: bool) -> None:
        """A branch's tokens fit only the prompt and the model that led to them."""

        def plain(strategy: Strategy) -> Strategy:
            return replace(strategy, branch=()) if of_own_models or not strategy.model else strategy

        self._history = [[(plain(each), main) for each, main in earlier] for earlier in self._history]
        for each in self.columns:
            each.set_strategy(plain(each.strategy), each.main)

    def choose(self, chosen: Column, step: int | None = None) -> None:
        self.current, self.step = chosen, self.step if step is None else step
        self.editors.setCurrentWidget(chosen.editor)
        for each in self.columns:
            each.set_chosen(each is chosen)
            each.text.select(step if each is chosen else None)
        self.chosen.emit()

    def remember(self, edited: Column | None = None) -> None:
        """For Undo. Several edits to one column in a row are one change."""
        if edited is None or edited is not self._last_edited:
            self.page.context.about_to_edit.emit()
            self._history.append([(each.strategy, each.main) for each in self.columns])
        self._last_edited = edited

    def _on_focus(self, _old: QWidget | None, new: QWidget | None) -> None:
        for each in self.columns:
            if new and each.isAncestorOf(new) and each is not self.current:
                self.choose(each)

    def _restore(self, wanted: Sequence[tuple[Strategy, str | None]]) -> None:
        """A column that is wanted again keeps its text."""
        self.page.notices.clear(self)
        unused, columns = list(self.columns), []
        for strategy, main in wanted:
            same = next((each for each in unused if each.strategy == strategy), None)
            if same:
                unused.remove(same)
                same.set_strategy(strategy, main)
            columns.append(same or self._fresh(strategy, main))
        self._arrange(columns)

    def _fresh(self, strategy: Strategy, main: str | None = None) -> Column:
        made = self._spare.pop() if self._spare else self._build()
        made.set_strategy(strategy, main)
        return made

    def _build(self) -> Column:
        actions = {
            "Go on from this": self.answer_picked.emit,
            "Edit": self._edit,
            "Duplicate": lambda each: self.add(each.strategy, each, each.main),
            "Remove": self.remove,
        }
        made = Column(self.page.context, actions)
        made.about_to_change.connect(partial(self.remember, made))
        made.changed.connect(self.changed)
        made.pressed.connect(partial(self.choose, made))
        made.text.activated.connect(partial(self._choose_token, made))
        # Queued, since a picker also changes while the columns are being rearranged.
        for picker in (made.editor.picker, made.editor.draft):
            picker.changed.connect(self.rearranged, Qt.ConnectionType.QueuedConnection)
        self.editors.addWidget(made.editor)
        self.banners.addWidget(made.banner)
        made.changed.connect(self._show_one_banner_a_model)
        return made

    def _show_one_banner_a_model(self) -> None:
        first = {(each.strategy.model, each.strategy.draft): each for each in reversed(self.columns)}.values()
        for each in self.columns:
            each.banner.setVisible(each in first)

    def _edit(self, chosen: Column) -> None:
        self.choose(chosen)
        self.edit_wanted.emit()

    def _choose_token(self, chosen: Column, step: int) -> None:
        self.choose(chosen, step)
        self.token_chosen.emit()

    def _arrange(self, columns: list[Column], chosen: Column | None = None) -> None:
        stays = next((each for each in self.columns if each is self.current and each in columns), columns[0])
        gone, self.columns = [each for each in self.columns if each not in columns], columns
        for each in gone:
            self._row.removeWidget(each)
            each.hide()
            each.begin(None)
            each.set_strategy(Strategy())
            self._spare.append(each)
        for number, each in enumerate(columns, 1):
            self._row.removeWidget(each)
            self._row.addWidget(each, 1)
            each.set_number(number)
            each.show()
        self._show_one_banner_a_model()
        self.choose(chosen or stays)
        self.rearranged.emit()
