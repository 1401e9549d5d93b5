"""The interventions that can be asked for."""

from dataclasses import dataclass

from core.data.probe_sets.items import SetSource
from core.data.probe_sets.reading import read_set
from core.interpret.causes.results import PatchSite
from core.jobs.events import Job
from core.models.requests import on_model, open_model
from core.models.units import Units
from core.probing.sets.results import Fill, Scoring
from core.storage.compute import AUTO, Compute


@dataclass(frozen=True)
class SwitchOffRequest:
    model: str
    text: str
    compute: Compute = AUTO
    ablate: Units = ()

    def run(self) -> Job:
        from core.interpret.causes.switching import switch_off

        yield from switch_off((yield from open_model(self.model, self.compute)), self.text, self.ablate)


@dataclass(frozen=True)
class PatchRequest:
    model: str
    clean: str
    corrupt: str
    answer: str
    foil: str
    site: PatchSite = "heads"
    compute: Compute = AUTO
    ablate: Units = ()

    def run(self) -> Job:
        from core.interpret.causes.patching import patch

        yield from on_model(self, patch, self.clean, self.corrupt, self.answer, self.foil, self.site)


@dataclass(frozen=True)
class RankHeadsRequest:
    model: str
    source: SetSource
    heads: int = 5
    items: int = 40
    fill: Fill = "zero"
    scoring: Scoring = "word-l2r"
    seed: int = 0
    compute: Compute = AUTO
    ablate: Units = ()

    def run(self) -> Job:
        from core.interpret.causes.head_ranking import rank_heads

        probe_set = yield from read_set(self.source)
        model = yield from open_model(self.model, self.compute)
        yield from rank_heads(
            model, probe_set, self.heads, self.items, self.fill, self.scoring, self.seed, self.ablate
        )
