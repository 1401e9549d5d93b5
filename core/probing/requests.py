"""What can be asked about a passage with masks."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, Any, Self, TypeAlias

from core.data.probe_sets.items import MASKS
from core.jobs.errors import ClozelabError, check_range
from core.jobs.events import Job
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Request
from core.models.config import Kind
from core.models.requests import Ablate, ModelName, on_model, open_model
from core.models.units import Units
from core.probing.passage import MASK, Passage
from core.probing.results import MasksFilled
from core.storage.compute import AUTO, ComputeOptions

NO_MASK = f"The text has no mask. Write {MASK} where the model should predict a word."
Top: TypeAlias = Annotated[int, Option("How many predictions to list for each mask.", 1, 1_000_000)]
Candidates: TypeAlias = Annotated[tuple[str, ...], Option("Also score this word.", flag="candidate")]


@dataclass(frozen=True)
class PassageRequest(Request):
    """By itself, it asks only how the model reads the passage."""

    model: ModelName
    passage: Annotated[Passage, Group()]
    compute: ComputeOptions = AUTO
    ablate: Ablate = ()

    def run(self) -> Job:
        from core.probing.fill_mask import read_passage

        yield from on_model(self, read_passage, self.passage)


@dataclass(frozen=True, kw_only=True)
class FillMaskRequest(PassageRequest, Operation):
    """Predict the tokens behind each [MASK] of a text."""

    result, ignored_flags = MasksFilled, ("seed",)
    top: Top = 5
    candidates: Candidates = ()
    joint: bool = False
    is_strict: bool = False  # it refuses a text with no mask, and a decoder with no candidates

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        if not values["passage"].text.strip():
            raise ClozelabError(f"The text is empty. Give a sentence with {MASK} in it.")
        return cls(**values, is_strict=True)

    def run(self) -> Job:
        model = yield from open_model(self.model, self.compute, self.ablate)
        if self.is_strict and not self.candidates:  # for a decoder's own next words there is `generate`
            model.require("Filling masks", Kind.ENCODER, Kind.ENCODER_DECODER)
        from core.probing.fill_mask import fill_mask

        for event in fill_mask(model, self.passage, self.top, self.candidates, joint=self.joint):
            if self.is_strict and isinstance(event, MasksFilled) and not event.per_mask:
                raise ClozelabError(NO_MASK)
            yield event


@dataclass(frozen=True, kw_only=True)
class OneMaskRequest(PassageRequest):
    # An index into the cloze's masks. Users count them from 1.
    mask: Annotated[int, Option("Which of the masks.", 1, given=int, default=1)] = 0
    top: Top = 5

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        if not (masks := MASKS.findall(values["passage"].text)):
            raise ClozelabError(NO_MASK)
        check_range("mask", values["mask"], 1, len(masks))
        return cls(**values | {"mask": values["mask"] - 1})

    def as_options(self) -> dict[str, Any]:
        return super().as_options() | {"mask": self.mask + 1}


@dataclass(frozen=True, kw_only=True)
class CandidatesRequest(OneMaskRequest):
    candidates: Candidates

    def run(self) -> Job:
        from core.probing.fill_mask import rank_candidates

        yield from on_model(self, rank_candidates, self.passage, self.candidates, self.mask)


@dataclass(frozen=True, kw_only=True)
class CompareRequest(OneMaskRequest):
    others: Annotated[tuple[str, ...], Option("The models to compare it with.", role="model")]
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
