"""The job that takes up a run again, of whatever kind."""

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.storage.runs import Run
from core.training import team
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
        else:
            yield from _take_up(run, request.device, control)


def follow_run(device: str) -> Job:
    """For every process of a team but the first, which holds the run and writes it."""
    while folder := team.agree_on_run():
        yield from _take_up(Run.open(folder), device, Control())


def _take_up(run: Run, device: str, control: Control) -> Job:
    if "tasks" in run.record:
        return resume_multitask(run, device, control)
    return (resume_pretraining if "objective" in run.record else resume_finetuning)(run, device, control)
