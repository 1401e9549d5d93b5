"""Plain, slow ways to get from `transformers` what the masking jobs work out."""

import torch

from core.probing.passage import Passage


def hiding(text, *words, **settings):
    return Passage(text, **settings).hiding(*((text.index(w), text.index(w) + len(w)) for w in words))


def masked_scores(reference, ids, position, segments=None):
    extra = {} if segments is None else {"token_type_ids": torch.tensor([segments])}
    with torch.no_grad():
        return reference(torch.tensor([ids]), **extra)[0][0, position].log_softmax(-1)


def chain_rule(reference, ids, positions, pieces, mask_id):
    """One mask at a time: the earlier pieces are shown, and the later ones masked."""
    ids, total = list(ids), 0.0
    for position in positions:
        ids[position] = mask_id
    for position, piece in zip(positions, pieces, strict=True):
        total += float(masked_scores(reference, ids, position)[piece])
        ids[position] = piece
    return total


def span_score(reference, source, before, span, stops):
    """log P(span, and then a stop), when T5 has already written `before`."""
    with torch.no_grad():
        written = torch.tensor([[0, *before, *span]])
        rows = (
            reference(torch.tensor([source]), decoder_input_ids=written)
            .logits[0, len(before) :]
            .log_softmax(-1)
        )
    return float(sum(rows[index, token] for index, token in enumerate(span)) + rows[-1, stops].logsumexp(0))
