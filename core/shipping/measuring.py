"""Runs an export as its users will, a text at a time: for its answers, and for how long each takes."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.data.examples import Example
from core.jobs.events import Progress, Steps
from core.models.config import Head
from core.nn.eight_bits import session_options
from core.nn.onnx_runtime import onnx_runtime
from core.shipping.graphs import Classifier, Graph, TokenScorer
from core.shipping.results import FILE
from core.tasks.shared.agreement import agreement
from core.text.backend.standalone import encode_with

_WARM_UP = 3


class Answers(NamedTuple):
    outputs: list[list[NDArray[np.float32]]]  # for each text, the graph's outputs
    milliseconds: float  # the median for a text
    bytes: int  # of the graph

    @property
    def logits(self) -> NDArray[np.float32]:
        return np.stack([each[0] for each in self.outputs])


def open_session(folder: Path) -> Any:
    return onnx_runtime().InferenceSession(folder / FILE, session_options(), ["CPUExecutionProvider"])


def answers_of(
    graph: Graph, folder: Path, examples: Sequence[Example], session: Any = None
) -> Steps[Answers]:
    """Pass the folder's `session` if it is open already."""
    session = session or open_session(folder)
    given = encode_with(folder / "tokenizer.json", [(each.text, each.pair) for each in examples])
    outputs, seconds = [], []
    for row in (*[0] * _WARM_UP, *range(len(examples))):
        yield Progress("Running the export", row, len(examples))
        inputs, started = _one_text(graph, given, row), time.perf_counter()
        outputs.append([each[0] for each in session.run(None, inputs)])
        seconds.append(time.perf_counter() - started)
    size = sum(each.stat().st_size for each in folder.glob(f"{FILE}*"))
    return Answers(outputs[_WARM_UP:], 1000 * median(seconds[_WARM_UP:]), size)


def _one_text(graph: Graph, given: Mapping[str, list[list[int]]], row: int) -> dict[str, Any]:
    length = max(1, sum(given["attention_mask"][row]))
    return {name: np.array([given[name][row][:length]]) for name in graph.inputs}


def agreement_of(graph: Graph, first: Answers, second: Answers) -> float:
    """The share of equal classes, tags or spans. For sentence vectors, their mean cosine."""
    if isinstance(graph, Classifier):
        return agreement(graph.model.config, first.logits, second.logits)
    pairs = list(zip(first.outputs, second.outputs, strict=True))
    if not isinstance(graph, TokenScorer):
        return fmean(float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)) for (a,), (b,) in pairs)
    if graph.head is Head.TAGGER:
        return float(np.concatenate([a[0].argmax(1) == b[0].argmax(1) for a, b in pairs]).mean())
    return fmean(np.array_equal(np.argmax(a, 1), np.argmax(b, 1)) for a, b in pairs)
