"""The job that takes up a run again, of whatever kind."""

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.storage.runs import Run
from core.training.finetune import resume_finetuning
from core.training.loop import result_of
from core.training.multitask import resume_multitask
from core.training.pretraining.pretrain import resume_pretraining
from core.training.requests import Control, ResumeRequest

OVER = ("finished", "stopped early", "diverged")


def resume(request: ResumeRequest, control: Control) -> Job:
    with Run.open(request.folder).held():
        run = Run.open(request.folder)
        if run.record.get("status") in OVER:
            run.tidy()  # it may have been cut off just before it did so
            if run.checkpoint() is None:
                raise ClozelabError(f"“{run.name}” has ended, and its model was not kept.")
            yield Notice("This run had already ended, so nothing more was trained.", warning=False)
            yield result_of(run)
        elif "tasks" in run.record:
            yield from resume_multitask(run, request.device, control)
        elif "objective" in run.record:
            yield from resume_pretraining(run, request.device, control)
        else:
            yield from resume_finetuning(run, request.device, control)
