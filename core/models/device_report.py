"""The job that tells the window which device is in use. It is the first to import torch."""

from dataclasses import dataclass

from core.jobs.events import Event, Job, Progress


@dataclass(frozen=True)
class DeviceReport(Event):
    name: str | None  # None if the chosen device is not there
    available: tuple[str, ...]
    advice: str | None


def report_device(choice: str) -> Job:
    yield Progress("Starting torch")
    from core.models import devices

    available = devices.available_devices()
    usable = choice == "auto" or choice in available
    name = devices.device_name(devices.choose_device(choice)) if usable else None
    yield DeviceReport(name, available, devices.idle_gpu_advice())
