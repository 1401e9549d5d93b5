"""Writes an ONNX graph with its tokenizer, labels, example and model card, and checks it."""

import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.mentions import hint
from core.shipping.checking import TOLERANCE, largest_difference
from core.shipping.example import example_of
from core.shipping.graphs import Graph, SentenceEncoder
from core.shipping.measuring import open_session
from core.shipping.results import FILE
from core.storage.files import write_json
from core.storage.runs import Run
from core.text.backend.standalone import save_standalone
from core.training.model_card import model_card, plain_card

_OPSET = 17
_TRACED_TOKENS = 80  # past ModernBERT's window, so that its mask is in the graph


def write_onnx(graph: Graph, run: Run | None, folder: Path) -> Steps[tuple[float, Any]]:
    """With 32-bit weights. Returns the largest difference from Clozelab's answers, and the open session."""
    model, max_tokens = graph.model, graph.model.config.max_tokens
    if isinstance(graph, SentenceEncoder):
        max_tokens = min(max_tokens, graph.pooling.max_tokens or max_tokens)
        yield Notice(f"The export gives sentence vectors. {graph.pooling.described(model.name)}.", False)
    else:
        write_json(folder / "labels.json", model.config.labels)
    yield Progress("Tracing the model")
    _trace(graph, folder / FILE, min(max_tokens, _TRACED_TOKENS))
    _gather_weights(folder / FILE)
    padding = model.config.padding_id
    padding = padding if padding is not None and 0 <= padding < model.tokenizer.size else 0
    save_standalone(model.tokenizer, folder / "tokenizer.json", max_tokens, padding)
    session = open_session(folder)
    difference = yield from largest_difference(graph, session, folder / "tokenizer.json", max_tokens)
    if difference > TOLERANCE:
        raise ClozelabError(
            f"In ONNX Runtime, {model.name} differs from its own answers by {difference:.2g}, and the "
            f"limit is {TOLERANCE}. Nothing was saved. Export it for "
            f"transformers{hint('format', 'transformers')}."
        )
    example = example_of(graph, max_tokens)
    (folder / "example.py").write_text(example, encoding="utf-8")
    card = model_card(run, example, "onnx") if run else plain_card(model, example)
    (folder / "README.md").write_text(card, encoding="utf-8")
    return difference, session


def _gather_weights(file: Path) -> None:
    """A graph's file holds 2 GB at most. Past that, torch writes a file for each tensor; they become one."""
    if scattered := [each for each in file.parent.iterdir() if each.name not in (FILE, "labels.json")]:
        onnx.save(onnx.load(file), file, save_as_external_data=True, location=f"{FILE}.data")
        for each in scattered:
            each.unlink()


def _trace(graph: Graph, file: Path, length: int) -> None:
    ids = torch.zeros(2, length, dtype=torch.long)
    given = (ids, torch.ones_like(ids), ids.clone())[: len(graph.inputs)]
    both = {0: "batch", 1: "tokens"}
    axes = dict.fromkeys(graph.inputs, both) | dict.fromkeys(
        graph.outputs, both if graph.by_token else {0: "batch"}
    )
    # The tracer warns of every choice that Python makes by a shape. The check finds those that matter.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            torch.onnx.export(
                graph.eval(),
                given,
                str(file),
                input_names=graph.inputs,
                output_names=list(graph.outputs),
                dynamic_axes=axes,
                opset_version=_OPSET,
                dynamo=False,
            )
        except torch.onnx.errors.OnnxExporterError as error:
            raise ClozelabError(
                f"ONNX lacks a part of {graph.model.name} ({error}). Export it for transformers"
                f"{hint('format', 'transformers')}."
            ) from error
