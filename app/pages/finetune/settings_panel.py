"""The settings of a training run: the common ones in view, and the rest folded."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QSpinBox,
    QWidget,
)

from app.pages.finetune.data_panel import ask_for_data
from app.widgets.cards import Card
from app.widgets.controls import (
    IdChoice,
    as_caption,
    check_box,
    empty_menu,
    label,
    line_edit,
    menu_button,
    number,
    shortened,
    whole_number,
)
from app.widgets.forms.choice_menus import fill_choices, split_captions
from app.widgets.forms.parts import Folded, form, learning_rate, on_any_change, optional_number
from app.widgets.state import Fields, Value
from core.data.files.sources import source_name
from core.jobs.errors import MAX_SEED
from core.tasks.spec import TaskSpec
from core.training.recipe import FREEZES, SCHEDULES, Recipe
from core.training.requests import FinetuneRequest

_PARTS = {
    "all": "everything",
    "above_embeddings": "all but the embeddings",
    "upper_layers": "the upper layers",
    "head": "only the head",
    "lora": "LoRA adapters",
}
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
        self.epochs = number(
            "Epochs",
            0,
            1000,
            0,
            "Passes over the data. Automatic is 3, or more for many labels, or a small model on little data.",
            1,
        )
        self.epochs.setSpecialValueText("automatic")
        self.part = IdChoice(
            "Train",
            _PARTS,
            "What is not trained is frozen. LoRA trains thin matrices beside attention's queries and values.",
        )
        self.prefix = line_edit(
            "Prefix", "none", tip="Put before each input, such as “translate English to German:”."
        )
        self.rate = line_edit(
            "Learning rate",
            "automatic",
            tip="The peak step size, such as 5e-5. Automatic suits the model and the data.",
        )
        self.schedule = IdChoice(
            "Decay", {name: name for name in SCHEDULES}, "How the learning rate falls after the warm-up."
        )
        self.rank = whole_number("LoRA rank", 1, 1024, 8, "The width of the adapters: W x + 2 B A x.")
        # By the recipe's field, which is also its stored id. 0 is "not set" if a box has a word for it.
        self.numbers: dict[str, QSpinBox | QDoubleSpinBox] = {
            "epochs": self.epochs,
            "freeze_layers": optional_number(
                "Frozen layers", 1000, "half", "How many of the lowest layers are frozen."
            ),
            "batch_size": whole_number(
                "Batch size", 1, 65_536, Recipe.batch_size, "Examples that are read at once."
            ),
            "accumulation": whole_number(
                "Accumulation", 1, 4096, 1, "Batches in each step: a larger batch without the memory."
            ),
            "warmup": number(
                "Warm-up", 0, 0.9, Recipe.warmup, "The share of the steps in which the learning rate rises."
            ),
            "weight_decay": number(
                "Weight decay", 0, 10, Recipe.weight_decay, "Each step shrinks weights by rate × this.", 0.01
            ),
            "clip_norm": number(
                "Clipping",
                0,
                1000,
                Recipe.clip_norm,
                "A longer gradient is scaled to this norm. 0 is off.",
                0.5,
            ),
            "max_steps": optional_number("Max steps", 10**9, "no limit", "End after this many steps."),
            "max_length": optional_number(
                "Max tokens", 100_000, "automatic", "Longer texts are cut, or divided into windows."
            ),
            "stride": optional_number(
                "Stride", 100_000, "automatic", "How many tokens two windows of a long context share."
            ),
            "patience": optional_number(
                "Stop early", 1000, "never", "End after this many validations without a new best."
            ),
            "save_every": optional_number(
                "Save every", 10**9, "minute", "Steps between saves of the state to resume from."
            ),
            "seed": whole_number(
                "Seed", 0, MAX_SEED, 0, "Fixes the split, the order of examples, dropout and the new head."
            ),
        }
        self.switches = {
            "class_weights": check_box(
                "Weigh rare classes more", "Each class weighs examples ÷ (classes × its examples)."
            ),
            "random_start": check_box("Begin with random weights", "See what pre-training is worth."),
        }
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
            "prefix": self.prefix,
            "learning_rate": self.rate,
            "schedule": self.schedule,
            "lora_rank": self.rank,
            **self.numbers,
            **self.switches,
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
        values: dict[str, object] = {
            name: box.value()
            for name, box in self.numbers.items()
            if applies.get(box, True) and (box.value() or not box.specialValueText())
        }
        values |= {name: box.isChecked() and applies.get(box, True) for name, box in self.switches.items()}
        return Recipe(
            learning_rate=learning_rate(self.rate),
            schedule=self.schedule.currentData(),
            prefix=self.prefix.text() if applies[self.prefix] else "",
            freeze="none" if part == _LORA else FREEZES[part],
            lora_rank=self.rank.value() if part == _LORA else 0,
            **values,  # type: ignore[arg-type]
        )

    def show_request(self, request: FinetuneRequest) -> None:
        recipe = request.recipe
        for name, box in self.numbers.items():
            box.setValue(getattr(recipe, name) or 0)
        for name, switch in self.switches.items():
            switch.setChecked(getattr(recipe, name))
        self.rate.setText(f"{recipe.learning_rate:g}" if recipe.learning_rate else "")
        self.schedule.setCurrentText(recipe.schedule)
        self.prefix.setText(recipe.prefix)
        self.part.setCurrentIndex(_LORA if recipe.lora_rank else FREEZES.index(recipe.freeze))
        self.rank.setValue(recipe.lora_rank or self.rank.value())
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
