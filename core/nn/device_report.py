"""The job that tells the window which device is in use. It is the first to import torch."""

from dataclasses import dataclass

from core.jobs.events import Event, Job, Progress
from core.jobs.requests import request_for
from core.storage.compute import Compute


@dataclass(frozen=True)
class DeviceReport(Event):
    name: str | None  # None if the chosen device is not there
    available: tuple[str, ...]
    advice: str | None
    precision: str = "exact"


def report_device(compute: Compute) -> Job:
    yield Progress("Starting torch")
    from core.nn import devices

    available = devices.available_devices()
    usable = compute.device in ("auto", *available)
    name = devices.device_name(devices.choose_device(compute)) if usable else None
    width = devices.packed_precision(compute) if usable else None
    precision = {"fast": "fast (16-bit weights)", "compact": "compact (8-bit weights)"}.get(
        width or "", "exact"
    )
    if precision == "exact" and usable and devices.trains_in_bfloat16(compute):
        precision = "fast (bfloat16 in training)"
    yield DeviceReport(name, available, devices.idle_gpu_advice(), precision)


ReportDeviceRequest = request_for(report_device)
