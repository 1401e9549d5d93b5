"""What can be asked about the inside of a model."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from core.interpret.results import Attended, HiddenStates, Influence, LayersRead
from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.jobs.options import Option
from core.jobs.requests import Operation, Request
from core.models.requests import Ablate, ModelName, on_model, open_model
from core.models.units import Unit
from core.probing.requests import OneMaskRequest, PassageRequest
from core.storage.compute import AUTO, ComputeOptions

_SITES = ("input", "heads", "attention", "feed-forward", "residual")
Foil: TypeAlias = Annotated[
    str,
    Option("Why this word, and not that one? Give one token.", caption="Rather than", unset="another word"),
]


@dataclass(frozen=True)
class ShapeRequest(Request):
    model: ModelName
    compute: ComputeOptions = AUTO
    ablate: Ablate = ()

    def run(self) -> Job:
        from core.interpret.shape import describe_shape

        yield from on_model(self, describe_shape)


class InputRequest(PassageRequest):
    def run(self) -> Job:
        from core.interpret.inputs import input_parts

        yield from on_model(self, input_parts, self.passage)


@dataclass(frozen=True, kw_only=True)
class AttentionRequest(PassageRequest, Operation):
    """Give every head's attention weights."""

    result = Attended
    by_word: Annotated[
        bool, Option("Attention to a word is the sum over its pieces, and from a word the mean.")
    ] = False
    output: Annotated[
        str,
        Option("What an encoder-decoder's decoder reads. By default, its own greedy answer.", role="text"),
    ] = ""
    mean_of_heads: bool = False

    def run(self) -> Job:
        from core.interpret.attention import attend

        yield from on_model(
            self, attend, self.passage, self.output, by_word=self.by_word, mean_of_heads=self.mean_of_heads
        )


@dataclass(frozen=True, kw_only=True)
class HiddenStatesRequest(PassageRequest, Operation):
    """Give each token's vector before and after every block, or at one site in each."""

    result = HiddenStates
    site: Annotated[str | None, Option("Where in each block.", choices=_SITES)] = None

    def run(self) -> Job:
        model = yield from open_model(self.model, self.compute, self.ablate)
        from core.interpret import reading
        from core.nn.hooks import Site

        cloze = yield from reading.read_within_limit(model, self.passage)
        if not cloze.tokens:
            raise ClozelabError("This text has no tokens.")
        found = (
            reading.activations(model, cloze, Site(self.site))
            if self.site
            else reading.hidden_states(model, cloze)
        )
        yield HiddenStates([token.label for token in cloze.tokens], found.numpy(), self.site)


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
class SensesRequest(Request):
    model: ModelName
    word: Annotated[str, Option("Every use of it in the sentences is compared.", role="text")]
    text: Annotated[str, Option("A sentence on each line.", role="text")]
    compute: ComputeOptions = AUTO
    ablate: Ablate = ()

    def run(self) -> Job:
        from core.interpret.senses import compare_senses

        yield from on_model(self, compare_senses, self.word, self.text)


@dataclass(frozen=True, kw_only=True)
class InfluenceRequest(OneMaskRequest, Operation):
    """Find what each word adds to the prediction at a [MASK], or to its lead over another word."""

    result, ignored_flags = Influence, ("seed",)
    top: int = 5
    # A word, or a token's id
    target: Annotated[
        int | str | None,
        Option("The word to explain. By default, the most probable.", name="answer", given=str),
    ] = None
    foil: Foil = ""

    def run(self) -> Job:
        from core.interpret.influence import influence

        yield from on_model(self, influence, self.passage, self.mask, self.top, self.target, self.foil)


@dataclass(frozen=True, kw_only=True)
class LayersRequest(OneMaskRequest, Operation):
    """Read the prediction at a [MASK] after each layer."""

    result, ignored_flags = LayersRead, ("seed",)
    top: Annotated[int, Option("How many predictions to list for each layer.", 1, 1000)] = 5
    foil: Foil = ""

    def run(self) -> Job:
        from core.interpret.lens import read_layers

        yield from on_model(self, read_layers, self.passage, self.mask, self.top, self.foil)
