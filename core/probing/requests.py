"""What can be asked about a passage with masks."""

from dataclasses import dataclass

from core.jobs.errors import check_range
from core.jobs.events import Job
from core.probing.passage import Passage
from core.storage.compute import AUTO, Compute


@dataclass(frozen=True)
class PassageRequest:
    """By itself, it asks only how the model reads the passage."""

    model: str
    passage: Passage
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.probing.fill_mask import read_passage

        yield from read_passage(self)


@dataclass(frozen=True, kw_only=True)
class FillMaskRequest(PassageRequest):
    top: int = 5
    candidates: tuple[str, ...] = ()
    joint: bool = False
    then_pack: bool = False  # after the answer, make the next ones faster

    def __post_init__(self) -> None:
        check_range("top", self.top, 1, 1_000_000)

    def run(self) -> Job:
        from core.probing.fill_mask import fill_mask

        yield from fill_mask(self)


@dataclass(frozen=True, kw_only=True)
class OneMaskRequest(PassageRequest):
    mask: int = 0  # an index into the cloze's masks
    top: int = 5


@dataclass(frozen=True, kw_only=True)
class CandidatesRequest(OneMaskRequest):
    candidates: tuple[str, ...]

    def run(self) -> Job:
        from core.probing.fill_mask import rank_candidates

        yield from rank_candidates(self)


@dataclass(frozen=True, kw_only=True)
class CompareRequest(OneMaskRequest):
    others: tuple[str, ...]

    def run(self) -> Job:
        from core.probing.compare import compare

        yield from compare(self)


class SidesRequest(OneMaskRequest):
    def run(self) -> Job:
        from core.probing.fill_mask import compare_sides

        yield from compare_sides(self)


@dataclass(frozen=True, kw_only=True)
class InfluenceRequest(OneMaskRequest):
    target: int | None = None  # a token id; by default the most probable

    def run(self) -> Job:
        from core.interpret.influence import influence

        yield from influence(self)


class LayersRequest(OneMaskRequest):
    def run(self) -> Job:
        from core.interpret.lens import read_layers

        yield from read_layers(self)


class SurpriseRequest(PassageRequest):
    def run(self) -> Job:
        from core.probing.surprise import surprise

        yield from surprise(self)


class NextSentenceRequest(PassageRequest):
    def run(self) -> Job:
        from core.probing.next_sentence import next_sentence

        yield from next_sentence(self)
