"""Finds which words mattered to a prediction: to its log-probability, or to its lead over another word.

Both methods take a word away. An encoder gets [MASK] in its place. The other kinds have no token for a
missing word, so they get the mean of all the token embeddings.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from core.interpret.integrated_gradients import integrate
from core.interpret.results import Influence, Word
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.models.config import Kind
from core.models.model import Model
from core.models.scoring import PredictionSite, predict_one, states_at
from core.models.shared import with_plain_weights
from core.probing.cloze import Cloze, Gap
from core.probing.filler import Filler
from core.probing.passage import Passage
from core.probing.reading import read_one_mask
from core.probing.results import Prediction
from core.text.words import pieces_of, shown_text

_EMBEDDINGS_AT_ONCE = 8192
_TOKENS_AT_ONCE = 512  # read between two updates of the result


def influence(
    model: Model,
    passage: Passage,
    mask: int = 0,
    top: int = 5,
    target: int | str | None = None,
    foil: str = "",
) -> Job:
    """`target` is a token's id or a word; by default, the most probable. Of a span, it is the first token."""
    filler, cloze, gap = yield from read_one_mask(model, passage, mask)
    prediction_site, places = yield from filler.ask(cloze, gap)
    row, words = predict_one(model, prediction_site), _words(cloze, places, prediction_site, filler.mask_id)
    target = filler.one_token(cloze, gap, target) if isinstance(target, str) else target
    tokens = [int(row.argmax()) if target is None else target]
    tokens += [filler.one_token(cloze, gap, foil)] if foil.strip() else []
    if tokens[1:] == tokens[:1]:
        raise ClozelabError(f"“{foil}” is the very word that is explained. Give another to set against it.")
    if len(prediction_site.decoder_ids) > 2 and not model.tokenizer.sentinels:
        yield Notice(
            f"{model.name}'s decoder is given the text before the gap too. A word is taken only from what "
            "its encoder reads.",
            warning=False,
        )
    taken = [place for word in words for place in word.positions]
    actual, bare = _inputs(model, prediction_site, taken)
    with torch.inference_mode():
        baseline = float(_score(model, prediction_site, tokens, bare[None]))
    unknown = (None,) * len(words)
    (explained, *against) = (filler.token_at(cloze, gap, row, each) for each in tokens)
    result = Influence(
        filler.ranked(cloze, gap, row, top),
        explained,
        words,
        unknown,
        unknown,
        baseline,
        next(iter(against), None),
        _as_word(filler, cloze, gap, explained),
    )
    yield result
    near = places.get(gap.positions[0], len(prediction_site.ids))
    result = yield from _occlude(partial(_score, model, prediction_site, tokens), actual, bare, near, result)
    plain = yield from with_plain_weights(model)
    if model.precision in ("fast", "compact"):  # whose table of embeddings is rounded
        actual, bare = _inputs(plain, prediction_site, taken)
    yield from _follow_gradients(partial(_score, plain, prediction_site, tokens), actual, bare, result)


def _as_word(filler: Filler, cloze: Cloze, gap: Gap, token: Prediction) -> str | None:
    """The word that spells this token in the gap. None for “,” after a space, which would be “␣,”."""
    word = (token.filling or "").strip()
    try:
        return word if filler.one_token(cloze, gap, word) == token.ids[0] else None
    except ClozelabError:
        return None


def _words(
    cloze: Cloze, places: Mapping[int, int], prediction_site: PredictionSite, mask_id: int
) -> tuple[Word, ...]:
    """The words that the model reads, with the places in the prediction site of their unmasked tokens."""
    stand_ins, words = {blank.position: blank.stand_in for blank in cloze.blanks}, []
    for span, positions in zip(cloze.words, pieces_of(cloze.words, cloze.tokens), strict=True):
        read = [position for position in positions if position in places]
        gaps = [
            each
            for each in read
            if prediction_site.ids[places[each]] == mask_id or (cloze.fills_spans and each in stand_ins)
        ]
        text = cloze.passage.text[slice(*span)]
        if gaps or any(prediction_site.ids[places[each]] != cloze.tokens[each].id for each in read):
            text = " ".join(stand_ins.get(each, cloze.tokens[each]).label for each in read)
        if read:
            words.append(Word(shown_text(text), tuple(places[each] for each in read if each not in gaps)))
    return tuple(words)


@torch.no_grad()
def _inputs(model: Model, prediction_site: PredictionSite, places: list[int]) -> tuple[Tensor, Tensor]:
    """[length, width] twice: the input vectors, and the same with the tokens at these places taken away."""
    body, segments = model.body, prediction_site.segments
    actual = body.embed(model.tensor([prediction_site.ids]), model.tensor([segments]) if segments else None)[
        0
    ]

    def token_vectors(ids: Tensor) -> Tensor:
        return body.input_parts(ids[:, None])["token"][:, 0]

    if model.config.kind is Kind.ENCODER:
        missing = token_vectors(model.tensor([model.tokenizer.mask_id]))
    else:
        every = torch.arange(model.config.vocabulary, device=model.device)
        missing = torch.stack([token_vectors(ids).sum(0) for ids in every.split(_EMBEDDINGS_AT_ONCE)]).sum(
            0
        ) / len(every)
    bare = actual.clone()
    bare[places] += missing - token_vectors(model.tensor(prediction_site.ids))[places]
    return actual, bare


def _score(model: Model, prediction_site: PredictionSite, tokens: list[int], vectors: Tensor) -> Tensor:
    """[batch]: log P(the first token), less that of any second, which is the difference of their logits."""
    rows = model.log_probabilities(states_at(model, [prediction_site] * len(vectors), vectors=vectors))
    return rows[:, tokens[0]] - rows[:, tokens[1]] if tokens[1:] else rows[:, tokens[0]]


def _occlude(
    score: Callable[[Tensor], Tensor], actual: Tensor, bare: Tensor, near: int, result: Influence
) -> Steps[Influence]:
    drops, words, size = list(result.occlusion), result.inputs, max(1, _TOKENS_AT_ONCE // len(actual))
    order = [index for index, word in enumerate(words) if word.positions]
    # The words nearest to the mask matter most, and in a long text they should not have to wait.
    order.sort(key=lambda index: abs(words[index].positions[0] - near))
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        with torch.inference_mode():
            vectors = actual.repeat(len(batch), 1, 1)
            for row, index in enumerate(batch):
                vectors[row, list(words[index].positions)] = bare[list(words[index].positions)]
            values = score(vectors).tolist()
        for index, value in zip(batch, values, strict=True):
            drops[index] = result.score - value
        yield (result := replace(result, occlusion=tuple(drops)))
        yield Progress("Taking each word away", start + len(batch), len(order))
    return result


def _follow_gradients(
    score: Callable[[Tensor], Tensor], actual: Tensor, bare: Tensor, result: Influence
) -> Job:
    for estimate in integrate(score, bare, actual):
        if estimate:
            shares = (
                float(estimate.shares[list(word.positions)].sum()) if word.positions else None
                for word in result.inputs
            )
            result = replace(
                result, gradients=tuple(shares), evaluations=estimate.evaluations, settled=estimate.settled
            )
            yield result
        yield Progress("Integrating gradients")
    if not result.settled:
        yield Notice(f"The gradients had not settled after {result.evaluations} points, so they are rough.")
