"""What a model must do to fill gaps. Each kind of model does it in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.model import Model
from core.models.scoring import PredictionSite
from core.probing.cloze import Cloze, Gap, read_cloze
from core.probing.passage import Passage
from core.probing.results import CandidateScore, JointlyFilled, MaskResult, Prediction, Side, WordScore
from core.probing.writing import Placed, place_word, prediction


class Asked(NamedTuple):
    prediction_site: PredictionSite
    places: dict[int, int]  # where each position of the cloze is in the prediction site's ids, if it is there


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
    def score_words(self, cloze: Cloze, words: Sequence[Gap]) -> Steps[list[WordScore]]:
        """Each word's probability when it is masked."""

    @abstractmethod
    def ask(self, cloze: Cloze, gap: Gap) -> Steps[Asked]:
        """The prediction site for the gap's first token."""

    @abstractmethod
    def _score_placed(self, cloze: Cloze, gap: Gap, placed: Placed) -> Steps[float]: ...

    def ranked(self, cloze: Cloze, gap: Gap, row: Tensor, top: int) -> MaskResult:
        """The result that one mask's log-probabilities give."""
        best = row.topk(min(top, len(row))).indices.tolist()
        predictions = tuple(self.token_at(cloze, gap, row, each, rank) for rank, each in enumerate(best, 1))
        original = None if gap.typed else self.token_at(cloze, gap, row, original_ids(cloze, gap)[0])
        return MaskResult(gap, predictions, original)

    def token_at(self, cloze: Cloze, gap: Gap, row: Tensor, token_id: int, rank: int = 0) -> Prediction:
        rank = rank or int((row > row[token_id]).sum()) + 1
        return prediction(self.tokenizer, cloze, gap, [token_id], float(row[token_id]), rank)

    def one_token(self, cloze: Cloze, gap: Gap, word: str) -> int:
        """The id of a word that must be a single token in the gap."""
        placed = place_word(self.tokenizer, self.mask_id, cloze, gap, word)
        return only_token(self.model, word, placed.pieces)

    def score(self, cloze: Cloze, gap: Gap, word: str) -> Steps[CandidateScore]:
        placed = place_word(self.tokenizer, self.mask_id, cloze, gap, word)
        if self.tokenizer.unknown_id in placed.pieces:
            yield Notice(f"{self.model.name} cannot spell “{word}”, so it is scored as the unknown token.")
        log_probability = yield from self._score_placed(cloze, gap, placed)
        pieces, labels = (
            tuple(map(name, placed.pieces)) for name in (self.tokenizer.piece, self.tokenizer.label)
        )
        return CandidateScore(word, pieces, labels, log_probability)


def only_token(model: Model, word: str, pieces: Sequence[int]) -> int:
    if model.tokenizer.unknown_id in pieces or not pieces:
        raise ClozelabError(f"{model.name} cannot spell “{word}”. Choose another word.")
    if len(pieces) > 1:
        labels = " + ".join(map(model.tokenizer.label, pieces))
        raise ClozelabError(f"To {model.name}, “{word}” is {labels}. Choose a word that is one token.")
    return pieces[0]


def original_ids(cloze: Cloze, gap: Gap) -> tuple[int, ...]:
    return tuple(cloze.tokens[position].id for position in gap.positions)
