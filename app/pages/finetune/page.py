"""The Fine-tune page: train a classifier on labelled texts, and try it."""

import threading
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QTabWidget

from app.engine.context import Context
from app.engine.lanes import Failure, Lane
from app.pages.finetune.data_panel import SAMPLE, DataPanel
from app.pages.finetune.settings_panel import SettingsPanel
from app.pages.finetune.try_it import TryIt
from app.widgets.cards import scrolling
from app.widgets.controls import button, column, holder, row
from app.widgets.model_picker import ModelPicker
from app.widgets.page import Page
from app.widgets.theme import theme
from app.widgets.training_curves import TrainingCurves
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.wording import duration
from core.models.catalogue import Need
from core.models.config import Kind
from core.storage.runs import Run
from core.training.requests import FinetuneRequest, RunStarted, Trained


class FinetunePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._stop = threading.Event()
        self._run_folder: Path | None = None
        self.picker = ModelPicker(context, Need((Kind.ENCODER,)), "distilbert-base-uncased", "BERT-tiny")
        self.data = DataPanel(self.slot(Lane.DOWNLOADS))
        self.settings = SettingsPanel(self.picker)
        self.curves = TrainingCurves()
        self.curves.status.setText("Press Start, and the curves are drawn as the model learns.")
        self.try_it = TryIt(self)
        self.start_button = button("Start", self._start, "Train the model, and save it as a run.", "primary")
        self.stop_button = button(
            "Stop", self._request_stop, "End after this step, and keep the best model so far."
        )
        self.folder_button = button(
            "Show the run's folder", self._show_folder, "It holds the model in the Hugging Face layout."
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(self.data.preview, "Data")
        self.tabs.addTab(self.try_it, "Try it")

        self._side = scrolling(holder(column(self.data, self.settings, self.folder_button, None)))
        self._side.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        results = column()
        results.addWidget(self.curves, 4)
        results.addWidget(self.tabs, 3)
        self.arrange(
            "Fine-tune",
            "Train a classifier on the sample or on your own file, then try it.",
            [self.start_button, self.stop_button],
            row(self._side, results, stretch=results, spacing=12),
        )

        self.job = self.slot(Lane.LONG)
        self.job.received.connect(self._on_event)
        self.job.cancelled.connect(self._on_cancel)
        self.job.failed.connect(lambda: self.curves.conclude("The last run failed."))
        self.job.ended.connect(context.refresh_models)
        for signal in (
            self.job.started,
            self.job.ended,
            self.picker.changed,
            self.data.changed,
            theme().changed,
        ):
            signal.connect(self._refresh)
        for signal in (self.picker.changed, self.data.changed):
            signal.connect(lambda: None if self.job.busy else self.notices.clear(self.job))
        self.data.open(SAMPLE)

    def open_model(self, folder: Path) -> None:
        (self.try_it if self.tabs.currentWidget() is self.try_it else self).picker.choose(str(folder))

    def open_file(self, path: Path) -> bool:
        self.data.open(path)
        self.tabs.setCurrentWidget(self.data.preview)
        return True

    def _refresh(self) -> None:
        busy = self.job.busy
        self.start_button.setEnabled(
            not busy and self.picker.model is not None and self.data.data is not None
        )
        self.stop_button.setEnabled(busy and not self._stop.is_set())
        if not busy:
            self.stop_button.setText("Stop")
        self.folder_button.setVisible(self._run_folder is not None)
        self._side.setFixedWidth(theme().px(310))

    def _start(self) -> None:
        assert self.picker.model
        try:
            recipe = self.settings.recipe()
        except ClozelabError as error:
            self.notices.clear(self.job)
            self.notices.add(self.job, Failure.of(error))
            return
        validation = (self.settings.validation,) if self.settings.validation else ()
        request = FinetuneRequest(
            self.picker.model,
            self.data.path,
            validation,
            columns=self.data.columns,
            recipe=recipe,
            device=self.device,
        )
        self._stop, self._run_folder = threading.Event(), None
        self.curves.status.setText("Preparing…")
        self.job.start(request.run(self._stop))

    def _request_stop(self) -> None:
        if self._run_folder is None:
            self.job.cancel()  # nothing has been learned yet
        self._stop.set()
        self.job.hurry()
        self.stop_button.setText("Stopping…")
        self._refresh()

    def _show_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._run_folder)))

    def _on_event(self, event: Event) -> None:
        self.curves.show_event(event)
        if isinstance(event, RunStarted):
            self._run_folder = event.folder
            self._refresh()
        elif isinstance(event, Trained):
            summary = f"{event.ending.capitalize()} after {event.steps:,} steps in {duration(event.seconds)}."
            for result in event.validation[:1]:
                summary += (
                    f" Saved step {event.best_step:,}: {result.metrics['accuracy']:.1%} right "
                    f"on {result.examples:,} validation examples."
                )
            self.curves.conclude(summary)
            self.try_it.picker.choose(str(event.run))
            self.tabs.setCurrentWidget(self.try_it)

    def _on_cancel(self) -> None:
        saved = self._run_folder is not None and Run.open(self._run_folder).checkpoint() is not None
        self.curves.conclude(
            f"Cancelled. {'The best model so far is kept' if saved else 'Nothing was saved yet'}."
        )
        if saved:
            self.try_it.picker.choose(str(self._run_folder))
