"""What a model must do to fill gaps. An encoder and T5 do it in different ways."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from core.jobs.events import Notice, Steps
from core.models.model import Model
from core.probing.cloze import Cloze, Gap, read_cloze
from core.probing.passage import Passage
from core.probing.results import CandidateScore, JointlyFilled, MaskResult, Side, WordScore
from core.probing.writing import Placed, place_word


class Filler(ABC):
    fills_spans = False

    def __init__(self, model: Model, mask_id: int) -> None:
        self.model, self.tokenizer, self.mask_id = model, model.tokenizer, mask_id

    def read(self, passage: Passage) -> Cloze:
        return read_cloze(self.tokenizer, self.mask_id, passage, spans=self.fills_spans)

    @abstractmethod
    def fill(
        self, cloze: Cloze, gaps: Sequence[Gap], top: int, side: Side = "both"
    ) -> Steps[list[MaskResult]]:
        """The best fillings of each gap by itself, from the context on that side of it."""

    @abstractmethod
    def fill_jointly(self, cloze: Cloze, top: int) -> Steps[JointlyFilled]:
        """The best ways to fill every gap, by a beam search from left to right."""

    @abstractmethod
    def score_words(self, cloze: Cloze, words: Sequence[Gap]) -> Iterator[list[WordScore]]:
        """Each word's probability when it is masked, a few words at a time."""

    @abstractmethod
    def _score_placed(self, cloze: Cloze, gap: Gap, placed: Placed) -> Steps[float]: ...

    def score(self, cloze: Cloze, gap: Gap, word: str) -> Steps[CandidateScore]:
        placed = place_word(self.tokenizer, self.mask_id, cloze, gap, word)
        if self.tokenizer.unknown_id in placed.pieces:
            yield Notice(f"{self.model.name} cannot spell “{word}”, so it is scored as the unknown token.")
        log_probability = yield from self._score_placed(cloze, gap, placed)
        pieces, labels = (
            tuple(map(name, placed.pieces)) for name in (self.tokenizer.piece, self.tokenizer.label)
        )
        return CandidateScore(word, pieces, labels, log_probability)


def original_ids(cloze: Cloze, gap: Gap) -> tuple[int, ...]:
    return tuple(cloze.tokens[position].id for position in gap.positions)
