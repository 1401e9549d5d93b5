"""From a model's name to its folder: a local folder, a run's best checkpoint, or a Hub download."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Steps
from core.jobs.requests import request_for
from core.models.registry import read_stored_config
from core.models.sources.adapter_settings import ADAPTER_CONFIG, ADAPTER_WEIGHTS, read_adapter
from core.models.sources.catalogue import find_preset, model_title
from core.models.sources.sentence_modules import MODULES, module_files
from core.storage import hub
from core.storage.away import check_is_here
from core.storage.files import read_json
from core.storage.paths import packed_models_folder
from core.storage.runs import RECORD, Run
from core.text.backend.settings import read_tokenizer_settings
from core.text.tokenizer_files import NEEDED, files_in, tokenizer_files, vocabulary_files

_HUB_PAGE = re.compile(r"^https://huggingface\.co/([^/?#]+(?:/[^/?#]+)?)(?:/tree/(?!main\b)([^/?#]+))?.*")
# In order of preference. An index lists the shards of a large model.
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_STACKED = "That is an adapter too, and one on another is not supported."


class Plan(NamedTuple):
    folder: Path  # has the config.json
    files: dict[str, list[str]]  # by model: an adapter needs its base model too
    size: int


def local_folder(name: str, *, tokenizer_only: bool = False) -> Path | None:
    """The checkpoint that `name` points at on this computer, or None if it is a Hub name."""
    if not name.strip():
        raise ClozelabError("No model is named. Give a Hub name, a model folder or a run folder.")
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - pathlib raises on an unknown user
    if (folder / RECORD).is_file():
        checkpoint = Run.open(folder).checkpoint()
        if checkpoint is None:
            raise ClozelabError(f"The run in {folder} has no checkpoint: it ended before one was saved.")
        folder = checkpoint
    if settings_path(folder).is_file() or (tokenizer_only and _holds_tokenizer(folder)):
        return folder
    if folder.exists() and not find_preset(name):
        lacking = "tokenizer" if tokenizer_only else "config.json"
        raise ClozelabError(f"{folder} is not a model folder or a run folder: it has no {lacking}.")
    if folder.is_absolute() or name.startswith((".", "~")):
        raise ClozelabError(f"The folder {folder} does not exist.")
    return None


def run_of(checkpoint: Path | None) -> Run | None:
    """The run whose checkpoint this is."""
    folder = checkpoint and checkpoint.parent.parent
    return Run.open(folder) if folder and (folder / RECORD).is_file() else None


def run_behind(model: str) -> Run | None:
    """The run that made a model. Each task of a multi-task checkpoint has a folder inside it."""
    folder = local_folder(model)
    return run_of(folder.parent if folder and folder.name.startswith("task-") else folder)


def record_of_run(checkpoint: Path | None) -> dict[str, Any]:
    return run.record if (run := run_of(checkpoint)) else {}


def is_model_folder(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (RECORD, "config.json", ADAPTER_CONFIG))


def _is_adapter(files: Collection[str]) -> bool:
    """Beside a whole model's weights, an adapter is taken to be merged into them."""
    return ADAPTER_CONFIG in files and not any(name in files for name in _WEIGHT_FILES)


def _holds_adapter(folder: Path) -> bool:
    names = (ADAPTER_CONFIG, *_WEIGHT_FILES)
    return _is_adapter([name for name in names if os.path.isfile(folder / name)])  # noqa: PTH113


def settings_path(folder: Path) -> Path:
    return folder / (ADAPTER_CONFIG if _holds_adapter(folder) else "config.json")


def base_folder(folder: Path) -> Path:
    """The model that an adapter is put on. Any other model is its own."""
    base = _find_base(folder) if _holds_adapter(folder) else folder
    if base is None:
        raise ClozelabError(f"{read_adapter(folder).base}, the base model of {folder}, is not downloaded.")
    return base


def tokenizer_folder(folder: Path) -> Path:
    """An adapter may have a tokenizer of its own."""
    check_is_here(folder)
    return folder if _holds_tokenizer(folder) else base_folder(folder)


def _find_base(adapter: Path) -> Path | None:
    name = read_adapter(adapter).base
    with _as_base(name):
        local = local_folder(name)
        if any(map(_holds_adapter, [local] if local else _copies(name))):
            raise ClozelabError(_STACKED)
    return local or downloaded(name)


@contextmanager
def _as_base(name: str) -> Iterator[None]:
    try:
        yield
    except ClozelabError as error:
        raise ClozelabError(f"The adapter needs the base model {name}. {error}") from error


def locate(name: str, *, tokenizer_only: bool = False) -> Path:
    """The folder of a model that is on this computer. Makes no network request."""
    folder = find_folder(name, tokenizer_only=tokenizer_only)
    if folder is None:
        raise ClozelabError(f"{name} has not been downloaded. Download it from the model list.")
    return folder


def find_model(name: str, *, tokenizer_only: bool = False) -> Job:
    """As `fetch_model`, for a name that the user did not give just now: it fails in place of downloading."""
    yield from ()
    if find_folder(name, tokenizer_only=tokenizer_only) is None:
        raise ClozelabError(f"{name} is not on this computer. Retry downloads it.")


def fetch_model(name: str, *, tokenizer_only: bool = False) -> Job:
    """Download a model unless it is here already. A tokenizer alone may be of any architecture."""
    if find_folder(name, tokenizer_only=tokenizer_only):
        return
    plan = yield from plan_download(name, tokenizer_only=tokenizer_only)
    for each, files in plan.files.items():
        yield from hub.download(_repo(each), files, f"Downloading {model_title(each)}")


def plan_download(name: str, *, tokenizer_only: bool = False) -> Steps[Plan]:
    """Fetch only the configuration, and find the files that are still needed."""
    if adapter := local_folder(name):  # only its base model can be lacking
        return (yield from _plan_base(adapter))
    repo = _repo(name)
    offered = yield from hub.list_files(repo)
    if not _is_adapter(offered):
        return (yield from _plan_model(name, offered, tokenizer_only=tokenizer_only))
    first = [file for file in (MODULES, ADAPTER_CONFIG) if file in offered]
    adapter = yield from hub.download(repo, first, f"Looking up {name}")
    base = yield from _plan_base(adapter)
    weights = [file for file in ADAPTER_WEIGHTS if file in offered][:1]
    if not weights:
        raise ClozelabError(f"{name} has no weights: it needs {' or '.join(ADAPTER_WEIGHTS)}.")
    files = tokenizer_files(offered) + ["config.json"] * ("config.json" in offered)
    files += module_files(adapter, offered) + weights
    return Plan(base.folder, base.files | {name: files}, base.size + (yield from hub.total_size(repo, files)))


def _plan_base(adapter: Path) -> Steps[Plan]:
    if folder := _find_base(adapter):
        return Plan(folder, {}, 0)
    name = read_adapter(adapter).base
    with _as_base(name):
        offered = yield from hub.list_files(_repo(name))
        if _is_adapter(offered):
            raise ClozelabError(_STACKED)
        return (yield from _plan_model(name, offered))


def _plan_model(name: str, offered: Collection[str], *, tokenizer_only: bool = False) -> Steps[Plan]:
    repo, label = _repo(name), f"Looking up {model_title(name)}"
    if "config.json" not in offered:
        raise ClozelabError(f"{name} has no config.json, so it is not a model that Clozelab can load.")
    first = [file for file in ("tokenizer_config.json", MODULES, "config.json") if file in offered]
    folder = yield from hub.download(repo, first, label)
    if not tokenizer_only:
        read_stored_config(folder, name)
    if not vocabulary_files(offered):
        raise ClozelabError(f"{name} has no tokenizer: it needs {NEEDED}.")
    read_tokenizer_settings(folder, has_json="tokenizer.json" in offered)
    files = tokenizer_files(offered) + [file for file in ("generation_config.json",) if file in offered]
    if not tokenizer_only:
        # Weights come last, so that a model with all its weights is known to be whole.
        files += module_files(folder, offered) + (yield from _weights_to_fetch(repo, offered, label))
    return Plan(folder, {name: files}, (yield from hub.total_size(repo, files)))


def weight_paths(folder: Path) -> list[Path]:
    """An adapter's file follows those of its base model."""
    check_is_here(folder)
    names = ADAPTER_WEIGHTS if _holds_adapter(folder) else _WEIGHT_FILES
    first = next((folder / name for name in names if (folder / name).is_file()), None)
    if first is None:
        whole = (name for name in names if not name.endswith(".json"))
        raise ClozelabError(f"{folder} has no weights: it needs {' or '.join(whole)}.")
    if first.name in ADAPTER_WEIGHTS:
        return [*weight_paths(base_folder(folder)), first]
    paths = [folder / name for name in _shards(first)] if first.suffix == ".json" else [first]
    for path in paths:
        if not path.is_file():
            raise ClozelabError(f"{path} is missing, though {first.name} lists it.")
    return paths


def _shards(index: Path) -> list[str]:
    shard_of = read_json(index).get("weight_map")
    if not isinstance(shard_of, dict) or not shard_of:
        raise ClozelabError(f"{index} is damaged: it has no weight_map.")
    return sorted({Path(str(name)).name for name in shard_of.values()})


def _weights_to_fetch(repo: str, offered: Collection[str], label: str) -> Steps[list[str]]:
    first = next((name for name in _WEIGHT_FILES if name in offered), None)
    if first is None:
        raise ClozelabError(f"{repo} has no weights for torch: no model.safetensors or pytorch_model.bin.")
    if not first.endswith(".json"):
        return [first]
    folder = yield from hub.download(repo, [first], label)
    return _shards(folder / first)


def _repo(name: str) -> str:
    if page := _HUB_PAGE.match(name):
        return "@".join(filter(None, page.groups()))
    short, at, revision = name.partition("@")
    preset = find_preset(short)
    return (preset.repo if preset else short) + at + revision


def _holds_tokenizer(folder: Path) -> bool:
    return bool(vocabulary_files(files_in(folder)))


def find_folder(name: str, *, tokenizer_only: bool = False) -> Path | None:
    """None for a Hub model that has not been downloaded, and for an adapter whose base model has not."""
    local = local_folder(name, tokenizer_only=tokenizer_only)
    if local and _holds_adapter(local) and not (tokenizer_only and _holds_tokenizer(local)):
        base = _find_base(local)
        return base and (base if tokenizer_only else local)
    return local or downloaded(name, tokenizer_only=tokenizer_only)


def packed_folder(name: str) -> Path:
    """Where a Hub model is, if it came in a class pack."""
    return packed_models_folder() / re.sub(r"[^\w.@-]+", "--", _repo(name)).lstrip(".")


def _copies(name: str) -> list[Path]:
    """The folders that hold some of a Hub model."""
    # Other tools may have cached a preset under its old short name.
    repos, files = dict.fromkeys((_repo(name), name)), ("config.json", ADAPTER_CONFIG)
    found = (*(hub.cached_folder(repo, file) for repo in repos for file in files), packed_folder(name))
    return [each for each in dict.fromkeys(found) if each and os.path.isfile(settings_path(each))]  # noqa: PTH113


def downloaded(name: str, *, tokenizer_only: bool = False) -> Path | None:
    for folder in _copies(name):
        with suppress(ClozelabError):
            # Only an adapter's weights show that its own tokenizer, if it has one, has come.
            if not tokenizer_only or _holds_adapter(folder):
                weight_paths(folder)
            if _holds_tokenizer(source := tokenizer_folder(folder)):
                return source if tokenizer_only else folder
    return None


def portable(model: str) -> str:
    """A model's name that works from any folder."""
    return str(Path(model).expanduser().absolute()) if local_folder(model, tokenizer_only=True) else model


FindModelRequest = request_for(find_model)
FetchModelRequest = request_for(fetch_model)
