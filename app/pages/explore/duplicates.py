"""Near-duplicates within the file, and leaks into another."""

from collections.abc import Sequence
from pathlib import Path

from app.pages.explore.file_bar import FileBar
from app.pages.explore.open_texts import OpenTexts
from app.widgets.controls import ElidedLabel, empty_menu, menu_button, row
from app.widgets.forms.choice_menus import fill_choices, split_captions
from app.widgets.forms.file_dialogs import ask_for_file
from app.widgets.live_view import LiveView
from app.widgets.state import Fields, Value
from app.widgets.table_view import TableView
from core.audit.results import NEAR, NearDuplicates
from core.data.files.sources import source_name
from core.exploring.requests import DuplicatesRequest
from core.exploring.results import whole_text
from core.jobs.events import Event
from core.jobs.wording import counted
from core.lanes import Lane


class DuplicatesView(LiveView):
    shows, works_unseen = NearDuplicates, True

    def __init__(self, texts: OpenTexts, file: FileBar) -> None:
        self._texts, self._file = texts, file
        self._other: tuple[Path, ...] = ()
        self._split: str | None = None
        self.table, self.about = TableView("Near-duplicates and leaks", grows=False), ElidedLabel()
        self.table.wrap_lines(2)
        self.against = menu_button(
            "Look for leaks", tip="Texts that a validation or test file shares with this one."
        )
        self.against.menu().aboutToShow.connect(self._fill_menu)
        super().__init__(
            texts.page, self.table, row(self.against, self.about, stretch=self.about), lane=Lane.LONG
        )
        texts.opened.connect(self.start_over)
        texts.changed.connect(self.run_again)
        file.changed.connect(lambda: self._compare((), None))

    def fields(self) -> Fields:
        return {
            "validation": Value(
                lambda: list(map(str, self._other)),
                lambda names: self._compare(list(map(Path, names)), self._split),
            ),
            "validation_split": Value(
                lambda: self._split, lambda split: self._compare(self._other, split and str(split))
            ),
        }

    def _compare(self, other: Sequence[Path], split: str | None) -> None:
        self._other, self._split = tuple(other), split
        self.refresh()

    def _fill_menu(self) -> None:
        empty_menu(menu := self.against.menu())
        menu.addAction("Into another file…", self._ask_for_file)
        if splits := split_captions(
            {name: size for name, size in self._file.splits.items() if name != self._file.reading.split}
        ):
            fill_choices(
                menu.addMenu("Into a split"),
                {None: "None"} | splits,
                self._split,
                lambda split: self._compare((), split),
            )
        menu.addAction("Only within this file", lambda: self._compare((), None))

    def _ask_for_file(self) -> None:
        if path := ask_for_file(self, "A validation or test file"):
            self._compare([path], None)

    def request(self) -> DuplicatesRequest | str:
        wanted = self._texts.ask(DuplicatesRequest, validation=self._other, validation_split=self._split)
        if wanted != self.asked:
            self.about.setText("")
        return wanted

    def show_result(self, event: Event) -> None:
        assert isinstance(event, NearDuplicates)
        found = [
            *(("Leak", each) for each in event.across_split),
            *(("In the file", each) for each in event.in_file),
        ]

        def cells(at: int) -> Sequence[str]:
            kind, (first, second, similarity) = found[at]
            labels = " ≠ ".join(filter(None, dict.fromkeys((first.label, second.label))))
            return (
                kind,
                whole_text(first),
                whole_text(second),
                labels,
                f"{first.line}, {second.line}",
                f"{similarity:.3f}",
            )

        wide = (1, 2, 3) if self._texts.decided.label_names else (1, 2)
        self.table.show_rows(
            ("Where", "Text", "Near to", "Labels", "Lines", "Cosine"), len(found), cells, wide
        )
        other = f"the split “{self._split}”" if self._split else self._other and source_name(self._other)
        leaks = f", and {counted(len(event.across_split), 'leak')} into {other}" if other else ""
        self.about.setText(
            f"Cosine {NEAR} or more: {counted(len(event.in_file), 'pair')} in the file{leaks}."
        )
