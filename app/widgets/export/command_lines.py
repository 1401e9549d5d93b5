"""The command line that does what a request does. Settings that are as usual are left out."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

from core.data.files.sources import parts_of
from core.data.options import ReadOptions
from core.models.new.shapes import SIZES
from core.storage.compute import Compute
from core.tasks.objectives.specs import OBJECTIVES
from core.text.corruption import Corruption
from core.training.finetuning.settings import Finetuning
from core.training.pretraining.requests import PretrainRequest
from core.training.pretraining.settings import PretrainSettings
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    """A list repeats its flag, and a tuple gives it several values."""
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{'' if value else 'no-'}{flag}"
        elif isinstance(value, tuple):
            yield from (f"--{flag}", *map(str, value)) if value else ()
        elif value is not None:
            for each in map(str, value if isinstance(value, list) else [value]):
                yield from [f"--{flag}={each}"] if each.startswith("-") else (f"--{flag}", each)


def _changed(values: Mapping[str, object], usual: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value != usual[name]}


def compute_options(compute: Compute) -> dict[str, object]:
    return _changed(asdict(compute), asdict(Compute()))


def command_line(name: str, options: Mapping[str, object], compute: Compute, *texts: str) -> list[str]:
    guard = ["--"] * any(text.startswith("-") for text in texts)
    return ["clozelab", name, *_flags({**options, **compute_options(compute)}), *guard, *texts]


def split_line(name: str, request: Finetuning, own: Mapping[str, object], *files: str) -> list[str]:
    """Of a command that reads and splits data as fine-tuning does."""
    reading = _changed(asdict(request.reading), asdict(ReadOptions()))
    columns = {f"{role}_column": reading.pop(role, None) for role in ("text", "pair", "label")}
    reading["skip_label"] = list(request.reading.skip_labels)
    reading.pop("skip_labels", None)
    options = {
        "task": request.task,
        "model": request.model,
        **own,
        "validation": list(request.validation),
        "validation_split": request.validation_split,
        **_changed({"validation_share": request.validation_share}, vars(Finetuning)),
        **columns,
        **reading,
    }
    recipe = _changed(asdict(request.recipe), asdict(Recipe()))
    return command_line(name, options | recipe, request.compute, *files)


def finetune_line(request: FinetuneRequest) -> list[str]:
    return split_line("finetune", request, {"train": list(parts_of(request.source))})


def pretrain_line(request: PretrainRequest) -> list[str]:
    size = next((name for name, shape in SIZES.items() if shape == request.shape), "tiny")
    shape = {"size": size} | _changed(asdict(request.shape), asdict(SIZES[size]))
    if request.model:
        shape = {"length": request.shape.length}
    elif request.tokenizer:
        shape.pop("vocabulary", None)
    names: tuple[str, ...] = (
        "model",
        "tokenizer",
        "minutes",
        "max_steps",
        "batch_size",
        "accumulation",
        "learning_rate",
    )
    names += (
        "validation_share",
        "snapshot_megabytes",
        "seed",
        *(() if request.model else ("start", "dropout")),
    )
    corruption = {name: getattr(request.corruption, name) for name in OBJECTIVES[request.objective].settings}
    options = {
        "objective": request.objective,
        "corpus": request.corpus.paths,
        "validation": request.validation,
        **_changed({"documents": request.corpus.division}, {"documents": "auto"}),
        "encoding": request.corpus.encoding,
        **shape,
        **_changed(corruption, asdict(Corruption())),
        **_changed({name: getattr(request, name) for name in names}, vars(PretrainSettings)),
    }
    return command_line("pretrain", options, request.compute)
