"""The list of steps that a sentence-transformers checkpoint keeps beside its model."""

from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from core.jobs.errors import ClozelabError

MODULES, SETTINGS, PROMPTS = "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"


class Module(msgspec.Struct):
    type: str
    path: str = ""

    @property
    def kind(self) -> str:
        return self.type.rpartition(".")[2]


def read_modules(folder: Path) -> list[Module]:
    path = folder / MODULES
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Module]) if path.is_file() else []
    except msgspec.DecodeError as error:
        raise ClozelabError(f"{path} is damaged: {error}.") from error


def module_files(folder: Path, offered: Collection[str]) -> list[str]:
    """Those of a repository's files that the steps need. `folder` has its modules.json."""
    wanted = [SETTINGS, PROMPTS]
    for module in (each for each in read_modules(folder) if each.path):
        weights = [f"{module.path}/{name}" for name in ("model.safetensors", "pytorch_model.bin")]
        wanted += [f"{module.path}/config.json", *[name for name in weights if name in offered][:1]]
    return [name for name in wanted if name in offered]


def read_sentence_files(folder: Path) -> dict[str, bytes]:
    """All that says how a sentence encoder pools, by each file's path in its folder."""
    if not (folder / MODULES).is_file():
        return {}
    there = {path.relative_to(folder).as_posix() for depth in ("*", "*/*") for path in folder.glob(depth)}
    return {name: (folder / name).read_bytes() for name in (MODULES, *module_files(folder, there))}


def save_sentence_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def is_sentence_encoder(folder: Path) -> bool:
    return bool(read_modules(folder))
