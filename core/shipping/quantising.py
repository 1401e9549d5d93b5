"""An exported graph with 8-bit weights, by ONNX Runtime's dynamic quantisation."""

import logging
from importlib import import_module
from pathlib import Path

import onnx

from core.nn.onnx_runtime import onnx_runtime


def quantise(file: Path) -> None:
    """In place. Each output of a matrix has a scale of its own, and the head stays exact."""
    onnx_runtime()  # which switches its telemetry off
    tools, data = import_module("onnxruntime.quantization"), file.with_name(f"{file.name}.data")
    graph = onnx.load(file)
    head = [node.name + end for node in graph.graph.node if node.op_type == "Gemm" for end in ("", "_MatMul")]
    data.unlink(missing_ok=True)
    logging.getLogger().addFilter(_is_no_advice)
    try:
        tools.quantize_dynamic(
            graph,
            file,
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,  # or sums would overflow on a processor without VNNI
            nodes_to_exclude=head,
        )
    finally:
        logging.getLogger().removeFilter(_is_no_advice)


def _is_no_advice(record: logging.LogRecord) -> bool:
    return "onnxruntime" not in record.pathname
