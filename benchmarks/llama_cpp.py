"""llama.cpp as a peer: the model is written as Q8_0, and timed by its own `llama-bench`, found on the PATH.

That program leaves out tokenizing and the choice of tokens, which Clozelab's time includes.
"""

import json
import subprocess
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from core.models.checkpoints import read_config
from core.models.sources.locating import locate
from core.models.weights import read_tensors


def write_q8(name: str, target: Path) -> None:
    """GPT-2 or a Llama. It has no tokenizer, and serves only for timing."""
    gguf: Any = import_module("gguf")
    config, tensors = read_config(locate(name), name), read_tensors(locate(name))
    is_gpt2, writer = config.family == "gpt2", gguf.GGUFWriter(target, config.family)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocabulary)
    writer.add_context_length(config.max_tokens)
    writer.add_embedding_length(config.width)
    writer.add_feed_forward_length(config.inner_width)
    writer.add_block_count(config.blocks)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.heads // config.head_group)
    (writer.add_layer_norm_eps if is_gpt2 else writer.add_layer_norm_rms_eps)(1e-5)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH["GPT2" if is_gpt2 else "LLAMA"], config.blocks)
    for stored, tensor in tensors.items():
        if (own := names.get_name(stored, (".weight", ".bias"))) is None or tensor.ndim > 2:
            continue
        values = (
            (tensor.T if is_gpt2 and tensor.ndim == 2 and ".c_" in stored else tensor).float().contiguous()
        )
        if tensor.ndim == 2 and "position" not in own:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(own, gguf.quants.quantize(values.numpy(), kind), raw_dtype=kind)
        else:
            writer.add_tensor(own, values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds_to_write(path: Path, prompt_tokens: int, tokens: int) -> float:
    """Without loading, and after its own warm-up."""
    work = ("-p", "0", "-n", "0", "-pg", f"{prompt_tokens},{tokens}", "-r", "1", "-ngl", "0")
    command = ["llama-bench", "-m", str(path), "-t", str(torch.get_num_threads()), "-o", "json", *work]
    (result,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return float(result["avg_ns"]) / 1e9
