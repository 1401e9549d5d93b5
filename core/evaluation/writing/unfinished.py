"""The outputs of prompt sets that were stopped, so that they need not be written again."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from core.jobs.errors import ClozelabError
from core.storage.paths import evaluations_folder
from core.text.tokens import well_formed


class Output(NamedTuple):
    text: str
    ending: str


def key_of(*causes: object) -> str:
    """`causes` is everything that an output depends on."""
    return hashlib.sha256(ascii(causes).encode()).hexdigest()


@contextmanager
def _connected() -> Iterator[sqlite3.Connection]:
    path = evaluations_folder() / "unfinished.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS outputs (key TEXT PRIMARY KEY, text TEXT, ending TEXT)"
            )
            yield database
    except sqlite3.Error as error:
        raise ClozelabError(
            f"{path} cannot be used: {error}. It holds only the outputs of stopped runs."
        ) from error


def recall(keys: Iterable[str]) -> list[Output | None]:
    with _connected() as database:
        rows = (
            database.execute("SELECT text, ending FROM outputs WHERE key = ?", (key,)).fetchone()
            for key in keys
        )
        return [Output(*row) if row else None for row in rows]


def keep(outputs: Iterable[tuple[str, Output]]) -> None:
    with _connected() as database:
        rows = [(key, well_formed(text), ending) for key, (text, ending) in outputs]
        database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", rows)


def forget(keys: Iterable[str]) -> None:
    with _connected() as database:
        database.executemany("DELETE FROM outputs WHERE key = ?", [(key,) for key in keys])
