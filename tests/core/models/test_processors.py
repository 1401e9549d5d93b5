"""Every processor's path, each in a new process, against the one that has only torch's plain operators."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
import transformers as hf

from core.nn import kernels
from core.nn.eight_bits import session_options
from core.nn.onnx_runtime import onnx_runtime
from tests.support.processors import PROCESSORS
from tests.support.tiny_models import save_tiny

MKL, ONEDNN = "mkl._mkl_linear", "mkldnn._linear_pointwise"
HALF = "quantized.linear_dynamic_fp16"
PRODUCTS = {
    "intel": {MKL, f"{ONEDNN} plain", HALF},
    "intel-avx512": {MKL, f"{ONEDNN} plain", HALF},
    "amd": {f"{ONEDNN} packed", f"{ONEDNN} plain", HALF},
    "amd-avx512": {f"{ONEDNN} packed", f"{ONEDNN} plain", f"{ONEDNN} in training", HALF},
    "apple": set(),
}


def runs_here(kernel, tolerance):
    try:
        return kernels.agrees(kernel, tolerance)
    except (AttributeError, RuntimeError):
        return False


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    sizes = {"hidden_size": 384, "intermediate_size": 1536, "scrambled": False}
    return save_tiny("bert", tmp_path_factory.mktemp("wide"), hf.AutoModelForSequenceClassification, **sizes)


@pytest.fixture(scope="module")
def on(wide, tmp_path_factory):
    @cache
    def run(name):
        folder = tmp_path_factory.mktemp(name)
        words = [sys.executable, "-m", "tests.support.processors", name, wide, folder]
        return json.loads(subprocess.check_output(words)) | {"graph": folder / "shipped/model.onnx"}

    return run


@pytest.mark.parametrize("name", PROCESSORS)
def test_a_processor_takes_its_own_products_and_gives_the_plain_answers(on, wide, name):
    found, plain = on(name), on("apple")
    for job, (tolerance, numbers) in found["numbers"].items():
        expected = np.array(plain["numbers"][job][1])
        assert len(numbers) == len(expected) > 0, job
        assert (abs(numbers - expected) / abs(expected).clip(1)).max() <= tolerance, job

    ids = torch.arange(5, 65).view(2, 30)
    given = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "token_type_ids": ids * 0}
    logits = hf.AutoModelForSequenceClassification.from_pretrained(wide)(**given).logits.detach()
    session = onnx_runtime().InferenceSession(found["graph"], session_options())
    shipped = session.run(["logits"], {key: each.numpy() for key, each in given.items()})[0]
    np.testing.assert_allclose(shipped, logits, atol=1e-4)

    # A product that this computer cannot execute is still chosen first, and fails its check.
    has_bfloat16, wanted = name.endswith("bfloat16"), set(PRODUCTS[name.replace("bfloat16", "avx512")])
    assert found["bfloat16"] == has_bfloat16
    assert ("mkldnn._reorder_linear_weight in bfloat16" in found["tried"]) == (
        has_bfloat16 and runs_here(kernels._half_weights, 5e-3)
    )
    if has_bfloat16 and runs_here(kernels._bfloat16, 0.05):
        wanted.add(f"{ONEDNN} in bfloat16")
    if not runs_here(kernels._half_weights, 5e-3):  # as on Windows, where fast is exact
        wanted -= {HALF, f"{ONEDNN} in bfloat16"}
    if runs_here(kernels._mkl, 1e-4):
        assert {each for each in found["used"] if "reorder" not in each and "prepack" not in each} == wanted
