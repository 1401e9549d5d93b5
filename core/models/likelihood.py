"""How probable a model thinks a continuation: each token, given the prompt and the tokens before it.

The true tokens are fed in, and not the model's own choices (teacher forcing), so one pass scores them all.
"""

from collections.abc import Sequence
from itertools import islice

from torch import Tensor

from core.jobs.events import Progress, Steps
from core.models.config import Kind
from core.models.model import Ids, Model
from core.models.scoring import PredictionSite, score_tokens, states_at


def _first_site(model: Model, prompt: Ids, continuation: Ids) -> PredictionSite:
    """Where the continuation's first token is predicted. The others are at the positions that follow."""
    if model.config.kind is Kind.ENCODER_DECODER:
        return PredictionSite(tuple(prompt), 0, (model.config.start_id or 0, *continuation[:-1]))
    return PredictionSite((*prompt, *continuation[:-1]), len(prompt) - 1)


def predicting_states(model: Model, prompts: Sequence[Ids], continuations: Sequence[Ids]) -> Tensor:
    """[tokens, width]: the hidden state that predicts each token of each continuation, concatenated."""
    rows = [_first_site(model, *pair) for pair in zip(prompts, continuations, strict=True)]
    places = [(row, rows[row].place + n) for row, ids in enumerate(continuations) for n in range(len(ids))]
    return states_at(model, rows, places)


def log_likelihood(
    model: Model, prompts: Sequence[Ids], continuations: Sequence[Ids], label: str = "Scoring"
) -> Steps[list[list[float]]]:
    """The log-probability of each token of each continuation. A decoder's prompt needs at least one token."""
    sites = list[PredictionSite]()
    for prompt, ids in zip(prompts, continuations, strict=True):
        first = _first_site(model, prompt, ids)
        sites += [first._replace(place=first.place + n) for n in range(len(ids))]
    tokens = [token for ids in continuations for token in ids]
    scores = iter((yield from score_tokens(model, sites, tokens, Progress(label))))
    return [list(islice(scores, len(ids))) for ids in continuations]
