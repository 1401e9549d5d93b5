"""The Fine-tune page: train a model for a task on the user's data, and see how it does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

from app.engine.context import Context
from app.engine.lanes import Failure, Lane
from app.pages.finetune.baselines import BaselinesView
from app.pages.finetune.checks import ChecksView
from app.pages.finetune.data_panel import SAMPLE, DataPanel
from app.pages.finetune.data_tab import DataTab
from app.pages.finetune.mistakes import MistakesView
from app.pages.finetune.settings_panel import SettingsPanel
from app.pages.finetune.try_it import TryIt
from app.pages.finetune.using import UseMenu
from app.widgets.cards import scrolling
from app.widgets.controls import button, column, holder, named, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields
from app.widgets.theme import theme
from app.widgets.training.curves import TrainingCurves
from app.widgets.training.trainer import Trainer
from core.audit.requests import AuditRequest
from core.baselines.results import SENTENCE_MODEL
from core.data.catalogue import DataFetched
from core.data.files.named_splits import SplitsFound
from core.data.files.sources import Source
from core.data.reading import FindSplitsRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Operation
from core.models.config import Kind
from core.models.sources.catalogue import Need
from core.models.sources.locating import is_model_folder
from core.storage.runs import Run
from core.tasks.requests import EvaluateRequest
from core.training.events import MoreEpochs
from core.training.finetuning.settings import Finetuning
from core.training.recipe import Recipe
from core.training.requests import BaselinesRequest, CountHeldOutRequest, FinetuneRequest, ResumeRequest

_MOST_REVIEWED = 2000  # examples


class FinetunePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.data = DataPanel(self)
        spec = self.data.spec
        self.picker = ModelPicker(context, spec.base_need, spec.model, "BERT-tiny")
        self.trained = ModelPicker(context, spec.trained_need, unset="Choose a trained model")
        self.trained.setAccessibleName("Trained model")
        self.settings, self.curves = SettingsPanel(self.picker, self._validation_splits), TrainingCurves()
        self.curves.status.setText("Press Start, and the curves are drawn as the model learns.")
        self.trainer = Trainer(self, "finetune", self.curves)
        self.start_button = button("Start", self.start, "Train the model, and save it as a run.", "primary")
        self.checks = ChecksView(self, self.data, self._request_or_why)
        self.mistakes, self.try_it = MistakesView(self, self._review), TryIt(self, self.trained)
        self.sentences = ModelPicker(context, Need((Kind.ENCODER,)), SENTENCE_MODEL)
        self.sentences.setAccessibleName("Sentence model")
        self.data_tab = DataTab(self, self.data.preview, self._split)
        self.baselines = BaselinesView(self, self._split, self.trained)
        self.use = UseMenu(self, self.data, self.trained, self.sentences, self._prefix)
        self.longer_button = button("", self._train_longer, "Run it again, for twice as long.")
        self.longer_button.hide()
        self._advice: MoreEpochs | None = None
        self._counted: object = None
        self._looked_in: tuple[Path, ...] = ()
        self._other_splits: Mapping[str, int] = {}
        views = {
            "data": ("Data", self.data_tab),
            "checks": ("Checks", self.checks),
            "baselines": ("Baselines", self.baselines),
            "mistakes": ("Mistakes", self.mistakes),
            "try_it": ("Try it", self.try_it),
        }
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
        halves.setSizes([900, 1100])
        self.arrange(
            "Fine-tune",
            "Train on the sample or on your own file, then look at its mistakes.",
            [self.trainer, self.longer_button, self.start_button],
            row(self._side, halves, stretch=halves, spacing=12),
            picker=self.picker,
            settings=[self._side],
        )

        self._counting, self._looking = self.slot(Lane.DOWNLOADS), self.slot(Lane.DOWNLOADS)
        self._looking.received.connect(self._on_splits)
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
            self.data_tab.changed,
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
            "data_view": self.data_tab.part,
            "errors_view": self.mistakes.view,
            "tab": self.tabs.field,
        }
        return self.data.fields() | self.model_fields() | self.settings.fields() | own

    def operation(self) -> Operation:
        if self.data.unusable:
            raise ClozelabError("Open data that can be used first.")
        if not self._needs_vectors:
            return self._request()
        split = vars(self._settings(self.sentences.name))
        if self.tabs.current is self.baselines:
            return BaselinesRequest(
                **split, shots=self.baselines.shots.value() or None, trained=self.trained.model or ""
            )
        return AuditRequest(**split, map=self.data_tab.part.currentData() == "map")

    @property
    def _needs_vectors(self) -> bool:
        return self.tabs.current is self.baselines or (
            self.tabs.current is self.data_tab and self.data_tab.audits
        )

    def open_model(self, folder: Path) -> None:
        if not is_model_folder(folder) and any(path.is_dir() for path in folder.iterdir()):
            self.open_file(folder)  # a folder for each class
            return
        (self.trained if self.tabs.current in (self.try_it, self.mistakes) else self.picker).choose(
            str(folder)
        )

    def open_files(self, paths: Sequence[Path]) -> bool:
        return len(paths) > 1 and all(path.is_file() for path in paths) and self.open_file(tuple(paths))

    def open_file(self, path: Source) -> bool:
        self.data.open(path)
        self.data_tab.part.setCurrentIndex(0)
        self.tabs.open(self.data_tab)
        return True

    def take_run(self, folder: Path, *, resume: bool) -> None:
        """Show a run's settings, to go on with it or to run it again with changes."""
        self.notices.clear(self)
        try:
            request = FinetuneRequest.of_run(Run.open(folder).record)
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))
            return
        self.data.set_task(request.task)
        self.data.open(request.source, request.reading)
        self.picker.propose(request.model)
        self.settings.show_request(request)
        if resume:
            self.trainer.submit(ResumeRequest(folder, self.compute))

    def _on_task(self) -> None:
        spec = self.data.spec
        self.picker.set_need(spec.base_need, spec.model)
        self.trained.set_need(spec.trained_need)
        self.trained.propose("")
        self.settings.suit(spec)
        self.try_it.suit(spec)

    def _on_opened(self, fetched: DataFetched | None) -> None:
        """A validation file and a prefix belong to the data that they came with."""
        self.settings.set_validation(*([fetched.validation] if fetched and fetched.validation else []))
        if fetched:
            self.settings.prefix.setText(fetched.prefix)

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
            settings.validation,
            settings.validation_share,
            data.reading,
            recipe,
            compute=self.compute,
            task=data.spec.name,
            more_train=data.more,
            validation_split=settings.validation_split,
        )

    def _validation_splits(self) -> Mapping[str, int]:
        return self._other_splits if self.settings.validation else self.data.splits

    def _look_for_splits(self) -> None:
        """In a separate validation file, so that one of them can be chosen."""
        if (files := self.settings.validation[:1]) != self._looked_in:
            self._looked_in, self._other_splits = files, {}
            self._looking.cancel()
            if files:
                self._looking.start(FindSplitsRequest(files[0], self.data.reading.encoding))

    def _on_splits(self, event: Event) -> None:
        if isinstance(event, SplitsFound):
            self._other_splits = event.sizes

    def _split(self) -> Finetuning | str:
        return (
            "Open labelled data first."
            if self.data.data is None
            else self._settings(self.sentences.model or "")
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
            return "Train a model, or choose a trained one beside the tabs."
        if self.data.data is None:
            return "Open labelled data to score the model on."
        split = self._settings("")
        return EvaluateRequest(
            self.trained.model,
            next(iter(split.validation), split.source),
            split.reading_for(validation=bool(split.validation)),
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
        self._vectors.setVisible(self._needs_vectors)
        # These views need the room, and the curves are of little use beside them.
        is_roomy = self._needs_vectors or self.tabs.current is self.mistakes
        self.curves.setVisible(self.trainer.job.busy or not is_roomy)
        self._count_held_out()
        self._look_for_splits()
        self._side.setFixedWidth(theme().px(310))
        for view in (self.checks, self.baselines, self.data_tab.audit, self.mistakes):
            view.refresh()

    def _forget_results(self) -> None:
        """The file may have been edited, and a view that is out of sight would still ask the same."""
        for view in (self.checks, self.baselines, self.data_tab.audit, self.mistakes):
            view.asked = None

    def _count_held_out(self) -> None:
        data, split = self.data.data, self._settings("")
        if (wanted := (data, split.validation, split.validation_share, split.recipe.seed)) != self._counted:
            self._counted = wanted
            self._counting.cancel()
            if data and not split.validation:
                self._counting.start(CountHeldOutRequest(data, split.task, *wanted[2:]))

    def _make_room_for_curves(self) -> None:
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
        if run.record["task"] == self.data.spec.name:
            self.trained.choose("")  # a resumed run has the same name and another model
            self.trained.choose(str(run.folder))
            if self.tabs.current is not self.mistakes and not self._needs_vectors:
                self.tabs.open(self.try_it)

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
