"""The Decoding page: one prompt, continued by several strategies side by side."""

from functools import partial

from app.engine.context import Context
from app.pages.decoding.column import Column
from app.pages.decoding.probability_plot import ProbabilityPlot
from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, button, column, label, menu_button, named, row, whole_number
from app.widgets.model_picker import ModelPicker
from app.widgets.page import Page
from app.widgets.shade_legend import ShadeLegend
from app.widgets.text_box import TextBox
from core.decoding.requests import Generated, GenerateRequest
from core.decoding.strategies import DEFAULT_STRATEGIES
from core.jobs.errors import MAX_SEED
from core.jobs.events import Event
from core.models.catalogue import Need, find_preset
from core.models.config import Head, Kind

_TITLES = ("Greedy", "Beam", "Top-k", "Top-p", "Temperature")
_STORY = "The old lighthouse keeper opened the door and saw"
_TRANSLATION = "translate English to German: The old lighthouse keeper opened the door and saw a ship."
_EXAMPLES = {
    "A story": _STORY,
    "A news report": "Scientists announced on Monday that",
    "A fact": "The three largest cities in Europe are",
    "A translation (for T5)": _TRANSLATION,
    "An instruction (for FLAN-T5)": "Write a sentence about a dog that is afraid of the sea.",
}


class DecodingPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._shown: GenerateRequest | None = None
        self._begun = False
        self.picker = ModelPicker(
            context, Need((Kind.DECODER, Kind.ENCODER_DECODER), Head.VOCABULARY), "gpt2"
        )
        self.prompt = TextBox("Prompt", "Type a prompt, and press Ctrl+Enter.", lines=1, max_lines=3)
        self.prompt.setPlainText(_STORY)
        self.seed = whole_number(
            "Seed", 0, MAX_SEED, 0, "The same seed and settings always give the same text."
        )
        self.length = whole_number("New tokens", 1, 2048, 64, "The most tokens that a column may write.")
        self.run_button = button(
            "Run", self._run_or_stop, "Generate, or stop generating (Ctrl+Enter).", "primary"
        )
        self.stale = label("Settings changed: press Run", "warning")
        self.speed = ElidedLabel(role="small")
        self.columns = [Column(*pair) for pair in zip(_TITLES, DEFAULT_STRATEGIES, strict=True)]
        self.plot = ProbabilityPlot()

        cards = row()
        for card in self.columns:
            cards.addWidget(card, 1)
            card.changed.connect(self._refresh)
        settings = row(
            named(self.seed),
            named(self.length),
            self.stale,
            self.speed,
            ShadeLegend("Token probability"),
            stretch=self.speed,
            spacing=12,
        )
        body = column(row(self.prompt, self.run_button, stretch=self.prompt), settings)
        body.addLayout(cards, 2)
        body.addWidget(Card(self.plot), 1)
        examples = menu_button(
            "Examples", [(name, partial(self._load, text)) for name, text in _EXAMPLES.items()]
        )
        self.arrange(
            "Decoding",
            "See which strategies repeat themselves, then try another seed.",
            [self.picker, examples],
            body,
        )

        self.job = self.slot()
        self.job.received.connect(self._on_event)
        self.job.ended.connect(self._refresh)
        self.job.cancelled.connect(lambda: self.speed.setText("Stopped"))
        self.job.failed.connect(lambda: self.speed.setText(""))
        self.picker.changed.connect(self._on_model)
        self.prompt.submitted.connect(self.run)
        for signal in (self.prompt.edited, self.seed.valueChanged, self.length.valueChanged):
            signal.connect(self._refresh)
        self._on_model()

    def _request(self) -> GenerateRequest | None:
        if self.picker.model is None:
            return None
        strategies = tuple(each.strategy for each in self.columns)
        return GenerateRequest(
            self.picker.model,
            self.prompt.text(),
            strategies,
            self.length.value(),
            0,
            self.seed.value(),
            self.device,
        )

    def run(self) -> None:
        request = self._request()
        if request:
            self._shown, self._begun = request, False
            self.speed.setText("Starting…")
            for card in self.columns:
                card.begin("")
            self.plot.begin([each.title for each in self.columns])
            self.job.start(request.run())
        self._refresh()

    def _run_or_stop(self) -> None:
        if self.job.busy and self._request() in (self._shown, None):
            self.job.cancel()
        else:
            self.run()

    def _load(self, prompt: str) -> None:
        self.prompt.set_text(prompt)
        self.run()

    def _on_model(self) -> None:
        # The opening example suits only one kind of model. A prompt of the user's own is never replaced.
        preset = find_preset(self.picker.name)
        if preset and self.prompt.text() in (_STORY, _TRANSLATION):
            self.prompt.setPlainText(_STORY if preset.kind is Kind.DECODER else _TRANSLATION)
        self.run()

    def _refresh(self) -> None:
        request = self._request()
        self.stale.setVisible(self._shown is not None and request != self._shown)
        stops = self.job.busy and request in (self._shown, None)
        self.run_button.setText("Stop" if stops else "Run")
        self.run_button.setEnabled(stops or request is not None)

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, Generated) or self._shown is None:
            return
        for card, continuation in zip(self.columns, event.columns, strict=True):
            if not self._begun:
                card.begin(self._shown.prompt if event.continues_prompt else "")
            card.show_continuation(continuation)
        self._begun = True
        self.plot.show_columns([each.log_probabilities for each in event.columns])
        tokens = sum(len(each.ids) for each in event.columns)
        self.speed.setText(f"{event.seconds:.1f} s · {tokens / event.seconds:.0f} tokens/s")
