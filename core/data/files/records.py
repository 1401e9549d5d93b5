"""JSON and JSON Lines as a table, with a column for each field of the records."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.data.files.cells import FieldName, cell_of, typed_cell
from core.data.files.delimited import usual_width
from core.data.files.header import with_header
from core.data.files.named_splits import chosen_records, refuse_split
from core.data.files.sources import JSON_SUFFIXES, suffix_of
from core.data.files.table import Row, Table, check_size, plain_name
from core.data.files.text import Text
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted, listed

# Comments, and the fence of a block copied from Markdown
_NOT_JSON = re.compile(r"^[ \t]*(//|#|```).*", re.MULTILINE)
_OBJECT_START = re.compile(r'[\s\[]*\{\s*"[^"\n]*"\s*:')
_LIST_START = re.compile(r'\s*\[\s*(?:\]\s*$|\[\s*["\d\]]|".*", *\{)')
_NEXT_VALUE = re.compile(r"[^\s,]")
_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|test|dev|val(id(ation)?)?)$", re.IGNORECASE)
_NULL = typed_cell(None)
_ONE_RECORD = frozenset(("text", "context", "tokens", "words", "messages", "conversations", "annotations"))


def is_json(path: Path, text: Text) -> bool:
    start = _NOT_JSON.sub("", text.raw[:100_000])
    if suffix_of(path) in JSON_SUFFIXES and re.match(r'\s*(?:[\[{]|".*"\s*$)', start, re.MULTILINE):
        return True
    return bool(_OBJECT_START.match(start) or _LIST_START.match(start))


def json_table(
    path: Path, text: Text, known_names: Collection[str], options: ReadOptions, *, lenient: bool = False
) -> Steps[Table]:
    """JSON Lines; or one list of records, which may stand inside an object; or an object of columns."""
    try:
        values = _parse(path, text.content)
        whole = len(values) == 1
    except ClozelabError:
        if not lenient or not (values := (yield from _sound_lines(path, text.content))):
            raise
        whole = False
    if whole and (splits := _lists_in(values[0][1], known_names, is_said=bool(options.split))):
        found = yield from chosen_records(path, splits, options.split)
        is_squad = isinstance(found[0], dict) and "paragraphs" in found[0]
        records = list(enumerate(_squad(path, found) if is_squad else found, 1))
    else:
        refuse_split(path, options.split)
        records = list(enumerate(_records(values[0][1], known_names), 1)) if whole else values
    kind, unit = ("JSON", "record") if whole else ("JSON Lines", "line")
    records = [(number, _named(record)) for number, record in records]
    if records and all(isinstance(record, list) for _, record in records):
        rows = [Row(number, list(map(cell_of, record))) for number, record in records]
        table = Table(path, (), rows, kind, unit=unit, encoding=text.encoding)
        return (
            yield from with_header(table, usual_width(rows), known_names, options.header, lenient=lenient)
        )
    if others := [number for number, record in records if not isinstance(record, dict)]:
        if not lenient or len(others) == len(records):
            raise ClozelabError(f"{path.name}, {unit} {others[0]}: it should be an object with named fields.")
        yield Notice(f"{path.name}: skipped what is no object with named fields ({unit} {listed(others)}).")
        records = [each for each in records if isinstance(each[1], dict)]
    return Table(path, *record_rows(path, records), kind, unit=unit, encoding=text.encoding)


def _parse(path: Path, text: str) -> list[tuple[int, Any]]:
    """Each value, with the line on which it begins."""
    text = _NOT_JSON.sub("", text)
    decoder, values, position, line = json.JSONDecoder(strict=False), [], 0, 1
    try:
        while start := _NEXT_VALUE.search(text, position):
            line += text.count("\n", position, start.start())
            value, position = decoder.raw_decode(text, start.start())
            values.append((line, value))
            line += text.count("\n", start.start(), position)
    except json.JSONDecodeError as error:
        # In JSON Lines, a record that is cut short is noticed only on the next line.
        at_fault = line if values and values[-1][0] >= line - 2 else error.lineno
        raise ClozelabError(f"{path.name}, line {at_fault}: this is not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise ClozelabError(f"{path.name}, line {line}: this JSON cannot be read ({error}).") from error
    return values


def _sound_lines(path: Path, text: str) -> Steps[list[tuple[int, Any]]]:
    """The records of JSON Lines with a few broken lines; or none, if it is not that."""
    values, broken = [], []
    for number, line in enumerate(_NOT_JSON.sub("", text).split("\n"), 1):
        record = None
        with suppress(ValueError, RecursionError):
            record = json.loads(line, strict=False)
        if isinstance(record, dict):
            values.append((number, record))
        elif line.strip():
            broken.append(number)
    if len(broken) > len(values):
        return []
    yield Notice(
        f"{path.name}: skipped {counted(len(broken), 'row')} of broken JSON (line {listed(broken)})."
    )
    return values


def _named(record: Any) -> Any:
    """A bare text, and spaCy's `[text, {"entities": …}]`, as objects."""
    if isinstance(record, str):
        return {"text": record}
    if isinstance(record, list) and list(map(type, record)) == [str, dict]:
        return {"text": record[0]} | record[1]
    return record


def _lists_in(value: Any, known_names: Collection[str], *, is_said: bool) -> dict[str, list[Any]]:
    """An object's lists of records, by name. If it `is_said` to have splits, a record may be a bare text."""
    if not isinstance(value, dict) or all(isinstance(value.get(name), list) for name in ("columns", "data")):
        return {}
    is_said = is_said or (len(value) > 1 and all(map(_SPLIT.search, value)))
    lists = _nested(value, (dict, list, str) if is_said else (dict, list))
    spacy = "classes" in value and "annotations" in lists
    is_one = (not spacy and _ONE_RECORD & value.keys()) or _is_exchange(value)
    return {} if is_one or _are_columns(value, lists, known_names) else lists


def _nested(value: dict[str, Any], kinds: tuple[type, ...] = (dict, list)) -> dict[str, list[Any]]:
    return {
        name: each
        for name, each in value.items()
        if isinstance(each, list) and each and isinstance(each[0], kinds)
    }


def _is_exchange(value: dict[str, Any]) -> bool:
    """One record whose lists are the turns of a prompt and of its completion."""
    lists = _nested(value, (dict,))
    return any({"role", "from"} & lists[name][0].keys() for name in lists.keys() & {"prompt", "completion"})


def _records(value: Any, known_names: Collection[str]) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    columns, data = value.get("columns"), value.get("data")
    if isinstance(columns, list) and isinstance(data, list):  # pandas' orient="split"
        names = list(map(str, columns))
        fit = all(isinstance(row, list) and len(row) == len(names) for row in data)
        return [dict(zip(names, row, strict=True)) for row in data] if fit else [columns, *data]
    if not _is_exchange(value) and _are_columns(value, _nested(value), known_names):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    if len(value) > 1 and all(isinstance(each, dict) for each in value.values()):
        return _keyed_records(value, known_names)
    return [value]


def _are_columns(value: dict[str, Any], nested: Collection[str], known_names: Collection[str]) -> bool:
    """Lists of one length; but not one sentence's words and tags, nor one list of records for each split."""
    lengths = {len(each) if isinstance(each, list) else -1 for each in value.values()}
    if (
        len(lengths) != 1
        or -1 in lengths
        or any(name in value and name not in nested for name in ("tokens", "words"))
    ):
        return False
    return not nested or (len(value) > 1 and any(plain_name(name) in known_names for name in value))


def _keyed_records(value: dict[str, dict[str, Any]], known_names: Collection[str]) -> list[Any]:
    """Columns that go by a record's id, as pandas writes them; or records by their ids."""
    inner = dict.fromkeys(key for each in value.values() for key in each)
    if all(map(str.isdecimal, inner)) or any(plain_name(name) in known_names for name in value):
        return [{name: column[key] for name, column in value.items() if key in column} for key in inner]
    return [{"id": key} | record for key, record in value.items()]


def _squad(path: Path, articles: list[Any]) -> list[Any]:
    def parts(parent: Any, name: str) -> list[dict[str, Any]]:
        found = parent.get(name) if isinstance(parent, dict) else None
        if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
            raise ClozelabError(f"{path.name} looks like SQuAD's JSON, but a list of “{name}” is missing.")
        return found

    return [
        {
            "id": asked.get("id"),
            "question": asked.get("question"),
            "context": paragraph.get("context"),
            "answers": asked.get("answers", []),
        }
        for article in articles
        for paragraph in parts(article, "paragraphs")
        for asked in parts(paragraph, "qas")
    ]


def record_rows(
    path: Path, records: Sequence[tuple[int, dict[str, Any]]]
) -> tuple[tuple[str, ...], list[Row]]:
    """A field that always holds an object gives a column for each of its fields, named `outer.inner`."""
    whole = {
        name
        for _, record in records
        for name, value in record.items()
        if name.startswith("answer") or not (value is None or isinstance(value, dict))
    }
    flat = [(number, dict(_flattened(record, whole))) for number, record in records]
    names = tuple(dict.fromkeys(name for _, cells in flat for name in cells))
    if not names:
        raise ClozelabError(f"{path.name} is empty.")
    check_size(path, len(flat), len(names))
    return names, [Row(number, [cells.get(name, _NULL) for name in names]) for number, cells in flat]


def _flattened(record: dict[str, Any], whole: Collection[str]) -> Iterable[tuple[str, str]]:
    for name, value in record.items():
        if value and name not in whole:
            yield from ((FieldName.of(name, inner), typed_cell(each)) for inner, each in value.items())
        else:
            yield name, typed_cell(value) if name in whole else _NULL
