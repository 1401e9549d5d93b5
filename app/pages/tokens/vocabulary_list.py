"""A trained vocabulary, newest entry first, with a search box."""

from collections.abc import Sequence
from functools import lru_cache

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, line_edit
from app.widgets.table_view import TableView
from core.text.spelling import SPACE_MARK
from core.text.vocabulary import Vocabulary


class VocabularyList(Card):
    def __init__(self) -> None:
        self.search = line_edit("Search the vocabulary", "Search the vocabulary")
        self.table, self._count = TableView("Vocabulary"), ElidedLabel(role="small")
        super().__init__(self.search, self.table, self._count)
        self._shown: tuple[Vocabulary, int] | None = None
        self.search.textChanged.connect(lambda: self.show_entries(*self._shown) if self._shown else None)

    def show_entries(self, vocabulary: Vocabulary, size: int) -> None:
        self._shown = vocabulary, size
        wanted = self.search.text().casefold().replace(" ", SPACE_MARK)
        ids: Sequence[int] = range(size - 1, -1, -1)
        if wanted:
            labels = _searchable(vocabulary)
            ids = [token_id for token_id in ids if wanted in labels[token_id]]
        self.table.show_rows(
            ("Id", "Entry", "From"),
            len(ids),
            lambda row: (str(ids[row]), vocabulary.label(ids[row]), vocabulary.origin(ids[row])),
            wide=2,
        )
        self._count.setText(f"{len(ids):,} of {size:,} entries, newest first")


@lru_cache(maxsize=3)
def _searchable(vocabulary: Vocabulary) -> list[str]:
    return [vocabulary.label(token_id).casefold() for token_id in range(len(vocabulary.entries))]
