"""The jobs that encode a text, and that step through the encoding of one word."""

from functools import lru_cache
from pathlib import Path

from core.data.words import count_words
from core.jobs.events import Job, Notice
from core.models.sources.locating import locate
from core.text.backend.building import word_dictionary
from core.text.backend.loading import load_tokenizer
from core.text.backend.replay import replay_of
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import Scheme, piece_label
from core.text.tokenizer_files import TOKENIZER_FILES
from core.tokenizing.requests import Replayed, ReplayRequest, ShownStep, Tokenized, TokenizeRequest


def tokenize(request: TokenizeRequest) -> Job:
    tokenizer = _shared_tokenizer(request.model)
    yield tokenized(_dictionary(tokenizer) if request.whole_words else tokenizer, request.text)


def tokenized(tokenizer: Tokenizer, text: str) -> Tokenized:
    tokens = tuple(tokenizer.encode(text))
    pieces = tuple(tokenizer.piece(token.id) for token in tokens)
    size = tokenizer.backend.get_vocab_size()
    return Tokenized(text, _method(tokenizer), size, tokens, pieces, tokenizer.unknown_id, count_words(text))


def replay(request: ReplayRequest) -> Job:
    tokenizer = _shared_tokenizer(request.model)
    steps, ids = replay_of(tokenizer).steps(request.word), tokenizer.ids(request.word)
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
        return type(tokenizer.backend.model).__name__  # Unigram or BPE
    return tokenizer.scheme.title


def _shared_tokenizer(name: str) -> Tokenizer:
    folder = locate(name, tokenizer_only=True)
    paths = [folder / file for file in TOKENIZER_FILES]
    return _load(folder, tuple(path.stat().st_mtime_ns for path in paths if path.exists()))


@lru_cache(maxsize=6)
def _load(folder: Path, _stamps: tuple[int, ...]) -> Tokenizer:
    """The time stamps notice a folder that was saved over."""
    return load_tokenizer(folder)


_dictionary = lru_cache(maxsize=2)(word_dictionary)
