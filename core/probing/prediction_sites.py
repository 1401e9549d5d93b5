"""Prediction sites: an input and the position whose output predicts a token, scored many at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.jobs.errors import ClozelabError
from core.models.batching import by_length
from core.models.bodies import Decoder, Encoder, EncoderDecoder
from core.models.model import Model
from core.nn.passes import rows_at
from core.text.tokens import common_prefix

BATCH_TOKENS = 512
_SCORING_TOKENS = 1536  # matrix products gain up to here, and a job can stop only between batches
_TREE_TOKENS = 320  # each sees only its own branch, but attention pays for the whole tree


class PredictionSite(NamedTuple):
    """An input, and the place whose output predicts the token."""

    ids: tuple[int, ...]
    place: int  # in `written`, if there is any
    written: tuple[int, ...] = ()  # what an encoder-decoder's decoder has read
    segments: tuple[int, ...] = ()


def start_tokens(model: Model) -> tuple[int, ...]:
    """What a decoder reads first, so that a text's first token has a probability too."""
    own = model.document_start
    start = model.tokenizer.template.opening or (model.config.end_ids[:1] if own is None else (own,))
    if not start:
        raise ClozelabError(f"{model.name} has no start token, so a text's first word has no probability.")
    return start


class Batch(ABC):
    prediction_sites: Sequence[PredictionSite]

    @abstractmethod
    def states(self, model: Model) -> Tensor:
        """[sites, width]: the hidden states that predict the tokens. `model` may be any hooked view."""


class Rows(Batch):
    """A row for each prediction site."""

    def __init__(self, model: Model, prediction_sites: Sequence[PredictionSite]) -> None:
        self.prediction_sites = prediction_sites
        self._ids, self._attention_mask = model.pad([each.ids for each in prediction_sites])
        self._segments = (
            model.pad([each.segments for each in prediction_sites])[0]
            if prediction_sites[0].segments
            else None
        )
        self._written = (
            model.pad([each.written for each in prediction_sites])[0]
            if prediction_sites[0].written
            else self._ids
        )
        length = self._written.shape[1]
        self._places = model.tensor([row * length + each.place for row, each in enumerate(prediction_sites)])

    def vectors(self, model: Model) -> Tensor:
        return model.body.embed(self._ids, self._segments)

    def states(self, model: Model, vectors: Tensor | None = None) -> Tensor:
        """`vectors` take the place of the first stack's input vectors."""
        body = model.body
        vectors = self.vectors(model) if vectors is None else vectors
        if isinstance(body, Encoder):
            return body.from_vectors(vectors, self._attention_mask, self._places)
        if isinstance(body, Decoder):  # no token looks ahead, so padding on the right needs no mask
            return body.from_vectors(vectors, wanted=self._places)
        assert isinstance(body, EncoderDecoder)
        hidden = body.decode(
            self._written, body.encode_vectors(vectors, self._attention_mask), self._attention_mask
        )
        return rows_at(hidden, self._places)


class Tree(Batch):
    """A decoder's prediction sites as one prefix tree, so that what texts share at their start is read once.

    "The keys are" and "The keys is" make the four tokens The, keys, are, is. "is" sees only The and keys.
    """

    def __init__(self, model: Model, prediction_sites: Sequence[PredictionSite]) -> None:
        """The prediction sites are sorted, and each asks about its last token's output."""
        self.prediction_sites = prediction_sites
        ids, paths, places = list[int](), list[list[int]](), []
        path, last = list[int](), tuple[int, ...]()
        for prediction_site in prediction_sites:
            path = path[: common_prefix(last, prediction_site.ids)]
            for token in prediction_site.ids[len(path) :]:
                path = [*path, len(ids)]
                ids.append(token)
                paths.append(path)
            places.append(path[-1])
            last = prediction_site.ids
        sees = np.zeros((len(ids), len(ids)), bool)
        for node, own in enumerate(paths):
            sees[node, own] = True
        self._ids, self._positions = model.tensor([ids]), model.tensor([[len(own) - 1 for own in paths]])
        self._mask, self._places = torch.from_numpy(sees).to(model.device), model.tensor(places)

    def states(self, model: Model) -> Tensor:
        body = model.body
        assert isinstance(body, Decoder)
        vectors = body.embed(self._ids, positions=self._positions)
        return body.from_vectors(vectors, (self._positions, self._mask), self._places)


def _length(prediction_site: PredictionSite) -> int:
    return len(prediction_site.ids) + len(prediction_site.written)


def batches_of(model: Model, prediction_sites: Sequence[PredictionSite]) -> Iterator[Batch]:
    """A site that comes twice is in only one batch."""
    distinct = sorted(set(prediction_sites))
    if not isinstance(model.body, Decoder):
        for indices in by_length(list(map(_length, distinct)), _SCORING_TOKENS, most_rows=256):
            yield Rows(model, [distinct[index] for index in indices])
        return
    taken, tokens = list[PredictionSite](), 0
    for prediction_site in distinct:
        shared = common_prefix(taken[-1].ids, prediction_site.ids) if taken else 0
        # A branch that is only growing stays in its tree, or its start would be read again and again.
        if (
            tokens + len(prediction_site.ids) - shared > _TREE_TOKENS
            and taken
            and shared < len(taken[-1].ids)
        ):
            yield Tree(model, taken)
            taken, tokens, shared = [], 0, 0
        taken.append(prediction_site)
        tokens += len(prediction_site.ids) - shared
    if taken:
        yield Tree(model, taken)


@torch.inference_mode()
def answer(model: Model, prediction_site: PredictionSite) -> Tensor:
    """[vocabulary]: the log-probabilities."""
    return model.log_probabilities(Rows(model, [prediction_site]).states(model))[0].cpu()
