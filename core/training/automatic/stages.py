"""Each fine-tuning of an automatic run is an ordinary run in a folder of its own, and resumes as one."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from core.jobs.events import Control, Job, Notice, Steps
from core.storage.runs import OVER, RECORD, Run
from core.training.events import BaselineScores, Paused, RunStarted, StepDone, Trained
from core.training.finetuning.finetune import finetune, resume_finetuning
from core.training.finetuning.linear_probe import Vectors
from core.training.finetuning.settings import Finetuning

STAGES = "stages"


@dataclass(frozen=True)
class Stage:
    folder: Path
    request: Finetuning
    title: str
    later_examples: float  # that the stages after it will read, for the time that is left
    earlier: Sequence[Mapping[str, Any]] = ()  # validation rows to draw, if it has none of its own

    def train(
        self, whole: Run, control: Control, vectors: Vectors | None, baselines: BaselineScores
    ) -> Steps[Run]:
        """Its events speak of the `whole` run, which is the one to pause and to resume."""
        with closing(self._job(control, vectors)) as events:
            for event in events:
                if isinstance(event, RunStarted):
                    history = [*self.earlier, *event.history]
                    yield RunStarted(whole.folder, self.title, event.plan, history, baselines)
                elif isinstance(event, StepDone):
                    left = event.seconds_left + self.later_examples / event.examples_per_second
                    yield replace(event, seconds_left=left)
                elif not isinstance(event, Trained | Paused) and not (
                    isinstance(event, Notice) and not event.warning
                ):
                    yield event
        return Run.open(self.folder)

    def _job(self, control: Control, vectors: Vectors | None) -> Job:
        if not (self.folder / RECORD).is_file():
            shutil.rmtree(self.folder, ignore_errors=True)  # a crash may have left a part of it
            yield from finetune(replace(self.request, out=self.folder), control, vectors)
            return
        with Run.open(self.folder).held():
            if (run := Run.open(self.folder)).record["status"] not in OVER:
                yield from resume_finetuning(run, self.request.compute, control, vectors)
