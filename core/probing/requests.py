"""What can be asked about a passage with masks."""

from dataclasses import dataclass
from itertools import zip_longest

from core.jobs.events import Job
from core.models.requests import on_model, open_model
from core.models.units import Units
from core.probing.passage import Passage
from core.storage.compute import AUTO, Compute


@dataclass(frozen=True)
class PassageRequest:
    """By itself, it asks only how the model reads the passage."""

    model: str
    passage: Passage
    compute: Compute = AUTO
    ablate: Units = ()

    def run(self) -> Job:
        from core.probing.fill_mask import read_passage

        yield from on_model(self, read_passage, self.passage)


@dataclass(frozen=True, kw_only=True)
class FillMaskRequest(PassageRequest):
    top: int = 5
    candidates: tuple[str, ...] = ()
    joint: bool = False

    def run(self) -> Job:
        from core.probing.fill_mask import fill_mask

        yield from on_model(self, fill_mask, self.passage, self.top, self.candidates, joint=self.joint)


@dataclass(frozen=True, kw_only=True)
class OneMaskRequest(PassageRequest):
    mask: int = 0  # an index into the cloze's masks
    top: int = 5


@dataclass(frozen=True, kw_only=True)
class CandidatesRequest(OneMaskRequest):
    candidates: tuple[str, ...]

    def run(self) -> Job:
        from core.probing.fill_mask import rank_candidates

        yield from on_model(self, rank_candidates, self.passage, self.candidates, self.mask)


@dataclass(frozen=True, kw_only=True)
class CompareRequest(OneMaskRequest):
    others: tuple[str, ...]
    ablate_others: tuple[Units, ...] = ()

    def run(self) -> Job:
        from core.probing.compare import compare

        others = []
        for name, units in zip_longest(self.others, self.ablate_others):
            others.append((yield from open_model(name, self.compute, units or ())))
        yield from on_model(self, compare, others, self.passage, self.mask, self.top)


class SidesRequest(OneMaskRequest):
    def run(self) -> Job:
        from core.probing.fill_mask import compare_sides

        yield from on_model(self, compare_sides, self.passage, self.mask, self.top)


class SurpriseRequest(PassageRequest):
    def run(self) -> Job:
        from core.probing.surprise import surprise

        yield from on_model(self, surprise, self.passage)


class NextSentenceRequest(PassageRequest):
    def run(self) -> Job:
        from core.probing.next_sentence import next_sentence

        yield from on_model(self, next_sentence, self.passage)
