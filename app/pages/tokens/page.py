"""The Tokens page: how a text becomes tokens, and how a tokenizer is learned."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QResizeEvent

from app.engine.context import Context
from app.pages.tokens.side_by_side import SideBySide
from app.pages.tokens.steps import Steps
from app.pages.tokens.train import TrainView
from app.widgets.controls import column, holder, menu_button, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields
from app.widgets.text.text_box import TextBox
from app.widgets.theme import theme
from core.jobs.requests import Operation
from core.models.sources.catalogue import Need
from core.tokenizing.requests import TokenizeRequest

_DEFAULTS = {"First": "bert-base-uncased", "Second": "gpt2", "Third": "t5-small"}
_EXAMPLES = {
    "Rare words": "The unflappable zookeeper retweeted 1,024 photos of Zoë's giraffes 🦒.",
    "Spelling and case": "Tokenization, tokenisation, TOKENIZATION and tokenizaton.",
    "Numbers": "In 1999, 12345 + 54321 was 66666, and pi was 3.14159.",
    "Other scripts": "Good morning. Guten Morgen. Доброе утро. おはよう。 सुप्रभात। صباح الخير",
    "Code and spaces": "def area(radius):\n    return math.pi * radius ** 2",
    "A tiny corpus (train on the typed text)": "low low low lower lower newest newest newest widest",
}


class TokensPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.pickers = [ModelPicker(context, Need(tokenizer_only=True), name) for name in _DEFAULTS.values()]
        for picker, place in zip(self.pickers, _DEFAULTS, strict=True):
            picker.setAccessibleName(f"{place} tokenizer")
        self.picker = self.pickers[0]
        self.editor = TextBox("Text", "Type any text.", lines=1, max_lines=3)
        self.editor.setPlainText(next(iter(_EXAMPLES.values())))
        self.side_by_side = SideBySide(self, self.editor, self.pickers)
        self.steps = Steps(self, self.editor, self.pickers)
        self.train = TrainView(self, self.editor)
        self._choices = holder(row(*self.pickers))
        self._banners = holder(column(*(picker.banner for picker in self.pickers), spacing=4))
        views = {
            "side_by_side": ("Side by side", self.side_by_side),
            "steps": ("Step by step", self.steps),
            "train": ("Train your own", self.train),
        }
        self._beside, self._below = row(self._choices), row(None)
        self.tabs = Tabs(views, self._beside, shared=holder(column(self._below, self._banners, spacing=0)))
        self.examples = menu_button(
            "Examples", [(name, partial(self.editor.set_text, text)) for name, text in _EXAMPLES.items()]
        )
        self.arrange(
            "Tokens",
            "Point at a token to see the same characters in every tokenizer.",
            [self.examples],
            column(self.editor, self.tabs, stretch=self.tabs, spacing=4),
            picker=self.picker,
        )
        self.tabs.changed.connect(self._on_tab)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Where the tabs need the whole row, the tokenizers go below them."""
        place = self._below if self.width() < theme().px(900) else self._beside
        if place.indexOf(self._choices) < 0:
            for each in (self._beside, self._below):
                each.removeWidget(self._choices)
            place.addWidget(self._choices)

    def _on_tab(self) -> None:
        self.editor.highlight([])
        for widget in (self._choices, self._banners):
            widget.setVisible(self.tabs.current is not self.train)

    def fields(self) -> Fields:
        train = self.train
        return {
            "text": self.editor,
            "first_tokenizer": self.pickers[0],
            "second_tokenizer": self.pickers[1],
            "third_tokenizer": self.pickers[2],
            "max_entries": train.limit,
            "lowercase": train.lowercase,
            "scheme": train.scheme,
            "search": train.vocabulary.search,
            "corpus": train.corpus_field,
            "encoding": train.encoding_field,
            "tab": self.tabs.field,
        }

    def operation(self) -> Operation:
        if self.tabs.current is self.train:
            return super().operation()
        return TokenizeRequest(self.chosen_model(), self.editor.text())

    def open_file(self, path: Path) -> bool:
        self.train.use_file(path)
        self.tabs.open(self.train)
        return True
