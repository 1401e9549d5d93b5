"""A sentence's score is the sum of its tokens' log-probabilities. Each kind of model is asked in its own way.

decoder            each token, after the start token and the tokens before it
encoder            each token in turn is masked (pseudo-log-likelihood: Salazar et al. 2020)
encoder-decoder    each word in turn is a gap, whose pieces the decoder writes

`word-l2r` also masks the later pieces of the token's word, since `##venir` all but gives away `sou` (Kauf
and Ivanova 2023).

A text beyond the model's context is read in windows that overlap, and each token is scored once. A decoder's
window moves on by half its length. The other models have one around each word.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from core.jobs.errors import ClozelabError
from core.models.config import Head, Kind
from core.models.model import Model
from core.models.scoring import PredictionSite, start_tokens
from core.probing.sets.results import Scoring


class SentenceSites:
    def __init__(self, model: Model, scoring: Scoring) -> None:
        model.head(Head.VOCABULARY)
        self._model, self._scoring, self._tokenizer = model, scoring, model.tokenizer
        self._kind, tokenizer = model.config.kind, model.tokenizer
        if self._kind is Kind.DECODER:
            self._start = start_tokens(model)
            self.room = model.config.max_tokens - len(self._start) + 1  # the last token is never read
            return
        sentinel = next(iter(tokenizer.sentinels), None) if self._kind is Kind.ENCODER_DECODER else None
        mask = tokenizer.mask_id if sentinel is None else sentinel
        if mask is None:
            raise ClozelabError(f"{model.name} has no mask token to score a word with. Choose another model.")
        self._mask, self._has_sentinels = mask, sentinel is not None
        self.room = model.config.max_tokens - tokenizer.template.overhead(pair=False)

    def ask(self, text: str, ids: Sequence[int]) -> Iterator[PredictionSite]:
        """One prediction site for each token."""
        if self._kind is Kind.DECODER:
            stride = max(1, self.room // 2)
            for place in range(len(ids)):
                first = 0 if place < self.room else ((place - self.room) // stride + 1) * stride
                yield PredictionSite((*self._start, *ids[first:place]), len(self._start) + place - first - 1)
            return
        starts = [place for place, begins in enumerate(self._tokenizer.word_starts(text)) if begins]
        ask = self._mask_word if self._kind is Kind.ENCODER else self._write_word
        for word, after in pairwise([*starts, len(ids)]):
            for start in range(word, after, self.room):  # even a word may be longer than a window
                end = min(start + self.room, after)
                first = max(0, min((start + end - self.room + 1) // 2, len(ids) - self.room))
                yield from ask(ids[first : first + self.room], start - first, end - first)

    def _mask_word(self, ids: Sequence[int], start: int, end: int) -> Iterator[PredictionSite]:
        template = self._tokenizer.template
        for place in range(start, end):
            masks = end - place if self._scoring == "word-l2r" else 1
            masked = (*ids[:place], *[self._mask] * masks, *ids[place + masks :])
            yield PredictionSite(
                (*template.opening, *masked, *template.closing), len(template.opening) + place
            )

    def _write_word(self, ids: Sequence[int], start: int, end: int) -> Iterator[PredictionSite]:
        template = self._tokenizer.template
        source = (*template.opening, *ids[:start], self._mask, *ids[end:], *template.closing)
        # T5 repeats the sentinel. BART writes the whole text again.
        lead = (self._mask,) if self._has_sentinels else (*template.opening, *ids[:start])
        for place in range(start, end):
            written = (self._model.config.start_id or 0, *lead, *ids[start:place])
            yield PredictionSite(source, len(written) - 1, written)
