"""What can be asked of the doctor."""

from dataclasses import dataclass

from core.doctor.results import Report
from core.jobs.events import Job
from core.jobs.requests import Operation
from core.storage.compute import Device


@dataclass(frozen=True)
class DoctorRequest(Operation):
    """Run a small job of each kind on a device and on the plain CPU, and compare their numbers."""

    result = Report
    device: Device = "auto"

    def run(self) -> Job:
        from core.doctor.examination import examine

        yield from examine(self.device)
