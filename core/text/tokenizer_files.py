"""The files that make up a tokenizer in a model's folder."""

from collections.abc import Collection
from pathlib import Path

_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja")
# Each is enough by itself. They are in order of preference.
_VOCABULARIES = (
    ("tokenizer.json",),
    ("vocab.txt",),
    ("vocab.json", "merges.txt"),
    ("source.spm", "target.spm", "vocab.json"),
    ("spm.model",),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
    ("tokenizer.model",),
)
NEEDED = "tokenizer.json, vocab.txt, vocab.json with merges.txt, or a SentencePiece model"


def vocabulary_files(names: Collection[str]) -> tuple[str, ...]:
    """The files that the tokenizer is built from; or none, if `names` have no tokenizer."""
    return next((files for files in _VOCABULARIES if all(name in names for name in files)), ())


def tokenizer_files(names: Collection[str]) -> list[str]:
    """The files to download, and to save beside a trained model."""
    wanted = (*_SETTINGS, "tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", *vocabulary_files(names))
    return [name for name in dict.fromkeys(wanted) if name in names]


def files_in(folder: Path) -> list[str]:
    known = (*_SETTINGS, *(name for files in _VOCABULARIES for name in files))
    return tokenizer_files([name for name in known if (folder / name).is_file()])
