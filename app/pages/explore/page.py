"""The Explore page: topics, search and labelling, on one file's sentence vectors."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent

from app.engine.context import Context
from app.pages.explore.curve import CurveView
from app.pages.explore.duplicates import DuplicatesView
from app.pages.explore.file_bar import FileBar
from app.pages.explore.labelling import LabelView
from app.pages.explore.maps import Maps
from app.pages.explore.open_texts import OpenTexts
from app.pages.explore.review import SuspectsView
from app.pages.explore.saving import Saving
from app.pages.explore.search import SearchView
from app.pages.explore.text_lists import SelectionView
from app.pages.explore.topics import TopicsView
from app.widgets.cards import shares
from app.widgets.controls import column, holder
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import LiveView, Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, read_state
from core.audit.requests import AuditRequest
from core.baselines.results import SENTENCE_MODEL
from core.exploring.requests import OpenRequest, SearchRequest, SuggestRequest
from core.exploring.results import Opened
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Operation
from core.jobs.wording import counted
from core.lanes import Failure
from core.models.config import Kind
from core.models.sources.catalogue import Need
from core.models.sources.locating import is_model_folder
from core.storage.runs import RECORD

_LONGEST_QUERY = 5000  # characters, which is more than a sentence model reads
_HINTS = {
    "topics": "Move the slider, and click a topic to see it on the map. Or open a file of your own.",
    "search": "Search with words that the texts do not use, and see which column still finds them.",
    "selection": "Drag across the map to list a region's texts, and label them at once.",
    "label": "Type some label names, and then press a number key for each text.",
    "suspects": "The least probable labels come first. Press A to keep one, or a number to correct it.",
    "duplicates": "Texts that are nearly the same make a score look better than it is.",
}


class _Opening(LiveView):
    """It shows the progress of encoding the texts, and then the tabs."""

    shows, works_unseen = Opened, True

    def __init__(self, texts: OpenTexts, file: FileBar, tabs: Tabs) -> None:
        self._texts, self._file = texts, file
        super().__init__(texts.page, tabs)
        self.job.received.connect(file.follow)
        self.job.failed.connect(self._on_failed)
        file.changed.connect(self._on_file)
        texts.page.picker.changed.connect(self.refresh)

    def _on_file(self) -> None:
        self._texts.close()
        self.run_again()

    def _on_failed(self) -> None:
        if self._file.splits and not self._file.reading.split:  # that is the next step, and no error
            self.page.notices.clear(self.job)
            self._say("This file has several lists of texts. Choose one under Read as › Split.")

    def request(self) -> OpenRequest | str:
        file, model = self._file, self.page.picker.model
        wanted: OpenRequest | str = "This page needs a sentence model. Download one above."
        if model:
            wanted = OpenRequest(file.files, model, file.task.currentData(), file.reading, self.page.compute)
        if wanted != self.asked:
            self._texts.close()
            self.results.show_hint("")
        return wanted

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Opened)
        assert isinstance(self.asked, OpenRequest)
        try:
            self._texts.take(self.asked, event)
        except (ClozelabError, OSError) as error:
            self.page.notices.add(self.job, Failure.of(error))
            self.results.show_hint("The earlier decisions cannot be read: see the message above.")


class ExplorePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.picker = ModelPicker(context, Need((Kind.ENCODER,)), SENTENCE_MODEL, widest=170)
        self.file = FileBar(self)
        self.texts = texts = OpenTexts(self, lambda: read_state(self._inputs()))
        self.topics, self.search, self.selection = TopicsView(texts), SearchView(texts), SelectionView(texts)
        self.labelling, self.curve = LabelView(texts), CurveView(texts)
        self.suspects, self.duplicates = SuspectsView(texts), DuplicatesView(texts, self.file)
        self.maps, self.saving = Maps(texts, self.topics), Saving(texts)
        views = {
            "topics": ("Topics", self.topics),
            "search": ("Search", self.search),
            "selection": ("Selection", self.selection),
            "label": ("Label", holder(shares((self.labelling, 3), (self.curve, 2)))),
            "suspects": ("Suspect labels", self.suspects),
            "duplicates": ("Near-duplicates", self.duplicates),
        }
        self.tabs = Tabs(views, self.maps.tools, beside=self.maps)
        self.opening = _Opening(texts, self.file, self.tabs)
        self.arrange(
            "Explore",
            "",
            [self.picker, self.saving.copies, self.saving.send],
            column(self.file, self.opening, stretch=self.opening, spacing=4),
            picker=self.picker,
        )
        self.tabs.changed.connect(self._on_tab)
        self.maps.shows_static.toggled.connect(self._share_room)
        for signal in (self.maps.selected, self.topics.listed):
            signal.connect(self._list)
        texts.like_wanted.connect(self._search_like)
        for signal in (texts.opened, texts.changed):
            signal.connect(self._describe)
        self._on_tab()
        self._describe()

    def _inputs(self) -> Fields:
        own: Fields = {"topics": self.topics.field, "label_names": self.labelling.names}
        views = self.duplicates.fields() | self.maps.fields() | self.search.controls.boxes
        return self.file.fields() | self.model_fields() | views | own

    def fields(self) -> Fields:
        return self._inputs() | {"tab": self.tabs.field}

    def _on_tab(self) -> None:
        current = self.tabs.current
        self.hint.setText(_HINTS[self.tabs.field.get()])
        for each in (self.maps, self.maps.tools):
            each.setVisible(current in (self.topics, self.search, self.selection))
        self._share_room()
        if current is not self.search:
            self._light_up_selection()

    def _share_room(self) -> None:
        self.tabs.body.setStretch(0, 7 if self.tabs.current is self.search else 5)
        self.tabs.body.setStretch(1, 9 if self.maps.shows_static.isChecked() else 5)

    def _light_up_selection(self) -> None:
        places = self.selection.places if self.tabs.current is self.selection else []
        self.texts.highlighted.emit({"Selected": places} if places else {})

    def _list(self, places: list[int]) -> None:
        self.selection.show_places(places)
        self.tabs.open(self.selection)
        self._light_up_selection()

    def _search_like(self, text: str) -> None:
        self.context.about_to_edit.emit()
        self.search.query.setText(text[:_LONGEST_QUERY])
        self.search.query.setCursorPosition(0)
        self.tabs.open(self.search)

    def _describe(self) -> None:
        parts = [self.file.name]
        if self.texts.is_open:
            (by_person, by_file), absent = self.texts.decided.counts, self.texts.decided.absent
            parts += [
                counted(len(self.texts.decided.data.examples), "text"),
                *[f"{by_file:,} labelled in the file"] * bool(by_file),
                f"{by_person:,} labelled by you" + ", and saved" * bool(by_person),
                *[f"{counted(absent, 'earlier decision')} with no such text here"] * bool(absent),
            ]
        self.file.about.setText(" · ".join(parts))

    def undo(self) -> bool:
        if is_decision := self.texts.decided_last:
            self.texts.take_back()
        return is_decision

    @property
    def _is_all_labelled(self) -> bool:
        """In the file, as `audit` needs."""
        return self.texts.is_open and all(each.label for each in self.texts.decided.data.examples)

    def operation(self) -> Operation:
        if self.tabs.current is self.suspects and self._is_all_labelled:
            file, task = self.file, self.file.task.currentData()
            first, *more = file.files
            return AuditRequest(
                self.chosen_model(),
                first,
                reading=file.reading,
                compute=self.compute,
                task=task,
                more_train=tuple(more),
            )
        shown = super().operation()
        if isinstance(shown, SearchRequest):
            return replace(shown, by=self.search.by)
        return replace(shown, estimates=True) if isinstance(shown, SuggestRequest) else shown

    def view_settings(self) -> list[str]:
        return [f"Colour: {self.maps.colour.currentText()}"] if self.maps.isVisible() else []

    def open_files(self, paths: Sequence[Path]) -> bool:
        if is_data := not any(is_model_folder(path) or (path / RECORD).is_file() for path in paths):
            self.file.open(tuple(paths))
        return is_data

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate:
            self.texts.read_again()
        return super().event(event)
