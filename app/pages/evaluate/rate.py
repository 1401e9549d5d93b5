"""Blind rating from the keyboard. No name of a system ever reaches this view's widgets."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QPushButton, QWidget

from app.pages.evaluate.criterion_dialog import CriterionDialog
from app.pages.evaluate.rating_files import files_menu
from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import Card, Results, shares
from app.widgets.controls import (
    ElidedLabel,
    button,
    check_box,
    choice,
    column,
    holder,
    label,
    named,
    number,
    row,
    set_options,
)
from app.widgets.progress import ProgressBar
from app.widgets.text.reading_pane import ReadingPane
from app.widgets.theme import theme
from core.evaluation.comparison import PREFERENCES, Criterion, Unit
from core.evaluation.ratings.blind import Prompt, in_order_for, prompts
from core.evaluation.ratings.study import Study
from core.jobs.events import Progress

_PAIR_KEYS = {
    "A": (Qt.Key.Key_A, Qt.Key.Key_Left),
    "same": (Qt.Key.Key_S, Qt.Key.Key_Down),
    "B": (Qt.Key.Key_B, Qt.Key.Key_Right),
}
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_MOST_BUTTONS = 11


class RateView(QWidget):
    def __init__(self, state: EvaluationState) -> None:
        super().__init__()
        self._state = state
        self._ordered: tuple[object, list[Prompt]] = (None, [])
        self._skipped: list[Unit] = []
        self._again: Unit | None = None  # was undone, and comes next
        self._prompt: Prompt | None = None
        self._keys: dict[int, Callable[[], object]] = {}
        self._values: list[float] = []
        self.rater = choice(
            "Rater", (), "Type your name. Each person's ratings are kept apart, and can be continued later."
        )
        self.rater.setEditable(True)
        self.rater.setInsertPolicy(self.rater.InsertPolicy.NoInsert)
        self.rater.setCompleter(None)  # type: ignore[arg-type]
        self.rater.setMinimumContentsLength(9)
        self.criterion = choice("Criterion", (), "What to judge: one text on a scale, or A against B.")
        self.with_reference = check_box(
            "Show references", "They tell what is true, and may bias you towards their wording."
        )
        self._bar, self.count, self.question = ProgressBar(), label(role="muted"), ElidedLabel(role="heading")
        self.undo_button = button("Undo", self._undo, "Take back your last rating (Backspace or Ctrl+Z).")
        self.files = files_menu(state, self._selection)
        self.panes = {name: ReadingPane(name) for name in ("Input", "Reference", "A", "B")}
        self._titles = {name: label(name, "muted") for name in self.panes}
        self._cards = {
            name: Card(self._titles[name], pane, stretch=pane) for name, pane in self.panes.items()
        }
        self.answers = [
            button("", partial(self._press, index), role="primary") for index in range(_MOST_BUTTONS)
        ]
        self.value = number("Rating", 0, 1, 0, "Type the rating, and press Enter.", 1)
        self._lay_out()
        for each in (*self.answers, *self.panes.values()):
            each.setFocusProxy(self)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Rating keys")
        self.rater.editTextChanged.connect(self._restart)
        self.criterion.activated.connect(self._restart)
        for signal in (self.rater.activated, self.criterion.activated, self.with_reference.toggled):
            signal.connect(lambda: self.setFocus())
        self.with_reference.toggled.connect(self.refresh)
        state.replaced.connect(self._resume)
        state.rated.connect(self.refresh)

    def _lay_out(self) -> None:
        cards = self._cards
        self._context = holder(shares((cards["Input"], 1), (cards["Reference"], 1)))
        texts = shares((self._context, 2), (shares((cards["A"], 1), (cards["B"], 1)), 3), across=False)
        skip = button("Skip", self._skip, "Leave this one until the end (Space).")
        self._hint = label(role="small")
        answers = row(self.question, self._hint, *self.answers, self.value, skip, stretch=self.question)
        self.results = Results(holder(column(texts, answers, stretch=texts)))
        new = button("New…", self._ask_for_criterion, "Add a criterion of your own.")
        top = row(
            named(self.rater),
            named(self.criterion),
            new,
            self.with_reference,
            None,
            self.count,
            self._bar,
            self.undo_button,
            self.files,
        )
        self.setLayout(column(top, self.results, stretch=self.results))

    def _selection(self) -> tuple[Criterion, str, bool]:
        criterion = self._state.criteria[max(0, self.criterion.currentIndex())]
        return criterion, " ".join(self.rater.currentText().split()), self.with_reference.isChecked()

    def _resume(self) -> None:
        """Select the rater and the criterion that were last used on these texts."""
        last = self._state.opened.last_given if self._state.opened else None
        set_options(self.criterion, [each.name for each in self._state.criteria])
        if last:
            self.criterion.setCurrentText(last.criterion)
        self.rater.setEditText(last.rater if last else self.rater.currentText() or "Rater 1")
        self._restart()

    def _restart(self) -> None:
        self._skipped, self._again = [], None
        self.refresh()

    def refresh(self) -> None:
        state = self._state
        self.setEnabled(state.opened is not None)
        if state.opened is None or not self.isVisible():
            return
        set_options(self.criterion, [each.name for each in state.criteria])
        self._list_raters()
        criterion, rater, _ = self._selection()
        if self._ordered[0] != (state.opened, criterion, rater):
            everything = prompts(state.opened.comparison, state.opened.salt, criterion)
            self._ordered = (state.opened, criterion, rater), in_order_for(rater, everything)
        ordered = self._ordered[1]
        done = {
            each.unit for each in state.ratings if (each.criterion, each.rater) == (criterion.name, rater)
        }
        turns = {unit: turn for turn, unit in enumerate(self._skipped, 1)} | {self._again: -1}
        left = [each for each in ordered if each.unit not in done]
        self._prompt = min(left, key=lambda each: turns.get(each.unit, 0), default=None) if rater else None
        self.count.setText(f"{len(ordered) - len(left):,} of {len(ordered):,}")
        self._bar.show_progress(Progress("", len(ordered) - len(left), max(1, len(ordered))))
        self.undo_button.setEnabled(bool(done))
        if self._prompt:
            self._show(self._prompt, criterion)
        elif not rater:
            self.results.show_hint("Type your name as the rater.")
        elif ordered:
            self.results.show_hint(
                f"{rater} has rated everything for “{criterion.name}”. Let another person rate, or see "
                "Results and People."
            )
        else:
            self.results.show_hint(
                "There are no outputs to rate."
                if criterion.kind == "scale"
                else "A against B needs two outputs for one item."
            )

    def _list_raters(self) -> None:
        raters, typed = sorted({each.rater for each in self._state.ratings}), self.rater.currentText()
        if raters != [self.rater.itemText(index) for index in range(self.rater.count())]:
            set_options(self.rater, raters)
            self.rater.setEditText(typed)

    def _show(self, prompt: Prompt, criterion: Criterion) -> None:
        assert self._state.opened
        comparison = self._state.opened.comparison
        item = comparison.items[prompt.unit.item]
        texts = {
            "Input": item.input,
            "Reference": "\n".join(item.references) * self.with_reference.isChecked(),
        }
        self._context.setVisible(any(texts.values()))
        texts |= {
            name: text or "(nothing)" for name, text in zip("AB", prompt.texts(comparison), strict=False)
        }
        for name, pane in self.panes.items():
            pane.show_text(texts.get(name, ""))
            self._cards[name].setVisible(bool(texts.get(name)))
        self._titles["A"].setText("A" if "B" in texts else "Text")
        self.question.setText(criterion.question or criterion.name)
        self._offer_answers(criterion)
        self.results.show_view()

    def _offer_answers(self, criterion: Criterion) -> None:
        low, high = criterion.lowest, criterion.highest
        keys: list[tuple[Qt.Key, ...]]
        if criterion.kind == "pair":
            captions, self._values = ["A is better", "The same", "B is better"], list(PREFERENCES.values())
            keys, hint = list(_PAIR_KEYS.values()), "Keys: A, S, B, or ← ↓ →"
        elif low % 1 == high % 1 == 0 and low >= 0 and high <= 10 and high - low < 10:
            self._values = list(range(int(low), int(high) + 1))
            captions = [f"{each:g}" for each in self._values]
            keys = [(Qt.Key(Qt.Key.Key_0 + int(each) % 10),) for each in self._values]
            hint = f"Keys: {low:g} (worst) to {high:g} (best)" + ", with 0 for 10" * (high == 10)
        else:
            captions, self._values = ["Rate"], []
            keys, hint = [_ENTER], f"Type {low:g} to {high:g}, and Enter"
            self.value.setRange(low, high)
        self._hint.setText(hint)
        self.value.setVisible(not self._values)
        self._keys = {key: partial(self._press, index) for index, own in enumerate(keys) for key in own}
        for index, answer in enumerate(self.answers):
            _caption(answer, captions[index] if index < len(captions) else "")

    def _press(self, index: int) -> None:
        criterion, rater, _ = self._selection()
        if self._prompt:
            rating = self._prompt.rating(
                criterion.name, rater, self._values[index] if self._values else self.value.value()
            )
            self._state.change(lambda study: study.add_ratings([rating]))
            self.setFocus()

    def _skip(self) -> None:
        if self._prompt:
            self._skipped = [each for each in self._skipped if each != self._prompt.unit] + [
                self._prompt.unit
            ]
            self._again = None
            self.refresh()
        self.setFocus()

    def _undo(self) -> None:
        criterion, rater, _ = self._selection()

        def undo(study: Study) -> None:
            self._again = study.undo(criterion.name, rater).unit

        self._state.change(undo)
        self.setFocus()

    def _ask_for_criterion(self) -> None:
        def add(criterion: Criterion) -> None:
            if self._state.change(lambda study: study.add_criterion(criterion)):
                self.criterion.setCurrentText(criterion.name)
                self._restart()
                self.setFocus()

        CriterionDialog(self, add).open()

    def _action_for(self, event: QKeyEvent) -> Callable[[], object] | None:
        if event.matches(QKeySequence.StandardKey.Undo):
            return self._undo
        if event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier):
            return None
        if self.value.isVisible() and self.focusWidget() is not self.value:
            if event.key() in _ENTER:  # the box still holds the previous text's rating
                return None
            if event.text().isdecimal() or event.text() == "-":
                return partial(self._begin_typing, event)
        actions = self._keys | {Qt.Key.Key_Space: self._skip, Qt.Key.Key_Backspace: self._undo}
        return actions.get(event.key())

    def _begin_typing(self, event: QKeyEvent) -> None:
        self.value.setFocus()
        self.value.selectAll()
        self.value.keyPressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = self._action_for(event)
        if self.rater.hasFocus():
            if event.key() in _ENTER:
                self.setFocus()
        elif action and not event.isAutoRepeat():  # a key that is held down must not rate what nobody read
            action()
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()


def _caption(answer: QPushButton, text: str) -> None:
    answer.setText(text)
    answer.setAccessibleName(text)
    answer.setMinimumWidth(theme().px(44))
    answer.setVisible(bool(text))
