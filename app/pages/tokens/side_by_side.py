"""One text under a word dictionary and three subword tokenizers."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from app.pages.tokens.chips import MOST_SHOWN, counts, token_chips
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, label, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.text.text_box import TextBox
from app.widgets.text.token_strip import TokenStrip
from core.jobs.events import Event
from core.lanes import Lane
from core.models.sources.catalogue import model_title
from core.text.tokens import Token
from core.tokenizing.requests import TokenizeRequest
from core.tokenizing.results import Tokenized


class Pane(LiveView):
    def __init__(
        self, page: Page, editor: TextBox, picker: ModelPicker, *, whole_words: bool = False
    ) -> None:
        self._editor, self._picker, self._whole_words = editor, picker, whole_words
        self.title, self._source = label(role="heading"), ElidedLabel(role="muted")
        self.strip, self.counts = TokenStrip("Tokens", max_rows=None), ElidedLabel(role="small")
        self.tokens: Sequence[Token] = ()
        heading = row(self.title, self._source, stretch=self._source)
        super().__init__(
            page, Card(heading, self.strip, self.counts, stretch=self.strip), lane=Lane.DOWNLOADS
        )
        editor.edited.connect(self.refresh)
        picker.changed.connect(self.refresh)

    def request(self) -> TokenizeRequest | str:
        if self._picker.model is None:
            return f"This needs the tokenizer of {model_title(self._picker.name)}."
        return TokenizeRequest(self._picker.model, self._editor.text(), self._whole_words)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Tokenized)
        self.tokens, source = event.encoded[:MOST_SHOWN], model_title(self._picker.name)
        self.title.setText(event.method)
        self._source.setText(f"the whole words of {source}" if self._whole_words else source)
        self.strip.setAccessibleName(f"Tokens of {event.method}")
        self.strip.set_chips(token_chips(event))
        self.counts.setText(counts(event))


class SideBySide(QWidget):
    def __init__(self, page: Page, editor: TextBox, pickers: Sequence[ModelPicker]) -> None:
        super().__init__()
        self._editor = editor
        self.panes = [Pane(page, editor, pickers[0], whole_words=True)]
        self.panes += [Pane(page, editor, picker) for picker in pickers]
        halves = (shares((left, 1), (right, 1)) for left, right in (self.panes[:2], self.panes[2:]))
        self.setLayout(shares(*((half, 1) for half in halves), across=False))
        for pane in self.panes:
            pane.strip.pointed.connect(partial(self._light, pane))

    def _light(self, source: Pane, index: int | None) -> None:
        if source.answered_request != source.request():  # its tokens are of the text before an edit
            index = None
        spans = [] if index is None else [(source.tokens[index].start, source.tokens[index].end)]
        self._editor.highlight(spans)
        for pane in self.panes:
            lit = {place for span in spans for place, token in enumerate(pane.tokens) if token.overlaps(span)}
            pane.strip.light(lit, reveal=pane is not source)
