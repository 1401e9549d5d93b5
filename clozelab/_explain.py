"""Explaining one prediction: by the words that it read, and layer by layer."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Unpack

from clozelab._model import ModelOrName, opened
from clozelab._options import ComputeOptions, check_options
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.data.probe_sets.items import MASKS
from core.interpret.results import Influence, LayersRead
from core.jobs.errors import ClozelabError, check_range
from core.jobs.wording import percent
from core.probing.passage import MASK, Passage
from core.probing.results import Prediction


@dataclass(frozen=True)
class Share:
    word: str
    occlusion: float | None  # None at a mask
    gradients: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(Result):
    answer: str
    foil: str | None
    score: float
    baseline: float
    completeness_error: float
    words: list[Share]


@explained
def explain(
    model: ModelOrName,
    text: str,
    *,
    answer: str | None = None,
    foil: str = "",
    mask: int = 1,
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> Explanation:
    """Find what each word adds to the prediction at a [MASK], or to its lead over another word."""
    check_options(options, ComputeOptions)
    runner, passage = Runner(), _passage(text, mask)
    loaded = opened(model, options, runner, ablate)
    from core.interpret.influence import influence

    found = runner.last(influence(loaded, passage, mask - 1, 1, answer, foil), Influence)
    words = [
        Share(word.text, *values)
        for word, *values in zip(found.words, found.occlusion, found.gradients, strict=True)
    ]
    rows = [
        (each.word, *("" if value is None else f"{value:+.2f}" for value in (each.occlusion, each.gradients)))
        for each in words
    ]
    result = Explanation(
        answer=found.target.label,
        foil=found.foil.label if found.foil else None,
        score=found.score,
        baseline=found.baseline,
        completeness_error=found.completeness_error,
        words=words,
        rows=list(map(asdict, words)),
        _text=f"{table([('Word', 'Occlusion', 'Gradients'), *rows])}\n{found.summary}",
    )
    return runner.finished(result)


@dataclass(frozen=True)
class Guess:
    token: str
    probability: float
    rank: int | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Lens(Result):
    """The first entry is for the input vectors, and the others for each block's output."""

    layers: list[list[Guess]]
    winner: list[Guess]
    foil: list[Guess] | None


@explained
def lens(
    model: ModelOrName,
    text: str,
    *,
    top: int = 5,
    foil: str = "",
    mask: int = 1,
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> Lens:
    """Read the prediction at a [MASK] after each layer."""
    check_options(options, ComputeOptions)
    check_range("top", top, 1, 1000)
    runner, passage = Runner(), _passage(text, mask)
    loaded = opened(model, options, runner, ablate)
    from core.interpret.lens import read_layers

    found = runner.last(read_layers(loaded, passage, mask - 1, top, foil), LayersRead)
    layers, against = list(map(_guesses, found.layers)), _guesses(found.foil)
    lines = [
        (
            number or "input",
            *(f"{each.token} {percent(each.probability)}" for each in (*own, *against[number : number + 1])),
        )
        for number, own in enumerate(layers)
    ]
    names = ("Layer", *(each.rank for each in layers[0]), *["Foil"] * bool(against))
    rows = [{"layer": number} | asdict(each) for number, own in enumerate(layers) for each in own]
    result = Lens(
        layers=layers,
        winner=_guesses(found.winner),
        foil=against or None,
        rows=rows,
        _text=table([names, *lines]),
    )
    return runner.finished(result)


def _guesses(predictions: Sequence[Prediction]) -> list[Guess]:
    return [Guess(each.label, each.probability, each.rank) for each in predictions]


def _passage(text: str, mask: int) -> Passage:
    if not MASKS.search(text):
        raise ClozelabError(f"The text has no mask. Write {MASK} where the model should predict a word.")
    check_range("mask", mask, 1, len(MASKS.findall(text)))
    return Passage(text)
