"""The Masking page: hide tokens, and study how a model fills them in."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker

from app.engine.context import Context
from app.pages.masking.candidates import CandidatesView
from app.pages.masking.compare import CompareView
from app.pages.masking.examples import EXAMPLES
from app.pages.masking.influence import InfluenceView
from app.pages.masking.layers import LayersView
from app.pages.masking.next_sentence import NextSentenceView
from app.pages.masking.passage_editor import PassageEditor
from app.pages.masking.predictions import PredictionsView
from app.pages.masking.sides import SidesView
from app.pages.masking.state import MaskingState, MaskingView
from app.pages.masking.surprise import SurpriseView
from app.widgets.controls import column, holder, menu_button, named
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.state import Fields
from app.widgets.theme import theme
from core.interpret.requests import InfluenceRequest, LayersRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Operation
from core.models.config import Head
from core.models.sources.catalogue import Need
from core.probing.cloze import Cloze
from core.probing.passage import MASK
from core.probing.requests import FillMaskRequest, PassageRequest
from core.text.corruption import Shown

_NEED = Need(head=Head.VOCABULARY, mask=True)


class MaskingPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.picker = ModelPicker(context, _NEED, "bert-base-uncased", "BERT-tiny")
        self.top, controls = Controls(FillMaskRequest).whole("top", 10, 50), Controls(InfluenceRequest)
        self.focus, self.foil = controls.whole("mask", highest=1), controls.line("foil")
        self._focus_row = holder(named(self.focus))
        self.foil.setMaximumWidth(theme().px(110))
        self._foil_row = holder(named(self.foil))
        self.editor = PassageEditor()
        self.state = state = MaskingState(self)
        self.predictions, self.candidates = PredictionsView(state), CandidatesView(state)
        self.compare = CompareView(state, _NEED)
        views: dict[str, tuple[str, MaskingView]] = {
            "predictions": ("Predictions", self.predictions),
            "candidates": ("Candidates", self.candidates),
            "models": ("Models", self.compare),
            "sides": ("Left and right", SidesView(state)),
            "influence": ("Why", InfluenceView(state)),
            "layers": ("Layers", LayersView(state)),
            "surprise": ("Surprise", SurpriseView(state)),
            "next_sentence": ("Next sentence", NextSentenceView(state)),
        }
        self.views = dict(views.values())  # by title
        self.tabs = Tabs(views, self._foil_row, self._focus_row)
        self.examples = menu_button(
            "Examples", [(name, partial(self.editor.load, each)) for name, each in EXAMPLES.items()]
        )
        self.arrange(
            "Masking",
            "Click a token to mask it, and a prediction to fill it in.",
            [self.picker, top := holder(named(self.top)), self.examples],
            column(self.editor, self.tabs, stretch=self.tabs, spacing=4),
            picker=self.picker,
            ablated=[self.picker],
            settings=[top, self.editor.tools],
        )

        self.job = self.slot()
        self.job.received.connect(self._on_event)
        self.job.failed.connect(lambda: self._show("There are no predictions: see the message above."))
        self.job.cancelled.connect(lambda: self._show("Cancelled. Edit the text to predict again."))
        self.picker.changed.connect(self._on_model)
        for signal in (self.editor.changed, context.switches.changed):
            signal.connect(self._read)
        for signal in (
            self.top.valueChanged,
            self.focus.valueChanged,
            self.foil.textChanged,
            self.tabs.changed,
        ):
            signal.connect(self._update_state)
        self.editor.about_to_edit.connect(context.about_to_edit)
        state.filled.connect(self.editor.fill_in)
        state.replaced.connect(self.editor.load)
        state.mask_chosen.connect(lambda index: self.focus.setValue(index + 1))
        self.editor.load(next(iter(EXAMPLES.values())))
        self.editor.text.document().clearUndoRedoStacks()
        self._on_model()

    def fields(self) -> Fields:
        own: Fields = {
            "top": self.top,
            "fill_mode": self.predictions.mode,
            "candidates": self.candidates.words,
            "foil": self.foil,
            "second_model": self.compare.pickers[0],
            "third_model": self.compare.pickers[1],
            "tab": self.tabs.field,
        }
        return self.model_fields() | self.editor.fields() | own

    def operation(self) -> Operation:
        cloze, view = self.state.cloze, self.tabs.current
        if (
            not isinstance(cloze, Cloze)
            or not cloze.blanks
            or cloze.passage.pair
            or any(each.shown is not Shown.MASK for each in cloze.blanks)
        ):
            raise ClozelabError("The commands take plain masks in one text.")
        # A decoder reads what an earlier mask hides, and a typed mask hides nothing.
        if self.state.is_decoder and not all(gap.typed for gap in cloze.masks[: self.state.mask]):
            raise ClozelabError("A command cannot show a decoder the words behind earlier masks.")
        shown = next(iter(self.shown_requests()), None)
        if not isinstance(shown, FillMaskRequest | InfluenceRequest | LayersRequest) or (
            isinstance(shown, FillMaskRequest) and (shown.joint or self.state.is_decoder)
        ):
            raise ClozelabError(
                "Commands give Why, Layers, and independent predictions of an encoder, T5 or BART."
            )
        if shown.passage != cloze.passage:
            raise ClozelabError("Wait for the result.")
        if isinstance(view, InfluenceView) and isinstance(shown, InfluenceRequest):
            shown = replace(shown, target=view.chosen_word())
        return replace(shown, passage=cloze.passage.replacing(*((gap.span, MASK) for gap in cloze.masks)))

    def view_settings(self) -> list[str]:
        return [
            "Filled jointly"
            for each in self.shown_requests()
            if isinstance(each, FillMaskRequest) and each.joint
        ]

    def _on_model(self) -> None:
        self._read()
        self._show(
            "Loading the model…" if self.picker.model else "Predictions appear here once there is a model."
        )

    def _read(self) -> None:
        if self.picker.model:
            self.job.start(PassageRequest(self.picker.model, self.editor.passage, self.compute, self.off))
        else:
            self.job.cancel()
            self.notices.clear(self.job)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Cloze):
            self._show(event)

    def _show(self, cloze: Cloze | str) -> None:
        self.state.model, self.state.cloze = self.picker.model or "", cloze
        self.editor.show_cloze(None if isinstance(cloze, str) else cloze)
        if isinstance(cloze, Cloze):
            with QSignalBlocker(self.focus):
                self.focus.setMaximum(max(1, len(cloze.masks)))
            self.focus.setSuffix(f" of {self.focus.maximum()}")
        self._update_state()

    def _update_state(self) -> None:
        view = self.tabs.current
        self._focus_row.setVisible(
            isinstance(view, MaskingView) and view.shows_one_mask and self.focus.maximum() > 1
        )
        self._foil_row.setVisible(isinstance(view, InfluenceView | LayersView))
        self.state.foil = self.foil.text().strip()
        self.state.top, self.state.mask = self.top.value(), self.focus.value() - 1
        self.state.changed.emit()
