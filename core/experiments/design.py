"""An experiment as its author sets it, and the small file that holds it."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from core.data.catalogue import PUBLIC
from core.data.options import check_encoding
from core.experiments.kinds import KINDS, TASK_NAMES, ExperimentKind
from core.jobs.errors import ClozelabError
from core.jobs.options import MAX_SEED, HasOptions, Option
from core.jobs.wording import counted
from core.models.new.shapes import SIZES
from core.storage.converting import from_json
from core.storage.files import read_json, read_versioned_json, write_json
from core.training.finetuning.mixing import MIXINGS
from core.training.recipe import LearningRate, Recipe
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
class Design(HasOptions):
    kind: str
    datasets: tuple[Dataset, ...]
    models: tuple[str, ...] = ()
    seeds: Annotated[int, Option("Every arm is trained this often. More can be added later.", 1, 100)] = 3
    first_seed: Annotated[int, Option("The others follow it.", 0, MAX_SEED - 100)] = 0
    epochs: Annotated[float, Option("Passes over the labelled data.", 0, 10**6)] = 3.0
    least_steps: Annotated[
        int, Option("A small data set gets more epochs, to reach this.", 0, 10**7, "Fewest steps")
    ] = 0
    batch_size: Annotated[int, Option("Examples in one step.", 1, 65_536)] = 16
    learning_rate: LearningRate = None
    freeze: str = "none"
    corpus: str = ""  # unlabelled text
    text_steps: Annotated[
        int, Option("Of MLM or pre-training, on the unlabelled text.", 1, caption="Steps on it")
    ] = 300
    size: str = "tiny"
    pretrain_each_seed: Annotated[
        bool, Option("Otherwise the seeds vary only the fine-tuning.", caption="Pre-train for each seed")
    ] = False
    mixing: str = "proportional"
    amounts: tuple[int, ...] = ()
    keep_all: Annotated[
        bool, Option("Otherwise only the first seed's stay on disk.", caption="Keep every seed's models")
    ] = False
    encoding: Annotated[str | None, Option("Of your own files, such as cp1252.", unset="guessed")] = None

    def __post_init__(self) -> None:
        for name, options in (("kind", KINDS), ("mixing", MIXINGS), ("size", SIZES)):
            if getattr(self, name) not in options:
                raise ClozelabError(f"The {name} must be one of: {', '.join(options)}.")
        super().__post_init__()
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
        """A hash of the design, without the number of seeds and which models are kept."""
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
    """Whether it is an experiment's file, and not JSON data, which may be too large to parse."""
    with suppress(OSError, ClozelabError):
        return path.stat().st_size <= _MOST_BYTES and {"format", "experiment"} <= read_json(path).keys()
    return False


def read_design(path: Path) -> Design:
    """Reads an experiment's file. Its paths are relative to its own folder."""
    stored = read_versioned_json(path, FORMAT)
    try:
        design = design_of(stored.get("experiment"))
    except ClozelabError as error:
        raise ClozelabError(f"{path.name} is not an experiment that can be run. {error}") from error
    return design.with_paths(lambda source: os.path.normpath(path.absolute().parent / source))


def save_design(design: Design, path: Path) -> None:
    """Saves to a file that the user named, which may replace only another experiment."""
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
    """The preset designs, by kind and then by "quick" or "thorough"."""
    return {
        kind: {
            depth: design_of({"kind": kind} | own["quick"] | own[depth]) for depth in ("quick", "thorough")
        }
        for kind, own in json.loads(resource_path("experiments.json").read_bytes()).items()
    }
