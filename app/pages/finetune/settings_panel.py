"""The settings of a training run: the common ones in view, and the rest folded."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox, QWidget

from app.pages.finetune.data_panel import DataPanel
from app.pages.finetune.held_data import HeldData
from app.widgets.cards import Card
from app.widgets.controls import IdChoice, holder, label, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.forms.parts import Folded, form, on_any_change
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.state import Fields
from core.baselines.results import TASKS_WITH_BASELINES
from core.models.sources.catalogue import AUTOMATIC
from core.tasks.spec import TaskSpec
from core.training.recipe import FREEZES, Recipe
from core.training.requests import FinetuneRequest

_PARTS = {
    "all": "everything",
    "above_embeddings": "all but the embeddings",
    "upper_layers": "the upper layers",
    "head": "only the head",
    "lora": "LoRA adapters",
}
_STEPS = {"warmup": 0.05, "weight_decay": 0.01, "clip_norm": 0.5}  # of the arrows
_LOWER, _LORA = FREEZES.index("lower"), len(FREEZES)


class SettingsPanel(Card):
    changed = Signal()

    def __init__(self, page: Page, data: DataPanel, picker: ModelPicker) -> None:
        self._picker, self._task = picker, ""
        self._real_share: float | None = None
        self.validation_share = FinetuneRequest.validation_share
        self.part = IdChoice(
            "Train",
            _PARTS,
            "What is not trained is frozen. LoRA trains thin matrices beside attention's queries and values.",
        )
        self.controls = controls = Controls(Recipe)
        self.prefix, self.rate = controls.line("prefix"), controls.line("learning_rate")
        self.schedule, self.rank = controls.menu("schedule"), controls.whole("lora_rank", 8)
        self.rank.setMinimum(1)
        self.epochs = controls.number("epochs", 1)
        self.numbers: dict[str, QSpinBox | QDoubleSpinBox] = {
            "epochs": self.epochs,
            **{name: controls.whole(name) for name in ("freeze_layers", "batch_size", "accumulation")},
            **{name: controls.number(name, step) for name, step in _STEPS.items()},
            **{
                name: controls.whole(name)
                for name in ("max_steps", "max_length", "stride", "patience", "save_every", "seed")
            },
        }
        self.switches = {
            name: controls.switch(name) for name in ("random_head", "class_weights", "random_start")
        }
        self.validation = HeldData(
            page,
            data,
            "Validation",
            "Examples that are not trained on. They draw the curves and choose the model.",
        )
        self.test = HeldData(
            page, data, "Test", "Examples that choose nothing, and so give the model's score."
        )
        self.outlook = label(role="small", wrap=True)
        self.outlook.setMinimumWidth(1)
        epochs, frozen, *folded = self.numbers.values()
        random_head, *switches = self.switches.values()
        held = self.validation.button, self.test.button
        self._forms = (
            form(epochs, self.part, frozen, self.rank, self.prefix, *held, random_head),
            form(self.rate, self.schedule, *folded, *switches),
        )
        advanced, self._common = Folded(self._forms[1]), holder(self._forms[0])
        self.fold = advanced.button
        heading = row(label("3  Model", "heading"), picker, stretch=picker)
        super().__init__(heading, self.outlook, self._common, advanced)
        self._own_settings: tuple[str, ...] = ()
        self.part.currentIndexChanged.connect(self._show_what_applies)
        on_any_change(self, self.changed.emit)
        self.validation.changed.connect(self._on_validation)
        for signal in (self.fold.toggled, picker.changed, self.test.changed):
            signal.connect(self._show_what_applies)
        for each in (self.validation, self.test):
            each.changed.connect(self.changed)
        self._show_what_applies()

    def fields(self) -> Fields:
        held = self.validation.fields("validation") | self.test.fields("test")
        return {"trained_part": self.part, **self.controls.boxes, **held}

    def suit(self, spec: TaskSpec) -> None:
        self._task, self._own_settings = spec.name, spec.settings
        self._show_what_applies()

    def _applies(self) -> dict[QWidget, bool]:
        return {
            self.numbers["freeze_layers"]: self.part.currentIndex() == _LOWER,
            self.rank: self.part.currentIndex() == _LORA,
            self.prefix: "prefix" in self._own_settings,
            self.numbers["stride"]: "stride" in self._own_settings,
            self.switches["class_weights"]: "class_weights" in self._own_settings,
        }

    def _show_what_applies(self) -> None:
        """Automatic needs no settings, so they are all folded."""
        for control, applies in self._applies().items():
            next(each for each in self._forms if each.indexOf(control) >= 0).setRowVisible(control, applies)
        is_automatic = self._picker.name == AUTOMATIC
        self.outlook.setVisible(is_automatic)
        self._common.setVisible(not is_automatic or self.fold.isChecked())
        share = self.validation_share if self._real_share is None else self._real_share
        folds = is_automatic and self._task in TASKS_WITH_BASELINES
        self.validation.say_otherwise("cross-validation" if folds else f"{share:.0%} held out")
        has_no_test = self.validation.is_given and not folds
        self.test.say_otherwise("cross-validation" if folds else "none" if has_no_test else "half of those")

    def recipe(self) -> Recipe:
        applies, part = self._applies(), self.part.currentIndex()
        values = {
            name: value
            for name, value in self.controls.read().items()
            if applies.get(self.controls.boxes[name], True)
        }
        return Recipe(freeze="none" if part == _LORA else FREEZES[part], **values)

    def show_request(self, request: FinetuneRequest) -> None:
        recipe = request.recipe
        rank = recipe.lora_rank or self.rank.value()
        self.controls.show(recipe)
        self.rank.setValue(rank)
        self.part.setCurrentIndex(_LORA if recipe.lora_rank else FREEZES.index(recipe.freeze))
        self.validation.choose(*request.validation, split=request.validation_split)
        self.test.choose(*request.test, split=request.test_split)
        self.validation_share = request.validation_share
        self._show_what_applies()
        self.changed.emit()

    def show_held_out(self, share: float) -> None:
        """The share that this data really gives."""
        self._real_share = share
        self._show_what_applies()

    def _on_validation(self) -> None:
        self.validation_share = FinetuneRequest.validation_share
        self._real_share = None if self.validation.is_given else self._real_share
        self._show_what_applies()
