"""Tokenizes a corpus once, with whole documents held out, and finds it again by its text."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.data.corpora.documents import Documents, Source, Survey, open_documents
from core.data.corpora.paragraphs import Paragraph
from core.data.examples import UNKNOWN
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.waiting import abandonable
from core.jobs.wording import counted
from core.storage.files import read_json, staged_folder, write_json
from core.storage.paths import corpora_folder
from core.text.backend.building import build_tokenizer, train_vocabulary
from core.text.backend.loading import load_tokenizer
from core.text.backend.roles import Role, for_role
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import Scheme
from core.text.token_store import StoreWriter, TokenStore

_FORMAT = 1  # part of the key, so raise it whenever the same text would give other tokens
_MOST_HELD_OUT = 500_000  # characters
_TOKENIZER_SAMPLE = 10_000_000  # characters
_BUDGET = 4_000_000_000  # bytes, besides the corpus in use
_DAY = 86_400


@dataclass(frozen=True)
class NewTokenizer:
    size: int
    role: Role

    def train(self, texts: Sequence[str]) -> Tokenizer:
        """A decoder must be able to write its text back, with its spaces and capitals."""
        scheme = Scheme.BYTE_LEVEL if self.role == "decoder" else Scheme.WORDPIECE
        parts = [part.rstrip(" ") for text in texts for part in text.split(UNKNOWN)]
        alphabet = set[str]().union(*parts)
        vocabulary = train_vocabulary(scheme, parts, alphabet, self.size, lowercase=self.role != "decoder")
        return for_role(build_tokenizer(vocabulary, len(vocabulary.entries)), self.role)


@dataclass(frozen=True)
class TokenizedCorpus:
    tokenizer: Tokenizer
    training: TokenStore
    validation: TokenStore
    surveys: Sequence[Survey]  # of the corpus, and of a separate validation text


@dataclass(frozen=True)
class _HeldOut:
    documents: frozenset[int] = frozenset()
    tail: float = float("inf")  # or else everything after so many characters

    def divide(self, corpus: Documents) -> Iterator[tuple[list[Paragraph], list[Paragraph]]]:
        document, passed = -1, 0
        for batch in corpus.batches():
            parts = list[Paragraph](), list[Paragraph]()
            for paragraph in batch:
                document += paragraph.opens
                held = document in self.documents or (passed > 0 and passed + len(paragraph.text) > self.tail)
                parts[held].append(paragraph)
                passed += len(paragraph.text)
            yield parts


def _hold_out(survey: Survey, share: float) -> Steps[_HeldOut]:
    """Choose the validation documents: the same for every seed, so that runs can be compared."""
    wanted, chosen, size = min(share * survey.characters, _MOST_HELD_OUT), set(), 0
    if not wanted:
        return _HeldOut()
    most = min(4 * wanted, survey.characters / 2)
    for index in np.random.default_rng(0).permutation(len(survey.sizes)):
        if size >= wanted:
            break
        if size + survey.sizes[index] <= most:
            chosen.add(int(index))
            size += survey.sizes[index]
    if size >= wanted / 2:
        yield Notice(f"Held out for validation: {len(chosen):,} of {len(survey.sizes):,} documents.", False)
        return _HeldOut(frozenset(chosen))
    yield Notice(
        f"{survey.title} has {counted(len(survey.sizes), 'document')}, so no whole one can be spared for "
        "validation. The end of the text is held out instead."
    )
    return _HeldOut(tail=survey.characters - wanted)


def tokenize_corpus(
    source: Source, validation: Source | None, share: float, tokenizer: Tokenizer | NewTokenizer
) -> Steps[TokenizedCorpus]:
    texts, surveys = [], []
    for each in (source, validation) if validation else (source,):
        texts.append((yield from open_documents(each)))
        surveys.append((yield from texts[-1].survey()))
    if validation and surveys[0].sha256 == surveys[1].sha256:
        yield Notice("The validation text is the training text, so its loss shows only what was memorised.")
    held = _HeldOut() if validation else (yield from _hold_out(surveys[0], share))
    made_by = repr(tokenizer) if isinstance(tokenizer, NewTokenizer) else fingerprint(tokenizer)
    key = [_FORMAT, [each.sha256 for each in surveys], None if validation else share, made_by]
    folder = corpora_folder() / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]
    if not _is_whole(folder):
        if isinstance(tokenizer, NewTokenizer):
            tokenizer = yield from _train(tokenizer, texts[0], held, surveys[0].characters)
        yield from _write(folder, tokenizer, texts, held)
    os.utime(folder)
    _evict(keep=folder)
    stores = TokenStore.open(folder / "training"), TokenStore.open(folder / "validation")
    return TokenizedCorpus(load_tokenizer(folder), *stores, surveys)


def fingerprint(tokenizer: Tokenizer) -> str:
    return hashlib.sha256(b"".join(content for _, content in sorted(tokenizer.files.items()))).hexdigest()


def _train(wanted: NewTokenizer, corpus: Documents, held: _HeldOut, characters: int) -> Steps[Tokenizer]:
    sample, generator = list[str](), np.random.default_rng(0)
    for training, _ in held.divide(corpus):
        yield corpus.progress("Sampling")
        taken = generator.random(len(training)) < _TOKENIZER_SAMPLE / characters
        sample += [paragraph.text for paragraph, take in zip(training, taken, strict=True) if take]
    train: Callable[[object], Tokenizer] = lambda _: wanted.train(sample)  # noqa: E731
    return (yield from abandonable(train, lambda: Progress("Training the tokenizer")))


def _write(folder: Path, tokenizer: Tokenizer, texts: Sequence[Documents], held: _HeldOut) -> Steps[None]:
    shutil.rmtree(folder, ignore_errors=True)
    writers = {"training": StoreWriter(tokenizer), "validation": StoreWriter(tokenizer)}
    try:
        with staged_folder(folder) as staged:
            for parts in held.divide(texts[0]):
                yield texts[0].progress("Tokenizing")
                for (name, writer), part in zip(writers.items(), parts, strict=True):
                    writer.append(part, staged / name)
            for separate in texts[1:]:
                for batch in separate.batches():
                    yield separate.progress("Tokenizing")
                    writers["validation"].append(batch, staged / "validation")
            tokenizer.save(staged)
            write_json(staged / "sizes.json", {path.name: path.stat().st_size for path in staged.iterdir()})
    except OSError:
        if not _is_whole(folder):  # or else another process has just written the same
            raise


def _is_whole(folder: Path) -> bool:
    try:
        sizes = read_json(folder / "sizes.json")
        return bool(sizes) and all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (ClozelabError, OSError):
        return False


def _evict(keep: Path) -> None:
    """Evict the least recently used corpora, and whatever a crash left half written."""
    total = 0
    with suppress(OSError):
        for folder in sorted(keep.parent.iterdir(), key=lambda each: -each.stat().st_mtime):
            if folder.name.startswith("."):
                unwanted = time.time() - folder.stat().st_mtime > _DAY
            else:
                total += sum(path.stat().st_size for path in folder.iterdir()) * (folder != keep)
                unwanted = total > _BUDGET and folder != keep
            if unwanted:
                shutil.rmtree(folder, ignore_errors=True)
