"""The topics, which can be renamed, merged and turned into labels."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QPlainTextEdit

from app.pages.explore.label_search import LabelSearch
from app.pages.explore.open_texts import OpenTexts
from app.widgets.controls import (
    ask_for_text,
    button,
    column,
    described,
    label,
    menu_button,
    named,
    row,
    slider,
)
from app.widgets.live_view import LiveView
from app.widgets.state import Value
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.exploring.requests import TopicsRequest
from core.exploring.results import Topic, Topics
from core.jobs.events import Event
from core.storage.converting import from_json


@dataclass(frozen=True)
class _Edits:
    """A topic's id means something only among so many topics of the same texts, under the same model."""

    of: str = ""
    topics: int | None = None
    merges: tuple[tuple[int, ...], ...] = ()
    names: tuple[tuple[int, str], ...] = ()


class TopicsView(LiveView):
    shows, works_unseen = Topics, True
    listed = Signal(object)  # the places of some topics' texts

    def __init__(self, texts: OpenTexts) -> None:
        self._texts, self._edits = texts, _Edits()
        self.found: Topics | None = None
        self.count, self.number = (
            slider("Topics", "Fewer, broader topics, or more and narrower ones."),
            label(),
        )
        self.count.setMinimum(1)
        self.automatic = button(
            "Automatic", lambda: self._set_count(None), "The number that fits the texts best."
        )
        self.table = TableView("Topics", grows=False)
        self.table.wrap_lines(2)
        self.about = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The chosen topic")
        self.about.setFixedHeight(theme().px(124))
        self.merge = button(
            "Merge", self._merge, "Choose several topics with Shift or Ctrl, and make them one."
        )
        self.labelling = menu_button(
            "Label",
            [
                ("The chosen topic's texts as…", self._offer),
                ("Every text by its topic's name", self._label_all),
            ],
            "Texts that have a label already keep it.",
        )
        self.search = LabelSearch(self.table)
        tools = row(
            button("Texts", lambda: self.listed.emit(self._places), "List the chosen topic's texts."),
            button("Rename…", self._ask_for_name, "Give the chosen topic a name of your own."),
            self.merge,
            self.labelling,
            None,
        )
        line = named(self.count)
        content = column(
            row(line, self.number, self.automatic, stretch=line),
            self.table,
            self.about,
            tools,
            stretch=self.table,
            spacing=4,
        )
        super().__init__(texts.page, content)
        self.search.picked.connect(lambda name: texts.label(dict.fromkeys(self._places, str(name))))
        self.count.valueChanged.connect(self._set_count)
        self.table.selectionModel().selectionChanged.connect(self._show_chosen)
        self.table.doubleClicked.connect(lambda: self.listed.emit(self._places))
        texts.opened.connect(self._on_opened)

    @property
    def field(self) -> Value:
        return Value(
            lambda: json.loads(json.dumps(asdict(self._edits))),
            lambda stored: self._edit(from_json(stored, _Edits, "The stored topics are damaged")),
        )

    @property
    def _present(self) -> _Edits:
        key = self._texts.key
        return self._edits if self._edits.of == key else _Edits(key)

    @property
    def is_wanted(self) -> bool:
        return True  # the map shows the topics beside every tab

    def request(self) -> TopicsRequest | str:
        edits = self._present
        return self._texts.ask(TopicsRequest, topics=edits.topics, merges=edits.merges, names=edits.names)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Topics)
        before = {each.id for each in self._chosen}
        self.found, topics = None, event.topics
        with QSignalBlocker(self.count):
            self.count.setMaximum(min(event.most, max(20, 3 * event.automatic, self._present.topics or 0)))
            self.count.setValue(self._present.topics or event.automatic)
        self.number.setText(f"{len(topics):,}")
        self.automatic.setEnabled(self._present.topics is not None)
        cells = [(each.name, f"{each.size:,}", each.examples[0]) for each in topics]
        self.table.show_rows(("Topic", "Texts", "Most typical"), len(cells), cells.__getitem__, (0, 2))
        self.found = event
        self.table.mark_row(next((at for at, each in enumerate(topics) if each.id in before), 0))
        if self.isVisible():
            self._texts.highlighted.emit({})  # the map opens whole

    def _on_opened(self) -> None:
        self.found = None
        self.start_over()

    @property
    def _chosen(self) -> list[Topic]:
        return [self.found.topics[at] for at in self.table.selected_rows()] if self.found else []

    @property
    def _places(self) -> list[int]:
        ids = np.array([each or 0 for each in self.found.assignments] if self.found else ())
        return list(np.flatnonzero(np.isin(ids, [each.id for each in self._chosen])).tolist())

    def _show_chosen(self) -> None:
        chosen = self._chosen
        self.merge.setEnabled(len(chosen) > 1)
        lines: Sequence[str] = (
            [f"Words: {', '.join(chosen[0].words)}", *(f"• {each[:1000]}" for each in chosen[0].examples)]
            if chosen
            else ()
        )
        self.about.setPlainText("\n".join(lines))
        if chosen and self.isVisible():
            self._texts.highlighted.emit({"Chosen": self._places})

    def _edit(self, edits: _Edits) -> None:
        self._edits = edits
        self.refresh()

    def _set_count(self, count: int | None) -> None:
        if self._present.merges or self._present.names:
            self.page.context.about_to_edit.emit()
            self.page.notices.flash(self, "These are new topics. Ctrl+Z brings back your names and merges.")
        self._edit(_Edits(self._present.of, count))

    def _merge(self) -> None:
        self.page.context.about_to_edit.emit()
        ids = tuple(each.id for each in self._chosen)
        self._edit(replace(self._present, merges=(*self._present.merges, ids)))

    def _ask_for_name(self) -> None:
        def rename(topic: Topic, name: str) -> None:
            self.page.context.about_to_edit.emit()
            names = dict(self._present.names) | {topic.id: name.strip()}
            self._edit(replace(self._present, names=tuple(each for each in names.items() if each[1])))

        for topic in self._chosen[:1]:
            ask_for_text(self, "Rename the topic", "Its name:", partial(rename, topic), topic.name)

    def _offer(self) -> None:
        for topic in self._chosen[:1]:
            self.search.offer(self._texts.label_names, (), self.table, topic.name)

    def _label_all(self) -> None:
        if self.found:
            names = {each.id: each.name for each in self.found.topics}
            placed = enumerate(self.found.assignments)
            self._texts.label({place: names[each] for place, each in placed if each})
