"""What a request needs on a host: the files that it reads and writes, and the request with their paths there.

A `Path` in a request is a file to read, unless its field is one of `_OUTPUTS`. A text is a model's name only
in one of `MODEL_FIELDS`. No other text is ever taken for a file.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any

from core.baselines.results import SENTENCE_MODELS
from core.data.catalogue import source_path
from core.data.files.sources import files_of
from core.decoding.strategies import Strategy
from core.evaluation.metrics.definitions import Judges
from core.experiments.blueprint import runs_of
from core.experiments.design import Design
from core.experiments.requests import CostRequest, ExperimentRequest, MapRequest
from core.experiments.store import Store
from core.exploring.requests import TrainingFilesRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import ModelNeeded
from core.jobs.options import HasOptions
from core.jobs.requests import Operation, Request, TrainingRequest
from core.models.requests import InspectModelRequest
from core.models.sources.adapter_settings import ADAPTER_CONFIG
from core.models.sources.catalogue import AUTOMATIC
from core.models.sources.locating import downloaded, local_folder
from core.probing.sets.probe import ProbeSnapshotsRequest
from core.probing.sets.requests import Subject
from core.remote.mirror import ADAPTER_KEY, MODEL_KEYS, Mirror, paths_in, whole_path
from core.representations.requests import CompareModelsRequest, ProbeLayersRequest
from core.shipping.requests import ExportRequest, SizesRequest
from core.storage.files import read_json
from core.storage.paths import data_folder, path_of
from core.storage.runs import RECORD, Run, is_run_file, stored_runs
from core.tokenizing.requests import ReplayRequest, TokenizeRequest
from core.training.library import ReadAssessmentRequest
from core.training.requests import DistillRequest, FinetuneRequest, KeepFrozenRequest, ResumeRequest

MODEL_FIELDS = frozenset(
    {"model", "beside", "others", "snapshots", "teacher", "student", "trained", "draft", "tokenizer"}
    | {"bertscore", "similarity", "perplexity", "perplexity_model"}
)
_OUTPUTS = ("out", "words_out")
_HOLDERS = (HasOptions, Strategy)  # of settings; anything else in a request is data in hand
# Those that follow a run's record: to the files that it was trained on, or to the model that it began from
_READS_RUN_DATA = (ResumeRequest, ExportRequest, SizesRequest, DistillRequest)
_READS_BASE = (ResumeRequest, ExportRequest, CompareModelsRequest, ProbeLayersRequest)
TOKENIZING = (TokenizeRequest, ReplayRequest)


@dataclass(frozen=True)
class SentDesign(Design):
    """A fingerprint follows from paths, which differ on the host. So the design carries ours."""

    own_fingerprint: str = ""

    @property
    def fingerprint(self) -> str:
        return self.own_fingerprint

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in super().stored().items() if name != "own_fingerprint"}


def _settings_in(value: Any) -> Iterator[tuple[str, Any]]:
    for each in fields(value):
        yield each.name, (inner := getattr(value, each.name))
        for part in inner[:1] if isinstance(inner, tuple) else [inner]:
            yield from (
                _settings_in(part) if isinstance(part, _HOLDERS) and not isinstance(part, Judges) else ()
            )


def runs_a_model(request: Request) -> bool:
    """All other work stays on this computer."""
    if type(request) is ReadAssessmentRequest:  # it names a model, and reads only its run's record
        return False
    for name, value in _settings_in(request):
        if isinstance(value, Judges):
            if isinstance(request, Operation) or value.bertscore or value.similarity or value.perplexity:
                return True
        elif name in ("compute", "device", "model"):
            return True
    return False


def run_around(path: Path) -> Path | None:
    """The run that this is, or is a checkpoint of."""
    inside = (each.parent for each in list(path.parents)[:2] if each.name == "checkpoints")
    return next((each for each in (path, *inside) if (each / RECORD).is_file()), None)


@dataclass
class Needs:
    """All paths are absolute, and of this computer."""

    mirror: Mirror
    request: Request
    data: set[Path] = field(default_factory=set)  # files or folders, which may be absent
    models: dict[Path, bool] = field(default_factory=dict)  # folders, and whether their weights are needed
    runs: dict[Path, set[str]] = field(default_factory=dict)  # with the folders in each that are needed
    from_hub: set[ModelNeeded] = field(default_factory=set)
    outputs: list[Path] = field(default_factory=list)
    shared_output: Path | None = None  # a folder in which the job adds files
    experiment: Path | None = None

    def __post_init__(self) -> None:
        request = self.request
        self.moved: Request = self._moved(request, "")
        if isinstance(request, TrainingFilesRequest):
            self.shared_output = data_folder() / "labelled"
        elif isinstance(request, SizesRequest) and not request.beside:
            self._add_students(request.model)
        elif isinstance(request, FinetuneRequest | ResumeRequest):  # its baseline is whichever one is at hand
            self.from_hub |= {ModelNeeded(name) for name in SENTENCE_MODELS if downloaded(name)}
        elif isinstance(request, InspectModelRequest):
            self.from_hub.clear()
        self._check_outputs()

    @property
    def places(self) -> list[Path]:
        return [*self.data, *self.models, *self.runs, *self.outputs, *filter(None, [self.experiment])]

    def _moved(self, value: Any, name: str) -> Any:
        if isinstance(value, Path):
            return PurePosixPath(self._file(value, name))
        if isinstance(value, str):
            return self._model(str.__str__(value), name == "tokenizer") if name in MODEL_FIELDS else value
        if isinstance(value, Design):
            return self._design(value)
        if isinstance(value, Subject):
            return value._replace(model=self._model(value.model))
        if type(value) is tuple:
            return tuple(self._moved(each, name) for each in value)
        if type(value) is dict and name == "known":
            return {self._moved(key, name): each for key, each in value.items()}
        if isinstance(value, _HOLDERS):
            moved = copy.copy(value)  # its checks have been made, and some would look for the files
            vars(moved).update({own: self._moved(each, own) for own, each in vars(value).items()})
            return moved
        return value

    def _file(self, source: Path, name: str) -> str:
        for path in map(whole_path, files_of(source)):
            if name in _OUTPUTS:
                self.outputs.append(path)
            elif run := run_around(path):
                self._add_run(run, path)
            else:
                self.data.add(path)
        return self.mirror.as_given(source)

    def _model(self, name: str, tokenizer_only: bool = False) -> str:
        if name in ("", AUTOMATIC):
            return name
        tokenizer_only |= isinstance(self.request, TOKENIZING)
        if local_folder(name, tokenizer_only=True) is None:
            self.from_hub.add(ModelNeeded(name, tokenizer_only=tokenizer_only))
            if ":" not in name and ".." not in name and not Path(name).exists():
                self.data.add(Path(name).absolute())  # a folder of that name may be left there
            return name
        self._add_model(folder := whole_path(path_of(name)), tokenizer_only=tokenizer_only)
        return self.mirror.as_given(Path(name) if Path(name).exists() else folder)

    def _add_model(self, folder: Path, *, tokenizer_only: bool = False) -> None:
        if run := run_around(folder):
            self._add_run(run, folder)
        elif not self.models.get(folder):
            self.models[folder] = not tokenizer_only
            if (folder / ADAPTER_CONFIG).is_file() and (
                base := read_json(folder / ADAPTER_CONFIG).get(ADAPTER_KEY)
            ):
                self._model(str(base), tokenizer_only)

    def _add_run(self, run: Path, named: Path) -> None:
        is_new, record = run not in self.runs, Run.open(run)
        is_all = isinstance(self.request, ResumeRequest | ExperimentRequest | MapRequest) and is_new
        parts, checkpoint = self.runs.setdefault(run, set()), record.checkpoint() if named == run else named
        if named == run and (is_all or isinstance(self.request, ProbeSnapshotsRequest)):
            parts.add("")
        elif checkpoint:
            parts.add("/".join(checkpoint.relative_to(run).parts[:2]) + "/")
        if is_new and isinstance(self.request, CompareModelsRequest):
            parts.update(f"checkpoints/{each.name}/" for each in list(record.snapshots.values())[:1])
        if is_new and isinstance(self.request, (*_READS_RUN_DATA, *_READS_BASE)):
            self._follow(record)

    def _follow(self, run: Run) -> None:
        for key, path in paths_in(run.record):
            if key not in MODEL_KEYS and isinstance(self.request, _READS_RUN_DATA):
                self.data.add(path)
            elif key in MODEL_KEYS and isinstance(self.request, _READS_BASE) and path.is_dir():
                self._add_model(path)
        if isinstance(self.request, ResumeRequest | CompareModelsRequest):
            named = (run.record.get("request", {}).get(key) for key in MODEL_KEYS)
            for name in (each for each in named if isinstance(each, str) and not Path(each).is_absolute()):
                self._model(name, "objective" in run.record and not run.record["model"]["base"])

    def _add_students(self, teacher: str) -> None:
        folder = whole_path(path_of(teacher))
        for run in (each for each in stored_runs() if "teacher" in each.record and each.checkpoint()):
            named = str(run.record["teacher"].get("model"))
            if named == teacher or Path(named).is_relative_to(run_around(folder) or folder):
                self._add_run(run.folder, run.folder)

    def _design(self, design: Design) -> Design:
        self.data |= {whole_path(path) for each in design.sources for path in files_of(source_path(each))}
        moved, store = design.with_paths(lambda source: self.mirror.as_given(Path(source))), Store(design)
        values = design.values
        if design.setting in ("model", "tokenizer"):
            values = tuple(self._model(str(each), design.setting == "tokenizer") for each in values)
        if not isinstance(self.request, CostRequest):
            self.experiment = store.folder
            for folder in (store.run_folder(*each) for each in runs_of(design)):
                self._add_run(folder, folder) if (folder / RECORD).is_file() else self.runs.setdefault(
                    folder, set()
                )
        changes: dict[str, Any] = {"models": tuple(map(self._model, design.models)), "values": values}
        return SentDesign(**vars(moved) | changes, own_fingerprint=design.fingerprint)

    def _check_outputs(self) -> None:
        """The host checks them too. But it cannot see that two paths here lead to one file."""
        trained_on = (
            path
            for run in self.runs
            if (run / RECORD).is_file()
            for _, path in paths_in(Run.open(run).record)
        )
        inputs = [path for path in (*self.data, *trained_on) if path.exists()] if self.outputs else []
        for out in () if makes_a_run(self.request) else filter(Path.is_dir, self.outputs):
            if any(out.iterdir()):
                raise ClozelabError(
                    f"{out} already exists, and is a folder with files in it. Choose a new name."
                )
        for out in filter(Path.is_file, self.outputs):
            if is_run_file(out):
                raise ClozelabError(f"{out} is the log of a run, and must stay. Choose another file.")
            if same := next((path for path in inputs if path != out and out.samefile(path)), None):
                raise ClozelabError(
                    f"{out} is the same file as {same}, which must stay. Choose another file."
                )


def makes_a_run(request: Request) -> bool:
    is_begun = isinstance(request, ResumeRequest | ExperimentRequest)
    keeps = isinstance(request, KeepFrozenRequest) or getattr(request, "keeps_frozen", False)
    return keeps or (isinstance(request, TrainingRequest) and not is_begun)
