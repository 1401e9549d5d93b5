"""The Inside page: what a model is made of, and what happens to a text on its way through."""

from functools import partial

from app.engine.context import Context
from app.pages.inside.attention import AttentionView
from app.pages.inside.bench import Bench
from app.pages.inside.inputs import InputView
from app.pages.inside.reach import ReachView
from app.pages.inside.senses import SensesView
from app.pages.inside.shape import ShapeView
from app.widgets.controls import column, menu_button
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, by_name
from core.models.sources.catalogue import Need

_EXAMPLES = {
    "What does “it” mean?": "The cat ignored the ball because it was tired.",
    "Pieces of a word": "The unflappable zookeeper fed the giraffes.",
    "A pair of sentences": "The man went to the shop.\nHe bought some milk.",
    "Repeated words": "Mr Okafor met Ms Lund. Later Mr Okafor left.",
    "A translation (for T5)": "translate English to German: The black cat sleeps.",
}


class InsidePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.picker = ModelPicker(context, Need(), "bert-base-uncased", "BERT-tiny")
        self.bench = bench = Bench(self)
        bench.text.setPlainText(next(iter(_EXAMPLES.values())))
        self.shape, self.input, self.attention = ShapeView(bench), InputView(bench), AttentionView(bench)
        self.reach, self.senses = ReachView(bench), SensesView(bench)
        views = {
            "Shape": self.shape,
            "Input": self.input,
            "Attention": self.attention,
            "Encoder and decoder": self.reach,
            "Word senses": self.senses,
        }
        self.tabs = Tabs(views, shared=bench)
        self.examples = menu_button(
            "Examples", [(name, partial(self._load, text)) for name, text in _EXAMPLES.items()]
        )
        self.arrange(
            "Inside",
            "Sort the heads by what they do, then point at a word to see where it looks.",
            [self.picker, self.examples],
            column(self.tabs),
        )
        self.tabs.changed.connect(
            lambda: bench.setVisible(self.tabs.current not in (self.shape, self.senses))
        )
        self.tabs.open(self.attention)

    def fields(self) -> Fields:
        bench, attention, senses = self.bench, self.attention, self.senses
        own = by_name(bench.text, bench.pair, bench.output, self.reach.other, senses.word, senses.sentences)
        own |= by_name(attention.by_word, attention.whole)
        return self.model_fields() | own | {"head": attention.head_field, "tab": self.tabs.field}

    def _load(self, text: str) -> None:
        self.bench.text.set_text(text)
        self.bench.pair.setChecked("\n" in text)
        if not self.bench.isVisible():
            self.tabs.open(self.attention)
