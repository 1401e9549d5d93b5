"""The one training loop. It knows nothing of any particular task.

A run is resumed from the state after some step. What followed that step (validating, keeping the best) is
then done again, so it makes no difference where in between the run was cut off.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from core.data.examples import Example
from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Control, Job, Notice, Progress, Steps, timed
from core.jobs.wording import counted
from core.storage.runs import Run
from core.tasks.task import Item, Trainable, score_all
from core.training import distributed
from core.training.events import (
    Ending,
    Paused,
    RunStarted,
    SnapshotKept,
    StepDone,
    Trained,
    Validated,
    Validation,
)
from core.training.library import assessment_of
from core.training.recipe import Plan
from core.training.stepping import QueuedStep, Stepper

ASSESSMENT = ("estimate", "candidates", "verdict", "agreement")  # keys of a run's record
_SPEED_WINDOW = 30  # steps
_QUICK_VALIDATION = 8  # batches
_SAVE_SECONDS = 60  # between resume states, or twenty times as long as saving one takes


class DivergedError(ClozelabError):
    """The loss stopped being a number before any checkpoint was kept."""


@dataclass(frozen=True)
class ValidationSet:
    file: str
    examples: Sequence[Example]
    items: Sequence[Item]
    held_out: bool = False


def best_of(run: Run) -> Validated | None:
    best = run.record.get("best")
    return Validated(best["step"], tuple(Validation(**each) for each in best["validation"])) if best else None


def result_of(run: Run) -> Trained:
    record, checkpoint, best = run.record, run.checkpoint(), best_of(run)
    assert checkpoint
    assert best
    return Trained(
        run.folder,
        checkpoint,
        record["status"],
        record["steps"],
        record["final_loss"],
        record["seconds"],
        best.step,
        best.results,
        record.get("tokens", 0),
        record.get("baselines", {}),
        [row for row in run.metrics() if "validation" not in row],
        "objective" in record,
        agreement=record.get("agreement"),
        **vars(assessment_of(record)),
    )


class Training:
    """The first validation set picks the best checkpoint; with none, the last step is the best."""

    def __init__(
        self,
        task: Trainable[Any, Any],
        batches: Callable[[int], list[Item]],
        validation: Sequence[ValidationSet],
        plan: Plan,
        run: Run,
    ) -> None:
        self._task, self._validation, self._plan, self._run = task, validation, plan, run
        self._stepper = Stepper(task, batches, plan)
        self._recent: deque[tuple[int, int, float]] = deque(maxlen=_SPEED_WINDOW)  # examples, tokens, seconds
        state = run.record.get("resume") or {"step": 0, "loss": math.nan, "seconds": 0.0}
        self._step: int = state["step"]
        self._loss: float = state["loss"]
        self._seconds: float = state["seconds"]
        self._tokens: int = state.get("tokens", 0)
        # A limit on time also counts validating and saving. These are the totals at the last two steps.
        self._worked: tuple[float, float] = tuple(state.get("worked", (0.0, 0.0)))
        self._validation_seconds = self._aside = 0.0
        self._ahead: QueuedStep | None = None  # the next step, if a GPU is already at work on it
        self._checked: float | None = None  # the share of the run at which `_after_step` last ran
        self._spoiled = False
        self._save_due = time.monotonic() + _SAVE_SECONDS
        task.model.eval()

    def job(
        self, control: Control, assess: Callable[[float], Steps[Mapping[str, object]]] | None = None
    ) -> Job:
        """`assess` is given the training's seconds at the end. It returns what the run's record gains."""
        run, assessment = self._run, dict[str, object]()
        if run.resume_state:
            self._stepper.load(run.resume_state)
        if distributed.rank():
            self._stepper.follow()
            return
        try:
            history = run.rewind(self._step)
            run.update(status="running", processes=distributed.size())
            run.forget(*ASSESSMENT)
            distributed.agree_on_run(run.folder)
            self._stepper.sync_processes()
            yield RunStarted(run.folder, run.name, self._plan, history, run.record.get("baselines", {}))
            yield from self._report_missing_steps(history)
            ending = yield from self._train(control)
            distributed.agree_on_step(0)
            if ending in (None, "stopped"):
                yield Progress("Saving")
                self._save_state()
            if ending and assess:
                assessment |= yield from assess(self._seconds)
        except BaseException as error:
            cancelled = isinstance(error, GeneratorExit | KeyboardInterrupt)
            if run.is_gone:
                if cancelled or not expected_message(error):
                    raise
                raise ClozelabError(
                    f"The folder of the run “{run.name}” ({run.folder}) was deleted or moved while it was "
                    f"being trained, so training ended at step {self._step:,}. If it was moved, resume it "
                    "from there."
                ) from error
            with suppress(OSError):  # the disk may be full, and the first error is the one to report
                run.update(status="cancelled" if cancelled else "failed")
                if isinstance(error, GeneratorExit):  # it comes only between steps
                    if self._ahead:
                        self._take_step(Control(pause=True))
                    self._save_state()
            raise
        if ending is None:
            run.update(status="paused")
            yield Paused(run.folder, self._step)
            return
        done = {} if ending == "stopped" else {"resume": None}
        totals = {"steps": self._step, "seconds": self._seconds, "tokens": self._tokens}
        run.update(status=ending, final_loss=self._loss, **totals, **done, **assessment)
        run.tidy()
        yield result_of(run)

    def _report_missing_steps(self, history: Sequence[Mapping[str, Any]]) -> Job:
        missing = sorted(
            set(range(1, self._step + 1)) - {row["step"] for row in history if "validation" not in row}
        )
        if missing:
            yield Notice(
                f"This run's metrics.jsonl was cut off: it lacks {counted(len(missing), 'step')} between "
                f"{missing[0]:,} and {missing[-1]:,}. The model is whole, and only its curves have a gap."
            )

    def _train(self, control: Control) -> Steps[Ending | None]:
        """Trains until the run ends, and returns how it ended. None means that it was paused."""
        plan, recipe = self._plan, self._plan.recipe
        quick = 0 < sum(len(each.items) for each in self._validation) <= _QUICK_VALIDATION * recipe.batch_size
        if self._step == 0 and (quick or plan.marks or (plan.keeps_first and self._validation)):
            validated = yield from self._validate()  # shows where the curves start
            if plan.keeps_first and not plan.keeps_last:
                yield from self._keep_if_best(validated)
            yield from self._keep_snapshot()
        while True:
            if self._step and not self._ahead and (ending := (yield from self._after_step(control))):
                return ending
            if control.pause and not self._ahead:
                return None
            if plan.seconds:
                yield Progress("Training, in seconds", int(self._worked[1]), math.ceil(plan.seconds))
            else:
                yield Progress("Training", self._step, plan.steps)
            at_once, done = self._stepper.at_once, self._take_step(control)
            if self._stepper.at_once < at_once:
                yield Notice(
                    "A batch did not fit in memory, so it is now read in parts of "
                    f"{self._stepper.at_once:,} and added up."
                )
            yield done
            if done.step > self._step:
                return (yield from self._diverged(done.step))

    def _after_step(self, control: Control) -> Steps[Ending | None]:
        plan, recipe, step = self._plan, self._plan.recipe, self._step
        before, now = plan.share(step - 1, self._worked[0]), plan.share(step, self._worked[1])
        before, self._checked = before if self._checked is None else self._checked, now
        ending: Ending | None = "finished" if now >= 1 else "stopped" if control.stop else None
        is_scheduled = now >= 1 or self._validates(step, before, now)
        if ending or is_scheduled:
            if plan.seconds:
                self._save_state()  # a timed run would not reach this model again
            validated = yield from self._validate()
            if not all(math.isfinite(result.loss) for result in validated.results):
                return (yield from self._diverged(step))
            # An unbroken run never validates here, so a resumed one must not keep this step as its best.
            self._run.forget_stop() if is_scheduled else self._run.note_stop()
            best = validated if plan.keeps_last and not ending else (yield from self._keep_if_best(validated))
            if is_scheduled:
                yield from self._keep_snapshot()
            if not ending and 0 < recipe.patience <= (step - best.step) // plan.validate_every:
                yield Notice(
                    f"Validation has not improved since step {best.step:,}, so training stopped.", False
                )
                ending = "stopped early"
        asked = recipe.save_every and step % recipe.save_every == 0
        if asked:
            yield from self._save("latest")
        if not ending and (asked or time.monotonic() > self._save_due):
            self._save_state()
        return ending

    def _validates(self, step: int, before: float, now: float) -> bool:
        plan = self._plan
        regular = bool(self._validation) and not plan.marks and step % plan.validate_every == 0
        return regular or any(before < mark <= now for mark in plan.marks)

    def _is_uneventful(self, step: int, control: Control) -> bool:
        """Whether no validation, snapshot or save follows this step."""
        plan, now = self._plan, self._plan.share(step, self._worked[1])
        before = plan.share(step - 1, self._worked[1]) if self._checked is None else self._checked
        saves = (
            plan.recipe.save_every and step % plan.recipe.save_every == 0
        ) or time.monotonic() > self._save_due
        return not (now >= 1 or control.stop or control.pause or saves or self._validates(step, before, now))

    def _launch(self, step: int) -> QueuedStep:
        return self._stepper.launch(
            *distributed.agree_on_step(step, self._plan.learning_rate_at(step, self._worked[1]))
        )

    def _take_step(self, control: Control) -> StepDone:
        """A GPU is given the next step before this one's loss is read, so that it never stands idle."""
        plan, step, started = self._plan, self._step + 1, time.perf_counter()
        launched, self._ahead = self._ahead or self._launch(step), None
        if self._stepper.queues_work and self._is_uneventful(step, control):
            self._ahead = self._launch(step + 1)
        rate, (loss, norm, parts, examples, tokens) = launched.rate, launched.read()
        took, self._spoiled = time.perf_counter() - started, not math.isfinite(loss + norm)
        if self._spoiled:
            self._ahead = None
        else:
            self._step, self._loss, self._seconds = step, loss, self._seconds + took
            self._worked, self._aside = (self._worked[1], self._worked[1] + self._aside + took), 0.0
            self._tokens += tokens
        self._run.log({"step": step, "loss": loss, **parts, "learning_rate": rate, "gradient_norm": norm})
        self._recent.append((examples, tokens, took))
        examples_a_step, tokens_a_step, seconds = map(fmean, zip(*self._recent, strict=True))
        steps_left = plan.steps - step
        left = steps_left * seconds + math.ceil(steps_left / plan.validate_every) * self._validation_seconds
        if plan.seconds and plan.seconds - self._worked[1] < left:
            left = max(0.0, plan.seconds - self._worked[1])
            steps_left = min(steps_left, round(left / seconds * self._seconds / max(self._worked[1], took)))
        return StepDone(
            step,
            loss,
            rate,
            norm,
            examples_a_step / seconds,
            left,
            tokens_a_step / seconds,
            steps_left,
            parts,
            tokens,
        )

    def _validate(self) -> Steps[Validated]:
        results, self._validation_seconds = [], 0.0
        for index, each in enumerate(self._validation):
            scoring = score_all(self._task, each.examples, each.items, "Validating", tune=not index)
            scores, took = yield from timed(scoring)
            self._validation_seconds += took
            results.append(
                Validation(
                    each.file, each.held_out, len(each.examples or each.items), scores.loss, scores.metrics
                )
            )
            self._run.log({"step": self._step, "validation": index, "loss": scores.loss, **scores.metrics})
        self._aside += self._validation_seconds
        validated = Validated(self._step, tuple(results))
        yield validated
        return validated

    def _keep_if_best(self, validated: Validated) -> Steps[Validated]:
        if (best := best_of(self._run)) and not self._plan.keeps_last and _merit(best) >= _merit(validated):
            return best
        record = {"step": validated.step, "validation": [asdict(result) for result in validated.results]}
        yield from self._save("best", best=record)
        return validated

    def _save(self, role: str, **record: object) -> Job:
        yield Progress("Saving")
        self._run.keep_checkpoint(self._step, role, self._task.save, **record)

    def _keep_snapshot(self) -> Job:
        if self._plan.snapshot_bytes:
            yield Progress("Saving")
            self._run.keep_snapshot(self._step, self._task.save, self._plan.snapshot_bytes)
            yield SnapshotKept(self._run.folder, self._step)

    def _save_state(self) -> None:
        started = time.monotonic()
        if self._step and not self._spoiled:
            facts = {
                "loss": self._loss,
                "seconds": self._seconds,
                "tokens": self._tokens,
                "worked": self._worked,
            }
            self._run.keep_resume_state(self._step, self._stepper.save, **facts)
        self._aside += time.monotonic() - started
        self._save_due = time.monotonic() + max(_SAVE_SECONDS, 20 * (time.monotonic() - started))

    def _diverged(self, step: int) -> Steps[Ending]:
        cause = (
            f"The loss stopped being a number at step {step:,}, so training ended. Try a lower learning rate."
        )
        if (best := best_of(self._run)) is None:
            raise DivergedError(cause)
        yield Notice(f"{cause} The checkpoint of step {best.step:,} is kept.")
        return "diverged"


def _merit(validated: Validated) -> tuple[float, float]:
    if not validated.results:
        return validated.step, 0
    first = validated.results[0]
    name, value = next(iter(first.metrics.items()))
    return -value if name == "perplexity" else value, -first.loss
