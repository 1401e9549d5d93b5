"""What can be asked of a transfer experiment."""

from contextlib import suppress
from dataclasses import dataclass

from core.data.catalogue import fetch_source
from core.experiments.design import Design
from core.experiments.findings import review
from core.experiments.results import CurvesRead
from core.experiments.store import Store
from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.storage.compute import AUTO, Compute
from core.storage.runs import Run
from core.training.events import Control


@dataclass(frozen=True)
class ExperimentRequest:
    """Runs what is not yet done, and ends with the `Findings`."""

    design: Design
    compute: Compute = AUTO

    @property
    def title(self) -> str:
        return self.design.title

    def run(self, control: Control | None = None) -> Job:
        from core.experiments.running import run_experiment

        yield from run_experiment(self.design, self.compute, control or Control())


def look_up(design: Design) -> Job:
    findings, histories = review(design), {}
    yield findings
    for key, state in findings.runs.items():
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
class CostRequest:
    of: ExperimentRequest

    def run(self) -> Job:
        from core.experiments.cost import cost

        yield from cost(self.of.design, self.of.compute)


@dataclass(frozen=True)
class MapRequest:
    """Test texts as one arm's first model saw them, before and after its training."""

    design: Design
    stage: str
    data: tuple[int, ...]
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.experiments.maps import draw_maps

        yield from draw_maps(self.design, self.stage, self.data, self.compute)
