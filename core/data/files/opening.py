"""Opens a file or a folder as a table, in whichever format it is."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from core.data.files import parquet, spreadsheets
from core.data.files.delimited import delimited_table
from core.data.files.fasttext import fasttext_table, is_fasttext
from core.data.files.folders import folder_table
from core.data.files.named_splits import refuse_split
from core.data.files.records import is_json, json_table
from core.data.files.table import Table
from core.data.files.text import Text, decode_text, read_bytes
from core.data.options import ReadOptions
from core.jobs.events import Steps

_GUESS_ALL = ReadOptions()
_FENCED = re.compile(r"```\w*(\n.*\n)```\s*", re.DOTALL)  # a whole file copied from Markdown


def open_file(
    path: Path, known_names: Collection[str], options: ReadOptions, *, labelled: bool, lenient: bool = False
) -> Steps[Table | Text]:
    """A table, if the format says that it is one. Other text may be CSV, CoNLL or prose.

    If `lenient`, a broken row is named and skipped.
    """
    data = b"" if path.is_dir() else read_bytes(path)
    if path.is_dir() or data.startswith((parquet.SIGNATURE, *spreadsheets.SIGNATURES)):
        refuse_split(path, options.split)
    if path.is_dir():
        return (yield from folder_table(path, options.encoding, labelled=labelled))
    if data.startswith(parquet.SIGNATURE):
        return parquet.parquet_table(path, data)
    if data.startswith(spreadsheets.SIGNATURES):
        return (yield from spreadsheets.sheet_table(path, data, known_names, options.header))
    text = yield from decode_text(path, data, options.encoding, "text, CSV, XLSX or JSON")
    return (yield from open_text(path, text, known_names, options, lenient=lenient))


def open_text(
    path: Path, text: Text, known_names: Collection[str], options: ReadOptions, *, lenient: bool
) -> Steps[Table | Text]:
    if fenced := _FENCED.fullmatch(text.raw):
        text = replace(text, raw=fenced[1])
    is_said = options.separator or options.documents
    if not is_said and is_json(path, text):
        return (yield from json_table(path, text, known_names, options, lenient=lenient))
    refuse_split(path, options.split)
    return fasttext_table(path, text) if not is_said and is_fasttext(text) else text


def read_table(
    path: Path, known_names: Collection[str], options: ReadOptions = _GUESS_ALL, *, one_column: bool = False
) -> Steps[Table]:
    """`known_names` help to recognise the header. With `one_column`, a file of only texts is expected too."""
    opened = yield from open_file(path, known_names, options, labelled=not one_column)
    if isinstance(opened, Table):
        return opened
    return (yield from delimited_table(path, opened, known_names, options, one_column=one_column))
