"""Runs the Decoding page's jobs. Columns that are added while others write get a job of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from app.engine.engine import JobSlot
from app.pages.decoding.column import Column
from app.widgets.page import Page
from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.jobs.events import Event

_SHOW_MILLISECONDS = 80  # a small model writes faster than is worth painting


@dataclass
class _Group:
    """The columns of one job, with what each was asked."""

    job: JobSlot
    columns: Sequence[tuple[Column, GenerateRequest]] = field(default_factory=list)
    latest: Generated | None = None

    def is_shown(self) -> bool:
        return any(each.asked is request for each, request in self.columns)

    def waiting(self) -> list[Column]:
        return [
            each
            for each, request in self.columns
            if each.asked is request and not (each.is_whole or each.problem)
        ]


class Writer(QObject):
    progressed = Signal(str)  # with a few words on the speed

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._page = page
        self._groups: list[_Group] = []
        self._status = ""
        self._timer = QTimer(self, singleShot=True, interval=_SHOW_MILLISECONDS)
        self._timer.timeout.connect(self._show)

    @property
    def busy(self) -> bool:
        return any(group.job.busy for group in self._groups)

    def is_writing(self, column: Column) -> bool:
        return any(group.job.busy and column in group.waiting() for group in self._groups)

    def write(self, due: Sequence[tuple[Column, GenerateRequest]]) -> None:
        """As one batch for each model."""
        for each, request in due:
            each.begin(request)
        for group in self._groups:
            if not group.waiting():
                group.job.cancel()
            if not group.is_shown():
                self._page.notices.clear(group.job)
        if due:
            # A job's notices last as long as its columns, so its slot is not taken before then.
            free = (each for each in self._groups if not (each.job.busy or each.is_shown()))
            group = next(free, None) or self._new_group()
            group.columns, group.latest, self._status = due, None, "Starting…"
            strategies = tuple(replace(request.strategies[0], model=request.model) for _, request in due)
            group.job.start(replace(due[0][1], strategies=strategies, lenient=True))
        self._show()

    def stop(self) -> None:
        for group in self._groups:
            group.job.cancel()

    def _new_group(self) -> _Group:
        group = _Group(self._page.slot())
        group.job.received.connect(partial(self._on_event, group))
        group.job.ended.connect(self._show)
        self._groups.append(group)
        return group

    def _on_event(self, group: _Group, event: Event) -> None:
        if isinstance(event, Generated):
            group.latest = event
            if not self._timer.isActive():
                self._timer.start()

    def _show(self) -> None:
        self._timer.stop()
        for group in self._groups:
            latest, group.latest = group.latest, None
            if latest:
                for (each, request), written in zip(group.columns, latest.columns, strict=True):
                    if each.asked is request:
                        each.show_continuation(written)
                tokens = sum(len(each.ids) for each in latest.columns)
                self._status = (
                    f"{latest.seconds:.1f} s · {tokens / latest.seconds:.0f} tokens/s"
                    if latest.seconds
                    else ""
                )
        stopped = not self.busy and any(group.waiting() for group in self._groups)
        self.progressed.emit("Stopped" if stopped else self._status)
