"""The requests and events of pre-training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from core.data.corpora.paragraphs import Paragraph
from core.jobs.events import Job
from core.storage.compute import AUTO, Compute
from core.text.corruption import Corruption
from core.training.events import Control
from core.training.pretraining.settings import PretrainSettings


class PretrainRequest(PretrainSettings):
    def run(self, control: Control | None = None) -> Job:
        from core.training.pretraining.pretrain import pretrain

        yield from pretrain(self, control or Control())


@dataclass(frozen=True)
class EstimateRequest:
    of: PretrainRequest
    characters: int  # in the corpus

    def run(self) -> Job:
        from core.training.pretraining.estimate import estimate

        yield estimate(self.of, self.characters)


@dataclass(frozen=True)
class PreviewRequest:
    """A passage under every objective."""

    corpus: tuple[Paragraph, ...] = field(repr=False)  # its opening
    corruption: Corruption
    text: str = ""
    draw: int = 0

    def run(self) -> Job:
        from core.training.pretraining.preview import preview

        yield from preview(self.corpus, self.corruption, self.draw, self.text)


class SharesRequest(PreviewRequest):
    """What each objective really draws from the corpus."""

    def run(self) -> Job:
        from core.training.pretraining.preview import measure_shares

        yield from measure_shares(self.corpus, self.corruption, self.draw)


@dataclass(frozen=True)
class ProbeRequest:
    """What each snapshot makes of some sentences."""

    snapshots: tuple[tuple[int, Path], ...]
    sentences: tuple[str, ...]
    compute: Compute = AUTO
    known: Mapping[tuple[Path, str], str] = field(default_factory=dict, compare=False)

    def run(self) -> Job:
        from core.training.pretraining.probes import probe

        yield from probe(self.snapshots, self.sentences, self.compute, self.known)
