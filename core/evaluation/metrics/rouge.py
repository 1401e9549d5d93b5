"""ROUGE for any script, and where in two texts the shared words are."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from core.data.words import split_words
from core.evaluation.metrics.scores import f_score
from core.text.ngrams import ngrams
from core.text.tokens import Span


def word_places(text: str) -> list[Span]:
    return [(start, end) for start, end in split_words(text) if text[start].isalnum()]


def words_of(text: str) -> list[str]:
    """In lower case, and without the marks."""
    return [text[start:end].lower() for start, end in word_places(text)]


def rouge(output: str, *references: str) -> dict[str, float]:
    """Each score is that of the reference which gives the best."""
    ours, best = words_of(output), dict.fromkeys(("rouge1", "rouge2", "rougeL"), 0.0)
    for theirs in map(words_of, references):
        scores = [_shared(ours, theirs, size) for size in (1, 2)]
        scores.append(f_score(_longest_common_subsequence(ours, theirs), len(ours), len(theirs)))
        best = {name: max(old, new) for (name, old), new in zip(best.items(), scores, strict=True)}
    return best


def _shared(ours: Sequence[str], theirs: Sequence[str], size: int) -> float:
    first, second = Counter(ngrams(ours, size)), Counter(ngrams(theirs, size))
    return f_score((first & second).total(), first.total(), second.total())


def _longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """A row of the usual table is kept as one integer, with a 0 bit wherever the row grows by one."""
    places = defaultdict[str, int](int)
    for index, word in enumerate(second):
        places[word] |= 1 << index
    row = whole = (1 << len(second)) - 1
    for word in first:
        matches = row & places[word]
        row = ((row + matches) | (row - matches)) & whole
    return len(second) - row.bit_count()


def matching_spans(text: str, others: Sequence[str], size: int) -> list[Span]:
    """The n-grams of `text` that count as matches: each only as often as one of the others has it."""
    allowed, places, spans = Counter[tuple[str, ...]](), word_places(text), list[Span]()
    for other in others:
        allowed |= Counter(ngrams(words_of(other), size))
    for index, gram in enumerate(ngrams(words_of(text), size)):
        if allowed[gram] > 0:
            allowed[gram] -= 1
            start, end = places[index][0], places[index + size - 1][1]
            if spans and start < spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end))
    return spans
