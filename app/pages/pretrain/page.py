"""The Pre-train page: see the five objectives, then train a model from nothing and watch it learn."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

from app.engine.context import Context
from app.pages.pretrain.corpus_panel import CorpusPanel
from app.pages.pretrain.corruption_bar import CorruptionBar
from app.pages.pretrain.model_panel import ModelPanel
from app.pages.pretrain.objectives import ObjectivesView
from app.pages.pretrain.probes import ProbesView
from app.pages.pretrain.shares import SharesView
from app.widgets.cards import Card, scrolling
from app.widgets.controls import IdChoice, button, column, holder, label, menu_button, row
from app.widgets.live_view import Tabs
from app.widgets.notice_bar import Strip
from app.widgets.option_names import in_window_terms
from app.widgets.page import Page
from app.widgets.state import Fields
from app.widgets.theme import theme
from app.widgets.training.curves import TrainingCurves
from app.widgets.training.trainer import Trainer
from core.data.corpora.documents import Source
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Operation
from core.lanes import Failure
from core.models.config import Kind
from core.storage.runs import RECORD, Run
from core.tasks.objectives.specs import OBJECTIVES, ObjectiveSpec
from core.training.events import RunStarted, SnapshotKept
from core.training.pretraining.requests import EstimateRequest, PretrainRequest, PreviewRequest
from core.training.pretraining.results import NspUnlearned, PretrainingCost
from core.training.pretraining.settings import conditional_options
from core.training.requests import ResumeRequest

_PAGES = {
    Kind.ENCODER: ("Masking", "Inside", "Probe", "Fine-tune"),
    Kind.DECODER: ("Masking", "Inside", "Probe", "Decoding", "Fine-tune"),
    Kind.ENCODER_DECODER: ("Masking", "Inside", "Probe", "Decoding", "Fine-tune"),
}


class PretrainPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # This draw shows a masked, a random and a kept token, and a SpanBERT span of several words.
        self._draws = 12
        self._run: Path | None = None
        self.objective = IdChoice(
            "Objective",
            {name: spec.title for name, spec in OBJECTIVES.items()},
            "\n".join(f"{spec.title}: {spec.about}" for spec in OBJECTIVES.values()),
        )
        self.corruption, self.corpus, self.model = CorruptionBar(), CorpusPanel(self), ModelPanel(context)
        self.curves = TrainingCurves(pretraining=True)
        self.curves.status.setText("Press Start, and the curves are drawn as the model learns.")
        self.trainer = Trainer(self, "pretrain", self.curves)
        self.start_button = button(
            "Start", self.start, "Pre-train the model, and save it as a run.", "primary"
        )
        self.draw_button = button("Draw again", self._draw_again, "Choose other tokens, spans and pairs.")
        self.open_button = menu_button(
            "Open on", tip="Another page, where a slider moves through the snapshots."
        )
        self.open_button.setEnabled(False)
        self.objectives, self.shares = ObjectivesView(self, self._preview), SharesView(self, self._preview)
        self.probes = ProbesView(self)
        tip = "Go on from BERT-tiny for a minute, with an NSP head that starts from random weights."
        self.nsp_offer = Strip(button("Learn NSP with BERT-tiny", self._learn_nsp, tip, "primary"))
        self.nsp_offer.hide()
        self.notices.shown_elsewhere = (NspUnlearned,)
        self._lay_out()

        self._estimating = context.slot(self)
        self._estimating.received.connect(self._on_estimate)
        self._estimating.failed.connect(lambda failure: self.model.cost.setText(failure.message))
        self.trainer.job.received.connect(self._on_training)
        self.trainer.job.ended.connect(self._show_run)
        self.trainer.changed.connect(self._refresh_buttons)
        for signal in (
            self.objective.currentIndexChanged,
            self.corruption.changed,
            self.corpus.changed,
            self.model.changed,
            self.tabs.changed,
            context.settings_changed,
        ):
            signal.connect(self._refresh)
        self.corpus.open(Source())

    def _lay_out(self) -> None:
        self.details = Tabs(
            {"probes": ("Probe sentences", self.probes), "corpus": ("Corpus", self.corpus.preview)},
            self.open_button,
        )
        first = Card(row(label("1  Objective", "heading"), self.objective, stretch=self.objective))
        self._side = scrolling(holder(column(first, self.corpus, self.model, None, spacing=6)))
        self._side.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for half in (
            self.curves,
            holder(column(self.nsp_offer, self.details, stretch=self.details, spacing=4)),
        ):
            halves.addWidget(half)
        halves.setSizes([1100, 1000])
        self.training = holder(row(self._side, halves, stretch=halves, spacing=12))
        views = {
            "objectives": ("Objectives", self.objectives),
            "shares": ("Shares", self.shares),
            "train": ("Train", self.training),
        }
        self.tabs = Tabs(views, self.corruption, self.draw_button)
        self._banners = holder(column(self.model.base.banner, self.model.tokenizer.banner, spacing=0))
        self.arrange(
            "Pre-train",
            "Draw the objectives again and again. Then press Start, and watch one learn.",
            [self.trainer, self.start_button],
            column(self._banners, self.tabs, stretch=self.tabs, spacing=0),
            settings=[self._side],
        )

    @property
    def spec(self) -> ObjectiveSpec:
        return list(OBJECTIVES.values())[self.objective.currentIndex()]

    def fields(self) -> Fields:
        bar, model = self.corruption, self.model
        return {
            "objective": self.objective,
            "chosen_percent": bar.rate,
            "masked_percent": bar.masked,
            "random_percent": bar.random,
            "span": bar.span,
            "passage": self.objectives.passage,
            "probe_sentences": self.probes.text,
            "start": model.beginning,
            "checkpoint": model.base,
            "tokenizer": model.tokenizer,
            "unit": model.unit,
            "limit": model.limit,
            **model.shape,
            **model.controls.boxes,
            "corpus": self.corpus.field,
            "tab": self.tabs.field,
        }

    def operation(self) -> Operation:
        return self.request()

    def open_files(self, paths: Sequence[Path]) -> bool:
        self.tabs.open(self.training)
        if any((paths[0] / name).is_file() for name in (RECORD, "config.json")):
            return False
        self.corpus.open(Source(tuple(paths)))
        self.details.open(self.corpus.preview)
        return True

    def open_model(self, folder: Path) -> None:
        self.model.beginning.setCurrentIndex(self.model.beginning.count() - 1)
        self.model.base.choose(str(folder))

    def take_run(self, folder: Path, *, resume: bool) -> None:
        self.notices.clear(self)
        try:
            request = PretrainRequest.of_run(Run.open(folder).record)
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))
            return
        self.tabs.open(self.training)
        self.objective.setCurrentIndex(list(OBJECTIVES).index(request.objective))
        self.corruption.show_corruption(request.corruption)
        self.corpus.validation_share = request.validation_share
        self.corpus.open(request.corpus, request.validation)
        self.model.show_request(request)
        if resume:
            self.trainer.submit(ResumeRequest(folder, self.compute))

    def request(self) -> PretrainRequest:
        applies = self._applying()
        return PretrainRequest(
            self.spec.name,
            self.corpus.source,
            self.corpus.validation,
            corruption=self.corruption.corruption(),
            validation_share=self.corpus.validation_share,
            compute=self.compute,
            **{name: value for name, value in self.model.settings().items() if applies.get(name, True)},
        )

    def _applying(self) -> dict[str, bool]:
        return conditional_options(self.spec.name, self.model.continues, self.model.nsp.isChecked())

    def _preview(self) -> PreviewRequest | str:
        if self.corpus.survey is None:
            return f"This needs a corpus, which is chosen under Train. {self.corpus.summary.text()}"
        return PreviewRequest(
            tuple(self.corpus.survey.opening), self.corruption.corruption(), draw=self._draws
        )

    def _draw_again(self) -> None:
        self._draws += 1
        self._refresh()

    def _refresh(self) -> None:
        trains, bar = self.tabs.current is self.training, self.corruption
        self._side.setFixedWidth(theme().px(310))
        self.draw_button.setVisible(not trains)
        for box, setting in (
            (bar.rate, "rate"),
            (bar.masked, "shares"),
            (bar.random, "shares"),
            (bar.span, "span"),
        ):
            box.setEnabled(not trains or setting in self.spec.settings)
        self.model.base.set_need(self.spec.need)
        self.model.show_only(self._applying())
        for view in (self.objectives, self.shares):
            view.refresh()
        self._refresh_buttons()
        self._estimating.cancel()
        try:
            if self.corpus.survey and trains:
                self._estimating.start(EstimateRequest(self.request(), self.corpus.survey.characters))
        except ClozelabError as error:
            self.model.cost.setText(str(error))

    def _refresh_buttons(self) -> None:
        self.start_button.setText("Add to queue" if self.trainer.job.busy else "Start")
        self.start_button.setEnabled(self.corpus.survey is not None)

    def _on_estimate(self, event: Event) -> None:
        if isinstance(event, PretrainingCost):
            self.model.show_estimate(event)

    def start(self) -> bool:
        if self.corpus.unusable:
            return False
        self.notices.clear(self)
        self.tabs.open(self.training)
        try:
            self.trainer.submit(self.request())
        except ClozelabError as error:
            self.notices.add(self, Failure.of(error))
            return False
        return True

    def _on_training(self, event: Event) -> None:
        if isinstance(event, NspUnlearned):
            self.nsp_offer.say("info", in_window_terms(event.text, event.options))
            self.nsp_offer.show()
        if isinstance(event, RunStarted):
            self.nsp_offer.hide()
            self._run = event.folder
            self.details.open(self.probes)
        if isinstance(event, RunStarted | SnapshotKept):
            self._show_run()

    def _learn_nsp(self) -> None:
        """It starts at once if the model is here. Otherwise its download begins."""
        model = self.model
        self.objective.setCurrentIndex(self.objective.findData("bert"))
        model.beginning.setCurrentIndex(model.beginning.findData("checkpoint"))
        model.base.choose("BERT-tiny")
        for box in (model.nsp, model.new_nsp_head):
            box.setChecked(True)
        model.unit.setCurrentIndex(model.unit.findData("minutes"))
        model.limit.setValue(1)
        if model.base.model:
            self.start()

    def _show_run(self) -> None:
        with suppress(ClozelabError, OSError):  # it may have been deleted meanwhile
            if self._run:
                run = Run.open(self._run)
                self.probes.show_snapshots(run.snapshots)
                self.open_button.setEnabled(run.checkpoint() is not None)
                self.open_button.menu().clear()
                for title in _PAGES[Kind(run.record["model"]["kind"])]:
                    self.open_button.menu().addAction(
                        title, partial(self.context.model_wanted.emit, title, run.folder)
                    )
                self.context.refresh_models()
