"""The user's own sentences, as each snapshot of a run answers them."""

from collections.abc import Mapping
from pathlib import Path

from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from core.jobs.events import Event
from core.probing.passage import MASK
from core.training.pretraining.requests import SnapshotAnswersRequest
from core.training.pretraining.results import Probed

_PROBES = f"It is one {MASK} the most common.\nThis can {MASK} used in the same way."


class ProbesView(LiveView):
    shows = Probed

    def __init__(self, page: Page) -> None:
        self._snapshots: Mapping[int, Path] = {}
        self._known: Mapping[tuple[Path, str], str] = {}
        self.text = TextBox("Probe sentences", f"A sentence with {MASK} on each line.", 2, 3)
        self.text.setToolTip(f"One on each line. A causal model goes on from the words before {MASK}.")
        self.text.setPlainText(_PROBES)
        self.table = TableView("What each snapshot predicts", grows=False)
        super().__init__(page, self.table, self.text)
        self.text.edited.connect(self.refresh)

    def show_snapshots(self, snapshots: Mapping[int, Path]) -> None:
        self._snapshots = snapshots
        self._known = {key: answer for key, answer in self._known.items() if key[0] in snapshots.values()}
        self.refresh()

    def request(self) -> SnapshotAnswersRequest | str:
        sentences = tuple(dict.fromkeys(filter(None, map(str.strip, self.text.text().split("\n")))))
        if not self._snapshots:
            return "Press Start. Each snapshot of the run is asked about the sentences above."
        if not sentences:
            return f"Type a sentence with {MASK} above."
        return SnapshotAnswersRequest(
            tuple(self._snapshots.items()), sentences, self.page.compute, self._known
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Probed)
        self._known, sentences = event.answers, event.sentences
        rows = [
            (f"{step:,}", *(event.answers.get((folder, sentence), "") for sentence in sentences))
            for step, folder in reversed(event.snapshots)
        ]
        self.table.show_rows(("Step", *sentences), len(rows), rows.__getitem__, range(1, 1 + len(sentences)))
