"""The Inside page: what a model is made of, and what happens to a text on its way through."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from app.engine.context import Context
from app.pages.inside.attention import AttentionView
from app.pages.inside.causes.interventions import Interventions
from app.pages.inside.inputs import InputView
from app.pages.inside.layers.tabs import LayersTabs
from app.pages.inside.reach import ReachView
from app.pages.inside.senses import SensesView
from app.pages.inside.shape import ShapeView
from app.pages.inside.text_panel import TextPanel
from app.widgets.controls import column, menu_button
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.jobs.requests import Operation
from core.models.sources.catalogue import Need
from core.storage.runs import stored_runs

_USUAL_MODEL = "bert-base-uncased"
_EXAMPLES = {
    "What does “it” mean?": "The cat ignored the ball because it was tired.",
    "Pieces of a word": "The unflappable zookeeper fed the giraffes.",
    "A pair of sentences": "The man went to the shop.\nHe bought some milk.",
    "Repeated words": "Mr Okafor met Ms Lund. Later Mr Okafor left.",
    "A translation (for T5)": "translate English to German: The black cat sleeps.",
}
_HINTS = {
    "shape": "See where the parameters are, and how they grow with the width and the number of layers.",
    "input": "See how token, segment and position embeddings add up to what the first layer reads.",
    "attention": "Sort the heads by what they do, then point at a word to see where it looks.",
    "encoder_decoder": "Compare which tokens a word can attend to in an encoder and in a decoder.",
    "senses": "Follow one word through the layers, in sentences where it means different things.",
    "layers": "See what each layer holds, and what training changed.",
    "interventions": "Switch a head off or patch an activation, and see what happens to the answer.",
}


class InsidePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.picker = ModelPicker(context, Need(), _USUAL_MODEL, "BERT-tiny")
        self.text_panel = text_panel = TextPanel(self)
        text_panel.text.setPlainText(next(iter(_EXAMPLES.values())))
        self.shape = ShapeView(text_panel)
        self.input = InputView(text_panel)
        self.attention = AttentionView(text_panel)
        self.reach, self.senses = ReachView(text_panel), SensesView(text_panel)
        self.layers, self.interventions = LayersTabs(text_panel), Interventions(self)
        views = {
            "shape": ("Shape", self.shape),
            "input": ("Input", self.input),
            "attention": ("Attention", self.attention),
            "encoder_decoder": ("Encoder and decoder", self.reach),
            "senses": ("Word senses", self.senses),
            "layers": ("Layers", self.layers),
            "interventions": ("Interventions", self.interventions),
        }
        self.tabs = Tabs(views, shared=text_panel)
        self.examples = menu_button(
            "Examples", [(name, partial(self._load, text)) for name, text in _EXAMPLES.items()]
        )
        self.arrange(
            "Inside",
            _HINTS["attention"],
            [self.picker, self.examples],
            column(self.tabs),
            picker=self.picker,
            ablated=[self.picker],
        )
        for tabs in (self.tabs, self.layers):
            tabs.changed.connect(self._show_text_panel)
        self.tabs.changed.connect(lambda: self.hint.setText(_HINTS[self.tabs.field.get()]))
        self.tabs.open(self.attention)
        self._has_chosen = False
        self.picker.chosen.connect(lambda: setattr(self, "_has_chosen", True))
        bar = self.interventions.tabBar()
        bar.tabBarClicked.connect(self._suit_example)
        bar.currentChanged.connect(lambda index: self._suit_example(index) if bar.hasFocus() else None)

    def _show_text_panel(self) -> None:
        current, has_own = self.tabs.current, (self.shape, self.senses, self.interventions)
        self.text_panel.setVisible(
            self.layers.reads_text if current is self.layers else current not in has_own
        )

    def _suit_example(self, tab: int) -> None:
        """Patching opens with GPT-2's best-known circuit, unless the user has chosen or changed a model."""
        is_untouched = self.picker.name == _USUAL_MODEL and not (self._has_chosen or self.off)
        if is_untouched and self.interventions.view_at(tab) is self.interventions.patching:
            self._has_chosen = True
            self.picker.propose("gpt2")

    def fields(self) -> Fields:
        return (
            self.model_fields()
            | {"model": Value(lambda: self.picker.name, self._set_model)}
            | self.interventions.fields()
            | self.layers.fields()
            | {
                "text": self.text_panel.text,
                "pair": self.text_panel.pair,
                "output": self.text_panel.output,
                "second_model": self.reach.other,
                "word": self.senses.word,
                "sentences": self.senses.sentences,
                "by_word": self.attention.by_word,
                "whole_matrix": self.attention.whole,
                "head": self.attention.head_field,
                "link": self.attention.link_field,
                "tab": self.tabs.field,
            }
        )

    def _set_model(self, name: str) -> None:
        """A lesson cannot know the folder of the run that an earlier step started."""
        if name == "latest run":
            runs = (run for run in stored_runs() if run.record.get("task") == "classification")
            name = next((str(run.folder) for run in runs if run.checkpoint()), "")
        self.picker.propose(name)

    def start(self) -> bool:
        return self.interventions.which_heads.run()

    def open_files(self, paths: Sequence[Path]) -> bool:
        if self.layers.data.isVisible() and paths[0].is_file():
            self.layers.data.take_file(paths[0])
            return True
        view = self.interventions.which_heads
        if takes := view.isVisible() and not any(path.is_dir() for path in paths):
            view.open_files(paths)
        return takes

    def operation(self) -> Operation:
        if self.tabs.current is self.interventions:
            return self.interventions.operation()
        return (self.layers.operation() if self.tabs.current is self.layers else None) or super().operation()

    def view_settings(self) -> list[str]:
        layer, head = self.attention.head_field.get()[:2]
        return [f"Head {layer}.{head}"] if self.attention.isVisible() else []

    def write_command_files(self) -> None:
        if self.interventions.isVisible():
            self.interventions.write_command_files()

    def _load(self, text: str) -> None:
        self.text_panel.text.set_text(text)
        self.text_panel.pair.setChecked("\n" in text)
        if not self.text_panel.isVisible():
            self.tabs.open(self.attention)
