"""The labelled data that the layers are probed and compared on."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.widgets.controls import as_caption, empty_menu, menu_button, named, row, shortened
from app.widgets.forms.data_sources import add_public_sets
from app.widgets.forms.file_dialogs import ask_for_file
from app.widgets.page import Page
from app.widgets.state import Value
from core.data.catalogue import DataFetched, FetchDataRequest, PublicSet
from core.data.files.sources import files_of, parts_of
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice
from core.lanes import Lane
from core.models.sources.locating import local_folder, record_of_run
from core.representations.settings import PROBED_TASKS
from core.tasks.registry import TASKS, task_by_suffix
from core.training.finetuning.settings import Finetuning
from resources import resource_path

_SAMPLES = {
    "tagging": ("Parts of speech (sample)", "samples/parts_of_speech.conll"),
    "classification": ("Topics (sample)", "samples/topics.tsv"),
}
_OF_THE_RUN = "The run's own data"


class DataChoice(QWidget):
    """Until the user chooses, it is a run's own data, or else a sample."""

    changed = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page, self._fetching = page, page.slot(Lane.DOWNLOADS)
        self._chosen = dict[str, str]()  # a task; and its files, unless it is a sample
        self._fetched_task = ""
        self.button = menu_button("Data", tip="Labelled words or texts. The samples are model-labelled.")
        self.button.menu().setToolTipsVisible(True)
        self.button.menu().aboutToShow.connect(self._fill_menu)
        self.setLayout(row(named(self.button)))
        self._fetching.received.connect(self._on_fetched)
        page.picker.changed.connect(self._show)
        self._show()

    @property
    def field(self) -> Value:
        return Value(lambda: dict(self._chosen), self._choose)

    def arguments(self) -> dict[str, Any]:
        """The task, the files and how to read them, as fields of a request."""
        if not self._chosen and (own := self._of_the_run()):
            return own
        task = self._chosen.get("task", "tagging")
        train, validation = self._chosen.get("train"), self._chosen.get("validation")
        return {
            "task": task,
            "train": (Path(train) if train else resource_path(_SAMPLES[task][1]),),
            "validation": (Path(validation),) if validation else (),
        }

    def _of_the_run(self) -> dict[str, Any] | None:
        """If some of it is left that the run was not trained on."""
        with suppress(ClozelabError, OSError):
            record = record_of_run(local_folder(self._page.picker.model or ""))
            if record.get("task") in PROBED_TASKS and "tasks" not in record:
                run = Finetuning.of_run(record)
                train, unseen = parts_of(run.source), run.test or run.validation[:1]
                is_held_out = run.validation_share and "automatic" not in record
                if (unseen or is_held_out) and all(map(Path.exists, files_of((*train, *unseen)))):
                    split = run.test_split if run.test else run.validation_split
                    own = {"task": run.task, "train": train, "validation": unseen, "reading": run.reading}
                    return own | {"validation_split": split}
        return None

    def take_file(self, path: Path) -> None:
        self._choose({"task": task_by_suffix(path), "train": str(path.absolute())})

    def _choose(self, chosen: dict[str, str]) -> None:
        if chosen and (
            chosen["task"] not in PROBED_TASKS or not all(isinstance(each, str) for each in chosen.values())
        ):
            raise ValueError(chosen)
        self._chosen = dict(chosen)
        self._show()

    def _show(self) -> None:
        name = Path(self._chosen.get("train", "")).name or _SAMPLES[self._chosen.get("task", "tagging")][0]
        self.button.setText(
            as_caption(shortened(self, _OF_THE_RUN if not self._chosen and self._of_the_run() else name, 190))
        )
        self.changed.emit()

    def _fill_menu(self) -> None:
        empty_menu(menu := self.button.menu())
        if self._of_the_run():
            menu.addAction(_OF_THE_RUN, partial(self._choose, {}))
        for task, (title, _) in _SAMPLES.items():
            menu.addAction(title, partial(self._choose, {"task": task}))
        add_public_sets(menu.addMenu("A public set"), PROBED_TASKS, self._fetch)
        menu.addAction("Your own file…", self._ask_for_file)
        if "train" in self._chosen:
            menu.addSeparator()
            for task in PROBED_TASKS:
                action = menu.addAction(
                    TASKS[task].title, partial(self._choose, self._chosen | {"task": task})
                )
                action.setCheckable(True)
                action.setChecked(task == self._chosen["task"])
            menu.addAction("A file to score on…", self._ask_for_validation)

    def _ask_for_file(self) -> None:
        if path := ask_for_file(self, "Labelled words or texts"):
            self.take_file(path)

    def _ask_for_validation(self) -> None:
        if path := ask_for_file(self, "A file to score on"):
            self._choose(self._chosen | {"validation": str(path.absolute())})

    def _fetch(self, known: PublicSet) -> None:
        self._fetched_task = next(task for task in known.tasks if task in PROBED_TASKS)
        self._fetching.start(FetchDataRequest(known.name))

    def _on_fetched(self, event: Event) -> None:
        if isinstance(event, DataFetched):
            files = {"train": str(event.train), "validation": str(event.validation or "")}
            self._choose({"task": self._fetched_task} | files)
            self._page.notices.add(self._fetching, Notice(event.credit, warning=False))
