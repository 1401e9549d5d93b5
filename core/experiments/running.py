"""The job that runs an experiment, or whatever is left of it."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from core.data.catalogue import fetch_source, source_path
from core.data.files.sources import check_source
from core.experiments.blueprint import blueprint_of, runs_of
from core.experiments.design import Design
from core.experiments.findings import review
from core.experiments.measures import score_on_corpus, score_probe
from core.experiments.plans.parts import ArmTest, Stage
from core.experiments.results import StageBegun
from core.experiments.splitting import Split, split_data
from core.experiments.stages import request_of
from core.experiments.store import DESIGN, Score, Store, remove_run
from core.experiments.testing import load_for_test, score_majority, score_model
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job, Notice, Progress, Steps
from core.models.checkpoints import read_config
from core.models.config import Kind
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate
from core.storage.compute import Compute
from core.storage.runs import OVER, Run
from core.tasks.registry import TASKS
from core.tasks.spec import task_folder
from core.training.events import Paused, RunStarted, Trained
from core.training.requests import ResumeRequest

_WAIT_SECONDS = 0.2


class _Halted(Exception):
    """The user has paused it."""


def run_experiment(design: Design, compute: Compute, control: Control, side_by_side: bool = False) -> Job:
    store = Store(design)
    with nullcontext() if side_by_side else store.held():
        store.check_data()
        if not review(design).complete:
            check_models(design)
            for source in design.sources:
                yield from fetch_source(source)
                check_source(source_path(source))
            splits = yield from split_data(design)
            store.begin()
            try:
                yield from _without_repeats(_Runner(design, compute, store, splits, control).job())
            except _Halted:
                yield Paused(store.folder, 0)
    yield review(design)


def check_models(design: Design) -> None:
    for model in design.trained_models:
        config, name = read_config(locate(model), model), model_title(model)
        for dataset in design.datasets:
            config.require(TASKS[dataset.task].title, name, *TASKS[dataset.task].kinds)
        if design.kind == "domain":
            config.require("Domain adaptation by MLM", name, Kind.ENCODER)


def _without_repeats(job: Job) -> Job:
    """A run's events, without the notices that every run would repeat."""
    said = set()
    with closing(job):
        for event in job:
            if not isinstance(event, Notice):
                yield event
            elif (event.warning or event.text.startswith("Left out")) and event.text not in said:
                said.add(event.text)
                yield event


class _Runner:
    def __init__(
        self, design: Design, compute: Compute, store: Store, splits: Sequence[Split], control: Control
    ) -> None:
        self._design, self._compute, self._store = design, compute, store
        self._splits, self._control, self._blueprint = splits, control, blueprint_of(design)
        self._numbers = {(stage.key, seed): number for number, (stage, seed) in enumerate(runs_of(design), 1)}

    def job(self) -> Job:
        design = self._design
        for seed in design.seed_numbers:
            for check in self._blueprint.checks:
                with self._store.claim(f"{check.arm} {check.condition} {seed}") as is_ours:
                    if is_ours and not self._store.has(check, seed):
                        yield from self._test(check, seed)
                        yield review(design)
            is_scored = all(self._store.has(check, seed) for check in self._blueprint.checks)
            if is_scored and seed != design.first_seed and not design.keep_all:
                for stage in self._blueprint.stages.values():
                    if not stage.once and (run := self._store.run(stage, seed)):
                        run.discard_models()

    def _test(self, check: ArmTest, seed: int) -> Job:
        if check.measure:
            self._store.add((yield from self._measure(check, seed)))
            return
        examples = self._splits[check.data].test
        if not check.stage:
            self._store.add((yield from score_majority(check, seed, self._splits[0], examples)))
            return
        body = yield from self._trained(check.stage, seed)
        whole = (
            (yield from self._trained(check.head_from, seed))
            if check.head_from
            else task_folder(body, check.task)
        )
        yield Progress("Testing")
        model = load_for_test(whole, body if check.head_from else None, self._compute)
        self._store.add(
            (yield from score_model(check, seed, model, self._design.datasets[check.data].task, examples))
        )

    def _measure(self, check: ArmTest, seed: int) -> Steps[Score]:
        design, changes = self._design, self._blueprint.stages[check.stage].changes
        model = load_for_test((yield from self._trained(check.stage, seed)), None, self._compute)
        if check.measure == "probe":
            return (yield from score_probe(check, seed, model, design.datasets[0].task, self._splits[0]))
        trained = design.pretraining(changes, self._store.corpus_file, seed)
        return (yield from score_on_corpus(check, seed, model, trained))

    def _trained(self, key: str, seed: int) -> Steps[Path]:
        """The checkpoint of a stage, which is trained or resumed if need be."""
        stage = self._blueprint.stages[key]
        seed = self._design.first_seed if stage.once else seed
        while True:
            if self._control.pause or self._control.stop:
                raise _Halted
            with self._store.claim(f"{key} {seed}", _WAIT_SECONDS) as is_ours:
                if is_ours:
                    run = self._store.run(stage, seed)
                    if run is None or run.record.get("status") not in OVER or run.checkpoint() is None:
                        yield from self._train(stage, seed, run)
                    break
            yield Progress("Waiting for another process's run")
        checkpoint = Run.open(self._store.run_folder(stage, seed)).checkpoint()
        assert checkpoint
        return checkpoint

    def _train(self, stage: Stage, seed: int, begun: Run | None) -> Job:
        folder, inner = self._store.run_folder(stage, seed), Control()
        model = str((yield from self._trained(stage.after, seed))) if stage.after else stage.model
        request = yield from request_of(self._store, stage, seed, self._splits, model, self._compute)
        if begun and begun.resume_state and begun.record["request"]["model"] in (model, ""):
            request = ResumeRequest(folder, self._compute)
        else:
            remove_run(folder)
        label = f"Run {self._numbers[stage.key, seed]} of {len(self._numbers)}"
        name = f"{stage.name}, seed {seed}"
        try:
            with closing(request.run(inner)) as job:
                for event in job:
                    # A run that was cut short would not be a fair arm, so stopping only pauses it.
                    inner.pause = self._control.pause or self._control.stop
                    if isinstance(event, RunStarted):
                        about = {"file": str(self._store.folder / DESIGN), "stage": stage.key, "seed": seed}
                        Run.open(folder).update(name=f"{self._design.about.title}: {name}", experiment=about)
                        yield StageBegun(stage.key, seed, f"{label}: {name}", event.plan.steps, event.history)
                    elif isinstance(event, Paused):
                        raise _Halted
                    elif isinstance(event, Progress):
                        yield (
                            Progress(label, event.done, event.total)
                            if event.label == "Training"
                            else Progress(label)
                        )
                    elif not isinstance(event, Trained):
                        yield event
        except ClozelabError as error:
            raise ClozelabError(f"{name}: {error}") from error
