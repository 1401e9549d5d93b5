"""What can be asked of the doctor."""

from dataclasses import dataclass

from core.jobs.events import Job


@dataclass(frozen=True)
class DoctorRequest:
    device: str = "auto"

    def run(self) -> Job:
        from core.doctor.examination import examine

        yield from examine(self.device)
