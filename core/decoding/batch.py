"""The model's side of decoding: the sequences being continued, as rows of one cached batch.

The scores come back on the CPU. That is the one time in a step that the host waits for a GPU, and it lets a
seed give the same text on every device.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.decoding.step_graph import StepGraph, can_record
from core.models.bodies import EncoderDecoder
from core.models.config import Kind
from core.models.model import Model
from core.nn.cache import KeyValueCache
from core.text.tokens import common_prefix

_FEWEST_REPLAYS = 8


class Row(NamedTuple):
    prompt: int  # an index into the batch's prompts
    ids: tuple[int, ...] = ()


class Batch:
    """Each prompt is read once, however many rows continue it."""

    def __init__(
        self,
        model: Model,
        prompts: Sequence[Sequence[int]],
        max_rows: int,
        max_new: int,
        *,
        keeps_hidden: bool = False,
    ) -> None:
        self._model, self._keeps_hidden = model, keeps_hidden
        self._lengths = list(map(len, prompts))
        self._seq2seq = model.body if isinstance(model.body, EncoderDecoder) else None
        # A decoder continues its prompts, so their ends must line up.
        self._prompts, self._attention_mask = model.pad(prompts, left=not self._seq2seq)
        self._prefix = 1 if self._seq2seq else self._prompts.shape[1]  # cached before the first new token
        config = model.config
        self._cache = KeyValueCache(
            config.decoder_blocks or config.blocks,
            max_rows,
            config.heads // config.head_group,
            self._prefix + max_new,
            config.head_width,
            like=torch.empty(0, device=model.device),
        )
        # Padded prompts would need a mask that changes with the rows.
        is_worth_it = len(prompts) == 1 and max_new >= _FEWEST_REPLAYS and can_record(model)
        is_worth_it &= not keeps_hidden  # a recorded step gives only the scores
        self._graph = StepGraph(model, self._cache) if is_worth_it else None
        self.rows = [Row(index) for index in range(len(prompts))]

    @torch.inference_mode()
    def prefill(self, written: tuple[int, ...] = ()) -> Tensor:
        """The scores [prompts, vocabulary] of the first new token, or of the one after `written`."""
        self.rows = [Row(row.prompt, written) for row in self.rows]
        first = self._prompts
        if self._seq2seq:
            self._memory = self._seq2seq.encode(self._prompts, self._attention_mask)
            first = first.new_full((len(first), 1), self._model.config.start_id or 0)
        if written:
            first = torch.cat([first, self._model.tensor([written] * len(first))], 1)
        return self._read(first).cpu()

    @torch.inference_mode()
    def step(self, rows: Sequence[Row]) -> Tensor:
        """The scores for `rows`, each of which is one token longer than some row of the last step."""
        self._rearrange([Row(row.prompt, row.ids[:-1]) for row in rows])
        self.rows = list(rows)
        tokens = [row.ids[-1] for row in rows]
        return (
            self._graph(tokens, self._read)
            if self._graph
            else self._read(self._model.tensor(tokens)[:, None])
        ).cpu()

    def _rearrange(self, parents: Sequence[Row]) -> None:
        """Reorder the key-value cache for the new rows, copying only what differs."""
        place = {row: index for index, row in enumerate(self.rows)}
        sources = [place[parent] for parent in parents]
        moved = [target for target, source in enumerate(sources) if target != source]
        if moved:
            start = min(self._agreement(target, parents[target]) for target in moved)
            self._cache.copy_rows([sources[target] for target in moved], moved, start)
        if len(self._prompts) > 1 and [row.prompt for row in parents] != [row.prompt for row in self.rows]:
            self._cache.select_memory(self._model.tensor(sources))

    def _agreement(self, target: int, parent: Row) -> int:
        """How many cached positions of the row at `target` are already those of `parent`."""
        if target >= len(self.rows) or self.rows[target].prompt != parent.prompt:
            return 0
        return self._prefix + common_prefix(self.rows[target].ids, parent.ids)

    def _read(self, ids: Tensor) -> Tensor:
        attention_mask = (
            None
            if self._attention_mask is None
            else self._attention_mask[self._model.tensor([row.prompt for row in self.rows])]
        )
        if self._seq2seq:
            hidden = self._seq2seq.decode(ids, self._memory, attention_mask, self._cache)
        else:
            generated = len(self.rows[0].ids)
            attention_mask = (
                None if attention_mask is None else functional.pad(attention_mask, (0, generated), value=True)
            )
            hidden = self._model.body(ids, attention_mask, cache=self._cache)
        if self._keeps_hidden:
            self._hidden = hidden.float().cpu()
        return self._model.vocabulary_scores(hidden[:, -1])

    def hidden(self, row: int) -> Tensor:
        """The last hidden states of the tokens that a row has just read, without padding."""
        return self._hidden[row, -self._lengths[self.rows[row].prompt] :]


class MaskBatch:
    """An encoder's imitation of `Batch`: it appends masks, and predicts the first of them.

    Every token's vector depends on those after it, so nothing can be cached: each step reads it all again.
    """

    def __init__(self, model: Model, prompts: Sequence[Sequence[int]]) -> None:
        """Each prompt ends in its masks and the template's closing tokens."""
        self._model, self._prompts = model, prompts
        self.rows = [Row(index) for index in range(len(prompts))]

    def prefill(self, written: tuple[int, ...] = ()) -> Tensor:
        return self.step([Row(row.prompt, written) for row in self.rows])

    @torch.inference_mode()
    def step(self, rows: Sequence[Row]) -> Tensor:
        self.rows, inputs, places = list(rows), [], []
        for row in rows:
            prompt = list(self._prompts[row.prompt])
            masks = prompt.index(self._model.tokenizer.mask_id or 0)
            inputs.append([*prompt[:masks], *row.ids, *prompt[masks:]])
            places.append(masks + len(row.ids))
        hidden = self._model.hidden_states(inputs, list(enumerate(places)))
        return self._model.vocabulary_scores(hidden).cpu()


def open_batch(
    model: Model, prompts: Sequence[Sequence[int]], max_rows: int, max_new: int, *, keeps_hidden: bool = False
) -> Batch | MaskBatch:
    if model.config.kind is Kind.ENCODER:
        return MaskBatch(model, prompts)
    return Batch(model, prompts, max_rows, max_new, keeps_hidden=keeps_hidden)
