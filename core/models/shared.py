"""Loaded models, shared read-only between requests and evicted by a memory budget."""

import threading
from collections import OrderedDict

import psutil
import torch

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.memory import release_freed_memory
from core.models.checkpoints import Checkpoint, count_parameters, time_stamps
from core.models.inspection import check_fits
from core.models.model import Model
from core.models.sources.catalogue import find_preset, model_title
from core.models.sources.locating import local_folder, locate
from core.nn.devices import choose_device, packed_precision
from core.nn.fast_paths import report_fallbacks
from core.storage.compute import BYTES_A_WEIGHT, Compute

_SHARE_OF_MEMORY = 0.3
_MOST_MODELS = 12  # a tiny model's tokenizer and modules outweigh its weights, which the budget counts

_lock = threading.Lock()
_loaded: OrderedDict[tuple[object, ...], Model] = OrderedDict()


def shared_model(name: str, compute: Compute) -> Steps[Model]:
    folder = locate(name)
    device = choose_device(compute)
    precision = packed_precision(compute)
    title = model_title(name)
    preset = find_preset(name.partition("@")[0])
    if precision == "compact" and preset and preset.not_compact:
        yield Notice(f"{title} runs as fast, not compact: {preset.not_compact}.")
        precision = "fast"
    key = (folder.resolve(), device, precision, *time_stamps(folder))
    if (model := _loaded.get(key)) is None:
        yield Progress(f"Loading {title}")
        _forget_outdated()
        # Files in the Hub's cache are never rewritten, so they are safe to map.
        never_changes = local_folder(name) is None
        checkpoint = Checkpoint(folder, title, mapped=never_changes and not precision)
        if device.type == "cpu":
            check_fits(
                title, checkpoint.config, count_parameters(folder, checkpoint.config), precision or "exact"
            )
        model = (yield from checkpoint.load_packed(precision)) if precision else checkpoint.load(device)
        model.can_be_mapped = never_changes
        del checkpoint
        release_freed_memory()
    with _lock:
        model = _loaded.setdefault(key, model)  # another job may have loaded it meanwhile
        _loaded.move_to_end(key)
        while len(_loaded) > _MOST_MODELS or (
            len(_loaded) > 1 and sum(map(_size, _loaded.values())) > memory_budget(device)
        ):
            _loaded.popitem(last=False)
    yield from report_fallbacks()
    if compute.precision == "compact" and not precision:
        yield Notice(f"Compact weights are for a CPU. On {device.type}, {title} keeps its exact ones.")
    elif precision in ("fast", "compact") and model.precision != precision:
        yield Notice(
            f"This computer has no kernel for {precision} weights, so {title} is "
            f"{model.precision or 'exact'}."
        )
    return model


def with_plain_weights(model: Model) -> Steps[Model]:
    """A private copy with plain weights, for gradients, which packed weights do not give."""
    if model.precision is None or model.folder is None:
        return model
    yield Progress(f"Loading {model.name} for gradients")
    if is_outdated(model):
        raise ClozelabError(f"{model.folder} has changed since {model.name} was loaded. Load it again.")
    checkpoint = Checkpoint(model.folder, model.name, mapped=model.can_be_mapped)
    return checkpoint.load(model.device).hooked(*model.body.hooks)


def is_outdated(model: Model) -> bool:
    """Its folder has been saved over, or removed."""
    try:
        return model.folder is not None and time_stamps(model.folder) != model.saved_at
    except (ClozelabError, OSError):
        return True


def _forget_outdated() -> None:
    """No request can ask for them again, as when a run has saved a better checkpoint."""
    with _lock:
        for key in [key for key, model in _loaded.items() if is_outdated(model)]:
            del _loaded[key]


def memory_budget(device: torch.device) -> float:
    if device.type == "cuda":
        return _SHARE_OF_MEMORY * float(torch.cuda.get_device_properties(device).total_memory)
    return _SHARE_OF_MEMORY * psutil.virtual_memory().total


def _size(model: Model) -> float:
    packed = BYTES_A_WEIGHT[model.precision or "exact"]
    return sum(each.numel() * packed if each.is_meta else each.nbytes for each in model.parameters())
