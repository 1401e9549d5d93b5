"""The job that tells the window which device is in use. It is the first to import torch."""

from dataclasses import dataclass

from core.jobs.events import Event, Job, Progress
from core.storage.compute import Compute


@dataclass(frozen=True)
class DeviceReport(Event):
    name: str | None  # None if the chosen device is not there
    available: tuple[str, ...]
    advice: str | None
    precision: str = "exact"


def report_device(choice: str) -> Job:
    yield Progress("Starting torch")
    from core.models import devices

    available = devices.available_devices()
    usable = Compute.parse(choice).device in ("auto", *available)
    name = devices.device_name(devices.choose_device(choice)) if usable else None
    precision = "exact"
    if usable and devices.trains_in_bfloat16(choice):
        precision = "fast (bfloat16 in training)"
    elif usable and devices.narrows_weights(choice):
        precision = "fast (float16 weights)"
    yield DeviceReport(name, available, devices.idle_gpu_advice(), precision)
