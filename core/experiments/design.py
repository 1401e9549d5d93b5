"""An experiment as its author sets it, and the small file that holds it."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from core.data.catalogue import PUBLIC
from core.data.options import check_encoding
from core.experiments.kinds import KINDS, TASK_NAMES, ExperimentKind
from core.jobs.errors import MAX_SEED, ClozelabError, check_range
from core.jobs.wording import counted
from core.models.new.shapes import SIZES
from core.storage.converting import from_json
from core.storage.files import read_json, read_versioned_json, write_json
from core.training.finetuning.mixing import MIXINGS
from core.training.recipe import Recipe
from resources import resource_path

FORMAT = 1
_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Dataset:
    """A source is a file, or `public:SET/FILE`. A part that is not given is split off the training data."""

    title: str
    task: str
    train: tuple[str, ...]
    validation: str = ""
    test: str = ""
    text_column: str | None = None
    label_column: str | None = None

    @property
    def sources(self) -> list[str]:
        return [each for each in (*self.train, self.validation, self.test) if each]


@dataclass(frozen=True)
class Design:
    kind: str
    datasets: tuple[Dataset, ...]
    models: tuple[str, ...] = ()
    seeds: int = 3
    first_seed: int = 0
    epochs: float = 3.0
    least_steps: int = 0  # so that a small data set is not hardly trained on
    batch_size: int = 16
    learning_rate: float | None = None
    freeze: str = "none"
    corpus: str = ""  # unlabelled text
    text_steps: int = 300  # on it
    size: str = "tiny"
    pretrain_each_seed: bool = False
    mixing: str = "proportional"
    amounts: tuple[int, ...] = ()
    keep_all: bool = False  # the models of every seed, and not only of the first
    encoding: str | None = None  # of the user's own files; by default it is guessed

    def __post_init__(self) -> None:
        for name, options in (("kind", KINDS), ("mixing", MIXINGS), ("size", SIZES)):
            if getattr(self, name) not in options:
                raise ClozelabError(f"The {name} must be one of: {', '.join(options)}.")
        ranges = {
            "seeds": (1, 100),
            "first_seed": (0, MAX_SEED - 100),
            "least_steps": (0, 10**7),
            "text_steps": (1, 10**9),
        }
        for name, (lowest, highest) in ranges.items():
            check_range(name, getattr(self, name), lowest, highest)
        check_encoding(self.encoding)
        self.recipe(0)
        self._check_parts(self.about)

    def _check_parts(self, kind: ExperimentKind) -> None:
        least = 2 if kind.name == "multi-task" else len(kind.datasets)
        if not least <= len(self.datasets) <= kind.most:
            wanted = counted(least, "data set") if least == kind.most else f"{least} to {kind.most} data sets"
            raise ClozelabError(f"This experiment needs {wanted}, not {len(self.datasets)}.")
        if len(self.models) != len(kind.models) or not all(self.models):
            raise ClozelabError(f"This experiment needs {counted(len(kind.models), 'model')}.")
        for each in self.datasets:
            if each.task not in TASK_NAMES:
                raise ClozelabError(f"The task of {each.title} must be one of: {', '.join(TASK_NAMES)}.")
            if not each.title.strip() or not (each.train and all(each.train)):
                raise ClozelabError("Each data set needs a title and a file.")
        if len({each.title for each in self.datasets}) < len(self.datasets):
            raise ClozelabError("Two of the data sets are the same, or have the same title. Change one.")
        if len(set(self.models)) < len(self.models):
            raise ClozelabError("The control must be another model.")
        if kind.transductive and len({each.task for each in self.datasets}) > 1:
            raise ClozelabError("In this experiment, the source and its targets must have the same task.")
        if "amounts" in kind.settings and (
            not self.amounts or list(self.amounts) != sorted(set(self.amounts)) or self.amounts[0] < 2
        ):
            raise ClozelabError("The amounts of data must be rising numbers, from 2 up.")
        # The window does not show these, so they could be neither seen nor taken away.
        for name, unset in (("corpus", ""), ("amounts", ()), ("freeze", "none")):
            if name not in kind.settings and getattr(self, name) != unset:
                raise ClozelabError(f"This experiment takes no “{name}”.")
        if kind.name == "objective" and not self.corpus:
            raise ClozelabError("This experiment needs a corpus to pre-train on.")

    @property
    def about(self) -> ExperimentKind:
        return KINDS[self.kind]

    @property
    def title(self) -> str:
        return f"{self.about.title}: {', '.join(each.title for each in self.datasets)}"

    @property
    def seed_numbers(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def sources(self) -> list[str]:
        return [*(source for each in self.datasets for source in each.sources), *filter(None, [self.corpus])]

    @property
    def fingerprint(self) -> str:
        """More seeds, or keeping more models, is still the same experiment."""
        usual = {each.name: each.default for each in fields(self)} | {
            "seeds": self.seeds,
            "keep_all": self.keep_all,
        }
        own = {name: value for name, value in asdict(self).items() if value != usual[name]}
        own |= {"epochs": float(self.epochs)}
        return hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest()[:10]

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "encoding" or value}

    def encoding_of(self, source: str) -> str | None:
        return None if source.startswith(PUBLIC) else self.encoding

    def recipe(self, seed: int) -> Recipe:
        """Every arm gets a wholly new head, so that only their bodies differ."""
        return Recipe(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            freeze=self.freeze,
            new_head=True,
            seed=seed,
        )

    def with_paths(self, change: Callable[[str], str]) -> "Design":
        def moved(source: str) -> str:
            return source if not source or source.startswith(PUBLIC) else change(source)

        datasets = (
            replace(
                each,
                train=tuple(map(moved, each.train)),
                validation=moved(each.validation),
                test=moved(each.test),
            )
            for each in self.datasets
        )
        return replace(self, datasets=tuple(datasets), corpus=moved(self.corpus))


def design_of(stored: object) -> Design:
    design = from_json(stored, Design, "A setting is missing or wrong")
    assert isinstance(stored, dict)
    for kind, given in ((Design, stored), *((Dataset, each) for each in stored["datasets"])):
        if unknown := given.keys() - {each.name for each in fields(kind)}:
            raise ClozelabError(f"There is no setting “{min(unknown)}”.")
    return design


def is_design_file(path: Path) -> bool:
    """As against a file of data, which may be JSON too, and far too large to parse here."""
    with suppress(OSError, ClozelabError):
        return path.stat().st_size <= _MOST_BYTES and {"format", "experiment"} <= read_json(path).keys()
    return False


def read_design(path: Path) -> Design:
    """Its files are found from its own folder."""
    stored = read_versioned_json(path, FORMAT)
    try:
        design = design_of(stored.get("experiment"))
    except ClozelabError as error:
        raise ClozelabError(f"{path.name} is not an experiment that can be run. {error}") from error
    return design.with_paths(lambda source: os.path.normpath(path.absolute().parent / source))


def save_design(design: Design, path: Path) -> None:
    """To a file that the user named. It may replace an experiment, but nothing else."""
    if path.exists() and not is_design_file(path):
        raise ClozelabError(f"{path} is already there, and is not an experiment. Choose another name.")
    write_design(design, path)


def write_design(design: Design, path: Path) -> None:
    """Files in or below its folder are named from there, so that the folder can be shared."""
    folder = path.absolute().parent

    def portable(source: str) -> str:
        return Path(source).relative_to(folder).as_posix() if Path(source).is_relative_to(folder) else source

    write_json(path, {"format": FORMAT, "experiment": design.with_paths(portable).stored()})


@cache
def presets() -> Mapping[str, Mapping[str, Design]]:
    """By kind, and then "quick" or "thorough", which lists only where it differs."""
    return {
        kind: {
            depth: design_of({"kind": kind} | own["quick"] | own[depth]) for depth in ("quick", "thorough")
        }
        for kind, own in json.loads(resource_path("experiments.json").read_bytes()).items()
    }
