"""How probable a model thinks a continuation: each token, given the prompt and the tokens before it.

The true tokens are fed in, and not the model's own choices (teacher forcing), so one pass scores them all.
"""

from collections.abc import Sequence
from itertools import islice
from typing import TypeAlias

import torch
from torch import Tensor

from core.jobs.events import Progress, Steps
from core.models.batching import by_length
from core.models.bodies import EncoderDecoder
from core.models.model import Model
from core.nn.passes import rows_at

Ids: TypeAlias = Sequence[int]
_BATCH_TOKENS = 512
_CHUNK = 256  # positions whose scores are held at once


def predicting_states(model: Model, prompts: Sequence[Ids], continuations: Sequence[Ids]) -> Tensor:
    """[tokens, width]: the hidden state that predicts each token of each continuation, end to end."""
    body = model.body
    if isinstance(body, EncoderDecoder):
        ids, attention_mask = model.pad(prompts)
        prompts = [[model.config.start_id or 0]] * len(prompts)
    read = model.pad([[*prompt, *ids[:-1]] for prompt, ids in zip(prompts, continuations, strict=True)])[0]
    # No token looks ahead, so padding on the right needs no mask.
    hidden = (
        body.decode(read, body.encode(ids, attention_mask), attention_mask)
        if isinstance(body, EncoderDecoder)
        else body(read)
    )
    places = [
        row * read.shape[1] + len(prompt) - 1 + place
        for row, (prompt, ids) in enumerate(zip(prompts, continuations, strict=True))
        for place in range(len(ids))
    ]
    return rows_at(hidden, model.tensor(places))


def log_likelihood(
    model: Model, prompts: Sequence[Ids], continuations: Sequence[Ids], label: str = "Scoring"
) -> Steps[list[list[float]]]:
    """The log-probability of each token of each continuation. A decoder's prompt needs at least one token."""
    found: list[list[float]] = [[] for _ in prompts]
    lengths = [len(prompt) + len(ids) for prompt, ids in zip(prompts, continuations, strict=True)]
    done, total = 0, sum(map(len, continuations))
    for batch in by_length(lengths, _BATCH_TOKENS):
        targets, scores = [token for index in batch for token in continuations[index]], list[float]()
        if not targets:
            continue
        with torch.inference_mode():
            states = predicting_states(
                model, [prompts[index] for index in batch], [continuations[index] for index in batch]
            )
        for start in range(0, len(targets), _CHUNK):
            yield Progress(label, done + start, total)
            rows = model.log_probabilities(states[start : start + _CHUNK])
            scores += rows[range(len(rows)), targets[start : start + _CHUNK]].tolist()
        remaining, done = iter(scores), done + len(scores)
        for index in batch:
            found[index] = list(islice(remaining, len(continuations[index])))
    return found
