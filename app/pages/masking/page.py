"""The Masking page: hide tokens, and watch an encoder fill them in."""

from functools import partial

from app.engine.context import Context
from app.pages.masking.examples import EXAMPLES
from app.pages.masking.predictions import MaskCard
from app.widgets.cards import CardGrid, Results
from app.widgets.controls import column, menu_button, named, whole_number
from app.widgets.model_picker import ModelPicker
from app.widgets.page import Page
from app.widgets.text_box import TextBox
from app.widgets.token_strip import Chip, TokenStrip
from core.jobs.events import Event
from core.models.catalogue import Need
from core.models.config import Head, Kind
from core.probing.passage import MASK, Passage
from core.probing.requests import Cloze, FillMaskRequest, MasksFilled
from core.text.tokens import Span


class MaskingPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.passage = Passage("")
        self._cloze: Cloze | None = None
        self._filled: MasksFilled | None = None
        self.picker = ModelPicker(
            context, Need((Kind.ENCODER,), Head.VOCABULARY), "bert-base-uncased", "BERT-tiny"
        )
        self.top = whole_number("Top", 1, 50, 10, "How many predictions to list for each mask.")
        self.editor = TextBox("Text", f"Type a sentence, with {MASK} where the model should predict.")
        self.strip = TokenStrip("Tokens")
        self.grid = CardGrid(lambda index: MaskCard(partial(self._fill_in, index)), min_width=320)
        self.results = Results(self.grid)
        self.examples = menu_button(
            "Examples", [(name, partial(self._load, each)) for name, each in EXAMPLES.items()]
        )
        self.arrange(
            "Masking",
            "Click a token to mask it, and a prediction to fill it in.",
            [self.picker, named(self.top), self.examples],
            column(self.editor, self.strip, self.results, stretch=self.results),
        )

        self.job = self.slot()
        self.job.received.connect(self._on_event)
        self.job.failed.connect(
            lambda: self._show_nothing("There are no predictions: see the message above.")
        )
        self.job.cancelled.connect(lambda: self._show_nothing("Cancelled. Edit the text to predict again."))
        self.picker.changed.connect(self._on_model)
        self.top.valueChanged.connect(self._predict)
        self.editor.edited.connect(self._on_edit)
        self.strip.activated.connect(self._toggle)
        self._load(next(iter(EXAMPLES.values())))
        self.editor.document().clearUndoRedoStacks()
        self._on_model()

    def _load(self, passage: Passage) -> None:
        self._change(passage, (0, len(self.passage.text)), passage.text)

    def _change(self, passage: Passage, span: Span | None = None, text: str = "") -> None:
        """Adopt `passage`, whose text differs from the editor's by `text` in place of `span`."""
        self.passage = passage
        if span:
            self.editor.replace(span, text)
        self.editor.highlight(passage.hidden)
        self._predict()

    def _on_edit(self) -> None:
        if self.editor.text() != self.passage.text:
            self._change(self.passage.edited(self.editor.text()))

    def _toggle(self, index: int) -> None:
        cloze = self._cloze
        if cloze is None or cloze.passage.text != self.passage.text or cloze.tokens[index].special:
            return
        token = cloze.tokens[index]
        span = token.start, token.end
        if any(blank.position == index and blank.typed for blank in cloze.blanks):
            self._change(self.passage.replacing(span, ""), span)
        elif any(map(token.overlaps, self.passage.hidden)):
            self._change(self.passage.revealing(span))
        else:
            self._change(self.passage.hiding(span))

    def _fill_in(self, index: int, filling: str) -> None:
        # A prediction for an older text would land in the wrong place.
        if self._filled and self._filled.passage.text == self.passage.text:
            token = self._filled.masks[index].token
            span = token.start, token.end
            self._change(self.passage.replacing(span, filling), span, filling)

    def _on_model(self) -> None:
        self._predict()
        self._show_nothing(
            "Loading the model…" if self.picker.model else "Predictions appear here once there is a model."
        )

    def _predict(self) -> None:
        if self.picker.model:
            self.job.start(
                FillMaskRequest(self.picker.model, self.passage, self.top.value(), (), self.device).run()
            )
        else:
            self.job.cancel()
            self.notices.clear(self.job)

    def _show_nothing(self, why: str) -> None:
        self._cloze = self._filled = None
        self.strip.set_chips([])
        self.results.show_hint(why)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Cloze):
            self._cloze = event
            self.strip.set_chips(_chips(event))
        elif isinstance(event, MasksFilled):
            self._filled = event
            for number, card in enumerate(self.grid.set_count(len(event.masks)), 1):
                card.show_mask(number, event.masks[number - 1])
            if event.masks:
                self.results.show_view()
            elif event.passage.text.strip():
                self.results.show_hint(f"Nothing is masked. Click a token above, or type {MASK}.")
            else:
                self.results.show_hint("Type a sentence above, or choose an example.")


def _chips(cloze: Cloze) -> list[Chip]:
    chips = [
        Chip(token.label, "special", f"Added by the model's template (id {token.id}).")
        if token.special
        else Chip(token.label, tip=f"Id {token.id}. Click to mask it.")
        for token in cloze.tokens
    ]
    for number, blank in enumerate(cloze.blanks, 1):
        hidden = cloze.tokens[blank.position].label
        tip = (
            "Click to remove this mask from the text."
            if blank.typed
            else f"Hides “{hidden}”. Click to unmask it."
        )
        chips[blank.position] = Chip(f"MASK {number}", "mask", tip)
    return chips
