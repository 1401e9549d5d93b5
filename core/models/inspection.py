"""What a model is, and whether it fits in memory, from its configuration alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Steps, last_of
from core.jobs.requests import Result, request_for
from core.jobs.wording import file_size, short_count
from core.models.config import Kind, ModelConfig
from core.models.nearest import suggestion
from core.models.sources.catalogue import find_preset, model_title
from core.models.sources.locating import (
    fetch_model,
    find_folder,
    plan_download,
    tokenizer_folder,
    weight_paths,
)
from core.storage.compute import BYTES_A_WEIGHT
from core.text.backend.settings import read_tokenizer_settings


@dataclass(frozen=True)
class ModelFacts(Result):
    name: str
    family: str
    kind: Kind
    parameters: int
    download_bytes: int  # 0 for one that is on this computer
    memory_bytes: int  # for its weights
    free_bytes: int
    json_keys = "family kind parameters download_bytes memory_bytes free_bytes fits"

    @property
    def fits(self) -> bool:
        return self.memory_bytes <= self.free_bytes

    @property
    def sentence(self) -> str:
        return (
            f"{self.name} is supported: {self.kind.with_article} ({self.family}) of "
            f"{short_count(self.parameters)} parameters. It needs {file_size(self.memory_bytes)} of memory, "
            f"{'and fits in the' if self.fits else 'but there is only'} {file_size(self.free_bytes)} free."
        ) + " Close other programs, or choose the precision compact." * (not self.fits)


def check_fits(title: str, config: ModelConfig, parameters: int, precision: str) -> int:
    """The bytes that its weights need. More than the computer has is refused."""
    memory, least = (round(parameters * BYTES_A_WEIGHT.get(each, 4)) for each in (precision, "compact"))
    if memory > (total := psutil.virtual_memory().total):
        advice = (
            f"With the precision compact it needs {file_size(least)}."
            if least < total
            else suggestion(config.stored)
        )
        raise ClozelabError(
            f"{title} has {short_count(parameters)} parameters, which need {file_size(memory)} of memory, "
            f"and this computer has {file_size(total)}. {advice}"
        )
    return memory


def inspect_model(name: str, precision: str = "exact") -> Steps[ModelFacts]:
    """No weights are downloaded. A model that could never be loaded here is refused."""
    folder, download_bytes = find_folder(name), 0
    if folder is None:
        folder, _, download_bytes = yield from plan_download(name)
    else:
        weight_paths(folder)
        source = tokenizer_folder(folder)
        read_tokenizer_settings(source, has_json=(source / "tokenizer.json").is_file())
    from core.models.checkpoints import count_parameters, read_config  # it imports torch

    config, title = read_config(folder, name), model_title(name)
    parameters = count_parameters(folder, config)
    memory, free = check_fits(title, config, parameters, precision), psutil.virtual_memory().available
    facts = ModelFacts(title, config.family, config.kind, parameters, download_bytes, memory, free)
    yield facts
    return facts


def look_up_model(name: str, precision: str) -> Job:
    """Yields the facts of a model that is not on this computer, and nothing for one that is."""
    if find_folder(name) is None:
        yield from inspect_model(name, precision)


def fetch_if_it_fits(name: str, precision: str, *, tokenizer_only: bool = False) -> Job:
    if not (tokenizer_only or find_preset(name) or find_folder(name)):
        facts = yield from last_of(look_up_model(name, precision), ModelFacts)
        if not facts.fits:
            yield Notice(facts.sentence)
    yield from fetch_model(name, tokenizer_only=tokenizer_only)


def fetch_each(names: Sequence[str], precision: str) -> Job:
    """A plain `Event` follows each."""
    for name in names:
        yield from fetch_if_it_fits(name, precision)
        yield Event()


LookUpModelRequest = request_for(look_up_model)
FetchEachRequest = request_for(fetch_each)
