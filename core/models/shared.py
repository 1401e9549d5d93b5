"""Loaded models, shared read-only between requests and evicted by a memory budget."""

import threading
from collections import OrderedDict

import psutil
import torch

from core.jobs.events import Progress, Steps
from core.models.checkpoints import Checkpoint
from core.models.model import Model
from core.models.packing import pack
from core.models.sources.catalogue import model_title
from core.models.sources.locating import local_folder, locate, weight_paths
from core.nn.devices import choose_device, uses_float16_weights
from core.storage.compute import Compute

_SHARE_OF_MEMORY = 0.3

_lock = threading.Lock()
_loaded: OrderedDict[tuple[object, ...], Model] = OrderedDict()


def shared_model(name: str, compute: Compute) -> Steps[Model]:
    folder, device = locate(name), choose_device(compute)
    # The time stamps notice a folder that was saved over.
    stamps = [path.stat().st_mtime_ns for path in (*weight_paths(folder), folder / "config.json")]
    float16 = uses_float16_weights(compute)
    key = (folder.resolve(), device, float16, compute.packing, *stamps)
    if key not in _loaded:
        yield Progress(f"Loading {model_title(name)}")
    with _lock:
        if key not in _loaded:
            # Files in the Hub's cache are never rewritten, so they are safe to map.
            _loaded[key] = Checkpoint(folder, model_title(name)).load(
                device, mapped=local_folder(name) is None
            )
            _loaded[key].may_pack = compute.packing
            while len(_loaded) > 1 and sum(map(_size, _loaded.values())) > memory_budget(device):
                _loaded.popitem(last=False)
        _loaded.move_to_end(key)
        model = _loaded[key]
    if float16:  # this changes the answers a little, so it cannot wait until after the first
        yield from pack(model, float16=True)
    return model


def speed_up(model: Model) -> Steps[None]:
    """For a job that has given its first answer, or that has many to give."""
    if model.may_pack:
        yield from pack(model)


def memory_budget(device: torch.device) -> float:
    if device.type == "cuda":
        return _SHARE_OF_MEMORY * float(torch.cuda.get_device_properties(device).total_memory)
    return _SHARE_OF_MEMORY * psutil.virtual_memory().total


def _size(model: Model) -> int:
    return sum(parameter.nbytes for parameter in model.parameters()) * (1 + model.is_packed)
