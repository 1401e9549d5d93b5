"""The three kinds of Transformer. Every family's body is one of them, and all other code uses only these.

embed     token ids -> input vectors
forward   token ids -> hidden states
unembed   the residual stream -> a score for each token of the vocabulary
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from core.models.config import ModelConfig
from core.nn.blocks import Block, Stack
from core.nn.cache import KeyValueCache
from core.nn.hooks import Hook, StackName
from core.nn.layers import Embedding
from core.nn.passes import Pass, causal_places, padding_mask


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
        self,
        ids: Tensor,
        attention_mask: Tensor | None = None,
        segments: Tensor | None = None,
        wanted: Tensor | None = None,
    ) -> Tensor:
        return self.from_vectors(self.embed(ids, segments), attention_mask, wanted)

    def from_vectors(
        self, vectors: Tensor, attention_mask: Tensor | None = None, wanted: Tensor | None = None
    ) -> Tensor:
        return self.run(vectors, Pass("encoder", self.hooks, padding_mask(attention_mask), wanted=wanted))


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

    def from_vectors(
        self, vectors: Tensor, order: tuple[Tensor, Tensor] | None = None, wanted: Tensor | None = None
    ) -> Tensor:
        """`order` has the tokens' positions and their mask, if they are not one plain text a row."""
        positions, mask = order or causal_places(vectors, None, None)
        return self.run(vectors, Pass("decoder", self.hooks, mask, positions=positions, wanted=wanted))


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

    def encode(self, ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        return self.encode_vectors(self.embed(ids), attention_mask)

    def encode_vectors(self, vectors: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        return self.encoder.run(vectors, Pass("encoder", self.hooks, padding_mask(attention_mask)))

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
