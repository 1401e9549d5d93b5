"""The requests and events of pre-training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from core.data.corpora.paragraphs import Paragraph
from core.jobs.events import Control, Job, ModelNeeded
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Request, TrainingRequest
from core.storage.compute import AUTO, Compute
from core.storage.runs import check_run_target
from core.text.corruption import Corruption
from core.training.events import Trained
from core.training.notes import keeping_notes
from core.training.pretraining.settings import PretrainSettings


class PretrainRequest(PretrainSettings, TrainingRequest, Operation):
    """Pre-train a new model on plain text, or go on from a checkpoint."""

    result, keeps_data = Trained, True

    def run(self, control: Control | None = None) -> Job:
        if self.out:
            check_run_target(self.out)
        if self.model or self.tokenizer:
            yield ModelNeeded(self.model or self.tokenizer, tokenizer_only=not self.model)
        from core.training.pretraining.pretrain import pretrain

        yield from keeping_notes(pretrain(self, control or Control()))


@dataclass(frozen=True)
class EstimateRequest(Request):
    of: PretrainRequest
    characters: int  # in the corpus

    def run(self) -> Job:
        from core.training.pretraining.estimate import estimate

        yield estimate(self.of, self.characters)


@dataclass(frozen=True)
class PreviewRequest(Request):
    """A passage under every objective."""

    corpus: tuple[Paragraph, ...] = field(repr=False)  # its opening
    corruption: Annotated[Corruption, Group()]
    text: Annotated[str, Option("The passage.", role="text")] = ""
    draw: int = 0

    def run(self) -> Job:
        from core.training.pretraining.preview import preview

        yield from preview(self.corpus, self.corruption, self.draw, self.text)


class SharesRequest(PreviewRequest):
    """The shares of masked, random and kept tokens that each objective really draws."""

    def run(self) -> Job:
        from core.training.pretraining.preview import measure_shares

        yield from measure_shares(self.corpus, self.corruption, self.draw)


@dataclass(frozen=True)
class SnapshotAnswersRequest(Request):
    """Each snapshot's predictions for some sentences."""

    snapshots: tuple[tuple[int, Path], ...]
    sentences: Annotated[tuple[str, ...], Option("Each has a [MASK].", role="text")]
    compute: Compute = AUTO
    known: Mapping[tuple[Path, str], str] = field(default_factory=dict, compare=False)

    def run(self) -> Job:
        from core.training.pretraining.probes import probe

        yield from probe(self.snapshots, self.sentences, self.compute, self.known)
