"""The Decoding page: several strategies side by side, and why each wrote what it did."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QSplitter

from app.engine.context import Context
from app.pages.decoding.beam_view import BeamView
from app.pages.decoding.board import MAX_COLUMNS, Board
from app.pages.decoding.column import Column
from app.pages.decoding.compared import ComparedView
from app.pages.decoding.conversation import ConversationView
from app.pages.decoding.inspector import Inspector
from app.pages.decoding.menus import ARTICLE, EXAMPLES, STORY, TRANSLATION, columns_menu, sweep_menu
from app.pages.decoding.probabilities import ProbabilitiesView
from app.pages.decoding.samples import SamplesView
from app.pages.decoding.sending import as_comparison
from app.pages.decoding.writer import Writer
from app.widgets.controls import button, column, holder, label, menu_button, named, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.state import Fields, Value
from app.widgets.text.text_box import TextBox
from app.widgets.theme import theme
from core.decoding.own_settings import resolved
from core.decoding.requests import GenerateRequest, NextTokenRequest
from core.decoding.strategies import parse_strategy
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice
from core.jobs.requests import Operation, Request
from core.lanes import Failure
from core.models.config import Head, Kind
from core.models.registry import read_decoding_settings, read_stored_config
from core.models.sources.catalogue import Need, find_preset
from core.models.sources.locating import base_folder, locate
from core.models.units import Units

_USUAL_LENGTH = 64


class DecodingPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._branched_from: object = None
        self._branched_by = ""  # the model's name
        self._proposed_length = _USUAL_LENGTH
        self._followed: Units = ()
        self.picker = ModelPicker(
            context, Need((Kind.DECODER, Kind.ENCODER_DECODER), Head.VOCABULARY), "gpt2"
        )
        self.prompt = TextBox("Prompt", "Type a prompt, and press Ctrl+Enter.", lines=1, max_lines=3)
        self.prompt.setPlainText(STORY)
        controls = Controls(GenerateRequest)
        self.seed, self.length = controls.whole("seed"), controls.whole("max_new_tokens", _USUAL_LENGTH, 8192)
        self.chat, self.system = controls.switch("chat", True), controls.line("system")
        self.seed.setMaximumWidth(theme().px(80))
        self._chat_row = holder(row(self.chat, named(self.system), spacing=12))
        self._chat_row.hide()
        self.run_button = button(
            "Run", self._run_or_stop, "Write the columns that have changed (Ctrl+Enter).", "primary"
        )
        self.speed = label(role="small")
        self.board = board = Board(self)
        self.probabilities, self.inspector = ProbabilitiesView(board), Inspector(board)
        self.beam = BeamView(board, lambda column: self.writer.is_writing(column))
        self.samples = SamplesView(board)
        self.compared = ComparedView(board)
        self.conversation = ConversationView(board, self.prompt, lambda: self._request(board.current))
        self.columns_menu, self.sweep_menu = columns_menu(board), sweep_menu(board)
        self._lay_out()

        self.writer = Writer(self)
        self.writer.progressed.connect(self._on_progress)
        for keys in ("Ctrl+Return", "Ctrl+Enter"):
            QShortcut(QKeySequence(keys), self, self.run)
        self.picker.chosen.connect(self._fit_length)
        board.rearranged.connect(lambda: self.run(only_changed=True))
        board.token_chosen.connect(
            lambda: None if self.tabs.current is self.compared else self.tabs.open(self.inspector)
        )
        board.edit_wanted.connect(lambda: self.tabs.open(board.editors))
        board.answer_picked.connect(self._go_on_from)
        board.chosen.connect(self.conversation.refresh)
        for signal in (self.prompt.submitted, self.system.returnPressed, self.chat.toggled):
            signal.connect(lambda: self.run())
        for signal in (
            self.prompt.edited,
            self.system.textChanged,
            self.seed.valueChanged,
            self.length.valueChanged,
            board.changed,
            self.conversation.changed,
        ):
            signal.connect(self._refresh)
        self._on_model()
        for signal in (self.picker.changed, context.switches.changed):
            signal.connect(self._follow_switches)
        self.picker.changed.connect(self._on_model)

    def _lay_out(self) -> None:
        views = {
            "probabilities": ("Probabilities", self.probabilities),
            "step": ("Step", self.inspector),
            "kept": ("Kept", self.compared),
            "beam_tree": ("Beam tree", self.beam),
            "samples": ("Samples", self.samples),
            "prompt": ("Prompt", self.conversation),
            "column_settings": ("Settings", self.board.editors),
        }
        self._key = holder(
            row(label("Bold: first difference from greedy", "small"), ShadeLegend("Probability"), spacing=10)
        )
        self.tabs = Tabs(views, row(self.speed, self._key, spacing=10))
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for half in (self.board, self.tabs):
            halves.addWidget(half)
        halves.setSizes([1000, 1150])
        numbers = holder(row(named(self.seed), named(self.length)))
        settings = row(self.prompt, numbers, self.run_button, stretch=self.prompt)
        self.examples = menu_button(
            "Examples", [(name, partial(self._load, text)) for name, text in EXAMPLES.items()]
        )
        self.send_button = button("Evaluate", self._send, "Send these texts to the Evaluate page.")
        self.arrange(
            "Decoding",
            "Click a token to see why it was chosen.",
            [self.picker, self.columns_menu, self.sweep_menu, self.examples, self.send_button],
            column(self.board.banners, settings, self._chat_row, halves, stretch=halves),
            picker=self.picker,
            ablated=[self.picker],
            settings=[self.columns_menu, self.sweep_menu, self.send_button],
        )

    @property
    def columns(self) -> list[Column]:
        return self.board.columns

    def fields(self) -> Fields:
        def restore(texts: list[str]) -> None:
            if not 0 < len(texts) <= MAX_COLUMNS:
                raise ValueError(texts)
            self.board.replace_all([(parse_strategy(text), None) for text in texts])

        return self.model_fields() | {
            "prompt": self.prompt,
            "seed": self.seed,
            "max_new_tokens": self.length,
            "chat": self.chat,
            "system": self.system,
            "history": self.conversation.field,
            "continuation": self.probabilities.own.editor,
            "prefix": self.compared.prefix,
            "samples": self.samples.count,
            "smoothing": self.probabilities.smoothing,
            "columns": Value(lambda: [str(each.strategy) for each in self.columns], restore),
            "branches": Value(self._branches, self._branch),
            "tab": self.tabs.field,
        }

    def _opening(self) -> tuple[str, bool, str, tuple[str, ...]]:
        return self.prompt.text(), self.chat.isChecked(), self.system.text(), self.conversation.history

    def _branches(self) -> dict[str, list[int]]:
        """By column number, as long as they fit the prompt and the model."""
        if (self._branched_from, self._branched_by) != (self._opening(), self.picker.name):
            return {}
        branches = (list(each.strategy.branch) for each in self.columns)
        return {str(number): ids for number, ids in enumerate(branches, 1) if ids}

    def _branch(self, branches: dict[str, list[int]]) -> None:
        if not all(type(token) is int and token >= 0 for ids in branches.values() for token in ids):
            raise ValueError(branches)
        self._branched_from, self._branched_by = self._opening(), self.picker.name
        for number, each in enumerate(self.columns, 1):
            each.set_strategy(replace(each.strategy, branch=tuple(branches.get(str(number), ()))), each.main)

    def _follow_switches(self) -> None:
        if self.off != self._followed:
            self._followed = self.off
            self.board.show_ablated(self.off)
        self._say_where_off()

    def _say_where_off(self) -> None:
        """The column that showed it may have been removed, or edited."""
        numbers = [
            str(number)
            for number, each in enumerate(self.columns, 1)
            if not each.strategy.model and each.strategy.ablate == self.off
        ]
        self.off_banner.say_where(
            f" in column{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else " on other pages"
        )

    def restored(self) -> None:
        self._follow_switches()
        self.run(only_changed=True)

    def operation(self) -> Operation:
        if any(each.strategy.branch for each in self.columns):
            raise ClozelabError("A command cannot take a branch. Remove the branched columns first.")
        shown = self.compared.answered_request
        # At a place within a column's text, a prompt might not give the same tokens.
        if self.compared.isVisible() and isinstance(shown, NextTokenRequest) and not shown.written:
            return shown
        if not (written := self._columns_request()):
            raise ClozelabError("Run the columns first.")
        return written

    def view_settings(self) -> list[str]:
        return ["Shading is the model's probability for each token. Bold: first difference from greedy"]

    def shown_requests(self) -> list[Request]:
        columns = None if self.compared.isVisible() else self._columns_request()
        # The Prompt tab follows the controls, which may be ahead of the columns.
        below = [] if self.conversation.isVisible() else super().shown_requests()
        return [*filter(None, [columns]), *below]

    def _columns_request(self) -> GenerateRequest | None:
        """One request for all that the columns have written."""
        if not (asked := [each.asked for each in self.columns if each.asked]):
            return None
        model = next(
            (each.asked.model for each in self.columns if each.asked and not each.strategy.model),
            asked[0].model,
        )
        strategies = tuple(
            replace(each.strategies[0], model=each.model * (each.model != model)) for each in asked
        )
        chats = asked[0].chat and not self._chat_row.isHidden()
        system, history = asked[0].system * chats, asked[0].history * chats
        return replace(
            asked[0], model=model, strategies=strategies, chat=chats, system=system, history=history
        )

    def _request(self, of: Column) -> GenerateRequest | None:
        """What a column would be asked by itself. Its text does not depend on the others."""
        model = (of.editor.picker if of.strategy.model else self.picker).model
        draft = of.editor.draft.model if of.strategy.draft else ""
        if model is None or draft is None:
            return None
        return GenerateRequest(
            model,
            self.prompt.text(),
            (replace(of.strategy, model="", draft=draft),),
            self.length.value(),
            seed=self.seed.value(),
            compute=self.compute,
            chat=self.chat.isChecked(),
            system=self.system.text(),
            trees=True,
            history=self.conversation.history,
        )

    def _due(self, *, only_changed: bool) -> list[tuple[Column, GenerateRequest]]:
        """The columns whose settings have changed, and unless told otherwise those that were stopped."""
        wanted = [(each, request) for each in self.columns if (request := self._request(each))]
        return [
            (each, request)
            for each, request in wanted
            if request != each.asked or not (only_changed or each.is_whole or self.writer.is_writing(each))
        ]

    def run(self, *, only_changed: bool = False) -> None:
        if self._opening() != self._branched_from:
            self._branched_from = self._opening()
            self.board.forget_branches(of_own_models=True)
        self._follow_own_settings()
        self.writer.write(self._due(only_changed=only_changed))

    def _follow_own_settings(self) -> None:
        """Such a column shows the numbers of whichever model it has now. The job reports any fault."""
        for each in self.columns:
            if each.strategy.own and (request := self._request(each)):
                with suppress(ClozelabError, OSError):
                    stored = read_decoding_settings(base_folder(locate(request.model)))
                    each.set_strategy(resolved(each.strategy, stored, request.model))

    def _stops(self) -> bool:
        return self.writer.busy and not self._due(only_changed=True)

    def _run_or_stop(self) -> None:
        if self._stops():
            self.writer.stop()
            return
        if not self._due(only_changed=False):
            for each in self.columns:
                each.begin(None)
        self.run()

    def _send(self) -> None:
        self.notices.clear(self)
        try:
            self.context.outputs_sent.emit(as_comparison(self.columns, self.probabilities.own.editor.text()))
        except ClozelabError as error:
            self.notices.add(self, Failure.of(error))

    def _go_on_from(self, column: Column) -> None:
        """An answer becomes a turn of the conversation, and a continuation becomes part of the prompt."""
        self.notices.clear(self)
        asked, written = column.asked, column.written
        if asked is None or written is None or not written.text:
            self.notices.add(self, Notice("This column has written nothing yet."))
        elif asked.chat and written.offers_chat:
            self.prompt.set_text("")
            self.conversation.set_history((*asked.history, asked.prompt, written.text))
            self.tabs.open(self.conversation)
            self.prompt.setFocus()
        else:
            self.prompt.set_text(asked.prompt * written.continues_prompt + written.text)
            self.run()

    def _load(self, prompt: str) -> None:
        self.prompt.set_text(prompt)
        self.conversation.set_history(())
        self.run()

    def _fit_length(self, name: str) -> None:
        """A small run's context cannot hold the usual length. A length of the user's own is left alone."""
        if self.length.value() != self._proposed_length:
            return
        self._proposed_length = _USUAL_LENGTH
        with suppress(ClozelabError, OSError, LookupError, TypeError):
            if Path(name).is_absolute():
                context = read_stored_config(base_folder(locate(name)), name)["n_positions"]
                self._proposed_length = min(max(1, int(context // 2)), _USUAL_LENGTH)
        self.length.setValue(self._proposed_length)

    def _on_model(self) -> None:
        # The opening example suits only one kind of model. A prompt of the user's own is never replaced.
        preset = find_preset(self.picker.name)
        if preset and self.prompt.text() in (STORY, TRANSLATION, ARTICLE):
            task = TRANSLATION if preset.translates else ARTICLE
            self.prompt.setPlainText(STORY if preset.kind is Kind.DECODER else task)
        if self.picker.name != self._branched_by:
            self._branched_by = self.picker.name
            self.board.forget_branches(of_own_models=False)
        self.run(only_changed=True)

    def _refresh(self) -> None:
        requests = [self._request(each) for each in self.columns]
        for each, request in zip(self.columns, requests, strict=True):
            current = request is not None and request == each.asked
            each.stale.setText(
                each.problem if current else "Changed: press Run" if request else "No model yet"
            )
            each.stale.setVisible(bool(each.stale.text()))
        self._say_where_off()
        self.conversation.refresh()
        self.run_button.setText("Stop" if self._stops() else "Run")
        self.run_button.setEnabled(self._stops() or any(requests))

    def _on_progress(self, status: str) -> None:
        self.speed.setText(status)
        if any(each.written for each in self.columns):
            self._chat_row.setVisible(any(each.written and each.written.offers_chat for each in self.columns))
        self.board.written.emit()
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._key.setVisible(self.width() > theme().px(1120))  # the tabs come first
