"""T5 fills gaps of any length.

    The encoder reads     a <extra_id_0> sat <extra_id_1>
    The decoder writes    <extra_id_0> black cat <extra_id_1> down

A span's probability includes that of stopping after it. The decoder writes the spans in order, so a gap is
predicted after the best filling of those before it.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from core.decoding.batch import Batch, Row
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.models.likelihood import predicting_states
from core.models.model import Model
from core.models.scoring import PredictionSite
from core.probing.cloze import Cloze, Gap
from core.probing.filler import Asked, Filler, original_ids
from core.probing.queries import window_around
from core.probing.results import JointFilling, JointlyFilled, MaskResult, Side, WordScore
from core.probing.writing import Placed, prediction

MAX_SPAN_TOKENS = 64
_LEAST_WIDTH = 10
_MOST_WIDTH = 200
_ANSWERS_WITH_SENTINEL: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


@dataclass(frozen=True)
class Source:
    ids: tuple[int, ...]
    gaps: tuple[Gap, ...]  # in the order of their sentinels
    positions: tuple[int, ...]  # of each id, in the cloze


class Writing(NamedTuple):
    score: float
    spans: tuple[tuple[int, ...], ...]  # the last one is being written


class SpanFiller(Filler):
    fills_spans = True

    def __init__(self, model: Model, sentinels: Sequence[int]) -> None:
        """`sentinels` stand for the gaps in turn."""
        super().__init__(model, sentinels[0])
        self._sentinels = sentinels
        # Spare outputs beyond the tokenizer's entries are no text either.
        spare = range(self.tokenizer.size, model.config.vocabulary)
        self._not_text = {*self.tokenizer.special_ids, *sentinels, *model.config.end_ids, *spare}
        self._best: dict[tuple[Source, int], tuple[int, ...]] = {}

    def answers_with_sentinel(self) -> bool:
        """A model that was pre-trained to fill spans begins by repeating the input's first sentinel."""
        if self.model not in _ANSWERS_WITH_SENTINEL:
            ids = self.tokenizer.template.wrap(
                [*self.tokenizer.ids("The"), self._sentinels[0], *self.tokenizer.ids("walks in the park.")]
            )[0]
            first = Batch(self.model, [ids[: self.model.config.max_tokens]], 1, 1).prefill()[0]
            _ANSWERS_WITH_SENTINEL[self.model] = int(first.argmax()) == self._sentinels[0]
        return _ANSWERS_WITH_SENTINEL[self.model]

    def fill(
        self, cloze: Cloze, gaps: Sequence[Gap], top: int, side: Side = "both"
    ) -> Steps[list[MaskResult]]:
        results = []
        for gap in gaps:
            source = self._input(cloze, cloze.masks, gap, side)
            earlier = yield from self._earlier(source, gap)
            found = yield from self._search(source, earlier, len(earlier) + 1, top)
            self._best[source, len(earlier)] = found[0].spans[-1]
            predictions = tuple(
                prediction(self.tokenizer, cloze, gap, spans[-1], score, rank)
                for rank, (score, spans) in enumerate(found, 1)
            )
            original, hidden = None, original_ids(cloze, gap)
            if not gap.typed:
                original = next((each for each in predictions if each.ids == hidden), None) or prediction(
                    self.tokenizer, cloze, gap, hidden, self._score(source, earlier, hidden)[0], None
                )
            results.append(MaskResult(gap, predictions, original))
        return results

    def fill_jointly(self, cloze: Cloze, top: int) -> Steps[JointlyFilled]:
        gaps = cloze.masks
        source = self._input(cloze, gaps, gaps[len(gaps) // 2])
        if len(source.gaps) < len(gaps):
            raise ClozelabError(f"These masks lie too far apart for {self.model.name} to fill them jointly.")
        fillings = (
            JointFilling(
                tuple(
                    (gap.span, prediction(self.tokenizer, cloze, gap, ids, score, None))
                    for gap, ids in zip(gaps, spans, strict=True)
                ),
                score,
            )
            for score, spans in (yield from self._search_all(source, top))
        )
        hidden, original = [original_ids(cloze, gap) for gap in gaps], None
        if not any(gap.typed for gap in gaps):
            original = sum(self._score(source, hidden[:index], ids)[0] for index, ids in enumerate(hidden))
        return JointlyFilled(cloze.passage, tuple(fillings), original)

    def score_words(self, cloze: Cloze, words: Sequence[Gap]) -> Steps[list[WordScore]]:
        if cloze.blanks:
            raise ClozelabError(f"{self.model.name} can score the words only of a text with no typed mask.")
        scores = list[WordScore]()
        for word in words:
            yield Progress("Predicting", len(scores), len(words))
            score, expected = self._score(self._input(cloze, [word], word), (), original_ids(cloze, word))
            scores.append(WordScore(score, len(word.positions), self.tokenizer.label(expected)))
        return scores

    def ask(self, cloze: Cloze, gap: Gap) -> Steps[Asked]:
        source = self._input(cloze, cloze.masks, gap)
        lead = self._target(source, [*(yield from self._earlier(source, gap)), ()])
        self._room(lead, 0)
        prediction_site = PredictionSite(source.ids, len(lead), (self.model.config.start_id or 0, *lead))
        return Asked(prediction_site, {position: place for place, position in enumerate(source.positions)})

    def _score_placed(self, cloze: Cloze, gap: Gap, placed: Placed) -> Steps[float]:
        source = self._input(cloze, cloze.masks, gap)
        return self._score(source, (yield from self._earlier(source, gap)), placed.pieces)[0]

    def _input(self, cloze: Cloze, gaps: Sequence[Gap], around: Gap, side: Side = "both") -> Source:
        first, last = around.positions[0], around.positions[-1]
        ids: dict[int, int] = {}  # by position
        included: list[Gap] = []
        for position in window_around(self.model, len(cloze.tokens), first, last):
            token = cloze.tokens[position]
            index = bisect_right(gaps, position, key=lambda each: each.positions[0])
            gap = gaps[index - 1] if index and position <= gaps[index - 1].positions[-1] else None
            if not token.special and (
                position > last if side == "left" else side == "right" and position < first
            ):
                continue
            if gap is None:
                ids[position] = token.id
            elif gap not in included[-1:]:
                if len(included) == len(self._sentinels):
                    raise ClozelabError(
                        f"{self.model.name} can fill at most {len(included)} spans at once. Mask fewer."
                    )
                ids[position] = self._sentinels[len(included)]
                included.append(gap)
        return Source(tuple(ids.values()), tuple(included), tuple(ids))

    def _earlier(self, source: Source, gap: Gap) -> Steps[list[tuple[int, ...]]]:
        spans: list[tuple[int, ...]] = []
        for index in range(source.gaps.index(gap)):
            if (source, index) not in self._best:
                self._best[source, index] = (yield from self._search(source, spans, index + 1, 1))[0].spans[
                    -1
                ]
            spans.append(self._best[source, index])
        return spans

    def _stops(self, source: Source, index: int) -> list[int]:
        """The tokens that end the span of that gap."""
        return [*self._sentinels, *self.model.config.end_ids]

    def _search_all(self, source: Source, top: int) -> Steps[list[Writing]]:
        return self._search(source, (), len(source.gaps), top)

    def _target(self, source: Source, spans: Sequence[Sequence[int]]) -> tuple[int, ...]:
        """What the decoder writes, up to the end of the last of these spans."""
        return tuple(token for index, span in enumerate(spans) for token in (self._sentinels[index], *span))

    def _search(
        self, source: Source, earlier: Sequence[tuple[int, ...]], spans: int, top: int
    ) -> Steps[list[Writing]]:
        """The best ways to go on from `earlier` until there are that many spans."""
        width = min(max(top, _LEAST_WIDTH), _MOST_WIDTH)
        running, finished = [Writing(0.0, (*earlier, ()))], list[Writing]()
        lead = self._target(source, running[0].spans)
        ends = self._stops(source, len(earlier))
        not_text, longest = sorted(self._not_text.union(ends)), min(MAX_SPAN_TOKENS, self._room(lead, 1))
        batch = Batch(
            self.model, [source.ids], width, len(lead) + (MAX_SPAN_TOKENS + 1) * (spans - len(earlier))
        )
        rows, cut = self.model.normalised(batch.prefill(lead)), -torch.inf
        while True:
            yield Progress("Writing spans", len(running[0].spans) - 1, len(source.gaps))
            stops = rows[:, ends].logsumexp(1).tolist()
            grown: list[Writing] = []
            for (score, written), stop, options in zip(
                running, stops, _next_tokens(rows, not_text, width), strict=True
            ):
                *closed, span = written
                if span:
                    done = len(written) == spans
                    (finished if done else grown).append(
                        Writing(score + stop, written if done else (*written, ()))
                    )
                if len(span) < longest:
                    grown += [Writing(score + value, (*closed, (*span, token))) for value, token in options]
                else:
                    cut = max(cut, score)
            finished = sorted(finished, reverse=True)[:top]
            # A score only falls as tokens are added.
            floor = finished[-1].score if len(finished) == top else -torch.inf
            running = [each for each in sorted(grown, reverse=True)[:width] if each.score > floor]
            if not running:
                break
            rows = self.model.normalised(
                batch.step([Row(0, self._target(source, each.spans)) for each in running])
            )
        if cut > floor:
            yield Notice(f"Spans of more than {longest} tokens were not searched.")
        return finished

    def _room(self, written: Sequence[int], needed: int) -> int:
        """How many more tokens the decoder can read, after its start token and these."""
        room = self.model.config.max_tokens - 1 - len(written)
        if room < needed:
            raise ClozelabError(
                f"The filled text is longer than {self.model.name} can write. Use a part of it."
            )
        return room

    @torch.inference_mode()
    def _score(
        self, source: Source, earlier: Sequence[Sequence[int]], span: Sequence[int]
    ) -> tuple[float, int]:
        """The span's log-probability, and the token that the model would begin it with."""
        ends, written = self._stops(source, len(earlier)), self._target(source, [*earlier, span])
        self._room(written, 0)
        target = (*written, ends[0])
        rows = self.model.log_probabilities(
            predicting_states(self.model, [source.ids], [target])[-len(span) - 1 :]
        )
        score = rows[range(len(span)), list(span)].sum() + rows[-1, ends].logsumexp(0)
        return float(score), int(rows[0].argmax())


def _next_tokens(rows: Tensor, not_text: list[int], width: int) -> list[list[tuple[float, int]]]:
    text_only = rows.index_fill(1, rows.new_tensor(not_text, dtype=torch.long), -torch.inf)
    values, tokens = text_only.topk(min(width, rows.shape[1] - len(not_text)))
    return [list(zip(*row, strict=True)) for row in zip(values.tolist(), tokens.tolist(), strict=True)]
