"""Rows from spreadsheets, JSON and Parquet. Every cell becomes text; a list or an object becomes its JSON."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from core.data.files import text as text_files
from core.data.files.delimited import Row
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import listed

PARQUET = b"PAR1"
SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Comments, and the fence of a block copied from Markdown
_NOT_JSON = re.compile(r"^[ \t]*(//|#|```).*", re.MULTILINE)
_JSON_START = re.compile(r'[\s\[]*\{\s*"[^"\n]*"\s*:|\s*\[\s*[\[\]]')


def _cell(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else re.sub(r"\r+\n?", "\n", str(value)).strip()


def sheet_rows(path: Path, data: bytes) -> Steps[list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            unpacked = sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > 4 * text_files.MAX_BYTES:  # most of it is markup
                raise text_files.too_large(path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        filled = sorted(
            (name for name in sheets if sheets[name].height), key=lambda name: -sheets[name].height
        )
        grid = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ClozelabError(
            f"{path.name} is not a spreadsheet that can be read ({error}). Save it as CSV."
        ) from error
    if len(filled) > 1:
        yield Notice(
            f"{path.name}: the longest sheet, “{filled[0]}”, was read, and not {listed(filled[1:])}."
        )
    rows = [Row(number, list(map(_cell, cells))) for number, cells in enumerate(grid, 1)]
    rows = [row for row in rows if any(row.cells)]
    used = [index for index in range(len(grid[0]) if grid else 0) if any(row.cells[index] for row in rows)]
    return [Row(row.line, [row.cells[index] for index in used]) for row in rows]


def is_json(text: str) -> bool:
    return _JSON_START.match(_NOT_JSON.sub("", text[:100_000])) is not None


def json_rows(path: Path, text: str) -> tuple[tuple[str, ...], list[Row]]:
    """JSON Lines; or one list of records, which may stand inside an object; or an object of columns."""
    text = _NOT_JSON.sub("", text)
    decoder, values, position, line = json.JSONDecoder(strict=False), [], 0, 1
    try:
        while start := re.compile(r"[^\s,]").search(text, position):
            line += text.count("\n", position, start.start())
            value, position = decoder.raw_decode(text, start.start())
            values.append((line, value))
            line += text.count("\n", start.start(), position)
    except json.JSONDecodeError as error:
        raise ClozelabError(
            f"{path.name}, line {error.lineno}: this is not valid JSON ({error.msg})."
        ) from error
    except (RecursionError, ValueError) as error:
        raise ClozelabError(f"{path.name}, line {line}: this JSON cannot be read ({error}).") from error
    return _table(path, enumerate(_records(values[0][1]), 1) if len(values) == 1 else values)


def _records(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    if len(lists) == 1 and "context" not in value:
        return _squad(lists[0]) if "paragraphs" in lists[0][0] else lists[0]
    if {"columns", "data"} <= value.keys() and isinstance(value["data"], list):
        return [value["columns"], *value["data"]]
    if len(value) > 1 and all(isinstance(each, dict) for each in value.values()):
        keys = dict.fromkeys(key for column in value.values() for key in column)
        return [{name: column.get(key) for name, column in value.items()} for key in keys]
    lengths = {len(each) if isinstance(each, list) else -1 for each in value.values()}
    if len(lengths) == 1 and -1 not in lengths and not {"tokens", "words"} & value.keys():
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    return [value]


def _squad(articles: list[Any]) -> list[Any]:
    try:
        return [
            {
                "id": asked.get("id"),
                "question": asked["question"],
                "context": paragraph["context"],
                "answers": asked.get("answers", []),
            }
            for article in articles
            for paragraph in article["paragraphs"]
            for asked in paragraph["qas"]
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise ClozelabError(
            f"This looks like SQuAD's JSON, but a part of it is wrong or missing ({error})."
        ) from error


def _table(path: Path, records: Iterable[tuple[int, Any]]) -> tuple[tuple[str, ...], list[Row]]:
    flat: list[tuple[int, dict[str, str]]] = []
    header: list[Any] | None = None
    for number, record in records:
        if isinstance(record, list) and header is None:
            header = record
            continue
        if isinstance(record, list) and header and len(record) == len(header):
            record = dict(zip(map(str, header), record, strict=True))
        if not isinstance(record, dict):
            raise ClozelabError(f"{path.name}, record {number}: it should be an object with named fields.")
        flat.append((number, _flattened(record)))
    names = tuple(dict.fromkeys(name for _, cells in flat for name in cells))
    if not names:
        raise ClozelabError(f"{path.name} is empty.")
    return names, [Row(number, [cells.get(name, "") for name in names]) for number, cells in flat]


def _flattened(record: Mapping[str, Any]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict) and value and not name.startswith("answer"):
            cells |= {f"{name}.{inner}": _cell(each) for inner, each in value.items()}
        else:
            cells[name] = _cell(value)
    return cells


def parquet_rows(path: Path, data: bytes) -> tuple[tuple[str, ...], list[Row]]:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > text_files.MAX_BYTES:
            raise text_files.too_large(path)
        records = file.read(use_threads=False).to_pylist()
        described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise ClozelabError(f"{path.name} is a damaged Parquet file ({error}).") from error
    # The Hub stores classes as numbers, with their names beside the table, and -1 for none.
    for name, feature in described.get("info", {}).get("features", {}).items():
        classes = (
            dict(enumerate(feature.get("feature", feature).get("names", ())))
            if isinstance(feature, dict)
            else {}
        )
        for record in records if classes else ():
            value = record.get(name)
            record[name] = list(map(classes.get, value)) if isinstance(value, list) else classes.get(value)
    return _table(path, enumerate(records, 1))
