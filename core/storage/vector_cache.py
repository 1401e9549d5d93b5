"""Sentence vectors on disk, by model and text. It is only a cache: if it fails, they are computed again."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

import numpy as np
from numpy.typing import NDArray

from core.jobs.events import Progress, Steps, as_part_of
from core.storage.paths import data_folder

_MOST_BYTES = 2_000_000_000
_AT_ONCE = 2048  # texts, so that a job that is cancelled keeps most of its work
_KEYS_AT_ONCE = 900  # SQLite limits the values in one statement


def _key(model: str, text: str) -> bytes:
    return hashlib.blake2b(f"{model}\0{text}".encode(errors="surrogatepass"), digest_size=16).digest()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    data_folder().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(data_folder() / "vectors.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        yield database


def _cached(model: str, texts: Sequence[str]) -> dict[str, bytes]:
    found = dict[str, bytes]()
    with suppress(sqlite3.Error, OSError), _database() as database:
        for start in range(0, len(texts), _KEYS_AT_ONCE):
            by_key = {_key(model, text): text for text in texts[start : start + _KEYS_AT_ONCE]}
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(by_key))})"
            found |= {by_key[key]: vector for key, vector in database.execute(query, list(by_key))}
    return found


def _keep(model: str, vectors: Mapping[str, bytes]) -> None:
    """Over the limit, the oldest go."""
    with suppress(sqlite3.Error, OSError), _database() as database:
        rows = [(_key(model, text), vector) for text, vector in vectors.items()]
        database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
        most = _MOST_BYTES // len(rows[0][1])
        database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [most])


def cached_vectors(
    model: str, texts: Sequence[str], compute: Callable[[list[str]], Steps[NDArray[np.float32]]]
) -> Steps[NDArray[np.float32]]:
    """[texts, width]. `compute` is given those that are not in the cache under the name `model`."""
    known = dict[str, bytes]()
    distinct = sorted(dict.fromkeys(texts), key=len)  # neighbours then share a batch with little padding
    for start in range(0, len(distinct), _AT_ONCE):
        yield (progress := Progress("Encoding texts", start, len(distinct)))
        part = distinct[start : start + _AT_ONCE]
        known |= _cached(model, part)
        if new := [text for text in part if text not in known]:
            vectors = yield from as_part_of(progress, compute(new))
            computed = {text: vector.tobytes() for text, vector in zip(new, vectors, strict=True)}
            _keep(model, computed)
            known |= computed
    return np.frombuffer(bytearray().join(map(known.__getitem__, texts)), np.float32).reshape(len(texts), -1)
