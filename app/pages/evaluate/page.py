"""The Evaluate page: which strategy or model writes better, and can that number be trusted?"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from app.engine.context import Context
from app.pages.evaluate.examples import ExamplesView
from app.pages.evaluate.people import PeopleView
from app.pages.evaluate.rate import RateView
from app.pages.evaluate.results import ResultsView
from app.pages.evaluate.sentences import SentencesView
from app.pages.evaluate.state import EvaluationState
from app.pages.evaluate.texts import TextsView
from app.pages.evaluate.trade_off import TradeOffView
from app.widgets.controls import ElidedLabel, as_caption, column, confirm, menu_button, shortened
from app.widgets.forms.file_dialogs import ask_for_folder, ask_where_to_save
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.data.files.sources import is_table_name
from core.evaluation.comparison import Comparison, Unit
from core.evaluation.exports import WriteResultsRequest, WriteScoresRequest
from core.evaluation.line_files import WriteLineFilesRequest
from core.evaluation.metrics.definitions import DIVERSITY
from core.evaluation.ratings.opening import (
    DeleteStudyRequest,
    ImportTablesRequest,
    OpenComparisonRequest,
    OpenLatestRequest,
    OpenOrExtendRequest,
    OpenSampleRequest,
    OpenStudyRequest,
    RolesChosen,
)
from core.evaluation.ratings.study import SUFFIX, Study, saved_studies
from core.evaluation.requests import MeasureRequest
from core.evaluation.score import ScoreTextsRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Operation, Request
from core.jobs.wording import counted


class EvaluatePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.state = state = EvaluationState(self)
        self.sentences, self.texts, self.results = SentencesView(state), TextsView(state), ResultsView(state)
        self.examples, self.rate, self.people = ExamplesView(state), RateView(state), PeopleView(state)
        self.trade_off = TradeOffView(state)
        views = {
            "sentences": ("Two sentences", self.sentences),
            "texts": ("Texts", self.texts),
            "results": ("Results", self.results),
            "trade_off": ("Trade-off", self.trade_off),
            "examples": ("Examples", self.examples),
            "rate": ("Rate", self.rate),
            "people": ("People", self.people),
        }
        self._name = ElidedLabel(role="muted")
        self.tabs = Tabs(views, self._name, shared=state.judges)
        self.saved = menu_button("Saved", tip="Texts that were opened before, with their ratings.")
        self.saved.menu().aboutToShow.connect(self._list_saved)
        self.export = menu_button(
            "Export data",
            [
                ("The table of results…", self._export_results),
                ("Every output's scores…", self._export_scores),
                ("The texts, one a line…", self._export_texts),
            ],
        )
        self.export.menu().aboutToShow.connect(self._offer_exports)
        self.arrange(
            "Evaluate",
            "Try to fool the metrics with two sentences. Then compare whole systems, and rate them blind.",
            [self.saved, self.export],
            column(self.tabs),
        )
        self.tabs.changed.connect(self._on_tab)
        state.replaced.connect(self._refresh)
        state.files.received.connect(self._on_file)
        state.files.failed.connect(self._on_failure)
        self._has_roles = False
        self._wanted: str | None = None  # texts that are still being opened
        self.texts.prompts.job.finished.connect(self._on_written)
        self.people.example_wanted.connect(self._explain)
        self.trade_off.example_wanted.connect(self._set_up_sweep)
        self.trade_off.rating_wanted.connect(self._rate)
        state.files.start(OpenLatestRequest())
        self._refresh()

    def fields(self) -> Fields:
        def opened() -> str | None:
            return str(self.state.opened.study.path) if self.state.opened else self._wanted

        def reopen(name: str | None) -> None:
            self._wanted = name
            if name:
                self.state.files.start(
                    OpenSampleRequest() if name == "sample" else OpenStudyRequest(Study(Path(name)))
                )

        def axis(name: str) -> Value:
            return Value(
                lambda: self.trade_off.wanted[name], lambda key: self.trade_off.choose_metric(name, str(key))
            )

        sentences, prompts = self.sentences, self.texts.prompts
        return self.state.judges.fields() | {
            "reference": sentences.reference,
            "sentence_a": sentences.outputs[0],
            "sentence_b": sentences.outputs[1],
            "highlight": sentences.grams,
            "show_references": self.rate.with_reference,
            "prefix": prompts.prefix,
            "max_prompts": prompts.most,
            "max_new_tokens": prompts.length,
            "seed": prompts.seed,
            "chat": prompts.chat,
            "sweep": prompts.sweep,
            "sweep_values": prompts.values,
            "quality": axis("quality"),
            "diversity": axis("diversity"),
            "encoding": Value(lambda: self.state.encoding, self.texts.files.set_encoding),
            "prompts": prompts.field,
            "files": self.texts.files.field,
            "systems": prompts.systems.field,
            "texts": Value(opened, reopen),
            "tab": self.tabs.field,
        }

    def operation(self) -> Operation:
        outputs, references, inputs = map(tuple, self.texts.files.files.values())
        if self.tabs.current in (self.sentences, self.rate, self.people):
            return super().operation()
        on_models = self.tabs.current is self.texts and self.texts.sources.current is self.texts.from_models
        if self.tabs.current is self.trade_off or (on_models and self.texts.prompts.sweep.currentData()):
            return self.texts.prompts.operation()
        if not self.texts.files.are_open:
            raise ClozelabError("The command scores files. Export the texts, or open files under Texts.")
        judges = self.state.judges.chosen()
        read_first = inputs[0] if inputs and judges.given_input else None
        return ScoreTextsRequest(
            outputs,
            references,
            read_first,
            self.state.encoding,
            () if references else tuple(DIVERSITY),
            judges,
        )

    def shown_requests(self) -> list[Request]:
        opened, judges = self.state.opened, self.state.judges.chosen()
        is_scored = opened and self.tabs.current is self.results
        return (
            [MeasureRequest(opened.comparison, judges)] if opened and is_scored else super().shown_requests()
        )

    def undo(self) -> bool:
        if self.tabs.current is self.rate:
            self.rate.undo_button.click()
        return self.tabs.current is self.rate

    def start(self) -> bool:
        return self.texts.prompts.start()

    def take_outputs(self, comparison: Comparison) -> None:
        self.state.files.start(OpenOrExtendRequest(comparison, self.state.opened))
        self.tabs.open(self.results)

    def open_files(self, paths: Sequence[Path]) -> bool:
        if any(path.is_dir() for path in paths):
            return False
        if [path.suffix for path in paths] == [SUFFIX]:
            self.state.files.start(OpenStudyRequest(Study(paths[0])))
        elif all(map(is_table_name, paths)):
            self.state.files.start(ImportTablesRequest(paths, self.state.opened, self.state.encoding))
        else:
            self.texts.files.sort_in(paths)
            self._show_files()
        if self.tabs.current is self.sentences:
            self._show_files()
        return True

    def open_model(self, folder: Path) -> None:
        self.tabs.open(self.texts)
        self.texts.sources.open(self.texts.from_models)
        self.texts.prompts.systems.rows[0].picker.choose(str(folder))

    def _show_files(self) -> None:
        self.tabs.open(self.texts)
        self.texts.sources.open(self.texts.from_files)

    def _on_file(self, event: Event) -> None:
        self._has_roles = isinstance(event, RolesChosen) or (self._has_roles and self.state.files.busy)

    def _on_failure(self) -> None:
        if self._has_roles:
            self._show_files()  # where the columns can be given other roles
        self._has_roles = False

    def _on_written(self) -> None:
        asked = self.texts.prompts.asked
        if self.tabs.current is self.texts:
            self.tabs.open(self.trade_off if asked and asked.sweep else self.results)

    def _set_up_sweep(self) -> None:
        self.texts.prompts.set_up_example()
        self.state.judges.boxes["perplexity"].setChecked(True)
        self.state.judges.given_input.setChecked(True)
        self.tabs.open(self.texts)
        self.texts.sources.open(self.texts.from_models)

    def _rate(self, comparison: Comparison) -> None:
        self.state.files.start(OpenComparisonRequest(comparison))
        self.tabs.open(self.rate)

    def _explain(self, unit: Unit) -> None:
        self.examples.open(unit)
        self.tabs.open(self.examples)

    def _on_tab(self) -> None:
        if self.tabs.current is self.rate:
            self.notices.clear(self.state.files)  # a file's name may be a system's
        self._refresh()

    def _refresh(self) -> None:
        current, opened = self.tabs.current, self.state.opened
        self.state.judges.setVisible(current not in (self.texts, self.rate))
        # A study's name may be that of its only system.
        named = opened and current in (self.results, self.trade_off, self.examples, self.people)
        self._name.setText(opened.comparison.name if opened and named else "")
        self.saved.setVisible(current is not self.sentences)
        self.export.setVisible(current not in (self.sentences, self.rate))
        if current is self.rate:
            self.rate.setFocus()
        self.notices.set_muted(self.texts.prompts.job, current is self.rate)  # they name systems
        self.state.mute_scoring(current in (self.sentences, self.rate))

    def _list_saved(self) -> None:
        menu, opened = self.saved.menu(), self.state.opened
        menu.clear()
        for study in saved_studies():
            try:
                name, (items, ratings) = study.name, study.summary()
                caption = (
                    f"{as_caption(shortened(self, name, 380))}\t{counted(items, 'item')}, "
                    f"{counted(ratings, 'rating')}"
                )
            except ClozelabError:
                caption = f"{as_caption(study.path.name)}\tcannot be read"
            action = menu.addAction(caption, partial(self._open_saved, study))
            action.setCheckable(True)
            action.setChecked(opened is not None and study == opened.study)
        menu.addSeparator()
        menu.addAction("Open the sample", lambda: self.state.files.start(OpenSampleRequest()))
        menu.addAction("Delete the open one…", self._delete).setEnabled(opened is not None)

    def _open_saved(self, study: Study) -> None:
        self.state.files.start(OpenStudyRequest(study))

    def _delete(self) -> None:
        if opened := self.state.opened:
            question = (
                f"Delete “{opened.comparison.name}” and its {counted(len(self.state.ratings), 'rating')}? "
                "This cannot be undone."
            )
            confirm(
                self, question, "Delete", lambda: self.state.files.start(DeleteStudyRequest(opened.study))
            )

    def _offer_exports(self) -> None:
        self.state.score()
        *scores, texts = self.export.menu().actions()
        texts.setEnabled(self.state.opened is not None)
        for action in scores:
            waiting = bool(self.state.pending)
            action.setEnabled(self.state.opened is not None and not waiting)
            action.setText(action.text().partition("\t")[0] + "\tstill scoring" * waiting)

    def _export_results(self) -> None:
        if path := ask_where_to_save(self, "Results", "results.csv"):
            self.state.export(WriteResultsRequest(self.state.measured, path))

    def _export_scores(self) -> None:
        if self.state.opened and (path := ask_where_to_save(self, "Scores", "scores.csv")):
            self.state.export(WriteScoresRequest(self.state.opened.comparison, self.state.measured, path))

    def _export_texts(self) -> None:
        if self.state.opened and (folder := ask_for_folder(self, "Where to make a folder of texts")):
            self.state.export(WriteLineFilesRequest(self.state.opened.comparison, folder))
