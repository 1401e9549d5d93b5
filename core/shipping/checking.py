"""Runs an export in ONNX Runtime with its own tokenizer file, and compares that with our answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.data.examples import Example
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress, Steps, quietly
from core.models.config import Kind
from core.shipping.graphs import Classifier, Graph, SentenceEncoder, TokenScorer
from core.shipping.texts import sample_texts
from core.tasks.classification.task import Classification
from core.tasks.shared.encoding import encode_examples
from core.tasks.task import Item, hidden_states
from core.text.backend.standalone import encode_with

TOLERANCE = 1e-4


def _batches(graph: Graph) -> list[list[Example]]:
    """Test batches of one, two and five texts, from one word to more than most models read."""
    texts = sample_texts()
    uneven = [texts[0], "Hello", " ".join(texts[1:7]), "Zoë’s café, 東京 — 3½ km!", " ".join(texts[7:9])]
    batches = [[Example(each) for each in own] for own in (["Hi"], texts[:1], uneven)]
    batches.append([Example(" ".join(texts[:34])), Example(texts[1])])
    if not isinstance(graph, SentenceEncoder):
        batches.append([Example(texts[0], pair=texts[1]), Example("Why?", pair=" ".join(texts[2:5]))])
    return batches


@torch.inference_mode()
def _own_answer(graph: Graph, item: Item) -> Sequence[Tensor]:
    """Clozelab's own outputs for one text."""
    if isinstance(graph, Classifier):
        return graph.finished(Classification(graph.model).outputs([item])[0])
    states = hidden_states(graph.model, [item])[0]
    if isinstance(graph, TokenScorer):
        return graph.finished(graph.model.head(graph.head)(states))
    assert isinstance(graph, SentenceEncoder)
    return [graph.pooling([states])[0]]


def largest_difference(graph: Graph, session: Any, tokenizer: Path, max_tokens: int) -> Steps[float]:
    """The largest difference from ONNX Runtime: absolute up to 1, and relative above it."""
    model, batches, largest = graph.model, _batches(graph), 0.0
    for done, examples in enumerate(batches):
        yield Progress("Checking the export", done, len(batches))
        given = encode_with(tokenizer, [(each.text, each.pair) for each in examples])
        answers = session.run(None, {name: np.array(given[name]) for name in graph.inputs})
        encoded = yield from quietly(encode_examples(model.tokenizer, examples, max_tokens, ""))
        for row, (ids, segments) in enumerate(encoded):
            if ids != given["input_ids"][row][: sum(given["attention_mask"][row])]:
                raise ClozelabError(
                    f"The tokenizer of {model.name} cannot be saved as one file that gives the same ids."
                )
            item = Item(0, ids, segments if model.config.kind is Kind.ENCODER else ())
            for theirs, ours in zip(answers, _own_answer(graph, item), strict=True):
                gap = np.abs(theirs[row][: len(ours)] - ours.numpy()).max() / max(
                    1.0, float(ours.abs().max())
                )
                largest = max(largest, float(np.nan_to_num(gap, nan=np.inf)))
    return largest
