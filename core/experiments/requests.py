"""What can be asked of a transfer experiment."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

from core.data.catalogue import fetch_source
from core.data.options import Encoding
from core.experiments.design import Design, preset_name, presets, read_design, save_design
from core.experiments.findings import Findings, review
from core.experiments.results import CurvesRead
from core.experiments.store import DESIGN, Store
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job, ModelNeeded
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Request, Result, TrainingRequest, request_for
from core.storage.compute import AUTO, Compute, ComputeOptions
from core.storage.paths import path_of
from core.storage.runs import Run


class _DesignOptions:
    file: Annotated[
        str, Option(f"An experiment's file, or a preset: {', '.join(presets())}.", is_argument=True)
    ]
    thorough: Annotated[bool, Option("Three times as many seeds, which narrows the margins.")] = False
    seeds: Annotated[int | None, Option("How often every arm is trained. More can be added later.")] = None
    first_seed: Annotated[int | None, Option("The first seed. The others follow it.", name="seed")] = None
    encoding: Encoding = None


def _design(file: str, thorough: bool, **changes: Any) -> Design:
    if (path := path_of(file)).is_file():
        design = read_design(path)
    elif file in presets():
        design = presets()[file]
    else:
        raise ClozelabError(f"{file} is not a file, nor one of the presets: {', '.join(presets())}.")
    given = {name: value for name, value in changes.items() if value is not None}
    return replace(replace(design, seeds=min(100, 3 * design.seeds)) if thorough else design, **given)


@dataclass(frozen=True)
class _DesignRequest(Operation):
    design: Annotated[Design, Group(_DesignOptions)]
    given: dict[str, Any] = field(default_factory=dict, compare=False, kw_only=True)  # that made the design

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        given = values.pop("design")
        return cls(_design(**given), **values, given=given)

    def as_options(self) -> dict[str, Any]:
        """A design that is no preset is named by the file in its own folder."""
        file = preset_name(self.design) or str(Store(self.design).folder / DESIGN)
        return super().as_options() | {"design": self.given or {"file": file}}


@dataclass(frozen=True)
class ExperimentRequest(_DesignRequest, TrainingRequest):
    """Run an experiment on transfer or on one setting of training, or go on with one."""

    result = Findings
    compute: ComputeOptions = AUTO
    start_over: Annotated[bool, Option("First delete its runs and scores.")] = False
    side_by_side: bool = False  # other processes take some of its runs meanwhile

    @property
    def title(self) -> str:
        return self.design.title

    def run(self, control: Control | None = None) -> Job:
        if self.start_over:
            Store(self.design).delete()
        if not review(self.design).complete:
            yield from map(ModelNeeded, self.design.trained_models)
            for name in self.design.values if self.design.setting == "tokenizer" else ():
                yield ModelNeeded(str(name), tokenizer_only=True)
        from core.experiments.running import run_experiment

        yield from run_experiment(self.design, self.compute, control or Control(), self.side_by_side)


@dataclass(frozen=True)
class ExperimentSaved(Result):
    file: Path


@dataclass(frozen=True)
class SaveExperimentRequest(_DesignRequest):
    """Write an experiment's file, to be edited or shared, and run nothing."""

    result = ExperimentSaved
    to: Annotated[Path, Option("The file to write.", is_argument=True)]

    def run(self) -> Job:
        save_design(self.design, self.to)
        yield ExperimentSaved(self.to)


def look_up(design: Design) -> Job:
    findings, histories = review(design), {}
    yield findings
    for key, state in findings.states.items():
        with suppress(ClozelabError, OSError):
            histories[key] = Run.open(state.folder).metrics()
    yield CurvesRead(design, histories)
    Store(design).check_data()


def start_over(design: Design) -> Job:
    Store(design).delete()
    yield from look_up(design)


def fetch_sources(design: Design) -> Job:
    for source in design.sources:
        yield from fetch_source(source)


@dataclass(frozen=True)
class CostRequest(Request):
    of: ExperimentRequest

    def run(self) -> Job:
        from core.experiments.cost import cost

        yield from cost(self.of.design, self.of.compute)


@dataclass(frozen=True)
class MapRequest(Request):
    """Test texts as one arm's first model saw them, before and after its training."""

    design: Design
    stage: str
    data: tuple[int, ...]
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.experiments.maps import draw_maps

        yield from draw_maps(self.design, self.stage, self.data, self.compute)


LookUpRequest = request_for(look_up)
StartOverRequest = request_for(start_over)
FetchSourcesRequest = request_for(fetch_sources)
