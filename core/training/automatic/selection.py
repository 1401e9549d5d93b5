"""The job of Automatic: cross-validate the candidates, choose one, and train it on every example."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from core.baselines import frozen
from core.baselines.comparing import Comparison, Scored
from core.baselines.problems import Array, problem_of
from core.baselines.results import BAG_OF_WORDS
from core.data.examples import Example
from core.data.files.sources import files_of, source_name
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job, ModelNeeded, Notice, Progress, Steps, quietly, timed
from core.jobs.mentions import flag
from core.models.checkpoints import Checkpoint
from core.models.inspection import fetch_if_it_fits
from core.models.sources.locating import locate
from core.nn.devices import choose_device
from core.storage.compute import Compute
from core.storage.converting import from_json
from core.storage.runs import OUT_OF_FOLD, OVER, Run, check_run_target
from core.tasks.registry import TASKS
from core.tasks.seen import note_training, read_logits, save_logits
from core.tasks.task import scoring_options
from core.training.automatic import linear_models
from core.training.automatic.keeping import Kept, keep, whole_text_task
from core.training.automatic.linear_models import Folds
from core.training.automatic.outlook import outlook
from core.training.automatic.planning import Choice, choose
from core.training.automatic.stages import STAGES, Stage
from core.training.events import BaselineScores, ModelKept, Paused
from core.training.finetuning.assessing import baseline_scores
from core.training.finetuning.finetune import finetune
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import (
    Splits,
    check_data_unchanged,
    describe_test,
    read_splits,
    read_test,
    unseen_part,
)
from core.training.loop import DivergedError, result_of
from core.training.records import data_name, describe_data, unrepeatable, versions

_FINER = 4  # times the folds: with only a linear model to fit, each can learn from nearly every example


def automatic(request: Finetuning, control: Control) -> Job:
    if request.out:
        check_run_target(request.out)
    request.check_settings()
    splits = yield from read_splits(request)
    choice = choose(request, splits)
    yield outlook(request, splits, choice)
    yield from _fetch(choice)
    if not choice.compares:
        yield from finetune(replace(request, model=choice.models[0]), control)
        return
    if request.validation_share != Finetuning.validation_share:
        yield Notice(f"{flag('validation_share')} is not used, since Automatic holds out folds of its own.")
    if request.recipe.patience:
        yield Notice(
            f"{flag('patience')} is not used, since a fold that ended training would be no fair test."
        )
    selection = Selection(request, splits, choice, control)
    yield from selection.fit_linear_models()
    name = f"Automatic on {data_name(files_of(request.train)[0])}"
    with Run.create(name, selection.description(), request.out) as run:
        yield from selection.finish(run)


def resume_automatic(run: Run, compute: Compute, control: Control) -> Job:
    request = replace(Finetuning.of_run(run.record), compute=compute)
    choice = from_json(run.record["automatic"], Choice, unrepeatable(run.record))
    check_data_unchanged(request, run.record)
    splits = yield from read_splits(request, run.record["data"])
    yield from _fetch(choice)
    selection = Selection(request, splits, choice, control)
    yield from selection.fit_linear_models()
    yield from selection.finish(run)


def _fetch(choice: Choice) -> Job:
    """The window downloads only on a click. Here that is Start, beside the sentence that names the models."""
    for name in choice.models:
        yield ModelNeeded(name)
        yield from fetch_if_it_fits(name, "exact")


class _Tuned(NamedTuple):
    model: str
    scored: Scored  # for as many folds as were finished
    folds: int
    first: Run  # of the first fold, which keeps its checkpoint


class Selection:
    def __init__(self, request: Finetuning, splits: Splits, choice: Choice, control: Control) -> None:
        self._request, self._splits, self._choice, self._control = request, splits, choice, control
        self._spec, self._training = TASKS[request.task], splits.files[0].examples
        self._problem = problem_of(request.task, self._training)
        self._problem.is_balanced = request.recipe.class_weights
        self._step, self._halt = 0, ""  # "paused" or "stopped", once a stage has ended so

    def fit_linear_models(self) -> Steps[None]:
        request, problem, choice, splits = self._request, self._problem, self._choice, self._splits
        self._test, name = (yield from read_test(request, splits)), choice.models[0]
        if request.validation:  # its examples give the score too
            unseen = yield from unseen_part(splits.validation[0], self._training, self._spec.form)
            splits = replace(splits, validation=[unseen])
        self._folds = folds = Folds.of(request, splits, choice.folds, choice.scored_folds)
        self._held = folds.at(folds.rows())
        yield from quietly(problem.learn_spellings(self._held))
        yield Progress(f"Loading {name}")
        checkpoint, device = Checkpoint(locate(name), name), choose_device(request.compute)
        self._task = frozen.frozen_task(
            self._spec, checkpoint, problem.labels, self._training, device, own_pooling=True
        )
        if self._test:  # a test file that does not fit is refused before training
            options = scoring_options(self._spec, self._task.model)
            yield from quietly(self._task.encode(self._test.examples, options, source_name(request.test)))
        self._words = yield from linear_models.bag_of_words(problem, folds)
        reading = frozen.vectors_of(self._task, folds.examples, source_name(request.source))
        self._vectors, seconds = yield from timed(reading)
        size = frozen.weight_bytes(self._task.model)
        scored = yield from linear_models.on_vectors(problem, folds, f"Frozen {name}", self._vectors, size)
        self._frozen = scored._replace(seconds=scored.seconds + seconds)
        self._gain = 0.0
        if not request.validation:
            self._gain = yield from linear_models.gain_from_doubling(problem, folds, self._vectors, scored)
        known = self._vectors[: len(self._training)]
        yield from frozen.fit_head(self._task.model, problem, known, self._training)
        comparison = Comparison(problem, self._held)
        gap, _ = comparison.gap(*map(comparison.nested_answers, (self._words, self._frozen)))
        if gap > 0 and not self._choice.fine_tunes:
            self._choice = replace(self._choice, fine_tunes=True)
            yield Notice(
                "The words tell more than the frozen vectors do, so fine-tuning is tried too.", False
            )

    def _baselines(self, fold: int | None = None) -> BaselineScores:
        """On one fold, to draw beside its curve; or on them all."""
        rows = self._folds.rows()
        own = np.isin(rows, rows if fold is None else self._folds.held[fold])
        scored = [each.rows(own) for each in (self._words, self._frozen)]
        return baseline_scores(self._problem, self._training, self._folds.at(rows[own]), scored)

    def description(self) -> dict[str, Any]:
        request, model = self._request, self._task.model
        return {
            "task": request.task,
            "model": {"base": self._choice.models[0], "kind": model.config.kind, "heads": list(model.heads)},
            "labels": model.config.labels,
            "request": request.stored(),
            "automatic": asdict(self._choice),
            "settings": self._settings(),
            "data": describe_data(self._splits.files),
            "baselines": self._baselines(),
            **describe_test(request),
            "versions": versions(),
        }

    def _settings(self) -> dict[str, Any]:
        folds = {"folds": self._choice.folds, "scored_folds": len(self._folds.held)}
        return {"seed": self._request.recipe.seed, "validation_share": 0} | (
            {} if self._request.validation else folds
        )

    def finish(self, run: Run) -> Job:
        try:
            note_training(run, self._training)
            run.update(status="running")
            if not run.record.get("steps"):  # so that there is a model, however the run ends
                yield from self._keep_frozen(run)
            yield ModelKept(run.folder)
            tuned = list[_Tuned]()
            for name in self._choice.models if self._choice.fine_tunes else ():
                try:
                    if not self._halt and (found := (yield from self._cross_validate(run, name))):
                        tuned.append(found)
                except DivergedError as error:
                    yield Notice(f"The fine-tuned {name} is left out. {error}")
            if tuned and self._halt != "paused":
                yield from self._keep_best(run, tuned)
        except BaseException as error:
            with suppress(OSError, ClozelabError):  # the first error is the one to report
                run.update(
                    status="cancelled" if isinstance(error, GeneratorExit | KeyboardInterrupt) else "failed"
                )
            raise
        run.update(status=self._halt or "finished")
        if not self._halt:
            shutil.rmtree(run.folder / STAGES, ignore_errors=True)
        yield Paused(run.folder, self._step) if self._halt == "paused" else result_of(run)

    def _train(self, run: Run, stage: Stage) -> Steps[Run]:
        is_frozen_one = stage.request.model == self._choice.models[0]
        vectors = dict(zip(self._folds.examples, self._vectors, strict=True)) if is_frozen_one else None
        done = yield from stage.train(
            run, self._control, vectors, self._baselines((stage.request.fold or (0,))[0])
        )
        if done.record["status"] not in OVER:
            self._halt, self._step = done.record["status"], (done.record.get("resume") or {}).get("step", 0)
        return done

    def _cross_validate(self, run: Run, name: str) -> Steps[_Tuned | None]:
        """After a stop, it has the folds that were finished; or else the first one as it stands."""
        choice, count, parts = self._choice, len(self._folds.held), list[Array]()
        title, first, size = f"Fine-tuned {name}", None, 0
        for fold in range(count):
            if self._control.stop:
                self._halt = "stopped"
                break
            later = choice.epochs * (
                len(self._training) * choice.retrains + (count - fold - 1) * len(self._folds.rest(fold))
            )
            heading = f"Fine-tuning: fold {fold + 1} of {count}" if count > 1 else "Fine-tuning"
            heading += f", {name}" * (len(choice.models) > 1)
            stage = Stage(_folder(run, name, fold), choice.stage(self._request, name, fold), heading, later)
            done = yield from self._train(run, stage)
            if self._halt == "paused" or (self._halt and parts):
                break
            scores, size = yield from self._logits(done, fold)
            first = first or done
            parts.append(scores)
            yield linear_models.so_far(self._problem, self._folds, title, parts)
            if self._halt:
                break
        if first is None:
            return None
        return _Tuned(
            name, Scored(title, np.concatenate(parts), first.record["seconds"], size), len(parts), first
        )

    def _logits(self, stage: Run, fold: int) -> Steps[tuple[Array, int]]:
        """For its fold. They are stored, so that only the first fold's checkpoint need stay on the disk."""
        path = stage.folder / OUT_OF_FOLD
        if not path.is_file() or self._halt:
            task, options = whole_text_task(self._request, stage)
            scores = yield from quietly(
                task.logits_of(self._folds.at(self._folds.held[fold]), options, "Scoring")
            )
            stage.update(bytes=frozen.weight_bytes(task.model))
            if self._halt:
                return scores, stage.record["bytes"]
            save_logits(stage, self._folds.held[fold], scores)
        if fold:
            stage.discard_models()
        return read_logits(stage)[1], stage.record["bytes"]

    def _keep_frozen(self, run: Run) -> Job:
        folds, scored = self._folds, self._frozen
        if not (self._choice.fine_tunes or self._request.validation):
            count, scored_count = _FINER * self._choice.folds, _FINER * self._choice.scored_folds
            folds = Folds.of(self._request, self._splits, count, scored_count)
            scored = yield from linear_models.on_vectors(self._problem, folds, scored.name, self._vectors, 0)
        answers = Comparison(self._problem, folds.at(folds.rows())).nested_answers(scored)
        facts = self._compared([self._words, self._frozen], self._frozen, self._held)
        name, gain = self._choice.models[0], self._gain * folds.doublings
        kept = Kept(self._task, None, name, self._frozen.seconds, folds.rows(), scored.scores, answers, gain)
        yield from self._keep(run, kept, facts)

    def _keep_best(self, run: Run, tuned: Sequence[_Tuned]) -> Job:
        rows = self._folds.rows(min(each.folds for each in tuned))
        scored = (self._words, self._frozen, *(each.scored for each in tuned))
        words, *models = (each.rows(slice(len(rows))) for each in scored)
        comparison = Comparison(self._problem, held := self._folds.at(rows))
        best, answers = comparison.choose(models), comparison.nested_answers(*models)
        facts, gain = self._compared([words, *models], best, held), self._gain * self._folds.doublings

        def keep_stage(stage: Run, name: str, gain: float) -> Job:
            task, seconds = whole_text_task(self._request, stage)[0], stage.record["seconds"]
            kept = Kept(task, stage, name, seconds, rows, best.scores, answers, gain)
            return self._keep(run, kept, facts)

        winner = next((each for each in tuned if each.scored.name == best.name), None)
        if winner is None:
            kept = Kept(
                self._task, None, self._choice.models[0], best.seconds, rows, best.scores, answers, gain
            )
            yield from self._keep(run, kept, facts)
            return
        yield from keep_stage(winner.first, winner.model, 0.0)
        if self._choice.retrains and not self._halt:
            final = yield from self._train(run, self._last_stage(run, winner))
            if not self._halt:
                yield from keep_stage(final, winner.model, gain)

    def _keep(self, run: Run, kept: Kept, facts: dict[str, object]) -> Job:
        settings = (kept.stage.record["settings"] if kept.stage else {}) | self._settings()
        facts = facts | {"settings": settings}
        return keep(self._request, run, kept, self._problem, self._folds.examples, self._test, facts)

    def _last_stage(self, run: Run, winner: _Tuned) -> Stage:
        title = f"On all {len(self._training):,} (validation: fold 1)"
        earlier = [row for row in winner.first.metrics() if "validation" in row]
        request = self._choice.stage(self._request, winner.model, None)
        return Stage(_folder(run, winner.model, None), request, title, 0, earlier)

    def _compared(self, models: Sequence[Scored], best: Scored, held: Sequence[Example]) -> dict[str, object]:
        comparison = Comparison(self._problem, held)
        answered = list(map(comparison.answered, models))
        verdict, rival = comparison.verdict(answered, best.name, self._problem.commonest(self._training))
        kept = f"the {best.name.partition(' ')[0].lower()} one is kept"
        if rival and rival.name == BAG_OF_WORDS:
            verdict += f"; a bag of words cannot be saved as a checkpoint, so {kept}"
        elif rival and rival.bytes == best.bytes:
            verdict += f"; they are of one size, and {kept} for its lower loss"
        elif rival and rival.bytes > best.bytes:
            verdict += ", so the former, which is smaller, is kept"
        candidates = list(map(asdict, comparison.candidates(answered, best.name)))
        return {"candidates": candidates, "verdict": f"{verdict}."}


def _folder(run: Run, model: str, fold: int | None) -> Path:
    return run.folder / STAGES / f"{model}-{'all' if fold is None else fold + 1}"
