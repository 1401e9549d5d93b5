"""The three kinds of Transformer. Every family's body is one of them, and all other code uses only these.

embed     token ids -> input vectors
forward   token ids -> hidden states
outputs   whole texts -> the last stack's hidden states
unembed   the residual stream -> a score for each token of the vocabulary
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from core.models.config import ModelConfig
from core.nn.blocks import Block, Stack
from core.nn.cache import KeyValueCache
from core.nn.hooks import Hook, StackName
from core.nn.layers import Embedding
from core.nn.passes import Pass, causal_places, padding_mask, rows_at


class Inputs(NamedTuple):
    """A batch of whole texts, padded on the right."""

    ids: Tensor
    attention_mask: Tensor | None = None
    segments: Tensor | None = None
    decoder_ids: Tensor | None = None  # for an encoder-decoder; by default `ids`, shifted right
    vectors: Tensor | None = None  # in place of the embeddings of `ids`


class Body(nn.Module, ABC):
    """Everything below the heads."""

    hooks: Sequence[Hook] = ()  # only on a request's own view of the model: see `Model.hooked`

    def __init__(self, config: ModelConfig, embedding_width: int | None = None) -> None:
        super().__init__()
        self.config = config
        self.tokens = Embedding(config.vocabulary, embedding_width or config.width)

    def token_vectors(self, ids: Tensor) -> Tensor:
        """Each token's own vector, whatever its context."""
        return self.tokens.forward(ids)

    @property
    @abstractmethod
    def stacks(self) -> dict[StackName, Stack]:
        """In the order in which they run."""

    @property
    def first_block(self) -> Block:
        return next(iter(self.stacks.values())).first_block

    @abstractmethod
    def forward(
        self, ids: Tensor, attention_mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Tensor:
        """[batch, length] -> [batch, length, width], from the first stack. The mask is False at padding."""

    @abstractmethod
    def outputs(self, batch: Inputs, wanted: Tensor | None = None) -> Tensor:
        """[batch, length, width]; or [wanted, width], at those places of the flattened batch."""

    def _vectors(self, batch: Inputs) -> Tensor:
        return self.embed(batch.ids, batch.segments) if batch.vectors is None else batch.vectors

    def input_parts(
        self, ids: Tensor, segments: Tensor | None = None, positions: Tensor | None = None
    ) -> dict[str, Tensor]:
        """The embeddings that add up to each input vector. With no `positions`, they count from 0."""
        return {"token": self.tokens(ids)}

    def embed(self, ids: Tensor, segments: Tensor | None = None, positions: Tensor | None = None) -> Tensor:
        first, *others = self.input_parts(ids, segments, positions).values()
        return sum(others, first)

    def unembed(self, residual: Tensor, head: nn.Module) -> Tensor:
        """The final norm, then the vocabulary head. On an earlier block's output, it is the logit lens."""
        *_, last = self.stacks.values()
        scores: Tensor = head(last.after_blocks(residual), self.tokens.weight)
        return scores


class Encoder(Stack, Body):
    """Every token attends to every other. Padding goes on the right."""

    @property
    def stacks(self) -> dict[StackName, Stack]:
        return {"encoder": self}

    def forward(
        self, ids: Tensor, attention_mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Tensor:
        return self.outputs(Inputs(ids, attention_mask, segments))

    def outputs(self, batch: Inputs, wanted: Tensor | None = None) -> Tensor:
        shared = Pass("encoder", self.hooks, padding_mask(batch.attention_mask), wanted=wanted)
        return self.run(self._vectors(batch), shared)


class Decoder(Stack, Body):
    """A token attends only to those before it."""

    @property
    def stacks(self) -> dict[StackName, Stack]:
        return {"decoder": self}

    def forward(
        self,
        ids: Tensor,
        attention_mask: Tensor | None = None,
        segments: Tensor | None = None,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """`ids` follow the tokens in the cache, and `attention_mask` covers those too."""
        positions, mask = causal_places(ids, attention_mask, cache)
        shared = Pass("decoder", self.hooks, mask, cache, positions)
        return self.run(self.embed(ids, positions=positions), shared)

    def outputs(self, batch: Inputs, wanted: Tensor | None = None) -> Tensor:
        positions, causal = causal_places(batch.ids, None, None)  # it already hides padding on the right
        shared = Pass("decoder", self.hooks, causal, positions=positions, wanted=wanted)
        return self.run(self._vectors(batch), shared)


class EncoderDecoder(Body):
    """An encoder reads the input both ways. A decoder writes the output, and attends to the encoder's."""

    encoder: Stack
    decoder: Stack

    @property
    def stacks(self) -> dict[StackName, Stack]:
        return {"encoder": self.encoder, "decoder": self.decoder}

    def forward(
        self, ids: Tensor, attention_mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Tensor:
        return self.encode(ids, attention_mask)

    def outputs(self, batch: Inputs, wanted: Tensor | None = None) -> Tensor:
        ids, mask, _, decoder_ids, _ = batch
        if decoder_ids is None:
            decoder_ids = torch.cat([torch.full_like(ids[:, :1], self.config.start_id or 0), ids[:, :-1]], 1)
        memory = self.encoder.run(self._vectors(batch), Pass("encoder", self.hooks, padding_mask(mask)))
        return rows_at(self.decode(decoder_ids, memory, mask), wanted)

    def encode(self, ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        return self.encoder.run(self.embed(ids), Pass("encoder", self.hooks, padding_mask(attention_mask)))

    def decode(
        self,
        ids: Tensor,
        memory: Tensor,
        encoder_attention_mask: Tensor | None = None,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """[batch, new] -> [batch, new, width]. `memory` is the encoder's output."""
        (positions, mask), memory_mask = causal_places(ids, None, cache), padding_mask(encoder_attention_mask)
        shared = Pass("decoder", self.hooks, mask, cache, positions, memory=memory, memory_mask=memory_mask)
        return self.decoder.run(self.embed_output(ids, positions), shared)

    def embed_output(self, ids: Tensor, positions: Tensor) -> Tensor:
        """The decoder's input vectors."""
        return self.embed(ids, positions=positions)
