"""What can be asked of an audit."""

from dataclasses import dataclass

from core.audit.results import AUDITED_TASKS, Audited
from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.training.finetuning.settings import Finetuning


def check_audited(task: str) -> None:
    if task not in AUDITED_TASKS:
        raise ClozelabError(
            f"Labels are audited and corrected only for the tasks {', '.join(AUDITED_TASKS)}."
        )


@dataclass(frozen=True)
class AuditRequest:
    """`of` says how the file is read and split, and its model gives the sentence vectors."""

    of: Finetuning

    def run(self) -> Job:
        check_audited(self.of.task)
        from core.audit.auditing import audit

        yield from audit(self.of)


@dataclass(frozen=True)
class MapRequest:
    audited: Audited
    seed: int = 0

    def run(self) -> Job:
        from core.audit.neighbours import draw_map

        yield from draw_map(self.audited.vectors, self.seed)
