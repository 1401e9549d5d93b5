import sys

import pytest
import torch

from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.jobs.errors import ClozelabError
from core.nn import devices
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.probing.results import MasksFilled
from core.storage.compute import Compute
from core.training.events import Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.jobs import last
from tests.support.tiny_models import GENERATORS

needs_gpu = pytest.mark.skipif(devices.available_devices() == ("cpu",), reason="no GPU")


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_auto_takes_the_best_device(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.choose_device(Compute("auto")).type == chosen
    assert devices.choose_device(Compute("cpu")).type == "cpu"


@pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script")
def test_an_nvidia_card_with_a_cpu_only_torch(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert devices.idle_gpu_advice() is None

    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'GPU 0: Some Card'\n")
    program.chmod(0o755)
    with pytest.raises(ClozelabError, match=r"cuda is not available.*CPU-only"):
        devices.choose_device(Compute("cuda"))


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("family", GENERATORS)
def test_a_gpu_writes_what_the_cpu_writes(tiny, family):
    on_cpu, on_gpu = (
        last(
            GenerateRequest(str(tiny(family)), "The train", max_new_tokens=8, compute=Compute(device)).run(),
            Generated,
        )
        for device in ("cpu", "auto")
    )
    # Greedy and beam. A sampler draws its noise on its own device.
    assert [column.ids for column in on_gpu.columns[:2]] == [column.ids for column in on_cpu.columns[:2]]


@pytest.mark.gpu
@needs_gpu
def test_a_gpu_fills_masks_and_trains(tiny, learner, colours):
    on_cpu, on_gpu = (
        last(
            FillMaskRequest(str(tiny("bert")), Passage("the [MASK] was late"), compute=Compute(device)).run(),
            MasksFilled,
        )
        .masks[0]
        .predictions[0]
        for device in ("cpu", "auto")
    )
    assert on_gpu.probability == pytest.approx(on_cpu.probability, abs=1e-4)
    request = FinetuneRequest(str(learner), colours, recipe=Recipe(max_steps=60, learning_rate=5e-3))
    assert last(request.run(), Trained).validation[0].metrics["accuracy"] == 1
