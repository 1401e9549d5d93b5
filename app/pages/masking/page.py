"""The Masking page: hide tokens, and study how a model fills them in."""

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
from app.widgets.controls import column, holder, line_edit, menu_button, named, whole_number
from app.widgets.export.command_lines import command_line
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.models.config import Head
from core.models.sources.catalogue import Need
from core.probing.cloze import Cloze
from core.probing.passage import MASK
from core.probing.requests import PassageRequest
from core.text.corruption import Shown

_NEED = Need(head=Head.VOCABULARY, mask=True)


class MaskingPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.picker = ModelPicker(context, _NEED, "bert-base-uncased", "BERT-tiny")
        self.top = whole_number(
            "Top", 1, 50, 10, "How many predictions to list for each mask. Layers lists five at most."
        )
        self.focus = whole_number("Mask", 1, 1, 1, "The mask that this view is about.")
        self._focus_row = holder(named(self.focus))
        self.foil = line_edit(
            "Rather than", "another word", tip="Why this word, and not that one? Give one token."
        )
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

    def command(self) -> list[str]:
        model, cloze, view = self.chosen_model(), self.state.cloze, self.tabs.current
        plain = (
            isinstance(cloze, Cloze)
            and cloze.blanks
            and all(each.shown is Shown.MASK for each in cloze.blanks)
        )
        if not plain or self.editor.passage.pair:
            raise ClozelabError("The commands take plain masks in one text.")
        assert isinstance(cloze, Cloze)
        text = cloze.passage.replacing(*((gap.span, MASK) for gap in cloze.masks)).text
        options: dict[str, object] = {"model": model, "ablate": list(map(str, self.off))}
        # A decoder reads what an earlier mask hides, and a typed mask hides nothing.
        is_decoder = self.state.is_decoder
        if is_decoder and not all(gap.typed for gap in cloze.masks[: self.state.mask]):
            raise ClozelabError("A command cannot show a decoder the words behind earlier masks.")
        if isinstance(view, InfluenceView | LayersView):
            options |= {
                "foil": self.state.foil or None,
                "mask": self.focus.value() if self.state.mask else None,
            }
            if isinstance(view, LayersView):
                return command_line("lens", options | {"top": view.shown}, self.compute, text)
            return command_line("explain", options | {"answer": view.chosen_word()}, self.compute, text)
        if view is not self.predictions or self.predictions.mode.currentIndex() or is_decoder:
            raise ClozelabError(
                "Commands give Why, Layers, and independent predictions of an encoder, T5 or BART."
            )
        return command_line("fill-mask", options | {"top": self.top.value()}, self.compute, text)

    def _on_model(self) -> None:
        self._read()
        self._show(
            "Loading the model…" if self.picker.model else "Predictions appear here once there is a model."
        )

    def _read(self) -> None:
        if self.picker.model:
            self.job.start(
                PassageRequest(self.picker.model, self.editor.passage, self.compute, self.off).run()
            )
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
