"""One audit of the open file, seen as suspects, as near-duplicates or as a map."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QStackedWidget

from app.engine.lanes import Failure, Lane
from app.pages.finetune.audit.example_map import ExampleMap
from app.pages.finetune.audit.review import Review
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, button, column, row
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.table_view import TableView
from core.audit.correcting import SaveCorrectedRequest, changes_in, corrections_of
from core.audit.requests import AuditRequest, MapRequest
from core.audit.results import AUDITED_TASKS, NEAR, Audited, Mapped
from core.data.files.writing import TABLE_FILES
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.wording import counted
from core.storage.corrections import Corrections
from core.training.finetuning.settings import Finetuning

PARTS = {"suspects": "Suspect labels", "duplicates": "Near-duplicates and leaks", "map": "Map"}
_SAME_FORMAT = {".json": ".jsonl", **{each: each for each in (".jsonl", ".tsv", ".parquet")}}


class _MapView(LiveView):
    shows, works_unseen = Mapped, True

    def __init__(self, page: Page) -> None:
        self.audited: Audited | None = None
        self.plot, self.review = ExampleMap(), Review(page, "Examples in the region", brief=True)
        super().__init__(page, shares((Card(self.plot), 4), (self.review, 3)))

    def request(self) -> MapRequest | str:
        return MapRequest(self.audited) if self.audited else ""

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Mapped)
        assert self.audited
        self.plot.show_points(event.points, [each.label for each in self.audited.data.examples])


class AuditView(LiveView):
    shows, works_unseen = Audited, True

    def __init__(self, page: Page, split: Callable[[], Finetuning | str]) -> None:
        self._split = split
        self.audited: Audited | None = None
        self._corrections: Corrections | None = None
        self.suspects, self.map = Review(page, "Suspect labels"), _MapView(page)
        self.duplicates = TableView("Near-duplicates and leaks", grows=False)
        self.duplicates.wrap_lines(2)
        self.about, self._parts = ElidedLabel(role="small"), QStackedWidget()
        for part in (self.suspects, self.duplicates, self.map):
            self._parts.addWidget(part)
        self.save_button = button(
            "Save a corrected copy…", self._save, "Every other column is kept. The file itself never changes."
        )
        foot = row(self.about, self.save_button, stretch=self.about)
        super().__init__(page, column(self._parts, foot, stretch=self._parts, spacing=4), lane=Lane.LONG)
        self._saving = page.slot(Lane.DOWNLOADS)
        self.map.plot.selected.connect(self._show_region)
        for review in (self.suspects, self.map.review):
            review.decided.connect(self._describe)

    def undo(self) -> bool:
        return any(each.isVisible() and each.take_back() for each in (self.suspects, self.map.review))

    def open_part(self, part: str) -> None:
        self._parts.setCurrentIndex(list(PARTS).index(part))
        self._describe()

    def request(self) -> AuditRequest | str:
        split = self._split()
        if isinstance(split, str):
            wanted: AuditRequest | str = split
        elif split.task not in AUDITED_TASKS:
            wanted = "This is for classes, or several labels."
        else:
            wanted = (
                AuditRequest(**vars(split))
                if split.model
                else "This needs a sentence model. Download one above."
            )
        if wanted != self.asked and self.audited:  # no key may decide on the rows of another file
            self.audited = self.map.audited = None
            self.results.show_hint("")
        return wanted

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Audited)
        try:
            self._corrections = corrections_of(event.data, event.checksum)
        except (ClozelabError, OSError) as error:
            self.page.notices.add(self.job, Failure.of(error))
            self.results.show_hint("The earlier corrections cannot be read: see the message above.")
            return
        self.audited = self.map.audited = event
        self.suspects.show_suspects(event, self._corrections, event.ranking)
        found = [
            *(("Leak", each) for each in event.across_split),
            *(("In the file", each) for each in event.in_file),
        ]

        def cells(at: int) -> Sequence[str]:
            kind, pair = found[at]
            texts = (" ‖ ".join(filter(None, (each.text, each.pair))) for each in pair[:2])
            labels = f"{pair.first.label} ≠ {pair.second.label}" if pair.conflicts else pair.first.label
            return kind, *texts, labels, f"{pair.first.line}, {pair.second.line}", f"{pair.similarity:.3f}"

        names = ("Where", "Text", "Near to", "Labels", "Lines", "Cosine")
        self.duplicates.show_rows(names, len(found), cells, (1, 2, 3))
        self._show_region(())
        self.map.refresh()

    def _show_region(self, places: Sequence[int]) -> None:
        if self.audited and self._corrections:
            inside = set(places)
            chosen = [each for each in self.audited.ranking if each.place in inside]
            self.map.review.show_suspects(self.audited, self._corrections, chosen)
            self._describe()

    def _describe(self) -> None:
        if not (self.audited and self._corrections):
            return
        changed = len(changes_in(self.audited.data, self._corrections))
        said = f"Saved: {changed:,} corrected, {len(self._corrections.labels) - changed:,} kept."
        if self._parts.currentWidget() is self.duplicates:
            leaks, duplicates = counted(len(self.audited.across_split), "leak"), len(self.audited.in_file)
            said = f"Cosine {NEAR} or more: {leaks} into validation, and {duplicates:,} in the file."
        elif self._parts.currentWidget() is self.map:
            count = len(self.map.review.suspects)
            said = f"{count:,} in the region. {said}" if count else "Drag across the map to select a region."
        self.about.setText(said)
        self.save_button.setEnabled(bool(changed))

    def _save(self) -> None:
        assert self.audited
        assert self._corrections
        data = self.audited.data
        name = f"{data.path.name.partition('.')[0]}-corrected{_SAME_FORMAT.get(data.path.suffix, '.csv')}"
        if path := ask_where_to_save(
            self, "Save a corrected copy", str(data.path.with_name(name)), TABLE_FILES
        ):
            self._saving.start(SaveCorrectedRequest(data, changes_in(data, self._corrections), path))
