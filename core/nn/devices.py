"""Choosing the device that models run on."""

import shutil
import subprocess

import torch

from core.jobs.errors import ClozelabError
from core.storage.compute import Compute


def available_devices() -> tuple[str, ...]:
    """Best first."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return tuple(name for name, found in present.items() if found)


def choose_device(compute: Compute) -> torch.device:
    available, choice = available_devices(), compute.device
    if choice == "auto":
        return torch.device(available[0])
    if choice not in available:
        reason = (
            idle_gpu_advice() if choice == "cuda" else None
        ) or f"Choose from: auto, {', '.join(available)}."
        raise ClozelabError(f"The device {choice} is not available. {reason}")
    return torch.device(choice)


def uses_float16_weights(compute: Compute) -> bool:
    return compute.precision == "fast" and compute.packing and choose_device(compute).type == "cpu"


def trains_in_bfloat16(compute: Compute) -> bool:
    """Not on a card that only imitates it, where it is slower."""
    wanted = compute.precision != "exact" and choose_device(compute).type == "cuda"
    return wanted and torch.cuda.is_bf16_supported(including_emulation=False)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    return "Apple GPU (MPS)" if device.type == "mps" else "CPU"


def idle_gpu_advice() -> str | None:
    """Why an NVIDIA card in this computer goes unused, if there is one."""
    if torch.cuda.is_available() or not _has_nvidia_card():
        return None
    if torch.version.cuda is None:
        return "There is an NVIDIA GPU, but this torch is CPU-only. The README says how to get a CUDA build."
    return (
        f"There is an NVIDIA GPU, but torch cannot use it. It needs a driver for CUDA {torch.version.cuda}."
    )


def _has_nvidia_card() -> bool:
    program = shutil.which("nvidia-smi")
    if program is None:
        return False
    try:
        listing = subprocess.run([program, "-L"], capture_output=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listing.returncode == 0 and listing.stdout.startswith(b"GPU")
