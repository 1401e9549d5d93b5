"""A class for each text or pair of texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from core.data.examples import Example, LabelledData, TableRead, count_duplicates
from core.data.files.sources import source_name
from core.data.files.table import Row, Table
from core.data.forms.columns import CLASS_NAMES, Chosen, describes_row, only_one
from core.data.forms.form import Reading
from core.data.forms.labelled_text import LabelledText
from core.data.labels.doubts import report_doubts
from core.data.labels.entities import are_entity_tags
from core.data.labels.names import counts_in_order, label_key, usual_spellings
from core.data.labels.one_hot import SET_COLUMN, with_label_column
from core.data.labels.several import joined_label, labels_in
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import flag, hint
from core.jobs.wording import counted, listed

MAX_CLASSES = 50_000
_SEVERAL = (
    f"several labels to a text, which {flag('task', 'multilabel')} takes: classification gives each one class"
)
_ONE_HOT = (
    f"With a column for each label, the file allows {_SEVERAL}. To learn one label as yes or no, choose "
    f"its column{hint('label_column')}."
)


class Classes(LabelledText):
    name, task, label_names = "classes", "classification", CLASS_NAMES
    own_options, sources = ("skip_labels", "whole_labels"), ("sample", "folder", "parallel")

    def read_table(self, table: Table, reading: Reading) -> Steps[LabelledData]:
        if reading.labelled and (flags := one_hot_columns(table, reading.options)):
            yield TableRead(table)  # if it is refused, the user can choose one of its columns
            table = _with_class_column(table, flags)
        return (yield from super().read_table(table, reading))

    def with_guessed_label(self, table: Table, chosen: Chosen, candidates: Sequence[int]) -> Chosen:
        """A column with a few values that repeat; or, in a table too small to tell, with short ones."""
        profiles = {at: table.profile(at) for at in candidates if holds_labels(table, at)}
        if len(profiles) == 2 == len(table.names):
            found = [min(profiles, key=lambda at: (profiles[at].distinct, profiles[at].length))]
        else:
            few = len(table.rows) < 10  # then one value that comes twice is enough
            repeating = [
                at
                for at, each in profiles.items()
                if 1 < each.distinct < len(each.cells) and (few or each.repeats)
            ]
            short = [
                at for at in repeating or profiles if profiles[at].length <= 30 and profiles[at].words < 4
            ]
            found = short or repeating or list(profiles) * (len(table.answers) == 1)
        if not table.answers:
            found = [at for at in found if not _never_repeats(table, at)]
        if not found:
            raise self.no_labels(
                table, f"none of its columns ({listed(table.names)}) has a few values that repeat"
            )
        return replace(chosen, label=only_one(table, "label", found))

    def label_in(self, table: Table, row: Row, index: int) -> str:
        cell = row.cells[index]
        labels = labels_in(cell)
        if labels is None:
            raise table.fault(row.line, f"“{table.names[index]}” holds {cell[:60]}, which is not a class.")
        if len(labels) > 1:
            raise table.fault(row.line, f"the labels are {listed(labels)}. The file has {_SEVERAL}.")
        return "".join(labels)

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        table, options = data.table, data.found
        assert table
        unwanted = set(map(label_key, options.skip_labels))
        spelling = usual_spellings(each.label for each in data.examples)
        if merged := [f"{other} → {usual}" for other, usual in spelling.items() if other != usual]:
            yield Notice(
                f"{table.name}: some labels were read as the same ({listed(merged)}).", warning=False
            )
        kept = {label: usual for label, usual in spelling.items() if label_key(label) not in unwanted}
        examples = tuple(
            each if kept[each.label] == each.label else each.changed(label=kept[each.label])
            for each in data.examples
            if each.label in kept
        )
        if not examples:
            raise ClozelabError(
                f"Every label in {table.name} is one to leave out ({listed(options.skip_labels)})."
            )
        if unwanted:
            left_out = counted(len(data.examples) - len(examples), "row")
            yield Notice(f"{table.name}: left out {left_out} labelled {listed(options.skip_labels)}.", False)
        counts = Counter(each.label for each in examples)
        if "O" in counts and are_entity_tags(counts) and any("-" in label for label in counts):
            raise ClozelabError(
                f"{table.name} has a tag for each word ({listed(counts, 3)}), not a class for each text."
            )
        if not options.whole_labels and (joined := joined_label(counts)):
            raise table.fault(
                next(each.line for each in examples if each.label == joined),
                f"the label is “{joined}”. The file has {_SEVERAL}. If each "
                f"cell is the name of one class, say so{hint('whole_labels')}.",
            )
        yield from report_doubts(table.name, counts)
        if conflicts := count_duplicates(examples)[1]:
            yield Notice(f"{table.name} has {counted(conflicts, 'text')} that come again with another label.")
        return replace(data, examples=examples, label_counts=counts_in_order(counts))

    def reconciled(self, data: LabelledData) -> LabelledData:
        spelling = usual_spellings(each.label for each in data.examples)
        examples = tuple(each.changed(label=spelling[each.label]) for each in data.examples)
        return replace(data, examples=examples, label_counts=counts_in_order(each.label for each in examples))

    def recognises(self, table: Table) -> str | None:
        named = table.named(CLASS_NAMES) or ([1] if len(table.names) == 2 else [])
        fits = any(
            holds_labels(table, at)
            and table.profile(at).repeats
            and table.profile(at).words < 4
            and not table.profile(at).structures
            for at in named
        )
        has_text = any(table.profile(at).holds_prose for at in range(len(table.names)))
        return "a class for each text" if fits and has_text else None

    def check(self, data: LabelledData) -> None:
        check_classes(data)

    def stratum(self, example: Example) -> str:
        return example.label


def check_classes(data: LabelledData) -> None:
    labels, rows, name = list(data.label_counts), sum(data.label_counts.values()), source_name(data.source)
    if len(labels) < 2:
        raise ClozelabError(f"{name} has only one label ({listed(labels)}). Two are needed.")
    if len(labels) > max(20, rows / 2):
        raise ClozelabError(
            f"“{data.found.label}” in {name} has {len(labels):,} values in {rows:,} rows "
            f"({listed(labels, 3)}), so it does not look like class labels. Choose another label column; or "
            f"{flag('task', 'regression')} for numbers, or {flag('task', 'seq2seq')} for texts."
        )
    if len(labels) > MAX_CLASSES:
        raise ClozelabError(
            f"{name} has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. Merge the rare ones."
        )


def holds_labels(table: Table, index: int) -> bool:
    profile = table.profile(index)
    return not profile.structures or all(labels_in(cell) is not None for cell in profile.cells[:50])


def _never_repeats(table: Table, index: int) -> bool:
    profile = table.profile(index)
    return profile.distinct == len(profile.cells) and (len(profile.cells) >= 5 or profile.words > 2)


def one_hot_columns(table: Table, options: ReadOptions) -> list[int]:
    """Columns of 0 and 1, one for each class, if nothing else could be the label."""
    if (
        options.label not in (None, SET_COLUMN)
        or not table.has_header
        or any(table.profile(at).cells for at in table.named(CLASS_NAMES))
    ):
        return []
    others = [
        at for at in range(len(table.names)) if table.profile(at).cells and not describes_row(table, at)
    ]
    flags = [at for at in others if table.profile(at).holds_flags]
    rivals = [
        at
        for at in others
        if at not in flags
        and table.profile(at).repeats
        and table.profile(at).distinct > 1
        and table.profile(at).words < 2
    ]
    return flags if len(flags) > 1 and not rivals else []


def _with_class_column(table: Table, flags: Sequence[int]) -> Table:
    table = with_label_column(table, flags)
    given = [(row.line, labels_in(row.cells[-1]) or []) for row in table.rows]
    for line, labels in given:
        if len(labels) > 1:
            raise table.fault(line, f"the labels are {listed(labels)}. {_ONE_HOT}")
    for line, labels in given:
        if not labels:
            raise table.fault(line, f"none of {table.quoted(flags)} is set. {_ONE_HOT}")
    return table


CLASSES = Classes()
