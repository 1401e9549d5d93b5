"""A body with its heads and its tokenizer."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeAlias

import torch
from torch import Tensor, nn

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.wording import listed
from core.models.architecture import Key, architecture_of
from core.models.bodies import Inputs
from core.models.config import Head, Kind, ModelConfig
from core.models.settings import decoding_settings
from core.nn.fast.loading import speed_up
from core.nn.hooks import Hook
from core.storage.compute import Precision
from core.text.backend.tokenizer import Tokenizer

Ids: TypeAlias = Sequence[int]
Places: TypeAlias = Sequence[tuple[int, int]]  # in a batch: each is a row and a position
HEAD_NAMES = {
    Head.VOCABULARY: "word-prediction",
    Head.NEXT_SENTENCE: "next-sentence",
    Head.CLASSIFIER: "classification",
    Head.TAGGER: "tagging",
    Head.SPAN: "question-answering",
    Head.BOUNDARY: "span-boundary",
    Head.DISCRIMINATOR: "replaced-token",
}


class Model(nn.Module):
    def __init__(self, name: str, config: ModelConfig, tokenizer: Tokenizer, heads: Iterable[Head]) -> None:
        super().__init__()
        self.name = name
        self.config = config
        self.tokenizer = tokenizer
        self.precision: Precision | None = None  # of its large matrices, if they are packed
        self.saved_at: tuple[int, ...] = ()  # the time stamps of its files
        self.can_be_mapped = False  # its files are in the Hub's cache, where none is ever rewritten
        self.folder: Path | None = None  # that it was loaded from
        self.sentence_files: Mapping[str, bytes] = {}  # a sentence encoder's pooling, to be saved with it
        self.architecture = architecture_of(config.stored)
        self.body = self.architecture.build_body()
        self.body.config = config  # with the start token of its generation config
        speed_up(self.body, is_encoder=config.kind is Kind.ENCODER)
        self.heads = nn.ModuleDict({head: self.architecture.heads[head].build(config) for head in heads})

    @property
    def device(self) -> torch.device:
        return self.body.tokens.weight.device

    @property
    def batch_tokens(self) -> int:
        """The size of a batch in inference. On a CPU, a larger one's activations cost more than it gains."""
        if (device := self.device).type == "cpu":
            return 512
        # The scores of 4,096 tokens over a large vocabulary take gigabytes.
        is_large = device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory > 15e9
        return 4096 if is_large else 1024

    @property
    def pooling(self) -> str:
        """The hidden state that its classifier reads."""
        return self.architecture.pooling or ("first" if self.config.kind is Kind.ENCODER else "last")

    @property
    def document_start(self) -> int | None:
        """The token that a decoder saw before each document in pre-training.

        A chat model may name the token that opens a turn, such as `<|im_start|>`, as its start token.
        """
        start = self.config.start_id
        chat = self.tokenizer.chat
        divider = self.tokenizer.id_of("<|endoftext|>")
        opens_turns = start is not None and chat is not None and self.tokenizer.piece(start) in chat.source
        return divider if opens_turns and divider is not None else start

    def hooked(self, *hooks: Hook) -> Self:
        """A view of this model whose every pass runs these hooks too. The weights are shared."""
        view, body = copy(self), copy(self.body)
        body.hooks = (*body.hooks, *hooks)
        view._modules = self._modules | {"body": body}
        return view

    def head(self, head: Head) -> nn.Module:
        if head not in self.heads:
            why = self.architecture.untrained(head) or (
                "its checkpoint has none" if head in self.architecture.heads else "its architecture has none"
            )
            raise ClozelabError(
                f"{self.name} has no {HEAD_NAMES[head]} head ({why}), so its answers would be random. "
                "Choose another model."
            )
        return self.heads[head]

    def require(self, purpose: str, *kinds: Kind) -> None:
        self.config.require(purpose, self.name, *kinds)

    def report_own_decoding(self, advice: str = "") -> Job:
        """For a job that writes text without them."""
        if settings := decoding_settings(self.config.decoding):
            yield Notice(
                f"{self.name} comes with decoding settings of its own, which transformers would apply and "
                f"which are not applied here: {listed(settings, 12)}.{advice}"
            )

    def damaged(self) -> ClozelabError:
        return ClozelabError(f"{self.name} gives scores that are not numbers, so its weights are damaged.")

    def hidden_states(
        self,
        texts: Sequence[Ids],
        places: Places | None = None,
        *,
        segments: Sequence[Ids] = (),
        decoder_ids: Sequence[Ids] = (),
        vectors: Tensor | None = None,
    ) -> Tensor:
        """The last ones of a batch: [texts, length, width], or [places, width]. The options are `Inputs`'."""
        ids, attention_mask = self.pad(texts)
        types = self.pad(segments)[0] if any(map(any, segments)) else None
        targets = self.pad(decoder_ids)[0] if any(decoder_ids) else None
        length = (ids if targets is None else targets).shape[1]
        wanted = None if places is None else self.tensor([row * length + place for row, place in places])
        return self.body.outputs(Inputs(ids, attention_mask, types, targets, vectors), wanted)

    def pooled(self, texts: Sequence[Ids], segments: Sequence[Ids] = ()) -> Tensor:
        """[texts, width]: what a classifier's head reads."""
        if self.pooling == "mean":
            hidden, lengths = (
                self.hidden_states(texts, segments=segments),
                self.tensor([[len(ids)] for ids in texts]),
            )
            attention_mask = torch.arange(hidden.shape[1], device=hidden.device) < lengths
            return (hidden * attention_mask[:, :, None]).sum(1) / lengths
        places = [
            (row, self._last_token(ids) if self.pooling == "last" else 0) for row, ids in enumerate(texts)
        ]
        return self.hidden_states(texts, places, segments=segments)

    def _last_token(self, ids: Ids) -> int:
        """As in `transformers`, a closing token that is also the padding does not count."""
        return len(ids) - 1 - (len(ids) > 1 and ids[-1] == self.config.padding_id)

    def vocabulary_scores(self, hidden: Tensor) -> Tensor:
        """[..., width] -> [..., vocabulary]. The largest layer, so pass only the positions that matter."""
        scores: Tensor = self.head(Head.VOCABULARY)(hidden, self.body.tokens.weight)
        return scores

    def unembed(self, residual: Tensor) -> Tensor:
        """As `vocabulary_scores`, from the residual stream after any block of the last stack."""
        return self.body.unembed(residual, self.head(Head.VOCABULARY))

    def log_probabilities(self, hidden: Tensor) -> Tensor:
        return self.normalised(self.vocabulary_scores(hidden))

    def normalised(self, scores: Tensor) -> Tensor:
        result = scores.log_softmax(-1)
        if result[..., 0].isnan().any():  # one NaN spreads through the whole softmax
            raise self.damaged()
        return result

    def tensor(self, values: Sequence[Any]) -> Tensor:
        """On the model's device. From pinned memory, the copy does not wait for the GPU's earlier work."""
        made, device = torch.tensor(values), self.device
        return made.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else made.to(device)

    def pad(self, rows: Sequence[Ids], *, left: bool = False) -> tuple[Tensor, Tensor | None]:
        """Rows as one tensor on the model's device, and which entries are real (None if all are)."""
        longest = max(map(len, rows))
        padded = [
            [0] * (longest - len(row)) + list(row) if left else list(row) + [0] * (longest - len(row))
            for row in rows
        ]
        ids = self.tensor(padded)
        if all(len(row) == longest for row in rows):
            return ids, None
        attention_mask = torch.arange(longest, device=ids.device) < self.tensor([[len(row)] for row in rows])
        return ids, attention_mask.flip(1) if left else attention_mask

    def key_table(self) -> list[tuple[str, Key]]:
        """Every stored tensor, with the prefix of its parameters' names in this module."""
        table = [("body.", key) for key in self.architecture.body_keys()]
        for head in self.heads:
            keys = self.architecture.head_keys(Head(head), tied=self.config.tied)
            table += [(f"heads.{head}.", key) for key in keys]
        return table
