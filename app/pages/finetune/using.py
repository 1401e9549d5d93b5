"""The menu of what can be done with a trained model: predict a file, export it, or open it on Decoding."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from app.pages.finetune.data_panel import DataPanel, ask_for_data
from app.widgets.controls import empty_menu, menu_button
from app.widgets.forms.choice_menus import fill_choices
from app.widgets.forms.exporting import add_exports, ask_for_export
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.page import Page
from core.data.files.writing import TABLE_FILES
from core.data.options import ReadOptions
from core.decoding.strategies import Strategy
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice
from core.jobs.wording import counted
from core.lanes import Lane
from core.models.config import Head
from core.models.sources.locating import locate, record_of_run
from core.tasks.requests import PredictRequest
from core.tasks.results import Predicted

_LABELLING = ("classification", "multilabel")


class UseMenu:
    def __init__(
        self,
        page: Page,
        data: DataPanel,
        trained: ModelPicker,
        sentences: ModelPicker,
        prefix: Callable[[], str | None],
    ) -> None:
        self._page = page
        self._data = data
        self._trained = trained
        self._sentences = sentences
        self._prefix = prefix
        self._top, self._guard = 1, True
        self.button = menu_button("Use", tip="Predict a file with the trained model, or export it.")
        self.button.menu().aboutToShow.connect(self._fill)
        self._predicting, self._exporting = page.slot(Lane.LONG), page.slot(Lane.LONG)
        self._predicting.received.connect(self._on_predicted)

    def _fill(self) -> None:
        menu, spec, model = self.button.menu(), self._data.spec, self._trained.model or ""
        empty_menu(menu)
        menu.addAction("Predict a file…", self._predict).setEnabled(bool(model))
        if spec.name in _LABELLING:
            tops = {1: "The best", 3: "The top 3", 5: "The top 5"}
            fill_choices(menu.addMenu("Labels to write"), tops, self._top, partial(setattr, self, "_top"))
        guards = {True: "Put an apostrophe before them", False: "Keep them as they are"}
        fill_choices(
            menu.addMenu("Escape spreadsheet formulas"), guards, self._guard, partial(setattr, self, "_guard")
        )
        menu.addSeparator()
        if spec.head is Head.VOCABULARY and spec.name != "mlm":
            menu.addAction("Open on Decoding, beside its base", self._compare).setEnabled(bool(model))
        add_exports(menu, self._page, model, self._exporting.start, has_onnx=spec.head is not Head.VOCABULARY)
        action = menu.addAction("Export the sentence model to ONNX…", self._export_sentences)
        action.setEnabled(bool(self._sentences.model))

    def _predict(self) -> None:
        page, spec, reading = self._page, self._data.spec, self._data.reading
        source = ask_for_data(page, "The file to predict for")
        if not (source and self._trained.model):
            return
        suggested = source.with_name(f"{source.name.partition('.')[0]}-predictions.csv")
        if out := ask_where_to_save(page, "Save the predictions", str(suggested), TABLE_FILES):
            request = PredictRequest(
                self._trained.model,
                source,
                ReadOptions(reading.text, reading.pair, encoding=reading.encoding),
                page.compute,
                spec.name,
                self._prefix(),
                borrowed=True,
                out=out,
                top=self._top if spec.name in _LABELLING else 1,
                formula_guard=self._guard,
            )
            self._predicting.start(request)

    def _on_predicted(self, event: Event) -> None:
        if isinstance(event, Predicted):
            said = f"Wrote {counted(event.examples, 'prediction')} to {event.out}."
            self._page.notices.add(self._predicting, Notice(said, False))

    def _export_sentences(self) -> None:
        if request := ask_for_export(self._page, str(self._sentences.model), "onnx"):
            self._exporting.start(request)

    def _compare(self) -> None:
        model, columns, data = str(self._trained.model), [Strategy()], self._data.data
        with suppress(ClozelabError, OSError, KeyError):  # a model from elsewhere has no known base
            columns.append(replace(columns[0], model=record_of_run(locate(model))["request"]["model"]))
        state = {"model": model, "snapshot": None, "columns": list(map(str, columns)), "chat": True}
        if data and self._data.spec.form.label_is_text:
            state["prompt"] = data.examples[0].text
        self._page.context.state_sent.emit("decoding", state)
