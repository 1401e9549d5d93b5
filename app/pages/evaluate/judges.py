"""Choosing the model-based metrics, and the model behind each."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.widgets.controls import check_box, column, holder, row, whole_number
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, METRICS, Judges
from core.models.config import Head, Kind
from core.models.sources.catalogue import Need

_NEEDS = {
    "bertscore": Need((Kind.ENCODER,)),
    "similarity": Need((Kind.ENCODER,)),
    "perplexity": Need((Kind.DECODER, Kind.ENCODER), Head.VOCABULARY),
}


class JudgesBar(QWidget):
    """A metric starts ticked if its model is already on this computer."""

    changed = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page
        self.boxes = {name: check_box(METRICS[name].title, METRICS[name].about) for name in DEFAULT_JUDGES}
        self.pickers = {
            name: ModelPicker(page.context, _NEEDS[name], model, widest=150)
            for name, model in DEFAULT_JUDGES.items()
        }
        self.layer = whole_number(
            "Layer", -1, 96, -1, "The layer whose vectors BERTScore compares. 0 is the embeddings."
        )
        self.layer.setSpecialValueText("usual layer")
        self.layer.setPrefix("layer ")
        self.given_input = check_box("after the input", "Let the model read each input before its output.")
        self._banners = {name: holder(row(picker.banner)) for name, picker in self.pickers.items()}
        groups = []
        extras: tuple[list[QWidget], ...] = ([self.layer], [], [self.given_input])
        for (name, box), extra in zip(self.boxes.items(), extras, strict=True):
            self.pickers[name].setAccessibleName(f"Model for {box.text()}")
            self.pickers[name].chosen.connect(lambda _, box=box: box.setChecked(True))
            groups.append(row(box, self.pickers[name], *extra, spacing=4))
        self.setLayout(column(row(*groups, None, spacing=14), *self._banners.values(), spacing=4))
        for signal in (
            *(box.toggled for box in (*self.boxes.values(), self.given_input)),
            *(picker.changed for picker in self.pickers.values()),
            self.layer.valueChanged,
            page.context.settings_changed,
        ):
            signal.connect(self._refresh)
        self._proposed = False
        page.context.models_changed.connect(self._tick_those_on_disk)
        self._tick_those_on_disk()

    def fields(self) -> Fields:
        """A `metrics` of None means those whose models are on disk."""

        def tick(names: list[str] | None) -> None:
            self._proposed = names is not None
            for name, box in self.boxes.items():
                box.setChecked(name in (names or ()))
            self._tick_those_on_disk()

        def ticked() -> list[str] | None:
            return [name for name, box in self.boxes.items() if box.isChecked()] if self._proposed else None

        return {
            **{f"{name}_model": picker for name, picker in self.pickers.items()},
            "bertscore_layer": self.layer,
            "given_input": self.given_input,
            "metrics": Value(ticked, tick),
        }

    def chosen(self) -> Judges:
        models = {
            name: (self.pickers[name].model or "") * box.isChecked() for name, box in self.boxes.items()
        }
        return Judges(
            layer=self.layer.value() if self.layer.value() >= 0 else None,
            given_input=self.given_input.isChecked(),
            compute=self._page.compute,
            **models,
        )

    def _tick_those_on_disk(self) -> None:
        if self._page.context.models_known and not self._proposed:
            self._proposed = True
            for name, box in self.boxes.items():
                box.setChecked(self.pickers[name].model is not None)
        self._refresh()

    def _refresh(self) -> None:
        for name, box in self.boxes.items():
            self._banners[name].setVisible(box.isChecked() and self.pickers[name].model is None)
        self.layer.setEnabled(self.boxes["bertscore"].isChecked())
        self.given_input.setEnabled(self.boxes["perplexity"].isChecked())
        self.changed.emit()
