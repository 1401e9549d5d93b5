"""Every setting of one column."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFormLayout, QWidget

from app.engine.context import Context
from app.pages.decoding.options import about, setting_box
from app.widgets.cards import Card, shares
from app.widgets.controls import (
    ElidedLabel,
    IconButton,
    button,
    check_box,
    choice,
    described,
    holder,
    label,
    line_edit,
    row,
)
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.theme import theme
from core.decoding.strategies import DRAFTING, METHODS, OPTIONS, Strategy
from core.models.config import Head, Kind
from core.models.sources.catalogue import Need, find_preset
from core.text.quoting import quoted, read_list

_METHOD_NAMES = ("Greedy", "Beam search", "Sampling", "Contrastive search", "Minimum Bayes risk")
_METHODS_OF = {"stop": METHODS, "require": ("beam",), "draft": DRAFTING}
_FORMS = (
    ("width", "length-penalty", "alpha", "k", "temperature", "top-k", "top-p", "min-p"),
    ("groups", "diversity", "require", "typical", "epsilon", "eta", "samples"),
    ("draft", "lookahead"),
    ("repetition-penalty", "no-repeat-ngram", "masks", "stop"),
)


class StrategyEditor(Card):
    edited = Signal(object)

    def __init__(self, context: Context) -> None:
        self._strategy = Strategy()
        self.title, self._about = label(role="heading"), ElidedLabel(role="muted")
        self.method = choice("Method", _METHOD_NAMES, "How the next token is chosen.")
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
        self.require = line_edit(
            "Required phrases",
            "such as  red wine, cheese",
            tip="The result must have each of these. Put commas between them.",
        )
        self.draft = ModelPicker(
            context,
            Need((Kind.DECODER, Kind.ENCODER_DECODER), Head.VOCABULARY),
            unset="None",
            optional=True,
            widest=80,
        )
        described(
            self.draft, "Draft model", "A smaller model with the same tokenizer, for speculative decoding."
        )
        self._controls: dict[str, QWidget] = {
            **self.boxes,
            "stop": self.stop,
            "require": self.require,
            "draft": self.draft,
        }
        self._helps = {
            name: label(each.accessibleDescription(), "small", wrap=True)
            for name, each in self._controls.items()
        }
        self._forms = list(map(self._form, _FORMS))
        form = holder(shares(*((each, 1) for each in self._forms)))
        heading = row(
            self.title,
            self.method,
            self.picker,
            self._own_model,
            self._about,
            self._unbranch,
            stretch=self._about,
        )
        super().__init__(
            heading, form, row(self._text_form, self.rules, stretch=self._text_form), stretch=form
        )
        self.method.currentIndexChanged.connect(
            lambda index: self.edited.emit(self._strategy.with_method(METHODS[index]))
        )
        self.require.textEdited.connect(lambda text: self._edit(require=_phrases(text), own=False))
        self.draft.chosen.connect(
            lambda name: self._edit(draft=name, own=False) if name != self._strategy.draft else None
        )
        self.rules.clicked.connect(lambda ticked: self._edit(own_rules=ticked, own=False))
        self.stop.textEdited.connect(lambda text: self._edit(stop=read_list(text), own=False))
        self.picker.chosen.connect(
            lambda name: (
                self._edit(model=name, branch=(), ablate=()) if name != self._strategy.model else None
            )
        )
        for name, box in self.boxes.items():
            box.valueChanged.connect(partial(self._set, name))

    def _form(self, names: Sequence[str]) -> QFormLayout:
        form = QFormLayout(verticalSpacing=4)
        form.setContentsMargins(0, 4, 12, 0)
        for name in names:
            form.addRow(label(self._controls[name].accessibleName(), "muted"), self._controls[name])
            form.addRow(self._helps[name])
        return form

    def _applies(self, name: str) -> bool:
        return self._strategy.uses(name) if name in OPTIONS else self._strategy.method in _METHODS_OF[name]

    def _show_rows(self) -> None:
        """Only the method's own settings. Where there is room, their tooltips are written out."""
        roomy = self.window().height() > theme().px(950)
        for form, names in zip(self._forms, _FORMS, strict=True):
            for name in names:
                form.setRowVisible(self._controls[name], self._applies(name))
                form.setRowVisible(self._helps[name], roomy and self._applies(name))
            if panel := form.parentWidget():
                panel.setVisible(any(map(self._applies, names)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_rows()

    def show_strategy(self, strategy: Strategy) -> None:
        self._strategy, preset = strategy, find_preset(strategy.model)
        may_be_encoder = preset.kind is Kind.ENCODER if preset else bool(strategy.model)
        with QSignalBlocker(self.method):
            self.method.setCurrentIndex(METHODS.index(strategy.method))
        for name, box in self.boxes.items():
            box.setEnabled(strategy.method in OPTIONS[name].methods and (name != "masks" or may_be_encoder))
            if box.value() != strategy.value_of(name):  # or the cursor would jump while the user types
                with QSignalBlocker(box):
                    box.setValue(strategy.value_of(name))
        if read_list(self.stop.text()) != strategy.stop:
            self.stop.setText(", ".join(map(quoted, strategy.stop)))
        if _phrases(self.require.text()) != strategy.require:
            self.require.setText(", ".join(map(quoted, strategy.require)))
        for picker, name in ((self.picker, strategy.model), (self.draft, strategy.draft)):
            if picker.name != name:
                picker.propose(name)
        self._show_rows()
        self._own_model.setVisible(bool(strategy.model))
        self._unbranch.setVisible(bool(strategy.branch))
        self.rules.setChecked(strategy.own_rules)
        self._about.setText(about(strategy))
        self._text_form.setText(
            f"As a command's --strategy{', without the branch' * bool(strategy.branch)}:  {strategy}"
        )

    def _set(self, name: str, value: float) -> None:
        self.edited.emit(self._strategy.with_setting(name, value))

    def _edit(self, **changes: object) -> None:
        self.edited.emit(replace(self._strategy, **changes))  # type: ignore[arg-type]


def _phrases(line: str) -> tuple[str, ...]:
    return tuple(filter(str.strip, read_list(line)))
