"""What a person has decided about the labels of a file's texts. The file itself is never changed.

A decision is kept by a key of its text, so it survives sorting and editing. A file is known by its path, or
if it has been moved, by its checksum, or else by the texts that it has.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from core.jobs.errors import ClozelabError
from core.storage.paths import data_folder

FORMAT = 1
_PATIENCE = 10  # seconds, while another window writes
_FEWEST_SHARED = 3  # texts; unrelated files may share a “yes” or two
_TABLES = (
    "CREATE TABLE files (project INTEGER, task TEXT, path BLOB, sha256 TEXT, PRIMARY KEY (task, path))",
    "CREATE TABLE decisions (project INTEGER, key TEXT, labels TEXT, how TEXT, PRIMARY KEY (project, key))",
    "CREATE TABLE imported (name TEXT PRIMARY KEY)",
    f"PRAGMA user_version = {FORMAT}",
)


class Decision(NamedTuple):
    labels: tuple[str, ...]
    how: Literal["read", "in bulk", "skipped"] = "read"

    @property
    def gives_labels(self) -> bool:
        """A text that is skipped keeps what it was given in bulk."""
        return self.how != "skipped" or bool(self.labels)


def decisions_path() -> Path:
    return data_folder() / "labels.sqlite"


class DecisionStore:
    def __init__(self, path: str, sha256: str, task: str) -> None:
        self._path, self._sha256, self._task = path.encode(errors="surrogatepass"), sha256, task

    def read(self) -> dict[str, Decision]:
        """In the order in which they were made."""
        if not decisions_path().is_file():
            return {}
        with self._transaction() as database:
            query = "SELECT key, labels, how FROM decisions WHERE project = ? ORDER BY rowid"
            rows = database.execute(query, [self._project(database, create=False)])
            return {key: Decision(tuple(json.loads(labels)), how) for key, labels, how in rows}

    def write(self, decided: Mapping[str, Decision | None], *, once_as: str = "") -> None:
        """All are on disk when it returns. None removes one. An import is done only `once_as` a name."""
        with self._transaction() as database:
            if (
                once_as
                and not database.execute("INSERT OR IGNORE INTO imported VALUES (?)", [once_as]).rowcount
            ):
                return
            project = self._project(database, create=True)
            database.executemany(
                "DELETE FROM decisions WHERE project = ? AND key = ?", ((project, key) for key in decided)
            )
            rows = (
                (project, key, json.dumps(each.labels), each.how) for key, each in decided.items() if each
            )
            database.executemany("INSERT INTO decisions VALUES (?, ?, ?, ?)", rows)

    def replace(self, decided: Mapping[str, Decision]) -> None:
        """These, in this order, and no others."""
        self.write({**{key: None for key in self.read() if key not in decided}, **decided})

    def adopt(self, keys: Collection[str]) -> None:
        """A file that is new here takes on the decisions of any other, if it has most of their texts."""
        if not decisions_path().is_file():
            return
        with self._transaction() as database:
            if self._project(database, create=False) is not None:
                return
            query = "SELECT DISTINCT project, key FROM decisions JOIN files USING (project) WHERE task = ?"
            rows = database.execute(query, [self._task]).fetchall()
            sizes, shared = Counter(own for own, _ in rows), Counter(own for own, key in rows if key in keys)
            found = [
                own
                for own, count in shared.most_common()
                if count >= _FEWEST_SHARED and 2 * count > sizes[own]
            ]
            if found:
                self._note(database, found[0])
            copy = (
                "INSERT OR IGNORE INTO decisions SELECT ?, key, labels, how FROM decisions WHERE project = ?"
            )
            database.executemany(copy, ((found[0], other) for other in found[1:]))

    def _note(self, database: sqlite3.Connection, project: int) -> None:
        database.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?)", (project, self._task, self._path, self._sha256)
        )

    def _project(self, database: sqlite3.Connection, *, create: bool) -> int | None:
        """It also notes the file's present path and checksum."""
        known = database.execute(
            "SELECT project, path = ?2 AND sha256 = ?3 FROM files "
            "WHERE task = ?1 AND (path = ?2 OR sha256 = ?3) ORDER BY path = ?2 DESC",
            (self._task, self._path, self._sha256),
        ).fetchone()
        if not (known or create):
            return None
        project, is_noted = (
            known or database.execute("SELECT 1 + coalesce(max(project), 0), 0 FROM files").fetchone()
        )
        if not is_noted:
            self._note(database, project)
        return int(project)

    @staticmethod
    @contextmanager
    def _transaction() -> Iterator[sqlite3.Connection]:
        path = decisions_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, _PATIENCE, isolation_level=None)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise ClozelabError(f"{path} was written by a later Clozelab. Upgrade to open it.")
                for statement in () if version else _TABLES:
                    database.execute(statement)
                yield database
        except sqlite3.Error as error:
            raise ClozelabError(f"The labels in {path} cannot be used: {error}.") from error
