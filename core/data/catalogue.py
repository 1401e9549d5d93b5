"""Public data sets: those in the catalogue, checked by their SHA-256, and the Hub's Parquet ones."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from core.data.files.text import MAX_BYTES
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Steps
from core.jobs.requests import request_for
from core.jobs.wording import listed
from core.storage import hub
from core.storage.files import checksum, staged_file, write_json
from core.storage.paths import datasets_folder
from resources import resource_path

PUBLIC = "public:"
_SPLITS = {"train": "train", "validation": "validation|valid|dev|val"}


@dataclass(frozen=True)
class PublicFile:
    name: str
    bytes: int
    sha256: str
    url: str


@dataclass(frozen=True)
class PublicSet:
    name: str
    title: str
    tasks: tuple[str, ...]
    credit: str
    licence: str
    train: tuple[PublicFile, ...]  # two files are parallel text, unless they are folds
    validation: tuple[PublicFile, ...]
    others: tuple[PublicFile, ...] = ()
    prefix: str = ""
    folds: bool = False  # each file is a JSON list of records, and those of a part are joined

    @property
    def files(self) -> tuple[PublicFile, ...]:
        return self.train + self.validation + self.others


@dataclass(frozen=True)
class DataFetched(Event):
    train: Path
    validation: Path | None
    credit: str
    prefix: str = ""


@cache
def public_sets() -> tuple[PublicSet, ...]:
    return msgspec.json.decode(resource_path("datasets.json").read_bytes(), type=tuple[PublicSet, ...])


def fetch_data(name: str) -> Job:
    """A set in the catalogue, or one on the Hub as `owner/name` or `owner/name:configuration`."""
    known = next((each for each in public_sets() if each.name == name), None)
    if known is None:
        yield from _fetch_from_hub(name)
        return
    folder = datasets_folder() / known.name
    for file in known.files:
        yield from _download(file, folder / file.name)
    train, validation = (
        ",".join(str(folder / file.name) for file in part) for part in (known.train, known.validation)
    )
    if known.folds:
        train = _joined(folder, known.train, "train.json")
        validation = _joined(folder, known.validation, "validation.json")
    credit = f"{known.title}. Credit: {known.credit}. Licence: {known.licence}."
    yield DataFetched(Path(train), Path(validation) if validation else None, credit, known.prefix)


def _joined(folder: Path, files: Sequence[PublicFile], name: str) -> str:
    records = [each for file in files for each in msgspec.json.decode((folder / file.name).read_bytes())]
    write_json(folder / name, records)
    return str(folder / name)


def public_file(source: str) -> tuple[PublicSet, PublicFile] | None:
    """What `public:SET/FILE` names. None for any other source, which is a path."""
    if not source.startswith(PUBLIC):
        return None
    for known in public_sets():
        for file in known.files:
            if source == f"{PUBLIC}{known.name}/{file.name}":
                return known, file
    raise ClozelabError(f"The catalogue has no {source.removeprefix(PUBLIC)}.")


def source_path(source: str) -> Path:
    found = public_file(source)
    return datasets_folder() / found[0].name / found[1].name if found else Path(source)


def fetch_source(source: str) -> Job:
    if found := public_file(source):
        yield from _download(found[1], source_path(source))


def _download(file: PublicFile, target: Path) -> Steps[None]:
    if target.is_file() and checksum(target) == file.sha256:
        return
    received = yield from hub.download_address(file.url, file.name, file.bytes)
    if hashlib.sha256(received).hexdigest() != file.sha256:
        raise ClozelabError(
            f"The download of {file.name} does not have the expected SHA-256, so it was not kept."
        )
    with staged_file(target) as staged:
        staged.write_bytes(received)


def _fetch_from_hub(name: str) -> Job:
    repo, _, wanted = name.partition(":")
    folder = datasets_folder() / "hub" / re.sub(r"[^\w.-]+", "--", name).lstrip(".")
    train, validation = (folder / f"{split}.parquet" for split in _SPLITS)
    if not train.is_file():
        files = sorted(
            each for each in (yield from hub.list_files(repo, "dataset")) if each.endswith(".parquet")
        )
        parts = {
            split: [each for each in files if re.search(rf"(^|[/_.-])({names})[/_.-]", each)]
            for split, names in _SPLITS.items()
        }
        parts["train"] = parts["train"] or files
        options = list(dict.fromkeys(map(_configuration, parts["train"])))
        if not options:
            raise ClozelabError(f"{repo} is not stored as Parquet. Download a file of it, and open that.")
        if wanted not in options and (wanted or len(options) > 1):
            raise ClozelabError(
                f"{repo} has these configurations: {listed(options, 20)}. Ask for {repo}:NAME."
            )
        # The training split comes last, so that a set which has it is whole.
        for split, target in (("validation", validation), ("train", train)):
            if shards := [each for each in parts[split] if _configuration(each) == (wanted or options[0])]:
                stored = yield from hub.download(repo, shards, f"Downloading {repo}", "dataset", MAX_BYTES)
                _join([stored / each for each in shards], target)
    if not validation.is_file():
        yield Notice(f"{repo} has no validation split, so a part of its training split is held out.", False)
    credit = f"{name}. Its credit and licence are on its Hub page."
    yield DataFetched(train, validation if validation.is_file() else None, credit)


def _configuration(file: str) -> str:
    return (
        file.partition("/")[0]
        if "/" in file and not file.startswith(("data/", "train/", "validation/"))
        else "default"
    )


def _join(shards: Sequence[Path], target: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    try:
        with staged_file(target) as staged:
            parquet.write_table(
                pyarrow.concat_tables(parquet.ParquetFile(shard).read() for shard in shards), staged
            )
    except pyarrow.ArrowException as error:
        raise ClozelabError(f"{shards[0].name} is a damaged Parquet file ({error}).") from error


FetchDataRequest = request_for(fetch_data)
