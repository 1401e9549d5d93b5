"""What a model makes of a text: its tokens, its attention and its hidden states."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Unpack

import numpy as np

from clozelab._model import Model, ModelOrName, opened
from clozelab._options import (
    ComputeOptions,
    check_options,
    one_of,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.interpret.results import Attended, Floats
from core.jobs.errors import ClozelabError
from core.jobs.wording import counted
from core.probing.passage import Passage
from core.tokenizing.results import Tokenized

_SITES = ("input", "heads", "attention", "feed-forward", "residual")


@dataclass(frozen=True)
class Token:
    id: int
    token: str
    start: int
    end: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Tokens(Result):
    tokens: list[Token]


@explained
def tokenize(model: ModelOrName, text: str) -> Tokens:
    """Split a text into a model's tokens."""
    from core.tokenizing import encoding

    runner = Runner()
    if isinstance(model, Model):
        tokenizer = opened(model, {}, runner).tokenizer
    else:
        runner.fetch(str(model), tokenizer_only=True)
        tokenizer = encoding.shared_tokenizer(str(model))
    found = runner.last(encoding.tokenize(tokenizer, text), Tokenized)
    tokens = [
        Token(each.id, piece, each.start, each.end)
        for each, piece in zip(found.tokens, found.pieces, strict=True)
    ]
    listing = table(
        [
            ("Id", "Token", "Start", "End"),
            *((each.id, each.label, each.start, each.end) for each in found.tokens),
        ]
    )
    shown = f"{listing}\n{counted(len(tokens), 'token')}"
    return runner.finished(Tokens(tokens=tokens, rows=list(map(asdict, tokens)), _text=shown))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Attention(Result):
    """Arrays are [layers, heads, queries, keys]. Only an encoder-decoder has the last three."""

    tokens: list[str]
    weights: Floats
    output_tokens: list[str] | None = None
    decoder_weights: Floats | None = None
    cross_weights: Floats | None = None


@explained
def attention(
    model: ModelOrName,
    text: str,
    *,
    pair: str | None = None,
    output: str = "",
    by_word: bool = False,
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> Attention:
    """Every head's attention weights. T5's decoder reads `output`, or else its own greedy answer."""
    check_options(options, ComputeOptions)
    runner, passage = Runner(), _passage(text, pair)
    loaded = opened(model, options, runner, ablate)
    from core.interpret.attention import attend

    found = runner.every(attend(loaded, passage, output, by_word=by_word), Attended)
    if not found:
        raise ClozelabError("This text has no tokens.")
    first, *others = found[0].maps
    rows = [
        {"attention": each.title, "layer": layer + 1, "head": head + 1}
        | {habit.lower(): float(values[layer, head]) for habit, values in each.habits.items()}
        for each in found[0].maps
        for layer, head in np.ndindex(each.weights.shape[:2])
    ]
    result = Attention(tokens=list(first.queries), weights=first.weights, rows=rows)
    if others:
        decoder, cross = others
        result = replace(
            result,
            output_tokens=list(decoder.queries),
            decoder_weights=decoder.weights,
            cross_weights=cross.weights,
        )
    return runner.finished(result)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class HiddenStates(Result):
    tokens: list[str]
    states: Floats  # [layers + 1, tokens, width]; or, at a site, [layers, tokens, width]


@explained
def hidden_states(
    model: ModelOrName,
    text: str,
    *,
    pair: str | None = None,
    site: str | None = None,
    ablate: Sequence[str] = (),
    **options: Unpack[ComputeOptions],
) -> HiddenStates:
    """Each token's vector before and after every block, or at one site in each. T5's are its encoder's."""
    check_options(options, ComputeOptions)
    site = site and one_of("site", site, _SITES)
    runner, passage = Runner(), _passage(text, pair)
    loaded = opened(model, options, runner, ablate)
    from core.interpret import reading
    from core.nn.hooks import Site

    cloze = runner.value(reading.read_within_limit(loaded, passage))
    if not cloze.tokens:
        raise ClozelabError("This text has no tokens.")
    found = reading.activations(loaded, cloze, Site(site)) if site else reading.hidden_states(loaded, cloze)
    tokens, states, first = (
        [token.label for token in cloze.tokens],
        found.numpy(),
        int(site not in (None, "input")),
    )
    rows = [
        {"token": token} | {f"norm {layer}": float(norm) for layer, norm in enumerate(norms, first)}
        for token, norms in zip(tokens, np.linalg.norm(states, axis=2).T, strict=True)
    ]
    return runner.finished(HiddenStates(tokens=tokens, states=states, rows=rows))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SentenceVectors(Result):
    vectors: Floats  # [texts, width]
    pooling: str


@explained
def sentence_vectors(
    model: ModelOrName, texts: Sequence[str], **options: Unpack[ComputeOptions]
) -> SentenceVectors:
    """One vector for each text, pooled and normalised as the model's own settings say, or else the mean."""
    check_options(options, ComputeOptions)
    if isinstance(texts, Mapping) or getattr(texts, "ndim", 1) != 1:  # these would give their columns' names
        raise ClozelabError("Give a list of texts, such as one column of a table, and not the whole table.")
    runner, texts = (
        Runner(),
        list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts],
    )
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise ClozelabError(f"Item {number} is not a text: {text!r:.60}.")
    if not texts:
        raise ClozelabError("There are no texts.")
    loaded = opened(model, options, runner)
    from core.evaluation.metrics import embeddings

    vectors, pooling, _ = runner.value(embeddings.sentence_vectors(loaded, texts))
    rows = [
        {"text": text, "norm": norm} for text, norm in zip(texts, vectors.norm(dim=1).tolist(), strict=True)
    ]
    return runner.finished(SentenceVectors(vectors=vectors.numpy(), pooling=pooling, rows=rows))


def _passage(text: str, pair: str | None) -> Passage:
    # A passage's first line is sentence A.
    return Passage(text) if pair is None else Passage(text.replace("\n", " ") + "\n" + pair, pair=True)
