"""Trains tokenizers on a corpus, and replays their growth with a slider."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QFileDialog

from app.pages.tokens.chips import counts, token_chips
from app.pages.tokens.growth_plots import GrowthPlots
from app.pages.tokens.vocabulary_list import VocabularyList
from app.widgets.cards import Card, shares
from app.widgets.controls import (
    ElidedLabel,
    IdChoice,
    as_caption,
    ask_for_text,
    button,
    menu_button,
    named,
    row,
    shortened,
    slider,
)
from app.widgets.forms.choice_menus import offer_encodings
from app.widgets.live_view import LiveView
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.state import Value
from app.widgets.text.text_box import TextBox
from app.widgets.text.token_strip import TokenStrip
from core.data.corpora.corpus import Corpus
from core.jobs.events import Event, Notice
from core.lanes import Lane
from core.text.spelling import Scheme
from core.text.vocabulary import TRAINABLE, Vocabulary
from core.tokenizing.requests import SaveTokenizerRequest, TrainTokenizersRequest, TrialRequest
from core.tokenizing.results import Tokenized, TokenizerSaved, TokenizersTrained

_SCHEME_IDS = {Scheme.WORDS: "words", Scheme.BYTE_LEVEL: "byte_level", Scheme.WORDPIECE: "wordpiece"}


class TrainView(LiveView):
    works_unseen = True

    def __init__(self, page: Page, editor: TextBox) -> None:
        self._editor, self._corpus = editor, Corpus()
        self._trained: TokenizersTrained | None = None
        sources: list[tuple[str, Callable[[], None]]] = [
            ("Python's reference manual", partial(self._use, Corpus())),
            ("The typed text", partial(self._use, Corpus(typed=""))),
            ("A text file…", self._ask_for_file),
        ]
        self.source = menu_button(
            "Learn from", sources, "The text to train on. You can also drop a file here."
        )
        offer_encodings(
            self.source.menu().addMenu("Its encoding"),
            self,
            lambda: self._corpus.encoding,
            self._set_encoding,
        )
        self.limit = Controls(TrainTokenizersRequest).whole("size", 4000)
        self.limit.setKeyboardTracking(False)
        self.limit.setSingleStep(500)
        self.lowercase = Controls(TrainTokenizersRequest).switch("lowercase")
        self.scheme = IdChoice(
            "Show",
            {_SCHEME_IDS[scheme]: scheme.title for scheme in TRAINABLE},
            "A dictionary keeps the most frequent words. BPE and WordPiece both merge the most frequent "
            "adjacent pair, again and again; they differ in how they encode.",
        )
        self.scheme.setCurrentIndex(1)
        self.size_slider = slider("Vocabulary size", "Replay training: each step adds one entry.")
        self.newest, self.counts = ElidedLabel(role="heading"), ElidedLabel(role="small")
        self.strip = TokenStrip("The text at this size", max_rows=None)
        self.plots, self.vocabulary = GrowthPlots(), VocabularyList()
        save = button("Save…", self._ask_for_name, "Keep this tokenizer, at the slider's size.", "primary")

        sizing = named(self.size_slider)
        choices = row(self.scheme, sizing, save, stretch=sizing, spacing=12)
        replay = Card(choices, self.newest, self.strip, self.counts, stretch=self.strip)
        left = shares((replay, 1), (self.plots, 1), across=False)
        tools = row(named(self.source), named(self.limit), self.lowercase, None, spacing=12)
        super().__init__(page, shares((left, 5), (self.vocabulary, 2)), tools, lane=Lane.DOWNLOADS)

        self._trial, self._saving = page.slot(Lane.DOWNLOADS), page.slot(Lane.DOWNLOADS)
        self._trial.received.connect(self._on_trial)
        self._saving.received.connect(self._on_saved)
        for signal in (self.limit.valueChanged, self.lowercase.toggled, editor.edited):
            signal.connect(self.refresh)
        self.scheme.currentIndexChanged.connect(self._on_scheme)
        self.size_slider.valueChanged.connect(self._on_size)
        editor.edited.connect(self._on_size)
        self._use(self._corpus)

    @property
    def corpus_field(self) -> Value:
        """“manual”, “typed”, or a file."""
        named = {"manual": Corpus(), "typed": Corpus(typed="")}
        return Value(
            lambda: next(
                (name for name, each in named.items() if each == self._corpus), str(self._corpus.path)
            ),
            lambda name: self._use(named.get(name) or Corpus(Path(name))),
        )

    @property
    def encoding_field(self) -> Value:
        return Value(lambda: self._corpus.encoding, self._set_encoding)

    def _set_encoding(self, name: str | None) -> None:
        if self._corpus.path:
            self._use(replace(self._corpus, encoding=name))

    def use_file(self, path: Path) -> None:
        self._use(Corpus(path))

    def _ask_for_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "A plain text file")
        if name:
            self.use_file(Path(name))

    def _use(self, corpus: Corpus) -> None:
        self._corpus = corpus
        title = shortened(self, corpus.title, 260)
        self.source.setText(as_caption(title))
        self.run_again()  # the same file may have changed

    def request(self) -> TrainTokenizersRequest | str:
        corpus = self._corpus
        if corpus.typed is not None:
            corpus = replace(corpus, typed=self._editor.text())
            if not self._editor.text().strip():
                return "Type a text above to learn from."
        return TrainTokenizersRequest(corpus, self.limit.value(), self.lowercase.isChecked())

    def show_result(self, event: Event) -> None:
        assert isinstance(event, TokenizersTrained)
        self._trained = event
        self.plots.show_curves(event)
        self._on_scheme()

    def _chosen(self) -> Vocabulary:
        assert self._trained
        return self._trained.vocabularies[TRAINABLE[self.scheme.currentIndex()]]

    def _on_scheme(self) -> None:
        if self._trained is None:
            return
        vocabulary, size = self._chosen(), self.size_slider
        at_end = size.value() == size.maximum()
        with QSignalBlocker(size):
            size.setRange(vocabulary.least_size, len(vocabulary.entries))
            size.setPageStep(math.ceil(len(vocabulary.entries) / 40))
            size.setValue(size.maximum() if at_end else size.value())
        self._on_size()

    def _on_size(self) -> None:
        if self._trained is None:
            return
        vocabulary, size = self._chosen(), self.size_slider.value()
        self.newest.setText(
            f"Entry {size:,}: {vocabulary.label(size - 1)}  ({vocabulary.origin(size - 1)})"
            if size > vocabulary.least_size
            else f"{size:,} entries, and nothing learned yet"
        )
        self.plots.mark_size(size)
        self.vocabulary.show_entries(vocabulary, size)
        self._trial.start(TrialRequest(vocabulary, size, self._editor.text()))

    def _on_trial(self, event: Event) -> None:
        if isinstance(event, Tokenized):
            self.strip.set_chips(token_chips(event))
            self.strip.light(
                {
                    n
                    for n, token in enumerate(event.encoded[: len(self.strip.chips)])
                    if token.id == event.vocabulary_size - 1
                }
            )
            self.counts.setText(counts(event))

    def _ask_for_name(self) -> None:
        assert self._trained
        vocabulary, size, corpus = self._chosen(), self.size_slider.value(), self._trained.corpus
        ask_for_text(
            self,
            "Save the tokenizer",
            "A name, under which the tokenizer lists will show it:",
            lambda name: self._saving.start(SaveTokenizerRequest(vocabulary, size, name, corpus)),
            f"{vocabulary.scheme.title} {size:,} on {corpus}",
        )

    def _on_saved(self, event: Event) -> None:
        if isinstance(event, TokenizerSaved):
            self.page.notices.add(self._saving, Notice(f"Saved in {event.folder}.", warning=False))
            self.page.context.refresh_models()
