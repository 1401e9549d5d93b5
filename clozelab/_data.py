"""Files, and data in memory. That is written to a file, so that it goes through the same readers."""

import codecs
import hashlib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from core.data.files.sources import DELIMITED_SUFFIXES, RECORD_SUFFIXES, check_source
from core.evaluation.comparison import one_line
from core.jobs.errors import ClozelabError
from core.jobs.options import REQUIRED, Parameter
from core.storage.files import staged_file
from core.storage.paths import data_folder, path_of

_DATA_FILES = (*DELIMITED_SUFFIXES, *RECORD_SUFFIXES, ".txt", ".conll", ".conllu")
_LOOKED_AT = 20  # strings, to tell a list of files from a list of texts


def plain(value: Any) -> Any:
    """numpy's, torch's and Arrow's numbers and columns as Python's, and a generator as a list."""
    for method in ("tolist", "to_pylist") if not is_table(value) else ():
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, str | bytes) or is_table(value) or not isinstance(value, Iterable):
        return value
    return [each if type(each) is tuple else plain(each) for each in value]


def items_of(name: str, value: Any) -> list[Any]:
    """One by itself is a list of one, and not a list of its letters."""
    items = value if isinstance(value := plain(value), list) else [value]
    for number, each in enumerate(items, 1):
        if each is None or (isinstance(each, float) and math.isnan(each)):
            raise ClozelabError(f"Item {number} of {name} is missing ({each}). Leave it out.")
    return items


def is_table(value: object) -> bool:
    return isinstance(value, Mapping) or len(getattr(value, "shape", ())) > 1


def _records(name: str, table: Any) -> list[Any]:
    """A frame's rows; or those of a dictionary of columns."""
    if isinstance(table, Mapping):
        columns = [plain(each) for each in table.values()]
        if not all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
            raise ClozelabError(
                f"{name} is a dictionary, so its values must be lists of one length: the columns."
            )
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
    import narwhals

    try:
        frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    except narwhals.exceptions.NarwhalsError as error:
        raise ClozelabError(f"{name} cannot be read. {' '.join(str(error).split())}") from error
    if isinstance(frame, narwhals.DataFrame):
        return list(frame.iter_rows(named=True))
    rows = table.to_pylist() if hasattr(table, "to_pylist") else table
    return [row if isinstance(row, Mapping) else tuple(row) for row in rows]


def _are_files(items: Sequence[Any], *, may_be_texts_to_use: bool) -> bool:
    """A mistyped name among files is then reported, and not taken for a text."""
    if any(isinstance(each, os.PathLike) for each in items):
        return True
    if not all(isinstance(each, str) for each in items):
        return False
    named = [each.lower().removesuffix(".gz").endswith(_DATA_FILES) for each in items[:_LOOKED_AT]]
    there = [os.path.exists(os.path.expanduser(each)) for each in items[:_LOOKED_AT]]  # noqa: PTH110, PTH111
    if may_be_texts_to_use:
        return all(named) and any(there)
    return 2 * sum(map(max, named, there)) >= len(named)


def _cell(value: Any) -> object:
    """What JSON lacks: numpy's values, and pandas' marks of a gap."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return None if str(value) in ("<NA>", "NaT") else str(value)


def _json_lines(rows: Sequence[Mapping[Any, Any]]) -> bytes:
    texts = [
        {key: cell.decode() if isinstance(cell, bytes) else cell for key, cell in row.items()} for row in rows
    ]
    return msgspec.json.Encoder(enc_hook=_cell).encode_lines(texts)


class DataInMemory(ExitStack):
    """Its files are deleted when it closes, unless a run will read them again."""

    def __init__(self, *, is_kept: bool) -> None:
        super().__init__()
        self._is_kept = is_kept

    def files_for(self, parameter: Parameter, value: Any) -> tuple[Any, ...]:
        """For `predict`, a list of texts or of pairs stays one."""
        name, role = parameter.name, parameter.option.role
        if role == "lines" and isinstance(value, Mapping):
            return tuple(self._lines(str(key), texts) for key, texts in value.items())
        items = _records(name, value) if is_table(value) else items_of(name, value)
        if items and all(is_table(each) and not isinstance(each, Mapping) for each in items):
            items = [row for each in items for row in _records(name, each)]
        if is_table(value) and not items:
            raise ClozelabError(f"The table for {name} is empty.")
        if not items or isinstance(value, str) or _are_files(items, may_be_texts_to_use=role == "inputs"):
            return _existing(items, may_repeat=role == "lines" or parameter.default is not REQUIRED)
        if role == "lines" and all(isinstance(each, list) for each in items):
            return tuple(self._lines(f"{name} {at}", each) for at, each in enumerate(items, 1))
        if role == "lines" or (
            role == "prompts" and all(isinstance(each, str) and "\n" not in each for each in items)
        ):
            return (self._lines(name, items),)
        if role == "inputs" and not isinstance(items[0], Mapping):
            return _texts(items)
        for number, each in enumerate(items, 1):
            if not isinstance(each, str if isinstance(items[0], str) else Mapping):
                raise ClozelabError(
                    f"Item {number} of {name} is {each!r:.60}. Give only files, only texts, or only "
                    "dictionaries."
                )
        rows = [{"text": each} if isinstance(each, str) else each for each in items]
        return (self._file(f"in-memory {name}.jsonl", partial(_json_lines, rows)),)

    def _lines(self, name: str, given: Any) -> Path:
        if isinstance(given, str | os.PathLike) or len(name.encode(errors="replace")) > 200:
            raise ClozelabError(
                f"In a dictionary, give “{name:.60}” a short name and a list of texts, not a file."
            )
        for number, text in enumerate(texts := items_of(name, given), 1):
            if not isinstance(text, str):
                raise ClozelabError(f"Item {number} of {name} must be a text, not {text!r:.60}.")
        content = "".join(f"{one_line(text)}\n" for text in texts)
        return self._file(re.sub(r'[\0-\x1f<>:"/\\|?*]', "-", name) + ".txt", content.encode)

    def _file(self, name: str, content: Callable[[], bytes]) -> Path:
        try:
            data = codecs.BOM_UTF8 + content()  # so an encoding that is given for real files leaves it alone
        except (UnicodeError, TypeError) as error:
            raise ClozelabError(f"{Path(name).stem} cannot be read as text: {error}.") from error
        if self._is_kept:  # the same data has the same name, so a loop over seeds keeps one copy
            folder = data_folder() / "in-memory" / hashlib.sha256(data).hexdigest()[:16]
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        else:
            folder = Path(
                self.enter_context(TemporaryDirectory(prefix="clozelab-", ignore_cleanup_errors=True))
            )
        if not (folder / name).is_file():
            with staged_file(folder / name) as staged:
                staged.write_bytes(data)
        return folder / name


def _existing(names: Sequence[Any], *, may_repeat: bool) -> tuple[Path, ...]:
    """Checked at once, since a download may come next and take minutes."""
    if others := [each for each in names if not isinstance(each, str | os.PathLike)]:
        raise ClozelabError(f"Give a file's name or a list of them, and not {others[0]!r:.60}.")
    check_source(paths := tuple(map(path_of, names)))
    if not may_repeat and len({path.resolve() for path in paths}) < len(paths):
        raise ClozelabError("A file is in the list twice, so its examples would count twice. Give each once.")
    return paths


def _texts(items: Sequence[Any]) -> tuple[tuple[str, ...], ...]:
    texts = tuple(tuple(each) if isinstance(each, tuple | list) else (each,) for each in items)
    for number, parts in enumerate(texts, 1):
        if not all(isinstance(each, str) and each.strip() for each in parts) or len(parts) not in (1, 2):
            raise ClozelabError(
                f"Item {number} is empty, or is not a text or a pair of texts: {parts!r:.60}."
            )
        if len(parts) != len(texts[0]):
            raise ClozelabError(f"Item {number} differs from the first: give only texts, or only pairs.")
    return texts
