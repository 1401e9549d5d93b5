"""A button that chooses examples to keep out of training: a file, or a split of one."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.pages.finetune.data_panel import DataPanel, ask_for_data
from app.widgets.controls import as_caption, empty_menu, menu_button, shortened
from app.widgets.forms.choice_menus import fill_choices, split_captions
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.data.files.named_splits import SplitsFound
from core.data.files.sources import source_name
from core.data.reading import FindSplitsRequest
from core.jobs.events import Event
from core.lanes import Lane


class HeldData(QObject):
    changed = Signal()

    def __init__(self, page: Page, data: DataPanel, name: str, tip: str) -> None:
        super().__init__(page)
        self._page, self._data, self._name, self._otherwise = page, data, name, ""
        self.files: tuple[Path, ...] = ()
        self.split: str | None = None
        self._own_splits: Mapping[str, int] = {}
        self.button = menu_button("", (), tip)
        self.button.setAccessibleName(name)
        self.button.menu().aboutToShow.connect(self._fill_menu)
        self._looking = page.slot(Lane.DOWNLOADS)
        self._looking.received.connect(self._on_splits)

    @property
    def is_given(self) -> bool:
        return bool(self.files or self.split)

    def fields(self, key: str) -> Fields:
        return {
            key: Value(lambda: list(map(str, self.files)), lambda names: self.choose(*map(Path, names))),
            f"{key}_split": Value(lambda: self.split, self._set_split),
        }

    def choose(self, *files: Path, split: str | None = None) -> None:
        if files[:1] != self.files[:1]:
            self._own_splits = {}
            self._looking.cancel()
            if files:
                self._looking.start(FindSplitsRequest(files[0], self._data.reading.encoding))
        self.files, self.split = files, split
        self.say_otherwise(self._otherwise)
        self.changed.emit()

    def say_otherwise(self, text: str) -> None:
        """What the button says while nothing is given."""
        self._otherwise = text
        given = f"split “{self.split}”" if self.split else ", ".join(map(source_name, self.files))
        self.button.setText(as_caption(shortened(self.button, given, 130) or text))

    def _on_splits(self, event: Event) -> None:
        if isinstance(event, SplitsFound):
            self._own_splits = event.sizes

    def _fill_menu(self) -> None:
        menu = self.button.menu()
        empty_menu(menu)
        menu.addAction("Hold out a part", lambda: self.choose())
        menu.addAction("A separate file…", self._ask_for_file)
        if splits := split_captions(self._own_splits if self.files else self._data.splits):
            fill_choices(menu.addMenu("A split"), {None: "None"} | splits, self.split, self._set_split)

    def _set_split(self, split: str | None) -> None:
        self.choose(*self.files, split=split and str(split))

    def _ask_for_file(self) -> None:
        if path := ask_for_data(self._page, f"{self._name} data"):
            self.choose(path)
