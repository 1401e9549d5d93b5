"""What can be asked about the inside of a model."""

from dataclasses import dataclass

from core.jobs.events import Job
from core.models.requests import on_model
from core.models.units import Unit, Units
from core.probing.requests import OneMaskRequest, PassageRequest
from core.storage.compute import AUTO, Compute


@dataclass(frozen=True)
class ShapeRequest:
    model: str
    compute: Compute = AUTO
    ablate: Units = ()

    def run(self) -> Job:
        from core.interpret.shape import describe_shape

        yield from on_model(self, describe_shape)


class InputRequest(PassageRequest):
    def run(self) -> Job:
        from core.interpret.inputs import input_parts

        yield from on_model(self, input_parts, self.passage)


@dataclass(frozen=True, kw_only=True)
class AttentionRequest(PassageRequest):
    by_word: bool = False
    output: str = ""  # what an encoder-decoder's decoder reads; by default, its own greedy answer
    mean_of_heads: bool = False

    def run(self) -> Job:
        from core.interpret.attention import attend

        yield from on_model(
            self, attend, self.passage, self.output, by_word=self.by_word, mean_of_heads=self.mean_of_heads
        )


@dataclass(frozen=True, kw_only=True)
class QueryAndKeyRequest(PassageRequest):
    output: str
    head: Unit
    query: int
    key: int

    def run(self) -> Job:
        from core.interpret.query_key import query_and_key

        yield from on_model(self, query_and_key, self.passage, self.output, self.head, self.query, self.key)


@dataclass(frozen=True)
class SensesRequest:
    model: str
    word: str
    text: str  # a sentence on each line
    compute: Compute = AUTO
    ablate: Units = ()

    def run(self) -> Job:
        from core.interpret.senses import compare_senses

        yield from on_model(self, compare_senses, self.word, self.text)


@dataclass(frozen=True, kw_only=True)
class InfluenceRequest(OneMaskRequest):
    target: int | None = None  # a token id; by default the most probable
    foil: str = ""

    def run(self) -> Job:
        from core.interpret.influence import influence

        yield from on_model(self, influence, self.passage, self.mask, self.top, self.target, self.foil)


@dataclass(frozen=True, kw_only=True)
class LayersRequest(OneMaskRequest):
    foil: str = ""

    def run(self) -> Job:
        from core.interpret.lens import read_layers

        yield from on_model(self, read_layers, self.passage, self.mask, self.top, self.foil)
