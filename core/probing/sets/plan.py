"""The prediction sites of some items, which any view of the model can score."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

from torch import Tensor

from core.data.probe_sets.items import Item, SetKind
from core.data.words import UNSPACED
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress, Steps, as_part_of
from core.models.model import Model
from core.models.scoring import PredictionSite, predict
from core.probing.passage import Passage
from core.probing.reading import filler_of
from core.probing.sets.results import ItemScore, Scoring, Words
from core.probing.sets.sentences import SentenceSites
from core.probing.writing import place_word
from core.text.tokens import Span, Token
from core.text.words import pieces_of, shown_text, word_spans

_MOST_IDS = 10**8  # in the prediction sites of one text, each of which holds its window
Wanted: TypeAlias = tuple[PredictionSite, int]  # and the token whose probability is read


class _Text(NamedTuple):
    """A sentence, or an accepted answer."""

    wanted: list[int]  # a place in the plan for each token
    words: tuple[str, ...] = ()
    pieces: Sequence[Sequence[int]] = ()  # of each word, among the tokens
    has_unknown: bool = False


class Plan:
    def __init__(self, model: Model, kind: SetKind, scoring: Scoring) -> None:
        self._model, self._kind, self._sentences = model, kind, SentenceSites(model, scoring)
        self._wanted: dict[Wanted, int] = {}
        self._items: list[list[_Text] | ItemScore] = []  # or the score of one that needs no batch
        self.inputs: list[PredictionSite] = []  # what the model reads of each text, with no sharing

    def add(self, items: Sequence[Item], progress: Progress, *, margins_only: bool = False) -> Steps[None]:
        """With `margins_only`, what both sentences of a pair ask alike is left out, since it cancels."""
        for item in items:
            if self._kind is SetKind.CLOZE:
                self._items.append((yield from as_part_of(progress, self._add_cloze(item))))
            else:
                self._items.append(self._add_sentences(item, margins_only and self._kind is SetKind.PAIRS))

    @property
    def sites(self) -> list[PredictionSite]:
        return [site for site, _ in self._wanted]

    def _place(self, wanted: Wanted) -> int:
        return self._wanted.setdefault(wanted, len(self._wanted))

    def _add_sentences(self, item: Item, margins_only: bool) -> list[_Text] | ItemScore:
        tokenizer, room = self._model.tokenizer, self._sentences.room
        encoded = list(map(tokenizer.encode, item.texts))
        most = max(room, _MOST_IDS // room)
        if not all(0 < len(tokens) <= most for tokens in encoded):
            return ItemScore(problem=f"of more than {most:,} tokens" if all(encoded) else "with no tokens")
        asked, texts = list[list[Wanted]](), []
        for text, tokens in zip(item.texts, encoded, strict=True):
            ids = [token.id for token in tokens]
            asked.append(list(zip(self._sentences.ask(text, ids), ids, strict=True)))
            prediction_sites = [prediction_site for prediction_site, _ in asked[-1]]
            self.inputs += (
                prediction_sites if "encoder" in self._model.body.stacks else _whole_windows(prediction_sites)
            )
        if margins_only:
            shared = set(asked[0]).intersection(asked[1])
            return [_Text([self._place(each) for each in own if each not in shared]) for own in asked]
        for text, tokens, own in zip(item.texts, encoded, asked, strict=True):
            spans = _words_in(text, item.words, tokens)
            words = tuple(
                sys.intern(shown_text(text[start:end].lstrip() or text[start:end])) for start, end in spans
            )
            has_unknown = any(token.id == tokenizer.unknown_id for token in tokens)
            texts.append(_Text(list(map(self._place, own)), words, pieces_of(spans, tokens), has_unknown))
        return texts

    def _add_cloze(self, item: Item) -> Steps[list[_Text] | ItemScore]:
        filler, tokenizer = (yield from filler_of(self._model)), self._model.tokenizer
        cloze = filler.read(Passage(item.texts[0]))
        if len(cloze.masks) != 1:
            return ItemScore(problem="with several masks")
        (gap,), placed = cloze.masks, {}
        for word in item.answers:
            try:
                placed[word] = place_word(tokenizer, filler.mask_id, cloze, gap, word)
            except ClozelabError:
                return ItemScore(problem="with an answer that is a mask or has no tokens")
        placed = {word: each for word, each in placed.items() if tokenizer.unknown_id not in each.pieces}
        if not placed:
            return ItemScore(problem="with no answer that it can spell")
        if (
            len(cloze.tokens) + max(len(each.pieces) for each in placed.values())
            > self._model.config.max_tokens
        ):
            return ItemScore(problem=f"of more than {self._model.config.max_tokens - 1:,} tokens")
        if single := [each.pieces[0] for each in placed.values() if len(each.pieces) == 1]:
            prediction_site, _ = yield from filler.ask(cloze, gap)
            self.inputs.append(prediction_site)
            return [_Text([self._place((prediction_site, token))]) for token in single]
        scores = []
        for word in placed:
            scores.append((yield from filler.score(cloze, gap, word)).log_probability)
        return ItemScore((max(scores),))

    def run(
        self, progress: Progress, view_for: Callable[[int], Model] | None = None
    ) -> Steps[list[ItemScore]]:
        """`view_for` is as in `predict`."""
        tokens = [token for _, token in self._wanted]

        def read(places: list[int], rows: Tensor) -> Iterable[tuple[float, int]]:
            found = rows.gather(1, self._model.tensor([[tokens[place]] for place in places]))
            # A tie counts against the answer.
            ranks = (rows >= found).sum(1).tolist() if self._kind is SetKind.CLOZE else [0] * len(places)
            return zip(found[:, 0].tolist(), ranks, strict=True)

        answers = yield from predict(self._model, self.sites, read, progress, view_for)
        return [each if isinstance(each, ItemScore) else self._score(each, answers) for each in self._items]

    def _score(self, texts: Sequence[_Text], answers: Sequence[tuple[float, int]]) -> ItemScore:
        """`answers` has the log-probability and the rank of each token that is wanted."""
        values = [[answers[place][0] for place in text.wanted] for text in texts]
        if self._kind is SetKind.CLOZE:
            return ItemScore(tuple(max(values)), rank=min(answers[text.wanted[0]][1] for text in texts))
        words = tuple(
            Words(text.words, tuple(sum((own[place] for place in pieces), 0.0) for pieces in text.pieces))
            for text, own in zip(texts, values, strict=True)
        )
        return ItemScore(
            tuple(sum(own, 0.0) for own in values),
            words,
            has_unknown=any(each.has_unknown for each in texts),
            in_windows=any(len(own) > self._sentences.room for own in values),
        )


def _words_in(text: str, given: Sequence[str], tokens: Sequence[Token]) -> list[Span]:
    """As the user divided them, by rows or by spaces. Each has the space before it, which may be a token."""
    if given:
        ends = [end - 1 for end in accumulate(len(word) + 1 for word in given)]
    elif len(text.split()) == 1 and UNSPACED.search(text):
        return word_spans(text, tokens)
    else:
        ends = [word.end() for word in re.finditer(r"\S+", text)]
    return list(pairwise([0, *ends]))


def _whole_windows(prediction_sites: Sequence[PredictionSite]) -> list[PredictionSite]:
    """A decoder's last prediction site in each window has read all of it."""
    return [own for own, after in pairwise(prediction_sites) if len(after.ids) <= len(own.ids)] + [
        prediction_sites[-1]
    ]
