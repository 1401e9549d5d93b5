"""Encodes a text, and steps through the encoding of one word."""

from functools import cache, lru_cache
from pathlib import Path

from core.data.words import count_words
from core.jobs.events import Job, Notice
from core.models.sources.locating import locate
from core.storage.away import check_is_here
from core.text.backend.building import word_dictionary
from core.text.backend.loading import load_tokenizer
from core.text.backend.replay import replay_of
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import Scheme, piece_label
from core.text.tokenizer_files import files_in
from core.tokenizing.results import Replayed, ShownStep, Tokenized


def tokenize(tokenizer: Tokenizer, text: str, *, whole_words: bool = False) -> Job:
    yield tokenized(_dictionary(tokenizer) if whole_words else tokenizer, text)


def tokenized(tokenizer: Tokenizer, text: str) -> Tokenized:
    tokens = tuple(tokenizer.encode(text))
    pieces = tuple(map(cache(tokenizer.piece), (token.id for token in tokens)))
    size = tokenizer.size
    return Tokenized(text, _method(tokenizer), size, tokens, pieces, tokenizer.unknown_id, count_words(text))


def replay(tokenizer: Tokenizer, word: str) -> Job:
    steps, ids = replay_of(tokenizer).steps(word), tokenizer.ids(word)
    if list(steps[-1].pieces) != list(map(tokenizer.piece, ids)):
        own = " ".join(map(tokenizer.label, ids))
        yield Notice(f"This tokenizer has a rule that the steps leave out. Its own result is: {own}")
    shown = (
        ShownStep(
            tuple(piece_label(piece, tokenizer.scheme) for piece in step.pieces),
            step.reason,
            step.fresh,
            step.waiting,
        )
        for step in steps
    )
    yield Replayed(_method(tokenizer), tuple(shown), tuple(ids))


def _method(tokenizer: Tokenizer) -> str:
    if tokenizer.scheme is Scheme.SENTENCEPIECE:
        return tokenizer.algorithm  # Unigram or BPE
    return tokenizer.scheme.title


def shared_tokenizer(name: str) -> Tokenizer:
    folder = locate(name, tokenizer_only=True)
    check_is_here(folder)
    paths = [folder / file for file in files_in(folder)]
    return _load(folder, tuple(path.stat().st_mtime_ns for path in paths if path.exists()))


@lru_cache(maxsize=6)
def _load(folder: Path, _stamps: tuple[int, ...]) -> Tokenizer:
    """The time stamps notice a folder that was saved over."""
    return load_tokenizer(folder)


_dictionary = lru_cache(maxsize=2)(word_dictionary)
