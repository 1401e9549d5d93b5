"""The open file, which every view of the page shares, and the decisions about its labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from app.widgets.page import Page
from core.audit.decided import Decided
from core.data.labels.names import in_order, label_key
from core.exploring.results import Opened, whole_text
from core.exploring.settings import Exploring
from core.jobs.errors import ClozelabError
from core.jobs.wording import counted
from core.lanes import Failure
from core.storage.decisions import Decision
from core.tasks.results import NO_LABEL

Asked = TypeVar("Asked", bound=Exploring)


def named(labels: Sequence[str]) -> str:
    return " | ".join(labels) or NO_LABEL


def _spelling(label: str) -> str:
    return label_key(label.replace("_", " "))


class OpenTexts(QObject):
    opened = Signal()
    changed = Signal()  # some labels
    taken_back = Signal(object)  # the places
    highlighted = Signal(object)  # places on the map, by their name in its legend
    like_wanted = Signal(str)  # a text to search for

    def __init__(self, page: Page, inputs: Callable[[], object]) -> None:
        """`inputs` reads the page's, so that Undo can keep edits and decisions in their order."""
        super().__init__(page)
        self.page, self._inputs = page, inputs
        self._decided: Decided | None = None
        self._settings: dict[str, Any] = {}
        self._earlier: list[tuple[Mapping[int, Decision | None], object]] = []
        self.typed_names: Sequence[str] = ()
        self.key = ""  # it changes whenever the vectors might

    def take(self, request: Exploring, opened: Opened) -> None:
        self._decided = Decided(opened.data, opened.checksum, opened.keys)
        self._settings = vars(request) | {"checksum": opened.checksum}
        self.key = f"{opened.fingerprint} {request.model}"
        self.opened.emit()

    def close(self) -> None:
        """No key may decide on the rows of another file."""
        self._decided, self._settings, self._earlier = None, {}, []
        self.opened.emit()

    @property
    def is_open(self) -> bool:
        return self._decided is not None

    @property
    def decided(self) -> Decided:
        assert self._decided
        return self._decided

    @property
    def has_several(self) -> bool:
        return self._settings.get("task") == "multilabel"

    @property
    def label_names(self) -> tuple[str, ...]:
        return in_order({*self.decided.label_names, *self.new_names})

    @property
    def new_names(self) -> tuple[str, ...]:
        """Those that were typed, but for any that is only another spelling of a label."""
        known = set(map(_spelling, self.decided.label_names if self._decided else ()))
        return tuple(
            {_spelling(each): each for each in self.typed_names if _spelling(each) not in known}.values()
        )

    def ask(self, kind: Callable[..., Asked], **options: Any) -> Asked | str:
        return kind(**self._settings, **options) if self.is_open else ""

    def text_at(self, place: int) -> str:
        return whole_text(self.decided.data.examples[place])

    def title_at(self, place: int) -> str:
        """What a list puts before a text: in a folder, its file's name."""
        data = self.decided.data
        is_file = data.table is not None and data.table.unit == "file"
        return (
            f"{data.table.rows[data.examples[place].line - 1].cells[0]}: " if data.table and is_file else ""
        )

    def label_at(self, place: int) -> str:
        labels = self.decided.labels_at(place)
        return named(labels) if labels is not None else "(skipped)" * (place in self.decided.decisions)

    def decide(self, decisions: Mapping[int, Decision | None]) -> bool:
        """False, with a message, unless they are on disk."""
        before = self._save(decisions)
        if before:
            self._earlier.append((before, self._inputs()))
            self.changed.emit()
        return before is not None

    def label(self, labels: Mapping[int, str], *, replaces: bool = False) -> None:
        """Labels from the file or from reading a text stay, unless it `replaces` them."""
        decided, decisions = self.decided, {}
        for place, name in labels.items():
            had, earlier = decided.labels_at(place), decided.decisions.get(place)
            if replaces or had is None or (earlier and earlier.how != "read" and earlier.gives_labels):
                own = in_order({*(had or ()), name}) if self.has_several else (name,)
                decisions[place] = Decision(own, "read" if replaces and len(labels) == 1 else "in bulk")
        if self.decide(decisions):
            kept = len(labels) - len(decisions)
            stayed = f" {counted(kept, 'text')} had a label already, which stays." * bool(kept)
            self.page.notices.flash(self, f"Labelled {counted(len(decisions), 'text')}.{stayed}")

    @property
    def decided_last(self) -> bool:
        """Whether a decision is the newest thing to undo."""
        return bool(self._earlier) and self._earlier[-1][1] == self._inputs()

    def take_back(self) -> None:
        if not self._earlier:
            self.page.notices.flash(self, "There is no decision to take back.")
        elif self._save(before := self._earlier[-1][0]) is not None:
            self._earlier.pop()
            self.page.notices.flash(self, f"Took back the decision on {counted(len(before), 'text')}.")
            self.taken_back.emit(list(before))
            self.changed.emit()

    def read_again(self) -> None:
        """Another window may have labelled some."""
        before = self._decided and self._decided.decisions
        try:
            if self._decided:
                self._decided.refresh()
        except (ClozelabError, OSError) as error:
            self.page.notices.add(self, Failure.of(error))
        if self._decided and before != self._decided.decisions:
            self.changed.emit()

    def _save(self, decisions: Mapping[int, Decision | None]) -> dict[int, Decision | None] | None:
        self.page.notices.clear(self)
        try:
            return self.decided.save(decisions)
        except (ClozelabError, OSError) as error:
            self.page.notices.add(self, Failure.of(error))
            return None
