"""The settings of a training run: the common ones in view, and the rest folded."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox, QWidget

from app.pages.finetune.data_panel import ask_for_data
from app.widgets.cards import Card
from app.widgets.controls import IdChoice, as_caption, empty_menu, label, menu_button, shortened
from app.widgets.forms.choice_menus import fill_choices, split_captions
from app.widgets.forms.parts import Folded, form, on_any_change
from app.widgets.option_controls import Controls
from app.widgets.state import Fields, Value
from core.data.files.sources import source_name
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

    def __init__(self, picker: QWidget, splits: Callable[[], Mapping[str, int]]) -> None:
        """`splits` gives those of the file that validation would read."""
        self._splits = splits
        self.validation: tuple[Path, ...] = ()
        self.validation_split: str | None = None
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
        self.switches = {name: controls.switch(name) for name in ("class_weights", "random_start")}
        self.validation_button = menu_button(
            "",
            (),
            "Examples that are not trained on. They draw the validation curves and pick the best checkpoint.",
        )
        self.validation_button.setAccessibleName("Validation")
        self.validation_button.menu().aboutToShow.connect(self._fill_validation_menu)
        epochs, frozen, *folded = self.numbers.values()
        self._forms = (
            form(epochs, self.part, frozen, self.rank, self.prefix, self.validation_button),
            form(self.rate, self.schedule, *folded, *self.switches.values()),
        )
        advanced = Folded(self._forms[1])
        self.fold = advanced.button
        super().__init__(label("3  Model and training", "heading"), picker, self._forms[0], advanced)
        self._own_settings: tuple[str, ...] = ()
        self.part.currentIndexChanged.connect(self._show_what_applies)
        on_any_change(self, self.changed.emit)
        self.set_validation()

    def fields(self) -> Fields:
        files = Value(
            lambda: list(map(str, self.validation)), lambda names: self.set_validation(*map(Path, names))
        )
        return {
            "trained_part": self.part,
            **self.controls.boxes,
            "validation": files,
            "validation_split": Value(lambda: self.validation_split, self._set_split),
        }

    def suit(self, spec: TaskSpec) -> None:
        self._own_settings = spec.settings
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
        for control, applies in self._applies().items():
            next(each for each in self._forms if each.indexOf(control) >= 0).setRowVisible(control, applies)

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
        self.validation_share = request.validation_share
        self.set_validation(*request.validation, split=request.validation_split)

    def set_validation(self, *paths: Path, split: str | None = None) -> None:
        if paths or self.validation:
            self._real_share = None
        self.validation, self.validation_split = paths, split
        name = (
            shortened(self, f"split “{split}”" if split else ", ".join(map(source_name, paths)), 130)
            or f"{self.validation_share if self._real_share is None else self._real_share:.0%} held out"
        )
        self.validation_button.setText(as_caption(name))
        self.changed.emit()

    def show_held_out(self, share: float) -> None:
        """The share that this data really gives."""
        if not (self.validation or self.validation_split):
            self._real_share = share
            self.validation_button.setText(f"{share:.0%} held out")

    def _fill_validation_menu(self) -> None:
        menu = self.validation_button.menu()
        empty_menu(menu)
        menu.addAction("Hold out a part", self._hold_out)
        menu.addAction("A separate file…", self._ask_for_validation)
        if splits := split_captions(self._splits()):
            fill_choices(
                menu.addMenu("A split"), {None: "None"} | splits, self.validation_split, self._set_split
            )

    def _set_split(self, split: str | None) -> None:
        self.set_validation(*self.validation, split=split and str(split))

    def _hold_out(self) -> None:
        self.validation_share = FinetuneRequest.validation_share
        self.set_validation()

    def _ask_for_validation(self) -> None:
        if path := ask_for_data(self, "Validation data"):
            self.set_validation(path)
