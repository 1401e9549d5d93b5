"""A comparison with its ratings, stored as one SQLite file. Each change is one commit."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from core.evaluation.comparison import Comparison, Criterion, Item, Rating, Ratings, Unit
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.storage.files import staged_file
from core.storage.paths import evaluations_folder
from core.text.tokens import well_formed

FORMAT = 1
SUFFIX = ".sqlite"
_TABLES = """
CREATE TABLE about (name TEXT NOT NULL, salt TEXT NOT NULL, systems TEXT NOT NULL);
CREATE TABLE items (
    number INTEGER PRIMARY KEY, input TEXT NOT NULL, refs TEXT NOT NULL, outputs TEXT NOT NULL
);
CREATE TABLE criteria (name TEXT PRIMARY KEY, kind TEXT NOT NULL, lowest REAL, highest REAL, question TEXT);
CREATE TABLE ratings (
    number INTEGER PRIMARY KEY AUTOINCREMENT, criterion TEXT NOT NULL, rater TEXT NOT NULL,
    item INTEGER NOT NULL, system TEXT NOT NULL, against TEXT NOT NULL, value REAL NOT NULL,
    source TEXT NOT NULL, UNIQUE (criterion, rater, item, system, against)
);
"""
_USUAL_CRITERIA = (
    Criterion("Quality", question="How good is this text, all things considered?"),
    Criterion("Fluency", question="How natural and correct is its language?"),
    Criterion("Preference", "pair", 0, 1, "Which text is better?"),
)
_GUESSED = (
    "kind = 'scale' AND question = '' AND name IN (SELECT criterion FROM ratings) "
    "AND name NOT IN (SELECT criterion FROM ratings WHERE source = '')"
)
_RATING = "criterion, rater, item, system, against, value"


def _item_rows(comparison: Comparison) -> list[tuple[str, str, str]]:
    return [
        (well_formed(item.input), _as_json(item.references), _as_json(outputs))
        for item, *outputs in zip(comparison.items, *comparison.outputs.values(), strict=True)
    ]


def _as_json(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False))


def _rating(row: tuple[str, str, int, str, str, float]) -> Rating:
    return Rating(row[0], row[1], Unit(*row[2:5]), row[5])


@dataclass(frozen=True)
class Study:
    path: Path

    @classmethod
    def of(cls, comparison: Comparison, criteria: Sequence[Criterion] = ()) -> Self:
        """The same texts give the same study, so opening them again finds their ratings."""
        rows, systems = _item_rows(comparison), _as_json(comparison.systems)
        identity: list[object] = [systems, rows]
        if all(text is None for outputs in comparison.outputs.values() for text in outputs):
            identity.append(comparison.name)  # or any two tables of bare ratings of one length would be one
        digest = hashlib.sha256(_as_json(identity).encode()).hexdigest()
        study = cls(evaluations_folder() / f"{digest[:16]}{SUFFIX}")
        if not study.path.exists():
            usual = [each for each in _USUAL_CRITERIA if each.kind == "scale" or len(comparison.outputs) > 1]
            with staged_file(study.path) as staged, cls(staged)._connected(new=True) as database:
                database.executescript(f"{_TABLES} PRAGMA user_version = {FORMAT};")
                database.execute(
                    "INSERT INTO about VALUES (?, ?, ?)", (well_formed(comparison.name), digest, systems)
                )
                database.executemany("INSERT INTO items VALUES (NULL, ?, ?, ?)", rows)
                database.executemany("INSERT INTO criteria VALUES (?, ?, ?, ?, ?)", criteria or usual)
        return study

    @contextmanager
    def _connected(self, *, new: bool = False) -> Iterator[sqlite3.Connection]:
        if not new and not self.path.is_file():
            raise ClozelabError(f"{self.path} is no longer there.")
        try:
            with closing(sqlite3.connect(self.path)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise ClozelabError(
                        f"{self.path} was written by a newer Clozelab (format {version}). Update to open it."
                    )
                yield database
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise ClozelabError(f"The evaluation {self.path} cannot be used: {error}.") from error

    @property
    def name(self) -> str:
        with self._connected() as database:
            return str(database.execute("SELECT name FROM about").fetchone()[0])

    def summary(self) -> tuple[int, int]:
        """How many items and ratings it has."""
        with self._connected() as database:
            items, ratings = database.execute(
                "SELECT (SELECT count(*) FROM items), count(*) FROM ratings"
            ).fetchone()
        return items, ratings

    def read(self) -> "Opened":
        with self._connected() as database:
            name, salt, systems = database.execute("SELECT * FROM about").fetchone()
            rows = database.execute("SELECT input, refs, outputs FROM items ORDER BY number").fetchall()
            items = [Item(text, tuple(json.loads(references))) for text, references, _ in rows]
            columns = zip(*(json.loads(row[2]) for row in rows), strict=True)
            comparison = Comparison(name, items, dict(zip(json.loads(systems), columns, strict=True)))
        with suppress(OSError):
            os.utime(self.path)  # the latest is listed first
        return Opened(self, comparison, salt, self.criteria(), self.ratings(), self._last_given())

    def criteria(self) -> tuple[Criterion, ...]:
        with self._connected() as database:
            return tuple(Criterion(*row) for row in database.execute("SELECT * FROM criteria ORDER BY rowid"))

    def guessed_scales(self) -> set[str]:
        """The criteria whose scale is known only from the values in imported files."""
        with self._connected() as database:
            return {name for (name,) in database.execute(f"SELECT name FROM criteria WHERE {_GUESSED}")}

    def ratings(self) -> Ratings:
        with self._connected() as database:
            return tuple(map(_rating, database.execute(f"SELECT {_RATING} FROM ratings ORDER BY number")))

    def _last_given(self) -> Rating | None:
        with self._connected() as database:
            row = database.execute(
                f"SELECT {_RATING} FROM ratings WHERE source = '' ORDER BY number DESC"
            ).fetchone()
        return _rating(row) if row else None

    def extend(self, more: Comparison) -> None:
        """Adds the items of the same systems that it does not have yet."""
        with self._connected() as database:
            present = set(database.execute("SELECT input, refs, outputs FROM items"))
            database.executemany(
                "INSERT INTO items VALUES (NULL, ?, ?, ?)",
                [row for row in _item_rows(more) if row not in present],
            )

    def add_criterion(self, criterion: Criterion) -> None:
        if not criterion.name:
            raise ClozelabError("A criterion needs a name.")
        if criterion.name.casefold() in (each.name.casefold() for each in self.criteria()):
            raise ClozelabError(f"There is already a criterion called “{criterion.name}”.")
        with self._connected() as database:
            database.execute("INSERT INTO criteria VALUES (?, ?, ?, ?, ?)", criterion)

    def add_ratings(
        self, ratings: Iterable[Rating], source: str = "", criteria: Sequence[Criterion] = ()
    ) -> int:
        """Adds them in one transaction, and returns how many were new. `source` names their file."""
        added = 0
        with self._connected() as database:
            database.executemany(
                f"UPDATE criteria SET lowest = min(lowest, ?), highest = max(highest, ?) "
                f"WHERE name = ? AND {_GUESSED}",
                [(each.lowest, each.highest, each.name) for each in criteria],
            )
            database.executemany("INSERT OR IGNORE INTO criteria VALUES (?, ?, ?, ?, ?)", criteria)
            for criterion, rater, unit, value in ratings:
                key = (criterion, well_formed(rater), *unit)
                earlier = database.execute(
                    "SELECT value FROM ratings WHERE (criterion, rater, item, system, against) = (?, ?, ?, "
                    "?, ?)",
                    key,
                ).fetchone()
                if earlier and earlier[0] != value:
                    raise ClozelabError(
                        f"{rater} has already given item {unit.item + 1} another rating for “{criterion}”, "
                        "so nothing was added. Use another rater's name, or first remove the ratings of "
                        f"{rater}."
                    )
                if not earlier:
                    database.execute(
                        "INSERT INTO ratings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                        (*key, value, well_formed(source)),
                    )
                    added += 1
        return added

    def undo(self, criterion: str, rater: str) -> Rating:
        """Remove that rater's latest rating in the window. Imported ones stay."""
        with self._connected() as database:
            row = database.execute(
                f"SELECT {_RATING}, number FROM ratings WHERE (criterion, rater, source) = (?, ?, '') ORDER "
                "BY number DESC",
                (criterion, rater),
            ).fetchone()
            if row is None:
                raise ClozelabError(f"{rater} has made no rating here that could be undone.")
            database.execute("DELETE FROM ratings WHERE number = ?", row[-1:])
        return _rating(row[:-1])

    def remove_ratings(self, criterion: str, rater: str) -> None:
        with self._connected() as database:
            database.execute("DELETE FROM ratings WHERE (criterion, rater) = (?, ?)", (criterion, rater))


@dataclass(frozen=True, eq=False)
class Opened(Event):
    study: Study
    comparison: Comparison
    salt: str  # for the order and the codes of blind rating
    criteria: tuple[Criterion, ...]
    ratings: Ratings
    last_given: Rating | None  # in the window


def saved_studies() -> list[Study]:
    """The most recently used first."""
    paths = evaluations_folder().glob(f"*{SUFFIX}")
    return [Study(path) for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)]
