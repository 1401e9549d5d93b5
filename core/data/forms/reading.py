"""The one way in: a file's examples, in the form that a task needs."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from core.data.files.numbers import read_numbers
from core.data.files.tables import is_table_name, plain_name, read_table
from core.data.forms.answers import read_questions
from core.data.forms.columns import KNOWN_NAMES, Columns, Target, choose_columns
from core.data.forms.examples import (
    Example,
    Form,
    LabelledData,
    TableRead,
    files_of,
    report_skipped,
    source_name,
)
from core.data.forms.labels import in_order, is_missing, usual_spellings
from core.data.forms.plain import read_parallel, read_plain
from core.data.forms.splits import check_trainable
from core.data.forms.tags import read_tagged
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.wording import listed

_SUMMARY_ROWS = ("total", "totals", "grandtotal", "sum", "average", "mean")


def inspect_data(path: Path, columns: Columns, form: Form, *, for_training: bool = False) -> Job:
    data = yield from read_examples(path, columns, form)
    if for_training:
        check_trainable(data)
    yield data


def read_examples(
    path: Path, columns: Columns, form: Form = "classes", *, labelled: bool = True, borrowed: bool = False
) -> Steps[LabelledData]:
    """`borrowed` columns were chosen for another file, so this one may lack them."""
    yield Progress(f"Reading {source_name(path)}")
    if len(files_of(path)) > 1:
        if form != "texts":
            raise ClozelabError(
                f"Two files ({source_name(path)}) are parallel text, which only seq2seq takes."
            )
        return (yield from read_parallel(path))
    if form == "tags":
        return (yield from read_tagged(path, columns, labelled=labelled))
    if form == "answers":
        return (yield from read_questions(path, columns, labelled=labelled))
    if form == "plain" and not is_table_name(path) and columns.text is None:
        return (yield from read_plain(path))
    target = form if labelled and form != "plain" else None
    return (yield from _read_rows(path, columns, form, target, borrowed))


def _read_rows(
    path: Path, columns: Columns, form: Form, target: Target | None, borrowed: bool
) -> Steps[LabelledData]:
    table = yield from read_table(path, KNOWN_NAMES, columns.header, one_column=target is None)
    yield TableRead(table)
    try:
        text, pair, label = choose_columns(table, columns if target else replace(columns, label=None), target)
    except ClozelabError:
        if not borrowed:
            raise
        text, pair, label = choose_columns(table, Columns(pair="" if columns.pair == "" else None), target)
        labels = "" if label is None else f" and its label from “{table.names[label]}”"
        yield Notice(
            f"{path.name} has other columns, so its text is taken from “{table.names[text]}”{labels}."
        )

    read = [
        Example(
            row.cells[text],
            "" if label is None else row.cells[label],
            None if pair is None else row.cells[pair],
            line=row.line,
        )
        for row in table.rows
    ]
    whole = [
        each.text != "" and each.pair != "" and (label is None or not is_missing(each.label)) for each in read
    ]
    examples = [each for each, kept in zip(read, whole, strict=True) if kept]
    if not examples:
        raise ClozelabError(
            f"{path.name} has no row with {'both a text and a label' if target else 'a text'}."
        )
    skipped = [each.line for each, kept in zip(read, whole, strict=True) if not kept]
    yield from report_skipped(path, skipped, "with no text or no label" if target else "with no text")

    counts: dict[str, int] = {}
    if target == "numbers":
        if len(examples) > 1 and plain_name(examples[-1].text) in _SUMMARY_ROWS:
            yield from report_skipped(path, [examples.pop().line], "that sums up the others")
        dotted = [each for each in examples if "." in each.label]
        grouped = all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", each.label) for each in dotted)
        if dotted and grouped and any(re.fullmatch(r"\d{3}", each.label) for each in examples):
            yield Notice(
                f"{path.name}, line {dotted[0].line}: the point in “{dotted[0].label}” is read as "
                "a decimal point."
            )
        numbers = read_numbers(path, [(each.line, each.label) for each in examples])
        examples = [
            each._replace(label=f"{number:.15g}") for each, number in zip(examples, numbers, strict=True)
        ]
    elif target == "classes":
        examples, counts = yield from _as_classes(path, examples)
    names = (
        table.names[text],
        "" if pair is None else table.names[pair],
        None if label is None else table.names[label],
    )
    return LabelledData(path, form, tuple(examples), Columns(*names, table.has_header), counts, table)


def _as_classes(path: Path, examples: list[Example]) -> Steps[tuple[list[Example], dict[str, int]]]:
    spelling = usual_spellings(each.label for each in examples)
    merged = [f"{other} → {usual}" for other, usual in spelling.items() if other != usual]
    if merged:
        yield Notice(f"{path.name}: some labels were read as the same ({listed(merged)}).", warning=False)
        examples = [each._replace(label=spelling[each.label]) for each in examples]
    counts = Counter(each.label for each in examples)
    if doubtful := [name for name in counts if name.casefold() in ("na", "n/a", "null", "?")]:
        yield Notice(
            f"{path.name}: {listed(doubtful)} is read as a class. If it means no label, empty those cells."
        )
    lone = [name for name, count in counts.items() if count == 1]
    if lone and len(examples) >= 10 and len(lone) <= len(examples) / 2:
        yield Notice(f"{path.name}: only one row has the label {listed(lone)}. Is it a typo, or a total?")
    return examples, {name: counts[name] for name in in_order(counts)}
