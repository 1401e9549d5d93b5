"""Trains tokenizers on a corpus, tries them at any size, and saves them."""

import threading
from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from core.data.corpora.corpus import Corpus
from core.data.words import count_words
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.waiting import abandonable
from core.jobs.wording import listed
from core.storage.saved_tokenizers import SavedTokenizer
from core.text.backend.building import build_tokenizer, train_vocabulary
from core.text.spelling import Scheme
from core.text.tokens import well_formed
from core.text.vocabulary import TRAINABLE, Vocabulary
from core.tokenizing.encoding import tokenized
from core.tokenizing.results import Measure, TokenizerSaved, TokenizersTrained

_LEAST_TO_HOLD_OUT = 50  # passages
_MOST_HELD_OUT = 1000
_CURVE_POINTS = 12


def train_tokenizers(corpus: Corpus, size: int, *, lowercase: bool = True) -> Job:
    passages = [well_formed(passage) for passage in (yield from corpus.passages())]
    # On its own training text a large enough dictionary knows every word, which would prove nothing.
    held_out = len(passages) >= _LEAST_TO_HOLD_OUT
    every = max(10, len(passages) // _MOST_HELD_OUT)
    measured = passages[every - 1 :: every] if held_out else passages
    if held_out:
        del passages[every - 1 :: every]
    words = max(1, sum(map(count_words, measured)))

    vocabularies, curves = {}, {}
    for done, scheme in enumerate(TRAINABLE):
        progress = Progress(f"Training tokenizers on {corpus.title}", done, len(TRAINABLE))
        vocabularies[scheme] = yield from abandonable(
            partial(_train, size, lowercase, scheme, passages),
            lambda progress=progress: progress,  # type: ignore[misc]
        )
        curves[scheme] = yield from _measure(vocabularies[scheme], measured, words, progress)
    larger = [
        f"{scheme.title} {each.least_size:,}"
        for scheme, each in vocabularies.items()
        if each.least_size > size
    ]
    if larger:
        yield Notice(f"The alphabet alone takes more than {size:,} entries: {listed(larger)}.")
    yield TokenizersTrained(corpus.title, vocabularies, curves, words, held_out)


def _train(
    size: int, lowercase: bool, scheme: Scheme, passages: Sequence[str], abandoned: threading.Event
) -> Vocabulary:
    alphabet: set[str] = set()
    for passage in passages if scheme is Scheme.WORDPIECE else ():
        alphabet.update(passage)
    wanted = takewhile(lambda _: not abandoned.is_set(), passages)
    return train_vocabulary(scheme, wanted, alphabet, size, lowercase=lowercase)


def _measure(
    vocabulary: Vocabulary, passages: Sequence[str], words: int, progress: Progress
) -> Steps[tuple[Measure, ...]]:
    measures = []
    sizes = np.geomspace(vocabulary.least_size, len(vocabulary.entries), _CURVE_POINTS).round()
    for size in sorted(set(sizes.astype(int).tolist())):
        tokenizer = build_tokenizer(vocabulary, size)
        rows = tokenizer.ids_of_many(passages)
        unknown = sum(row.count(tokenizer.unknown_id or 0) for row in rows)
        measures.append(Measure(size, sum(map(len, rows)) / words, unknown / words))
        yield progress
    return tuple(measures)


def try_vocabulary(vocabulary: Vocabulary, size: int, text: str) -> Job:
    yield tokenized(build_tokenizer(vocabulary, size), text)


def save_tokenizer(vocabulary: Vocabulary, size: int, name: str, corpus: str) -> Job:
    if not name.strip():
        raise ClozelabError("The tokenizer needs a name.")
    description = {
        "scheme": vocabulary.scheme.value,
        "size": size,
        "lowercase": vocabulary.lowercase,
        "corpus": corpus,
    }
    saved = SavedTokenizer.create(name.strip(), description, build_tokenizer(vocabulary, size).save)
    yield TokenizerSaved(saved.folder)
