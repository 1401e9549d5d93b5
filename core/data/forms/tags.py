"""Sentences with a tag for each word: CoNLL, CoNLL-U, or records with a list of words and a list of tags."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from core.data.files.delimited import Row
from core.data.files.records import PARQUET, SPREADSHEETS, is_json
from core.data.files.tables import Table, plain_name, read_table
from core.data.files.text import decode_text, read_bytes
from core.data.forms.columns import Columns
from core.data.forms.entities import are_entity_tags, as_iob2
from core.data.forms.examples import Example, LabelledData, TableRead
from core.data.forms.labels import in_order
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import listed

_WORD_NAMES, _TAG_NAMES = (
    ("tokens", "words", "token", "word"),
    ("nertags", "tags", "labels", "upos", "tag", "label"),
)
_TEXT_NAMES = ("text", "sentence")
_CONLLU_COLUMNS = 10
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's ranges and empty nodes


def read_tagged(path: Path, columns: Columns, *, labelled: bool) -> Steps[LabelledData]:
    data = read_bytes(path)
    text = (
        None if data.startswith((PARQUET, *SPREADSHEETS)) else (yield from decode_text(path, data, "CoNLL"))
    )
    if text is None or is_json(text) or _is_table(text):
        examples, found = yield from _from_lists(path, columns, labelled)
    elif not labelled and not _is_in_columns(text):
        lines = enumerate(text.split("\n"), 1)
        examples, found = (
            [Example(line.strip(), line=number) for number, line in lines if line.strip()],
            Columns(),
        )
    else:
        examples, found = yield from _from_conll(path, text, columns, labelled)
    if not examples:
        raise ClozelabError(f"{path.name} has no sentences.")

    spelling = {tag: _tidy(tag) for each in examples for tag in each.tags}
    if are_entity_tags(spelling.values()):
        tidied = [each._replace(tags=as_iob2([spelling[tag] for tag in each.tags])) for each in examples]
        if tidied != examples:
            yield Notice(
                f"{path.name}: the entity tags were rewritten as IOB2, where each begins with B-.", False
            )
        examples = tidied
    counts = Counter(tag for each in examples for tag in each.tags)
    return LabelledData(path, "tags", tuple(examples), found, {tag: counts[tag] for tag in in_order(counts)})


def _is_table(text: str) -> bool:
    """A sentence in each row: under known column names, or with several tags in its last cell."""
    lines = [line for line in text[:100_000].split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return False
    named = any(plain_name(cell) in (*_WORD_NAMES, *_TEXT_NAMES) for cell in re.split("[\t,;]", lines[0]))
    lists = sum("\t" in line and " " in line.rpartition("\t")[2].strip() for line in lines) > len(lines) / 2
    return lists or (named and any(" " in line.strip() for line in lines[1:]) and "\n\n" not in text.strip())


def _is_in_columns(text: str) -> bool:
    """A word on each line, as against a sentence on each."""
    widths = {
        len(line.split())
        for line in text.split("\n")
        if line.strip() and not line.startswith(("#", "-DOCSTART-"))
    }
    return "\t" in text or (len(widths) == 1 and "\n\n" in text.strip() and max(widths) <= 4)


def _tidy(tag: str) -> str:
    return (
        "O"
        if tag in ("o", "0")
        else re.sub(r"^([biesluBIESLU])[-_]", lambda start: f"{start[1].upper()}-", tag)
    )


def _sentence(words: Sequence[str], tags: Sequence[str], line: int) -> Example:
    return Example(" ".join(words), words=tuple(words), tags=tuple(tags), line=line)


def _from_lists(path: Path, columns: Columns, labelled: bool) -> Steps[tuple[list[Example], Columns]]:
    table = yield from read_table(
        path, (*_WORD_NAMES, *_TEXT_NAMES, *_TAG_NAMES), columns.header, one_column=True
    )
    yield TableRead(table)

    def find(wanted: str | None, names: Sequence[str], role: str) -> int:
        known = [plain_name(name) for name in table.names]
        found = (
            table.find(wanted)
            if wanted
            else next((known.index(name) for name in names if name in known), None)
        )
        if found is None:
            raise ClozelabError(
                f"{path.name}: choose the {role} column, which holds lists ({listed(table.names)})."
            )
        return found

    chosen = [
        find(columns.text, (*_WORD_NAMES, *_TEXT_NAMES, "column1"), "text"),
        *([find(columns.label, (*_TAG_NAMES, "column2"), "label")] if labelled else []),
    ]
    examples = []
    for row in table.rows:
        if (
            not labelled
            and not row.cells[chosen[0]].startswith("[")
            and plain_name(table.names[chosen[0]]) in _TEXT_NAMES
        ):
            examples += [Example(row.cells[chosen[0]], line=row.line)] if row.cells[chosen[0]] else []
            continue
        words, *tags = (_items(row.cells[index]) for index in chosen)
        if tags and len(tags[0]) != len(words):
            raise ClozelabError(
                f"{path.name}, record {row.line}: {len(words)} words, but {len(tags[0])} tags."
            )
        examples += [_sentence(words, tags[0] if tags else (), row.line)] if words else []
    return examples, Columns(
        table.names[chosen[0]], "", table.names[chosen[-1]] if labelled else None, table.has_header
    )


def _items(cell: str) -> list[str]:
    """A list as JSON or Python writes it, or words with spaces between them."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith("[") else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if isinstance(items := parse(cell), list):
                return list(map(str, items))
    return cell.split()


def _from_conll(
    path: Path, text: str, columns: Columns, labelled: bool
) -> Steps[tuple[list[Example], Columns]]:
    sentences = _conll_sentences(path, text)
    first = [plain_name(cell) for row in sentences[0][:1] for cell in row.cells]
    if set(first) & set(_WORD_NAMES) and set(first) & set(_TAG_NAMES):  # a header
        del sentences[0][0]
    rows = [row for sentence in sentences for row in sentence]
    if not rows:
        return [], columns
    width = len(rows[0].cells)
    table = Table(path, tuple(f"column {number + 1}" for number in range(width)), rows, has_header=False)
    yield TableRead(table)
    numbered = width > 2 - (not labelled) and all(
        re.fullmatch(r"\d+([-.]\d+)?", row.cells[0]) for row in rows
    )
    if numbered:
        sentences = [[row for row in each if not _NOT_A_WORD.fullmatch(row.cells[0])] for each in sentences]
    word = table.find(columns.text) if columns.text else int(numbered)
    tag = None
    if labelled and columns.label:
        tag = table.find(columns.label)
    elif labelled:
        later = range(width - 1, word, -1)
        if not later:
            raise ClozelabError(
                f"{path.name} has no tags. Write a word and its tag on each line, with a tab between."
            )
        entity = next((index for index in later if are_entity_tags(map(_tidy, table.column(index)))), None)
        tag = entity or (3 if numbered and width == _CONLLU_COLUMNS else later[0])
    for row in rows if tag is not None else ():
        if tag is not None and not row.cells[tag]:
            raise ClozelabError(f"{path.name}, line {row.line}: the word “{row.cells[word]}” has no tag.")
    examples = [
        _sentence(
            [row.cells[word] for row in each],
            [] if tag is None else [row.cells[tag] for row in each],
            each[0].line,
        )
        for each in sentences
        if each
    ]
    return examples, Columns(table.names[word], "", None if tag is None else table.names[tag], False)


def _conll_sentences(path: Path, text: str) -> list[list[Row]]:
    lines = text.split("\n")
    body = [line for line in lines if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    tabbed = sum("\t" in line.strip() for line in body) > len(body) / 2

    def cells_of(line: str) -> list[str]:
        return (
            [cell.strip(" ") for cell in line.rstrip("\t ").split("\t")]
            if tabbed
            else re.findall(r"[^ \t]+", line)
        )

    widths = Counter(len(cells_of(line)) for line in body)
    width = widths.most_common(1)[0][0] if widths else 0
    last_cells = {cells_of(line)[-1] for line in body}
    sentences: list[list[Row]] = [[]]
    for number, line in enumerate(lines, 1):
        cells = cells_of(line)
        # A line that begins with # is a comment, unless it is shaped like the words.
        if line.startswith("#") and not (
            len(cells) == width and (tabbed or cells[-1] in last_cells or _tidy(cells[-1]).isupper())
        ):
            continue
        if not line.strip() or line.startswith("-DOCSTART-"):
            sentences += [[]] if sentences[-1] else []
        elif len(cells) == width:
            sentences[-1].append(Row(number, cells))
        else:
            raise ClozelabError(
                f"{path.name}, line {number}: {len(cells)} columns where the other lines have {width}. "
                "A tagged file has one word on each line, and an empty line after each sentence."
            )
    return sentences
