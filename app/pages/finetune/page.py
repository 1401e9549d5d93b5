"""The Fine-tune page: train a model for a task on the user's data, and see how it does."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter

from app.engine.context import Context
from app.pages.finetune.baselines import BaselinesView
from app.pages.finetune.checks import ChecksView
from app.pages.finetune.data_panel import DataPanel
from app.pages.finetune.mistakes import MistakesView
from app.pages.finetune.result import NO_MODEL, ResultView
from app.pages.finetune.settings_panel import SettingsPanel
from app.pages.finetune.shrink import ShrinkView
from app.pages.finetune.try_it import TryIt
from app.pages.finetune.using import UseMenu
from app.widgets.cards import scrolling
from app.widgets.controls import button, column, holder, named, row
from app.widgets.forms.data_sources import SAMPLE
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, read_state
from app.widgets.theme import theme
from app.widgets.training.curves import TrainingCurves
from app.widgets.training.trainer import Trainer
from core.audit.results import AUDITED_TASKS
from core.baselines.results import SENTENCE_MODEL
from core.data.catalogue import DataFetched
from core.data.files.sources import Source
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Operation
from core.lanes import Failure, Lane
from core.models.config import Kind
from core.models.sources.catalogue import AUTOMATIC, Need
from core.models.sources.locating import is_model_folder
from core.storage.runs import Run
from core.tasks.requests import EvaluateRequest
from core.training.events import MoreEpochs, Outlook
from core.training.finetuning.settings import Finetuning
from core.training.recipe import Recipe
from core.training.requests import (
    BaselinesRequest,
    CountHeldOutRequest,
    FinetuneRequest,
    OutlookRequest,
    ResumeRequest,
)

_MOST_REVIEWED = 2000  # examples
_BEFORE_START = "Press Start, and the curves are drawn as the model learns."


class FinetunePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.data = DataPanel(self)
        spec = self.data.spec
        self.picker = ModelPicker(context, spec.base_need, AUTOMATIC, "BERT-tiny", automatic=True, widest=170)
        self.trained = ModelPicker(context, spec.trained_need, unset="Trained model", widest=120)
        self.trained.setAccessibleName("Trained model")
        self.settings, self.curves = SettingsPanel(self, self.data, self.picker), TrainingCurves()
        self.trainer = Trainer(self, "finetune", self.curves)
        self.start_button = button("Start", self.start, "Train the model, and save it as a run.", "primary")
        self.checks = ChecksView(self, self.data, self._request_or_why)
        self.mistakes, self.try_it = MistakesView(self, self._review), TryIt(self, self.trained)
        self.sentences = ModelPicker(context, Need((Kind.ENCODER,)), SENTENCE_MODEL)
        self.sentences.setAccessibleName("Sentence model")
        tip = "Look for suspect labels, near-duplicates and leaks, on the Explore page."
        self.audit_button, preview = button("Audit", self._audit, tip), self.data.preview
        tools = row(preview, self.audit_button, stretch=preview)
        self.data_tab = holder(column(tools, preview.table, stretch=preview.table, spacing=4))
        self.baselines = BaselinesView(self, self._split)
        self.result = ResultView(self, self.trained)
        self.shrink = ShrinkView(self, self.trained, lambda: self._settings(""), self.trainer.submit)
        self.use = UseMenu(self, self.data, self.trained, self.sentences, self._prefix)
        self.longer_button = button("", self._train_longer, "Run it again, for twice as long.")
        self.longer_button.hide()
        self._advice: MoreEpochs | None = None
        self._counted: object = None
        self._planned: object = None
        self._keeps_curves = False  # from a run's start until the user opens another tab
        views = {
            "data": ("Data", self.data_tab),
            "checks": ("Checks", self.checks),
            "baselines": ("Baselines", self.baselines),
            "result": ("Result", self.result),
            "mistakes": ("Mistakes", self.mistakes),
            "try_it": ("Try it", self.try_it),
            "shrink": ("Shrink", self.shrink),
        }
        self._live = (self.checks, self.baselines, self.result, self.mistakes, self.shrink)
        self._vectors = holder(
            row(named(self.sentences), self.sentences.banner, None, stretch=self.sentences.banner)
        )
        shared = holder(column(self.trained.banner, self._vectors, spacing=4))
        self.tabs = Tabs(views, self.trained, self.use.button, shared=shared)
        self._side = scrolling(holder(column(self.data, self.settings, None)))
        self._side.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for half in (self.curves, self.tabs):
            halves.addWidget(half)
        halves.setSizes([1000, 1000])
        self.arrange(
            "Fine-tune",
            "Press Start, and the best model for the sample or your own file is found.",
            [self.trainer, self.longer_button, self.start_button],
            row(self._side, halves, stretch=halves, spacing=12),
            picker=self.picker,
            settings=[self._side],
        )

        self._counting, self._planning = self.slot(Lane.DOWNLOADS), context.slot(self, Lane.INTERACTIVE)
        self._planning.received.connect(self._on_outlook)
        self._planning.failed.connect(lambda failure: self.settings.outlook.setText(failure.message))
        self.tabs.changed.connect(self._on_tab)
        context.models_changed.connect(self._refresh)
        self._counting.received.connect(lambda event: self.settings.show_held_out(event.share))
        self.trainer.job.received.connect(self._on_training)
        self.trainer.job.started.connect(self._make_room_for_curves)
        self.trainer.model_kept.connect(self._on_model_kept)
        self.data.task_changed.connect(self._on_task)
        self.data.opened.connect(self._on_opened)
        self.data.changed.connect(self._forget_results)
        for signal in (self.picker.changed, self.data.changed):
            signal.connect(lambda: None if self.trainer.job.busy else self.notices.clear(self.trainer.job))
        for signal in (
            self.trainer.changed,
            self.picker.changed,
            self.trained.changed,
            self.data.changed,
            self.settings.changed,
            self.sentences.changed,
            self.tabs.changed,
            theme().changed,
        ):
            signal.connect(self._refresh)
        for signal in (self.picker.changed, self.data.changed):
            signal.connect(self.longer_button.hide)  # its advice is about another model or file
        self._on_task()
        self.data.open(SAMPLE)

    def fields(self) -> Fields:
        own: Fields = {
            "trained_model": self.trained,
            "try_text": self.try_it.text,
            "try_pair": self.try_it.pair,
            "sentence_model": self.sentences,
            "shots": self.baselines.shots,
            "student": self.shrink.student,
            "errors_view": self.mistakes.view,
            "tab": self.tabs.field,
        }
        return self.data.fields() | self.model_fields() | self.settings.fields() | own

    def operation(self) -> Operation:
        if self.tabs.current is self.shrink and isinstance(sizes := self.shrink.request(), Operation):
            return sizes
        if self.data.unusable:
            raise ClozelabError("Open data that can be used first.")
        if not self._needs_vectors:
            return self._request()
        split = vars(self._untested(self.sentences.name))
        return BaselinesRequest(**split, shots=self.baselines.shots.value() or None)

    def model_in_use(self) -> str | None:
        return None if self.picker.model == AUTOMATIC else self.picker.model

    def _audit(self) -> None:
        held = self.settings.validation if self.settings.validation.is_given else self.settings.test
        state = read_state(self.data.fields() | held.fields("validation"))
        self.context.state_sent.emit("explore", state | {"model": self.sentences.name, "tab": "suspects"})

    @property
    def _needs_trained(self) -> bool:
        return self.tabs.current in (self.result, self.mistakes, self.try_it, self.shrink)

    @property
    def _needs_vectors(self) -> bool:
        return self.tabs.current is self.baselines

    def open_model(self, folder: Path) -> None:
        if not is_model_folder(folder) and any(path.is_dir() for path in folder.iterdir()):
            self.open_file(folder)  # a folder for each class
            return
        (self.trained if self._needs_trained else self.picker).choose(str(folder))

    def open_files(self, paths: Sequence[Path]) -> bool:
        return len(paths) > 1 and all(path.is_file() for path in paths) and self.open_file(tuple(paths))

    def open_file(self, path: Source) -> bool:
        self.data.open(path)
        self.tabs.open(self.data_tab)
        return True

    def take_run(self, folder: Path, *, resume: bool) -> None:
        """Show a run's settings, to go on with it or to run it again with changes."""
        self.notices.clear(self)
        try:
            record = Run.open(folder).record
            request = None if "teacher" in record else FinetuneRequest.of_run(record)
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))
            return
        self.data.set_task(record["task"])
        if request:
            self.data.open(request.source, request.reading)
            self.picker.propose(request.model)
            self.settings.show_request(request)
        if resume:
            self.trainer.submit(ResumeRequest(folder, self.compute))

    def _on_task(self) -> None:
        spec = self.data.spec
        self.picker.set_need(spec.base_need, AUTOMATIC)
        self.trained.set_need(spec.trained_need)
        self.trained.propose("")
        self.settings.suit(spec)
        self.try_it.suit(spec)

    def _on_opened(self, fetched: DataFetched | None) -> None:
        """Held-out files, a prefix and the curves belong to the data that they came with."""
        settings, second = self.settings, [fetched.validation] if fetched and fetched.validation else []
        is_automatic = self.picker.name == AUTOMATIC  # it finds its own validation examples
        settings.validation.choose(*second * (not is_automatic))
        settings.test.choose(*second * is_automatic)
        if fetched:
            settings.prefix.setText(fetched.prefix)
        if not (self.trainer.job.busy or self.trainer.is_paused):
            self.curves.clear(_BEFORE_START)

    def _request(self) -> FinetuneRequest:
        settings = replace(self._settings(self.chosen_model()), recipe=self.settings.recipe())
        return FinetuneRequest(**vars(settings))

    def _settings(self, model: str) -> Finetuning:
        """Only what decides how the data is read and split, so that other settings start no new job."""
        data, settings = self.data, self.settings
        recipe = Recipe(seed=int(settings.numbers["seed"].value()))
        return Finetuning(
            model,
            data.path,
            settings.validation.files,
            settings.validation_share,
            data.reading,
            recipe,
            compute=self.compute,
            task=data.spec.name,
            more_train=data.more,
            validation_split=settings.validation.split,
            test=settings.test.files,
            test_split=settings.test.split,
        )

    def _untested(self, model: str) -> Finetuning:
        return replace(self._settings(model), test=(), test_split=None)

    def _split(self) -> Finetuning | str:
        return (
            "Open labelled data first."
            if self.data.data is None
            else self._untested(self.sentences.model or "")
        )

    def _request_or_why(self) -> FinetuneRequest | str:
        if self.data.data is None or self.picker.model is None:
            return "The checks need data and a model."
        try:
            return self._request()
        except ClozelabError as error:
            return str(error)

    def _review(self) -> EvaluateRequest | str:
        if self.trained.model is None:
            return NO_MODEL
        if self.data.data is None:
            return "Open labelled data to score the model on."
        split = self._settings("")
        return EvaluateRequest(
            self.trained.model,
            split.test or next(iter(split.validation), split.source),
            replace(split.reading, split=split.test_split)
            if split.test
            else split.reading_for(validation=bool(split.validation)),
            self.compute,
            self.data.spec.name,
            self._prefix(),
            most=_MOST_REVIEWED,
            unseen_only=True,
            borrowed=True,
        )

    def _prefix(self) -> str | None:
        return self.settings.prefix.text() or None if "prefix" in self.data.spec.settings else None

    def _refresh(self) -> None:
        self.start_button.setText("Add to queue" if self.trainer.job.busy else "Start")
        self.start_button.setEnabled(self.picker.model is not None and self.data.data is not None)
        self.audit_button.setVisible(self.data.spec.name in AUDITED_TASKS and self.data.data is not None)
        self._vectors.setVisible(self._needs_vectors)
        # These views need the room, and the curves are of little use beside them.
        is_roomy = self._needs_vectors or self.tabs.current is self.mistakes
        self.curves.setVisible(self.trainer.job.busy or self._keeps_curves or not is_roomy)
        for each in (self.trained, self.use.button):
            each.setVisible(self._needs_trained)
        self._count_held_out()
        self._look_ahead()
        self._side.setFixedWidth(theme().px(310))
        for view in self._live:
            view.refresh()

    def _forget_results(self) -> None:
        """The file may have been edited, and a view that is out of sight would still ask the same."""
        for view in self._live:
            view.asked = None

    def _count_held_out(self) -> None:
        data, split = self.data.data, self._settings("")
        if (wanted := (data, split.validation, split.validation_share, split.recipe.seed)) != self._counted:
            self._counted = wanted
            self._counting.cancel()
            if data and not split.validation:
                self._counting.start(CountHeldOutRequest(data, split.task, *wanted[2:]))

    def _look_ahead(self) -> None:
        """What Automatic will download, and how long it will take."""
        wanted = self._request_or_why() if self.picker.name == AUTOMATIC and self.isVisible() else ""
        if (planned := (wanted, self.data.data, self.context.models.on_disk)) != self._planned:
            self._planned = planned
            self._planning.cancel()
            self.settings.outlook.setText("Automatic compares some models, and keeps the best.")
            if not isinstance(wanted, str):
                self._planning.start(OutlookRequest(wanted))

    def _on_outlook(self, event: Event) -> None:
        if isinstance(event, Outlook):
            self.settings.outlook.setText(event.sentence)

    def showEvent(self, event: QShowEvent) -> None:
        self._look_ahead()

    def _on_tab(self) -> None:
        self._keeps_curves = self.trainer.job.busy

    def _make_room_for_curves(self) -> None:
        self._keeps_curves = True
        self.longer_button.hide()
        self.curves.show()

    def start(self) -> bool:
        if self.data.unusable:
            return False
        self.notices.clear(self)
        try:
            self.trainer.submit(self._request())
        except ClozelabError as error:
            self.notices.add(self, Failure.of(error))
            return False
        return True

    def _on_model_kept(self, run: Run) -> None:
        if "teacher" in run.record and self.trained.model:
            self.shrink.run_again()  # the student joins its teacher's table
        elif run.record["task"] == self.data.spec.name:
            self.trained.choose("")  # a resumed run has the same name and another model
            self.trained.choose(str(run.folder))
            if not (self._needs_trained or self._needs_vectors):
                self.tabs.open(self.result)

    def _on_training(self, event: Event) -> None:
        if isinstance(event, MoreEpochs):
            self._advice = event
            self.longer_button.setText(f"Train for {event.epochs:,} epochs")
            self.longer_button.show()

    def _train_longer(self) -> None:
        """The run starts again, since at its end the learning rate has fallen to zero."""
        assert self._advice
        try:
            before = FinetuneRequest.of_run(Run.open(self._advice.run).record)
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))
            return
        recipe = replace(before.recipe, epochs=self._advice.epochs, max_steps=None)
        self.settings.epochs.setValue(self._advice.epochs)
        self.trainer.submit(replace(before, recipe=recipe, compute=self.compute))
