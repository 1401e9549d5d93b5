"""A model as one function of padded tensors, which torch can trace into an ONNX graph.

Clozelab's own passes leave padding out and choose paths by a batch's contents, which a graph cannot do.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.jobs.errors import ClozelabError
from core.jobs.mentions import hint
from core.models.bodies import Inputs
from core.models.config import Head, Kind
from core.models.model import Model
from core.models.pooling import Pooling, read_pooling


class Graph(nn.Module):
    """`outputs` are its results' names. Those in `by_token` have a row for each token."""

    outputs: Sequence[str]
    by_token = False

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.inputs = ["input_ids", "attention_mask"]
        has_segments = "segment" in model.body.input_parts(model.tensor([[0]]))
        self.inputs += ["token_type_ids"] * (has_segments and model.tokenizer.template.second_segment > 0)

    def states(self, ids: Tensor, mask: Tensor, segments: Tensor | None) -> Tensor:
        return self.model.body.outputs(Inputs(ids, mask.bool(), segments))


def _at(states: Tensor, places: Tensor) -> Tensor:
    """[batch, length, width] and [batch, 1] -> [batch, width]"""
    return (states * (torch.arange(states.shape[1]) == places)[..., None]).sum(1)


def _pooled(mode: str, states: Tensor, mask: Tensor) -> Tensor:
    """Sentence pooling as in `core.models.pooling`, for a padded batch."""
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return _at(states, mask.sum(1, keepdim=True) - 1)
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(1)
    weights = (mask * mask.cumsum(1) if mode == "weightedmean" else mask)[..., None].float()
    total = weights.sum(1)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


class Classifier(Graph):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        is_number = len(model.config.labels) == 1 and not model.config.is_multi_label
        self.outputs = ("logits",) if is_number else ("logits", "probabilities")

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor | None = None) -> tuple[Tensor, ...]:
        model, states = self.model, self.states(ids, mask, segments)
        if model.pooling == "last":  # a closing token that is also the padding does not count
            last = mask.sum(1, keepdim=True) - 1
            pads = ids.gather(1, last) == (-1 if model.config.padding_id is None else model.config.padding_id)
            pooled = _at(states, last - (pads & (last > 0)).long())
        else:
            pooled = _pooled("cls" if model.pooling == "first" else "mean", states, mask)
        logits = model.head(Head.CLASSIFIER)(pooled)
        return self.finished(logits)

    def finished(self, logits: Tensor) -> tuple[Tensor, ...]:
        chances = logits.sigmoid() if self.model.config.is_multi_label else logits.softmax(-1)
        return (logits, chances)[: len(self.outputs)]


class TokenScorer(Graph):
    by_token = True

    def __init__(self, model: Model, head: Head) -> None:
        super().__init__(model)
        self.head = head
        self.outputs = ("logits", "probabilities") if head is Head.TAGGER else ("start_logits", "end_logits")

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor | None = None) -> tuple[Tensor, ...]:
        return self.finished(self.model.head(self.head)(self.states(ids, mask, segments)))

    def finished(self, logits: Tensor) -> tuple[Tensor, ...]:
        return (logits, logits.softmax(-1)) if self.head is Head.TAGGER else (logits[..., 0], logits[..., 1])


class SentenceEncoder(Graph):
    outputs = ("embedding",)

    def __init__(self, model: Model, pooling: Pooling) -> None:
        super().__init__(model)
        self.pooling = pooling

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor | None = None) -> tuple[Tensor, ...]:
        states = self.states(ids, mask, segments)
        vectors = torch.cat([_pooled(mode, states, mask) for mode in self.pooling.modes], 1)
        for _, step in self.pooling.later:
            vectors = step(vectors)
        return (vectors,)


def graph_of(model: Model) -> Graph:
    if Head.CLASSIFIER in model.heads:
        return Classifier(model)
    for head in (Head.TAGGER, Head.SPAN):
        if head in model.heads:
            return TokenScorer(model, head)
    pooling = read_pooling(model.folder)
    if model.config.kind is Kind.ENCODER or (pooling.is_own and model.config.kind is Kind.DECODER):
        return SentenceEncoder(model, pooling)
    raise ClozelabError(
        f"{model.name} writes text, which needs a decoding loop that an ONNX graph does not have. Export it "
        f"for transformers{hint('format', 'transformers')}."
    )
