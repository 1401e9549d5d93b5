"""Sentence scores, patching and ablation, as a user of `transformers` would write them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

from benchmarks.peers import hf

_SENTENCES_AT_ONCE = 32
_MASKED_ROWS_AT_ONCE = 64


class _Scorer:
    def __init__(self, folder: str, device: str) -> None:
        self.tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        self._masks = self.tokenizer.mask_token_id is not None
        loader = hf.AutoModelForMaskedLM if self._masks else hf.AutoModelForCausalLM
        self.model = loader.from_pretrained(folder).to(device)

    def _padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(each) for each in rows], True, -1)
        return ids.clamp(min=0).to(self.model.device), (ids >= 0).to(self.model.device)

    def _left_to_right(self, texts: Sequence[str]) -> list[float]:
        scores, start = [], self.model.config.bos_token_id
        for first in range(0, len(texts), _SENTENCES_AT_ONCE):
            rows = self.tokenizer(list(texts[first : first + _SENTENCES_AT_ONCE])).input_ids
            ids, real = self._padded([[start, *each] for each in rows])
            logits = self.model(ids, attention_mask=real, use_cache=False).logits[:, :-1]
            scores += (
                (logits.log_softmax(2).gather(2, ids[:, 1:, None])[..., 0] * real[:, 1:]).sum(1).tolist()
            )
        return scores


class SentenceScorer(_Scorer):
    """Log-likelihood, or word-l2r pseudo-log-likelihood, in padded batches."""

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> list[float]:
        return self._masked(texts) if self._masks else self._left_to_right(texts)

    def _masked(self, texts: Sequence[str]) -> list[float]:
        scores, copies = [0.0] * len(texts), []
        for number, text in enumerate(texts):
            encoded = self.tokenizer(text)
            words = encoded.word_ids()
            for place in range(1, len(words) - 1):
                row = [
                    self.tokenizer.mask_token_id if other >= place and words[other] == words[place] else token
                    for other, token in enumerate(encoded.input_ids)
                ]
                copies.append((row, number, place, encoded.input_ids[place]))
        for first in range(0, len(copies), _MASKED_ROWS_AT_ONCE):
            rows, numbers, places, tokens = zip(*copies[first : first + _MASKED_ROWS_AT_ONCE], strict=True)
            ids, real = self._padded(rows)
            logits = self.model(ids, attention_mask=real).logits[range(len(rows)), places]
            for number, value in zip(
                numbers, logits.log_softmax(1)[range(len(rows)), tokens].tolist(), strict=True
            ):
                scores[number] += value
        return scores


class _Gpt2Hooks(_Scorer):
    def each_head(self, change: Callable[[int, slice, Tensor], None], score: Callable[[], float]) -> Tensor:
        """[layers, heads]: the score with one head's output changed in place."""
        config = self.model.config
        scores, width = torch.zeros(config.n_layer, config.n_head), config.n_embd // config.n_head
        for layer, head in product(range(config.n_layer), range(config.n_head)):
            with self.before_projection(
                layer, partial(change, layer, slice(head * width, (head + 1) * width))
            ):
                scores[layer, head] = score()
        return scores

    def before_projection(self, layer: int, hook: Callable[[Tensor], None]) -> Any:
        projection = self.model.transformer.h[layer].attn.c_proj
        return projection.register_forward_pre_hook(lambda _, inputs: hook(inputs[0]))


class Patcher(_Gpt2Hooks):
    @torch.inference_mode()
    def __call__(self, clean: str, corrupt: str, *words: str) -> object:
        answer, foil = (self.tokenizer(f" {word}").input_ids[0] for word in words)

        def difference(text: str) -> float:
            ids, _ = self._padded([[self.model.config.bos_token_id, *self.tokenizer(text).input_ids]])
            logits = self.model(ids, use_cache=False).logits[0, -1]
            return float(logits[answer] - logits[foil])

        def patch(layer: int, head: slice, heads: Tensor) -> None:
            heads[..., head] = kept[layer][..., head]

        kept: list[Tensor] = []
        handles = [self.before_projection(layer, kept.append) for layer in range(self.model.config.n_layer)]
        good = difference(clean)
        for handle in handles:
            handle.remove()
        bad = difference(corrupt)
        return ((self.each_head(patch, partial(difference, corrupt)) - bad) / (good - bad)).tolist()


class HeadRemover(_Gpt2Hooks):
    @torch.inference_mode()
    def __call__(self, texts: Sequence[Sequence[str]]) -> object:
        def margin() -> float:
            scores = self._left_to_right([text for pair in texts for text in pair])
            return (sum(scores[::2]) - sum(scores[1::2])) / len(texts)

        def remove(layer: int, head: slice, heads: Tensor) -> None:
            heads[..., head] = 0

        return (self.each_head(remove, margin) - margin()).tolist()
