"""What has been downloaded, with its size; removing it; and getting ready for a room with no network."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QWidget

from app.engine.context import Context
from app.widgets.cards import Results
from app.widgets.controls import ElidedLabel, button, column, confirm, label, row
from app.widgets.notice_bar import NoticeBar
from app.widgets.progress import describe
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.jobs.events import Event, Progress
from core.jobs.wording import counted, file_size, listed
from core.lanes import Lane
from core.models.sources.downloads import (
    Download,
    DownloadsListed,
    FetchForLessonsRequest,
    ListDownloadsRequest,
    RemoveDownloadsRequest,
)
from core.storage.lessons import Lesson


class DownloadsDialog(QDialog):
    """It outlives its closing, so that a download goes on."""

    def __init__(self, context: Context, lessons: Callable[[], Sequence[Lesson]], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Downloads")
        self._context, self._lessons = context, lessons
        self._downloads: Sequence[Download] = ()
        self.notices, self.table = NoticeBar(), TableView("Downloaded models and data sets", grows=False)
        self.total, self.status = ElidedLabel(role="muted"), label(wrap=True)
        self.remove_button = button("Remove…", self._remove, "Delete the chosen ones from this computer.")
        self.fetch_button = button("Download for the lessons", self._fetch_or_cancel, role="primary")
        self.results, close = Results(self.table, "Looking…"), button("Close", self.reject)
        for each in (self.remove_button, self.fetch_button):
            each.setEnabled(False)
            each.setAutoDefault(False)  # or Enter in the table would start a large download
        self._listing, self._removing, self._fetching = (context.slot(self, Lane.DOWNLOADS) for _ in range(3))
        for slot in (self._listing, self._removing, self._fetching):
            self.notices.follow(slot)
            slot.received.connect(self._on_event)
        self._removing.ended.connect(context.models_removed)
        for slot in (self._removing, self._fetching):
            slot.ended.connect(context.refresh_models)
            slot.ended.connect(self._list)
        self.table.selectionModel().selectionChanged.connect(
            lambda: self.remove_button.setEnabled(bool(self._chosen()))
        )
        layout = column(
            self.notices,
            self.results,
            row(self.total, self.remove_button, stretch=self.total),
            row(self.status, self.fetch_button, close, stretch=self.status),
            stretch=self.results,
        )
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(theme().px(760), theme().px(520))
        self.setWindowModality(Qt.WindowModality.WindowModal)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._list()

    def _list(self) -> None:
        self._listing.start(ListDownloadsRequest(self._lessons()))

    def _chosen(self) -> list[Download]:
        return [self._downloads[index.row()] for index in self.table.selectionModel().selectedRows()]

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Progress) and self._fetching.progress is event:
            self.status.setText(describe(event))
        elif isinstance(event, DownloadsListed):
            self._downloads = event.downloads
            rows = [(each.name, each.kind, file_size(each.size)) for each in event.downloads]
            self.table.show_rows(
                ("Name", "Kind", "Size"),
                len(rows),
                rows.__getitem__,
                0,
                [str(each.folder) for each in event.downloads],
            )
            total = file_size(sum(each.size for each in event.downloads))
            self.total.setText(f"{counted(len(rows), 'download')} · {total}" if rows else "")
            if rows:
                self.results.show_view()
            else:
                self.results.show_hint("Nothing is downloaded yet. Each page offers the model that it needs.")
            self.remove_button.setEnabled(False)
            self.status.setText(
                f"The lessons still need {listed(event.lacking, 3)} ({file_size(event.lacking_bytes)})."
                if event.lacking
                else "All that the lessons need is here."
            )
            self.fetch_button.setEnabled(bool(event.lacking) or self._fetching.busy)
            self.fetch_button.setText("Cancel" if self._fetching.busy else "Download for the lessons")

    def _fetch_or_cancel(self) -> None:
        if self._fetching.busy:
            self._fetching.cancel()
        else:
            self._fetching.start(FetchForLessonsRequest(self._lessons()))
            self.fetch_button.setText("Cancel")

    def _remove(self) -> None:
        chosen = self._chosen()
        question = (
            f"Remove {listed(each.name for each in chosen)} ({file_size(sum(each.size for each in chosen))})?"
        )
        shared = " Models are in the Hugging Face cache, so other programs lose them too."
        shared *= any("model" in each.kind for each in chosen)
        confirm(
            self, question + shared, "Remove", lambda: self._removing.start(RemoveDownloadsRequest(chosen))
        )
