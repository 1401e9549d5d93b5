"""Every setting of one column."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFormLayout, QWidget

from app.engine.context import Context
from app.pages.decoding.options import ABOUT, ABOUT_OWN, setting_box, value_of, with_setting
from app.widgets.cards import Card, shares
from app.widgets.controls import (
    ElidedLabel,
    IconButton,
    button,
    check_box,
    choice,
    holder,
    label,
    line_edit,
    row,
)
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.theme import theme
from core.decoding.strategies import METHODS, OPTIONS, Strategy
from core.models.config import Head, Kind
from core.models.sources.catalogue import Need, find_preset
from core.text.quoting import quoted, read_list


class StrategyEditor(Card):
    edited = Signal(object)

    def __init__(self, context: Context) -> None:
        self._strategy = Strategy()
        self.title, self._about = label(role="heading"), ElidedLabel(role="muted")
        self.method = choice("Method", ["Greedy", "Beam search", "Sampling"], "How the next token is chosen.")
        self.picker = ModelPicker(context, Need(head=Head.VOCABULARY), unset="The page's model")
        self._own_model = IconButton(
            "close", "Use the page's model", lambda: self._edit(model="", branch=(), ablate=())
        )
        self.boxes = {name: setting_box(name) for name in OPTIONS}
        self.stop = line_edit(
            "Stop strings",
            r'such as  . , \n, ","',
            tip="The column ends with the token that completes one of these. Put commas between them, and "
            r"quotes around one with a comma or an outer space. \n is a line break.",
        )
        self.rules = check_box(
            "The model's own rules",
            "Also keep to its generation_config.json's forced and banned tokens, and its least length.",
        )
        self._unbranch = button(
            "Undo the branch", lambda: self._edit(branch=()), "Let it choose every token."
        )
        self._text_form = ElidedLabel(role="small")
        groups: list[list[QWidget]] = [
            [self.boxes[name] for name, option in OPTIONS.items() if option.methods == methods]
            for methods in (("sample",), ("beam",), METHODS)
        ]
        groups[-1].append(self.stop)
        self._helps: list[QWidget] = []
        forms = list(map(self._group, groups))
        forms[1].addRow(self.rules)
        form = holder(shares(*((each, 1) for each in forms)))
        heading = row(
            self.title,
            self.method,
            self.picker,
            self._own_model,
            self._about,
            self._unbranch,
            stretch=self._about,
        )
        super().__init__(heading, form, self._text_form, stretch=form)
        self.method.currentIndexChanged.connect(lambda index: self._edit(method=METHODS[index], own=False))
        self.rules.clicked.connect(lambda ticked: self._edit(own_rules=ticked, own=False))
        self.stop.textEdited.connect(lambda text: self._edit(stop=read_list(text), own=False))
        self.picker.chosen.connect(
            lambda name: (
                self._edit(model=name, branch=(), ablate=()) if name != self._strategy.model else None
            )
        )
        for name, box in self.boxes.items():
            box.valueChanged.connect(partial(self._set, name))

    def _group(self, controls: list[QWidget]) -> QFormLayout:
        form = QFormLayout(verticalSpacing=4)
        form.setContentsMargins(0, 4, 12, 0)
        for control in controls:
            self._helps.append(label(control.accessibleDescription(), "small", wrap=True))
            form.addRow(label(control.accessibleName(), "muted"), control)
            form.addRow(self._helps[-1])
            self._helps[-1].hide()
        return form

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Where there is room, the tooltips are written out."""
        for each in self._helps:
            each.setVisible(self.window().height() > theme().px(950))

    def show_strategy(self, strategy: Strategy) -> None:
        self._strategy, preset = strategy, find_preset(strategy.model)
        may_be_encoder = preset.kind is Kind.ENCODER if preset else bool(strategy.model)
        with QSignalBlocker(self.method):
            self.method.setCurrentIndex(METHODS.index(strategy.method))
        for name, box in self.boxes.items():
            box.setEnabled(strategy.method in OPTIONS[name].methods and (name != "masks" or may_be_encoder))
            if box.value() != value_of(strategy, name):  # or the cursor would jump while the user types
                with QSignalBlocker(box):
                    box.setValue(value_of(strategy, name))
        if read_list(self.stop.text()) != strategy.stop:
            self.stop.setText(", ".join(map(quoted, strategy.stop)))
        if self.picker.name != strategy.model:
            self.picker.propose(strategy.model)
        self._own_model.setVisible(bool(strategy.model))
        self._unbranch.setVisible(bool(strategy.branch))
        self.rules.setChecked(strategy.own_rules)
        self._about.setText(ABOUT_OWN if strategy.own else ABOUT[strategy.method])
        self._text_form.setText(
            f"As a command's --strategy{', without the branch' * bool(strategy.branch)}:  {strategy}"
        )

    def _set(self, name: str, value: float) -> None:
        self.edited.emit(with_setting(self._strategy, name, value))

    def _edit(self, **changes: object) -> None:
        self.edited.emit(replace(self._strategy, **changes))  # type: ignore[arg-type]
