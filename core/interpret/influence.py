"""Finds which words mattered to a prediction. Both methods take a word away by masking it."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from core.interpret.integrated_gradients import integrate
from core.interpret.results import Influence, Word
from core.jobs.events import Job, Notice, Progress, Steps, Unavailable
from core.models.bodies import Encoder
from core.models.model import Model
from core.models.shared import with_plain_weights
from core.probing.cloze import Cloze
from core.probing.mask_filler import MaskFiller
from core.probing.passage import Passage
from core.probing.queries import Query, answers, collect, window_around
from core.probing.reading import read_one_mask
from core.text.words import pieces_of, shown_text


def influence(model: Model, passage: Passage, mask: int = 0, top: int = 5, target: int | None = None) -> Job:
    filler, cloze, gap = yield from read_one_mask(model, passage, mask)
    if not isinstance(filler, MaskFiller):
        yield Unavailable(
            f"Both methods take a word away by putting [MASK] in its place. To {model.name}, each mask asks "
            "for another span. Choose an encoder, such as BERT."
        )
        return
    kept = window_around(model, len(cloze.tokens), gap.positions[0], gap.positions[0])
    query = Query(cloze.input_ids, cloze.segments, ()).part(kept, gap.positions)
    words = _words(cloze, kept, filler.mask_id)
    bare = query.masking([position for word in words for position in word.positions], filler.mask_id)
    row, bare_row = yield from collect(model, [query, bare], lambda _, row: row)
    target_id = int(row.argmax()) if target is None else target
    unknown = (None,) * len(words)
    result = Influence(
        filler.ranked(cloze, gap, row, top),
        filler.token_at(cloze, gap, row, target_id),
        words,
        unknown,
        unknown,
        float(bare_row[target_id]),
    )
    yield result
    result = yield from _occlude(filler, query, result)
    yield from _follow_gradients(filler, query, bare, result)


def _words(cloze: Cloze, kept: Sequence[int], mask_id: int) -> tuple[Word, ...]:
    """The words in the window, with the positions there of their unmasked tokens."""
    tokens, ids = [cloze.tokens[position] for position in kept], cloze.input_ids
    words = []
    for span, positions in zip(cloze.words, pieces_of(cloze.words, tokens), strict=True):
        seen = tuple(position for position in positions if ids[kept[position]] != mask_id)
        text = cloze.passage.text[slice(*span)]
        if any(ids[kept[position]] != tokens[position].id for position in positions) or not seen:
            stand_ins = {blank.position: blank.stand_in for blank in cloze.blanks}
            text = " ".join(stand_ins.get(kept[position], tokens[position]).label for position in positions)
        if positions:
            words.append(Word(shown_text(text), seen))
    return tuple(words)


def _occlude(filler: MaskFiller, query: Query, result: Influence) -> Steps[Influence]:
    drops, target = list(result.occlusion), result.target
    order = [index for index, word in enumerate(result.words) if word.positions]
    # The words nearest to the mask matter most, and in a long text they should not have to wait.
    order.sort(key=lambda index: abs(result.words[index].positions[0] - query.positions[0]))
    queries = (query.masking(result.words[index].positions, filler.mask_id) for index in order)
    done = 0
    for batch in answers(filler.model, queries):
        for row in batch:
            drops[order[done]] = target.log_probability - float(row[target.ids[0]])
            done += 1
        result = replace(result, occlusion=tuple(drops))
        yield result
        yield Progress("Masking each word", done, len(order))
    return result


def _follow_gradients(filler: MaskFiller, query: Query, bare: Query, result: Influence) -> Job:
    model = yield from with_plain_weights(filler.model)
    body = model.body
    assert isinstance(body, Encoder)

    def vectors(of: Query) -> Tensor:
        return body.embed(model.pad([of.ids])[0], model.pad([of.segments])[0])[0]

    def score(summed: Tensor) -> Tensor:
        hidden = body.from_vectors(summed)[:, query.positions[0]]
        return model.log_probabilities(hidden)[:, result.target.ids[0]]

    for estimate in integrate(score, vectors(bare), vectors(query)):
        if estimate:
            shares = (
                float(estimate.shares[list(word.positions)].sum()) if word.positions else None
                for word in result.words
            )
            result = replace(
                result, gradients=tuple(shares), evaluations=estimate.evaluations, settled=estimate.settled
            )
            yield result
        yield Progress("Integrating gradients")
    if not result.settled:
        yield Notice(f"The gradients had not settled after {result.evaluations} points, so they are rough.")
