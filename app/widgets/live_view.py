"""A view that keeps itself up to date while it can be seen, and tabs of such views."""

from collections.abc import Mapping

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QLayout, QSizePolicy, QStackedWidget, QTabBar, QWidget

from app.widgets.cards import Results, shares
from app.widgets.controls import button, column, described, holder, label, row
from app.widgets.page import Page
from app.widgets.progress import describe
from app.widgets.state import Value
from core.jobs.events import Event, Notice, Progress, Unavailable
from core.jobs.requests import Request
from core.lanes import Lane

_STALE_MILLISECONDS = 400


class LiveView(QWidget):
    """Subclasses say what to ask for, and show what comes back."""

    answered = Signal()
    shows: type[Event] = Event  # of the job's events
    works_unseen = False  # whether its job goes on when the user looks elsewhere

    def __init__(
        self, page: Page, content: QWidget | QLayout, *tools: QWidget | QLayout, lane: Lane = Lane.INTERACTIVE
    ) -> None:
        super().__init__()
        self.page = page
        self.asked: Request | str | None = None
        self._again = button("Try again", self.run_again)
        self.results = Results(holder(content) if isinstance(content, QLayout) else content, "", self._again)
        self.setLayout(column(*tools, self.results, stretch=self.results))
        self._stale = label("Updating…", "warning")
        self._stale.setParent(self)
        self._stale_timer = QTimer(self, singleShot=True, interval=_STALE_MILLISECONDS)
        self._stale_timer.timeout.connect(self._mark_stale)
        self.job = page.slot(lane)
        self.job.received.connect(self._on_event)
        self._is_outdated = False
        self.job.finished.connect(lambda: self.run_when_free() if self._is_outdated else None)
        self.job.failed.connect(lambda: self._say("There is no result: see the message above.", again=True))
        self.job.cancelled.connect(lambda: self._say("Cancelled.", again=True))
        page.context.settings_changed.connect(self.refresh)
        self._say("")

    def request(self) -> Request | str:
        """What to run now, or why there is nothing to run."""
        raise NotImplementedError

    def show_result(self, event: Event) -> None:
        raise NotImplementedError

    @property
    def answered_request(self) -> Request | None:
        """The one that made what is in sight."""
        return self.job.answered if self.results.hint is None else None

    @property
    def is_wanted(self) -> bool:
        return self.isVisible()

    def refresh(self) -> None:
        wanted = self.request() if self.is_wanted else None
        if wanted is None or wanted == self.asked:
            return
        self.asked = wanted
        if isinstance(wanted, str):
            self.job.cancel()
            self.page.notices.clear(self.job)
            self._say(wanted)
            return
        self.job.start(wanted)
        if self.results.hint is not None:
            self._say("Working…")
        elif not self._stale_timer.isActive():
            self._stale_timer.start()

    def run_again(self) -> None:
        self.asked = None
        if not self.is_wanted:  # what is running is outdated, and nothing will replace it
            self.job.cancel()
        self.refresh()

    def start_over(self) -> None:
        """For other data: the last result is hidden, since a click on it would pick the wrong rows."""
        self._say("")
        self.run_again()

    def run_when_free(self) -> None:
        """For what changes so often that a job which started again each time would never finish."""
        self._is_outdated = self.job.busy
        if not self._is_outdated:
            self.run_again()

    def _say(self, hint: str, *, again: bool = False) -> None:
        self._mark_fresh()
        self._again.setVisible(again)
        self.results.show_hint(hint)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Unavailable):
            self._say(event.reason)
        elif isinstance(event, Progress):
            if self.results.hint is not None:
                self._say(describe(event))
        elif isinstance(event, self.shows) and not isinstance(event, Notice):
            self._mark_fresh()
            self.results.show_view()
            self.show_result(event)
            self.answered.emit()

    def _mark_stale(self) -> None:
        self._stale.adjustSize()
        self._stale.move(self.width() - self._stale.width() - 8, self.results.y() + 6)
        self._stale.show()
        self._stale.raise_()

    def _mark_fresh(self) -> None:
        self._stale_timer.stop()
        self._stale.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._stale.isVisible():
            self._mark_stale()

    def showEvent(self, event: QShowEvent) -> None:
        self.page.notices.set_muted(self.job, False)
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        if event.spontaneous():  # the window was minimised
            return
        self.page.notices.set_muted(self.job, True)
        if self.job.busy and not self.works_unseen:
            self.job.cancel()
            self.asked = None


class Tabs(QWidget):
    """Tabs with room for controls at the end of the bar, and for one widget between the bar and the views."""

    changed = Signal()

    def __init__(
        self,
        views: Mapping[str, tuple[str, QWidget]],
        *corner: QWidget | QLayout,
        shared: QWidget | None = None,
        beside: QWidget | None = None,
    ) -> None:
        """`views` has each tab's title and view by its id, which is what workspaces hold.

        What is `beside` the views shares their width, in proportions that are set in `body`.
        """
        super().__init__()
        self._bar = described(QTabBar(drawBase=False, expanding=False, usesScrollButtons=True), "Views")
        self._stack, self._views = QStackedWidget(), [view for _, view in views.values()]
        self._ids = list(views)
        for title, view in views.values():
            self._bar.addTab(title)
            self._stack.addWidget(view)
        between = [shared] if shared else []
        self.body = shares((self._stack, 1), (beside, 1)) if beside else row(self._stack)
        self.setLayout(
            column(row(self._bar, None, *corner), *between, self.body, stretch=self.body, spacing=4)
        )
        self._bar.currentChanged.connect(self._open)
        self._open(0)

    @property
    def current(self) -> QWidget:
        return self._views[self._bar.currentIndex()]

    @property
    def field(self) -> Value:
        return Value(
            lambda: self._ids[self._bar.currentIndex()],
            lambda tab_id: self._bar.setCurrentIndex(self._ids.index(tab_id)),
        )

    def tabBar(self) -> QTabBar:
        return self._bar

    def view_at(self, index: int) -> QWidget | None:
        return self._stack.widget(index)

    def open(self, view: QWidget) -> None:
        self._bar.setCurrentIndex(self._stack.indexOf(view))

    def _open(self, index: int) -> None:
        self._stack.setCurrentIndex(index)
        # A view that is out of sight must not set the page's least size.
        for each, view in enumerate(self._views):
            policy = QSizePolicy.Policy.Expanding if each == index else QSizePolicy.Policy.Ignored
            view.setSizePolicy(policy, policy)
        self.changed.emit()
