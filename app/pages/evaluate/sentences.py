"""Two sentences against a reference, under every metric, as they are typed."""

from functools import partial

from app.pages.evaluate.breakdown import AlignmentCard, gram_choice, show_values
from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import shares
from app.widgets.controls import column, label, menu_button, named, row
from app.widgets.live_view import LiveView
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from core.evaluation.comparison import Item
from core.evaluation.metrics.explanations import Explained
from core.evaluation.requests import ExplainRequest
from core.jobs.events import Event

# Model-written
EXAMPLES = {
    "A paraphrase and a negation": (
        "The new medicine is safe for young children.",
        "Small kids can take this recent drug without danger.",
        "The new medicine is not safe for young children.",
    ),
    "Who did it": (
        "The dog chased the cat across the garden.",
        "The cat was pursued through the yard by a dog.",
        "The cat chased the dog across the garden.",
    ),
    "A wrong number": (
        "The train leaves at nine from platform four.",
        "Departure is at 9, platform 4.",
        "The train leaves at five from platform four.",
    ),
    "Word salad": (
        "She poured the tea and sat down by the window.",
        "After pouring the tea, she took a seat at the window.",
        "window the by down sat and tea the poured She.",
    ),
    "Another script": ("猫坐在垫子上。", "一只小猫趴在毯子上。", "猫没有坐在垫子上。"),
}


class SentencesView(LiveView):
    shows = Explained

    def __init__(self, state: EvaluationState) -> None:
        self._judges = state.judges
        self.reference = TextBox("Reference", "What a good text would say.", lines=1, max_lines=2)
        self.outputs = [
            TextBox(f"Sentence {name}", "Try to fool the metrics.", lines=2, max_lines=2) for name in "AB"
        ]
        self.grams, self.table = gram_choice(), TableView("Each metric of the two sentences")
        self.alignments = [AlignmentCard(f"sentence {name}") for name in "AB"]
        self.examples = menu_button("Examples", [(name, partial(self._load, name)) for name in EXAMPLES])
        for box, text in zip((self.reference, *self.outputs), next(iter(EXAMPLES.values())), strict=True):
            box.setPlainText(text)
            box.edited.connect(self._on_edit)
        boxes = (
            row(label(name, "heading"), box, stretch=box)
            for name, box in zip("AB", self.outputs, strict=True)
        )
        super().__init__(
            state.page,
            shares((self.alignments[0], 5), (self.table, 4), (self.alignments[1], 5)),
            column(
                row(
                    label("Reference", "heading"),
                    self.reference,
                    named(self.grams),
                    self.examples,
                    stretch=self.reference,
                ),
                shares(*((each, 1) for each in boxes)),
            ),
        )
        self.grams.activated.connect(self.refresh)
        state.judges.changed.connect(self.refresh)

    def _on_edit(self) -> None:
        self.refresh()

    def _load(self, name: str) -> None:
        for box, text in zip((self.reference, *self.outputs), EXAMPLES[name], strict=True):
            box.set_text(text)

    def request(self) -> ExplainRequest | str:
        if not self.reference.text().strip():
            for box in self.outputs:
                box.highlight(())
            return "Type a reference to compare the sentences with."
        texts = tuple(box.text() for box in self.outputs)
        return ExplainRequest(
            Item("", (self.reference.text(),)), texts, self._judges.chosen(), self.grams.currentIndex() + 1
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Explained)
        show_values(self.table, "AB", event.outputs)
        for box, card, explanation in zip(self.outputs, self.alignments, event.outputs, strict=True):
            box.highlight(explanation.in_output)
            card.show_alignment(explanation.alignment)
