"""Any number of labels for each text or pair of texts, or none."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from core.data.examples import Example, LabelledData
from core.data.files.cells import structure_of
from core.data.files.profiles import Profile
from core.data.files.sources import source_name
from core.data.files.table import Row, Table
from core.data.forms.classes import MAX_CLASSES, Classes, holds_labels, one_hot_columns
from core.data.forms.columns import CLASS_NAMES, Chosen
from core.data.forms.form import Captions, Reading
from core.data.forms.labelled_text import LabelledText
from core.data.labels.doubts import report_doubts
from core.data.labels.names import counts_in_order, in_order, is_missing, label_key, usual_spellings
from core.data.labels.one_hot import with_label_column
from core.data.labels.several import joiner_of, labels_in, split_label
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted, listed


class Labelled(Example, frozen=True):
    """`label` has the same labels as one text."""

    labels: tuple[str, ...] = ()


def with_labels(example: Example, labels: Collection[str]) -> Labelled:
    ordered = in_order(labels)
    return Labelled(example.text, "|".join(ordered), example.pair, example.line, ordered)


def labels_of(example: Example) -> tuple[str, ...]:
    """For an example of either kind: one class, or any number of labels."""
    return example.labels if isinstance(example, Labelled) else (example.label,) * bool(example.label)


class LabelSets(LabelledText):
    name, task, captions = "label_sets", "multilabel", Captions("Text", "Second text", "Labels")
    label_names = (*CLASS_NAMES, "tags", "categories", "topics", "classes")
    own_options = ("skip_labels", "whole_labels")

    def read_table(self, table: Table, reading: Reading) -> Steps[LabelledData]:
        if reading.labelled and (flags := one_hot_columns(table, reading.options)):
            table = with_label_column(table, flags)
        return (yield from super().read_table(table, reading))

    def with_guessed_label(self, table: Table, chosen: Chosen, candidates: Sequence[int]) -> Chosen:
        several = [at for at in candidates if _holds_several(table, at)]
        if len(several) == 1:
            return replace(chosen, label=several[0])
        return Classes().with_guessed_label(table, chosen, candidates)

    def label_in(self, table: Table, row: Row, index: int) -> str:
        return "labelled"  # an empty cell is a text with no label

    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        found = super().example(table, row, chosen)
        if isinstance(found, str):
            return "with no text"
        if chosen.label is None:
            return with_labels(found, ())
        cell = row.cells[chosen.label]
        labels, profile = labels_in(cell), table.profile(chosen.label)
        if cell and is_multi_hot(profile):
            if not _is_hot(hot := structure_of(cell)) or len(hot or ()) != len(profile.structures[0]):
                raise table.fault(row.line, f"{cell[:60]} is not a list of 0 and 1 like the others.")
            labels = [str(place) for place, value in enumerate(hot or ()) if value]
        if labels is None:
            raise table.fault(row.line, f"“{table.names[chosen.label]}” holds {cell[:60]}, not labels.")
        return Labelled(found.text, "", found.pair, found.line, tuple(labels))

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        table, options = data.table, data.found
        assert table
        assert chosen.label is not None
        joiner = "" if options.whole_labels else joiner_in(table, chosen.label)
        if is_multi_hot(table.profile(chosen.label)):
            yield Notice(
                f"{table.name}: each list has 0 or 1 for every label, so labels are named by place.", False
            )
        if joiner:
            yield Notice(f"{table.name}: “{joiner}” divides the labels in a cell.", warning=False)
        split = {
            label: [part for part in split_label(label, joiner) if not is_missing(part)]
            for label in {label for each in data.examples for label in labels_of(each)}
        }
        given = [[part for label in labels_of(each) for part in split[label]] for each in data.examples]
        spelling = usual_spellings(label for labels in given for label in labels)
        if merged := [f"{other} → {usual}" for other, usual in spelling.items() if other != usual]:
            yield Notice(f"{table.name}: some labels were read as the same ({listed(merged)}).", False)
        unwanted = set(map(label_key, options.skip_labels))
        kept = {label: usual for label, usual in spelling.items() if label_key(label) not in unwanted}
        examples = tuple(
            with_labels(each, {kept[label] for label in labels if label in kept})
            for each, labels in zip(data.examples, given, strict=True)
        )
        counts = Counter(label for each in examples for label in each.labels)
        if bare := [each.line for each in examples if not each.labels]:
            yield Notice(
                f"{table.name}: {counted(len(bare), 'text')} with no label ({table.places(bare)}) will count "
                "as having none. Remove any that are only not labelled yet.",
                warning=len(bare) > len(examples) / 2,
            )
        yield from report_doubts(table.name, counts)
        return replace(data, examples=examples, label_counts=counts_in_order(counts))

    def reconciled(self, data: LabelledData) -> LabelledData:
        spelling = usual_spellings(label for each in data.examples for label in labels_of(each))
        examples = tuple(
            with_labels(each, {spelling[own] for own in labels_of(each)}) for each in data.examples
        )
        counts = counts_in_order(label for each in examples for label in each.labels)
        return replace(data, examples=examples, label_counts=counts)

    def check(self, data: LabelledData) -> None:
        labels, name = list(data.label_counts), source_name(data.source)
        if len(labels) < 2:
            raise ClozelabError(f"{name} has {counted(len(labels), 'label')} in all. Two are needed.")
        if len(labels) > min(MAX_CLASSES, max(20, sum(data.label_counts.values()) / 2)):
            raise ClozelabError(
                f"“{data.found.label}” in {name} has {len(labels):,} labels ({listed(labels, 3)}), too many "
                "to learn from so few examples. Choose another label column, or merge the rare labels."
            )

    def unlabelled(self, text: str, pair: str | None = None) -> Example:
        return Labelled(text, pair=pair)

    def preview(self, example: Example) -> dict[str, Any]:
        parts = super().preview(example)
        del parts["label"]
        return parts | {"labels": list(labels_of(example))}

    def write(self, example: Example) -> dict[str, Any]:
        return super().write(example) | {"label": list(labels_of(example))}


def _is_hot(value: object) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(each in (0, 1) for each in value)


def is_multi_hot(profile: Profile) -> bool:
    """As `transformers` takes labels: `[1, 0, 1]` means the first and the third."""
    return profile.holds(_hot_or_none) and len(set(map(len, profile.structures[:20]))) == 1


def _hot_or_none(value: object) -> object:
    return value if _is_hot(value) else None


def joiner_in(table: Table, index: int) -> str:
    """What divides the labels in this column's cells. The items of a list are never divided."""
    cells = {cell for cell in table.column(index) if cell}
    return "" if any(structure_of(cell) is not None for cell in cells) else joiner_of(cells)


def _holds_several(table: Table, index: int) -> bool:
    profile = table.profile(index)
    if profile.structures:
        return holds_labels(table, index)
    parts = [
        part for cell in profile.cells for part in split_label(cell, joiner_of(set(profile.cells[:200])))
    ]
    return len(parts) > len(profile.cells) and len(set(parts)) <= len(parts) / 2 and not profile.holds_prose


LABEL_SETS = LabelSets()
