"""The systems to compare, each a model and a decoding strategy."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from app.engine.context import Context
from app.widgets.cards import Card
from app.widgets.controls import IconButton, button, choice, column, holder, label, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.state import Value
from core.decoding.strategies import DEFAULT_STRATEGIES, NEWER_STRATEGIES, OWN, Strategy, parse_strategy
from core.models.config import Head, Kind
from core.models.sources.catalogue import Need

_MOST_SYSTEMS = 8
_NEED = Need((Kind.DECODER, Kind.ENCODER_DECODER), Head.VOCABULARY)
_HOW = (
    "Choose one, or type it: own (the model's own settings), greedy, beam:width=4, contrastive, mbr, or "
    "sample: with any of top-k=40,top-p=0.9,min-p=0.05,typical=0.9,temperature=0.7. Any also takes "
    "repetition-penalty=1.2,no-repeat-ngram=3,stop=TEXT."
)


class SystemRow(QWidget):
    def __init__(self, context: Context, model: str, strategy: str, *, first: bool) -> None:
        super().__init__()
        unset = "as the first"
        self.picker = ModelPicker(context, _NEED, model, unset=unset, optional=not first, widest=95)
        self.strategy = choice("Strategy", map(str, (*DEFAULT_STRATEGIES, *NEWER_STRATEGIES, OWN)), _HOW)
        self.strategy.setEditable(True)
        self.strategy.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.strategy.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.strategy.setEditText(strategy)
        self.remove = IconButton("close", "Remove this system")
        self.remove.setEnabled(not first)
        self.banner = holder(row(self.picker.banner))
        self.setLayout(row(self.picker, self.strategy, self.remove, stretch=self.strategy, spacing=4))


class SystemsList(Card):
    """`banners`, which offer downloads, are for the page to place."""

    changed = Signal()

    def __init__(self, context: Context) -> None:
        self._context = context
        self.rows: list[SystemRow] = []
        self._spare: list[SystemRow] = []  # kept, since a removed one's download may still report
        self.banners, self._list = column(spacing=0), column(spacing=4)
        self.add_button = button("Add", partial(self._add, "sample:top-k=40"), "Another strategy or model.")
        super().__init__(row(label("Systems", "heading"), None, self.add_button), self._list)
        for strategy in ("greedy", "beam:width=4", "sample:top-p=0.9"):
            self._add(strategy)

    @property
    def ready(self) -> bool:
        return all(each.picker.model or not each.picker.name for each in self.rows)

    @property
    def field(self) -> Value:
        """A model and a strategy for each."""

        def restore(given: list[list[str]]) -> None:
            wanted = [(str(model), str(strategy)) for model, strategy in given]
            if not 0 < len(wanted) <= _MOST_SYSTEMS:
                raise ValueError(given)
            while len(self.rows) != len(wanted):
                self._add("") if len(self.rows) < len(wanted) else self._remove(self.rows[-1])
            for each, (model, strategy) in zip(self.rows, wanted, strict=True):
                each.picker.propose(model)
                each.strategy.setEditText(strategy)

        return Value(lambda: [[each.picker.name, each.strategy.currentText()] for each in self.rows], restore)

    def strategies(self) -> tuple[Strategy, ...]:
        usual = self.rows[0].picker.model or ""
        parsed = ((parse_strategy(each.strategy.currentText()), each.picker.model) for each in self.rows)
        return tuple(replace(strategy, model=strategy.model or model or usual) for strategy, model in parsed)

    def _add(self, strategy: str) -> None:
        if self._spare:
            added = self._spare.pop()
        else:
            added = SystemRow(self._context, "" if self.rows else "t5-small", strategy, first=not self.rows)
            added.remove.clicked.connect(lambda: self._remove(added))
            added.picker.changed.connect(self.changed)
            added.picker.chosen.connect(self.changed)
            self.banners.addWidget(added.banner)
        self.rows.append(added)
        self._list.addWidget(added)
        added.show()
        self._on_change()

    def _remove(self, removed: SystemRow) -> None:
        self.rows.remove(removed)
        self._spare.append(removed)
        self._list.removeWidget(removed)
        removed.hide()
        removed.picker.choose("")
        self._on_change()

    def _on_change(self) -> None:
        self.add_button.setEnabled(len(self.rows) < _MOST_SYSTEMS)
        self.changed.emit()
