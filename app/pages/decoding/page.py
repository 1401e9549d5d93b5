"""The Decoding page: several strategies side by side, and why each wrote what it did."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSplitter

from app.engine.context import Context
from app.pages.decoding.beam_view import BeamView
from app.pages.decoding.board import Board
from app.pages.decoding.column import Column
from app.pages.decoding.inspector import Inspector
from app.pages.decoding.menus import EXAMPLES, STORY, TRANSLATION, columns_menu, sweep_menu
from app.pages.decoding.probabilities import ProbabilitiesView
from app.pages.decoding.samples import SamplesView
from app.widgets.controls import (
    button,
    check_box,
    column,
    holder,
    label,
    line_edit,
    menu_button,
    named,
    row,
    whole_number,
)
from app.widgets.live_view import Tabs
from app.widgets.model_picker import ModelPicker
from app.widgets.page import Page
from app.widgets.shade_legend import ShadeLegend
from app.widgets.text_box import TextBox
from app.widgets.theme import theme
from core.decoding.requests import Generated, GenerateRequest
from core.jobs.errors import MAX_SEED
from core.jobs.events import Event
from core.models.catalogue import Need, find_preset
from core.models.config import Head, Kind

_SHOW_MILLISECONDS = 80  # a small model writes faster than is worth painting


class DecodingPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._running: list[tuple[Column, GenerateRequest]] = []
        self._latest: Generated | None = None
        self.picker = ModelPicker(
            context, Need((Kind.DECODER, Kind.ENCODER_DECODER), Head.VOCABULARY), "gpt2"
        )
        self.prompt = TextBox("Prompt", "Type a prompt, and press Ctrl+Enter.", lines=1, max_lines=3)
        self.prompt.setPlainText(STORY)
        self.seed = whole_number(
            "Seed", 0, MAX_SEED, 0, "The same seed and settings always give the same text."
        )
        self.seed.setMaximumWidth(theme().px(80))
        self.length = whole_number("Tokens", 1, 8192, 64, "The most tokens that a column may write.")
        self.chat = check_box(
            "Chat template", "Put the prompt to a chat model as a message, as it was tuned to expect."
        )
        self.chat.setChecked(True)
        self.system = line_edit(
            "System message", "the template's own", tip="Standing instructions to the model."
        )
        self._chat_row = holder(row(self.chat, named(self.system), spacing=12))
        self._chat_row.hide()
        self.run_button = button(
            "Run", self._run_or_stop, "Write the columns that have changed (Ctrl+Enter).", "primary"
        )
        self.speed = label(role="small")
        self.board = board = Board(self)
        self.probabilities, self.inspector = ProbabilitiesView(board), Inspector(board)
        self.beam, self.samples = BeamView(board), SamplesView(board)
        self.columns_menu, self.sweep_menu = columns_menu(board), sweep_menu(board)
        self._lay_out()

        self.job = self.slot()
        self.job.received.connect(self._on_event)
        self.job.ended.connect(self._show_latest)
        self.job.cancelled.connect(lambda: self._show_latest("Stopped"))
        self._timer = QTimer(self, singleShot=True, interval=_SHOW_MILLISECONDS)
        self._timer.timeout.connect(self._show_latest)
        self.picker.changed.connect(self._on_model)
        board.rearranged.connect(self.run)
        board.token_chosen.connect(lambda: self.tabs.open(self.inspector))
        board.edit_wanted.connect(lambda: self.tabs.open(board.editors))
        for signal in (self.prompt.submitted, self.system.returnPressed, self.chat.toggled):
            signal.connect(self.run)
        for signal in (
            self.prompt.edited,
            self.system.textChanged,
            self.seed.valueChanged,
            self.length.valueChanged,
            board.changed,
        ):
            signal.connect(self._refresh)
        self._on_model()

    def _lay_out(self) -> None:
        views = {
            "Probabilities": self.probabilities,
            "Step": self.inspector,
            "Beam tree": self.beam,
            "Many samples": self.samples,
            "Column settings": self.board.editors,
        }
        key = label("Bold: leaves greedy", "small")
        self.tabs = Tabs(views, row(self.speed, key, ShadeLegend("Probability"), spacing=16))
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for half in (self.board, self.tabs):
            halves.addWidget(half)
        halves.setSizes([1000, 1150])
        settings = row(
            self.prompt, named(self.seed), named(self.length), self.run_button, stretch=self.prompt
        )
        examples = menu_button(
            "Examples", [(name, partial(self._load, text)) for name, text in EXAMPLES.items()]
        )
        self.arrange(
            "Decoding",
            "Click a token to see why it was chosen.",
            [self.picker, self.columns_menu, self.sweep_menu, examples],
            column(self.board.banners, settings, self._chat_row, halves, stretch=halves),
        )

    @property
    def columns(self) -> list[Column]:
        return self.board.columns

    def _request(self, of: Column) -> GenerateRequest | None:
        """What a column would be asked by itself. Its text does not depend on the others."""
        model = (of.editor.picker if of.strategy.model else self.picker).model
        if model is None:
            return None
        return GenerateRequest(
            model,
            self.prompt.text(),
            (replace(of.strategy, model=""),),
            self.length.value(),
            seed=self.seed.value(),
            device=self.device,
            chat=self.chat.isChecked(),
            system=self.system.text(),
            trees=True,
        )

    def _due(self) -> list[tuple[Column, GenerateRequest]]:
        wanted = [(each, request) for each in self.columns if (request := self._request(each))]
        return [
            (each, request)
            for each, request in wanted
            if request != each.asked or each.written is None or each.written.ending is None
        ]

    def _is_running_what_is_due(self) -> bool:
        return self.job.busy and all(
            each.asked == request and (each, request) in self._running for each, request in self._due()
        )

    def run(self) -> None:
        """Write the columns that are out of date, as one batch for each model."""
        due = self._due()
        if due and not self._is_running_what_is_due():
            self._running, self._latest = due, None
            for each, request in due:
                each.begin(request)
            strategies = tuple(replace(request.strategies[0], model=request.model) for _, request in due)
            self.job.start(replace(due[0][1], strategies=strategies).run())
            self.speed.setText("Starting…")
            self.board.written.emit()
        elif not due:
            self.job.cancel()
        self._refresh()

    def _run_or_stop(self) -> None:
        if self._is_running_what_is_due():
            self.job.cancel()
            return
        if not self._due():
            for each in self.columns:
                each.begin(None)
        self.run()

    def _load(self, prompt: str) -> None:
        self.prompt.set_text(prompt)
        self.run()

    def _on_model(self) -> None:
        # The opening example suits only one kind of model. A prompt of the user's own is never replaced.
        preset = find_preset(self.picker.name)
        if preset and self.prompt.text() in (STORY, TRANSLATION):
            self.prompt.setPlainText(STORY if preset.kind is Kind.DECODER else TRANSLATION)
        self.board.forget_branches()
        self.run()

    def _refresh(self) -> None:
        requests = [self._request(each) for each in self.columns]
        for each, request in zip(self.columns, requests, strict=True):
            each.stale.setText("Changed: press Run" if request else "No model yet")
            each.stale.setVisible(request != each.asked or request is None)
        stops = self._is_running_what_is_due()
        self.run_button.setText("Stop" if stops else "Run")
        self.run_button.setEnabled(stops or any(requests))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Generated):
            self._latest = event
            if not self._timer.isActive():
                self._timer.start()

    def _show_latest(self, status: str = "") -> None:
        self._timer.stop()
        latest, self._latest = self._latest, None
        if latest:
            for (each, request), written in zip(self._running, latest.columns, strict=True):
                if each.asked is request:
                    each.show_continuation(written)
            tokens = sum(len(each.ids) for each in latest.columns)
            self.speed.setText(f"{latest.seconds:.1f} s · {tokens / latest.seconds:.0f} tokens/s")
            self._chat_row.setVisible(any(each.written and each.written.offers_chat for each in self.columns))
            self.board.written.emit()
        if status or (self.speed.text() == "Starting…" and not self.job.busy):
            self.speed.setText(status)
        self._refresh()
