"""What a model is, and whether it fits in memory, from its configuration alone."""

from dataclasses import dataclass

import psutil

from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Steps
from core.jobs.wording import file_size, short_count
from core.models.config import Kind
from core.models.nearest import suggestion
from core.models.sources.catalogue import find_preset, model_title
from core.models.sources.locating import fetch_model, find_folder, plan_download

_BYTES_A_PARAMETER = 4


@dataclass(frozen=True)
class ModelFacts(Event):
    name: str
    family: str
    kind: Kind
    parameters: int
    download_bytes: int  # 0 for one that is on this computer
    memory: int  # for its weights
    free: int

    @property
    def fits(self) -> bool:
        return self.memory <= self.free

    def __str__(self) -> str:
        return (
            f"{self.name} is supported: {self.kind.with_article} ({self.family}) of "
            f"{short_count(self.parameters)} parameters. It needs {file_size(self.memory)} of memory, "
            f"{'and fits in the' if self.fits else 'but there is only'} {file_size(self.free)} free."
        )


def inspect_model(name: str) -> Steps[ModelFacts]:
    """No weights are downloaded. A model that could never be loaded here is refused."""
    folder, download_bytes = find_folder(name), 0
    if folder is None:
        folder, _, download_bytes = yield from plan_download(name)
    from core.models.checkpoints import count_parameters, read_config  # it imports torch

    config, title = read_config(folder, name), model_title(name)
    parameters = count_parameters(folder, config)
    memory, machine = _BYTES_A_PARAMETER * parameters, psutil.virtual_memory()
    if memory > machine.total:
        raise ClozelabError(
            f"{title} has {short_count(parameters)} parameters, which need {file_size(memory)} of memory, "
            f"and this computer has {file_size(machine.total)}. {suggestion(config.stored)}"
        )
    facts = ModelFacts(
        title, config.family, config.kind, parameters, download_bytes, memory, machine.available
    )
    yield facts
    return facts


def look_up_model(name: str) -> Job:
    """Yields the facts of a model that is not on this computer, and nothing for one that is."""
    if find_folder(name) is None:
        yield from inspect_model(name)


def fetch_if_it_fits(name: str, *, tokenizer_only: bool = False) -> Job:
    if not (tokenizer_only or find_preset(name) or find_folder(name)):
        facts = yield from inspect_model(name)
        if not facts.fits:
            yield Notice(f"{facts} Close other programs if loading it fails.")
    yield from fetch_model(name, tokenizer_only=tokenizer_only)
