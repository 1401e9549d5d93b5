"""What the forms share whose example is a text, or a pair, with one label."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace

from core.data.examples import Example, LabelledData
from core.data.files.labelled_lines import labelled_lines
from core.data.files.table import Row, Table, indented_in, plain_name, text_in
from core.data.files.text import Text
from core.data.forms.columns import (
    TEXT_NAMES,
    Chosen,
    describes_row,
    is_note,
    with_guessed_text,
    with_named_text,
)
from core.data.forms.form import DataForm, Reading
from core.data.labels.names import is_missing
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import flag, hint


class LabelledText(DataForm):
    text_names: Sequence[str] = TEXT_NAMES
    label_names: Sequence[str]
    sources: Collection[str] = ("parallel",)

    def read_text(self, text: Text, reading: Reading) -> Steps[LabelledData]:
        path, options = reading.path, reading.options
        if self.label_is_text or not (
            table := labelled_lines(path, text, self.known_names, options, labelled=reading.labelled)
        ):
            return (yield from super().read_text(text, reading))
        if not options.separator:
            yield Notice(
                f"{table.name}: the first word of each line, such as “{table.rows[0].cells[0]}”, is taken "
                "for its label. If it is a part of the text, choose the separator, or "
                f"none{hint('separator')}.",
                warning=not reading.labelled,
            )
        return (yield from self.read_table(table, reading))

    def read_parallel(self, reading: Reading) -> Steps[LabelledData]:
        data = yield from super().read_parallel(reading)
        assert data.table
        texts, *_, labels = (data.table.profile(at) for at in (0, -1))
        if len(data.table.names) == 2 and labels.holds_prose and not labels.repeats and texts.words < 2:
            raise ClozelabError(
                f"{data.table.name}: the labels seem to come first. Give them as TEXTS,LABELS."
            )
        return data

    def choose_columns(self, table: Table, given: Chosen, *, labelled: bool) -> Chosen:
        pairs = self.captions.pair is not None
        chosen = with_named_text(table, given, self.text_names, pairs=pairs)
        # In a file to predict for, a column of labels is still no text.
        if chosen.label is None and (named := table.named(self.label_names, chosen.outputs(table))):
            filled = [index for index in named if table.profile(index).cells] or named
            chosen = replace(chosen, label=filled[0])
            if labelled:
                chosen = replace(
                    chosen, rivals=tuple(dict.fromkeys(filled[1:] + self._like_labels(table, chosen)))
                )
        if chosen.label is None and labelled:
            if len(table.names) == 1:
                raise self.no_labels(table, "it has only one column")
            free = [index for index in chosen.outputs(table) if table.profile(index).cells]
            if len(table.answers) != 1:
                free = [
                    index for index in free if not describes_row(table, index) and not is_note(table, index)
                ]
            chosen = self.with_guessed_label(table, replace(chosen, guessed=len(table.answers) != 1), free)
        chosen = with_guessed_text(table, chosen, pairs=pairs)
        return chosen if labelled else replace(chosen, label=None)

    def _like_labels(self, table: Table, chosen: Chosen) -> list[int]:
        """A name such as “target” or “category” may be on another column than the one that is meant."""
        assert chosen.label is not None
        if table.answers:
            return chosen.outputs(table)
        if self.label_is_text or "label" in plain_name(table.names[chosen.label]):
            return []
        numbers = table.profile(chosen.label).holds_numbers
        profiles = {at: table.profile(at) for at in chosen.others(table) if not describes_row(table, at)}
        return [
            at
            for at, each in profiles.items()
            if each.distinct > 1 and each.repeats and each.words < 3 and each.holds_numbers == numbers
        ]

    def no_labels(self, table: Table, why: str) -> ClozelabError:
        separator = f" If its columns were not told apart, choose the separator{hint('separator')}." * bool(
            table.separator
        )
        if len(table.names) == 1 and table.separator and not self.label_is_text:
            separator = (
                " If each line begins with its label, choose the separator "
                f"“space”{hint('separator', 'space')}. "
                "Labels in a file of their own are given as two parallel files (TEXTS,LABELS)."
            )
        return ClozelabError(
            f"{table.name} has no labels: {why}. Add a column of labels, or choose one"
            f"{hint('label_column')}.{separator} For text with no labels, use {flag('task', 'mlm')} "
            f"or {flag('task', 'causal')}."
        )

    @abstractmethod
    def with_guessed_label(self, table: Table, chosen: Chosen, candidates: Sequence[int]) -> Chosen: ...

    @abstractmethod
    def label_in(self, table: Table, row: Row, index: int) -> str: ...

    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        assert chosen.text is not None
        text = (indented_in if self.label_is_text else text_in)(table, row, chosen.text)
        pair = None if chosen.pair is None else text_in(table, row, chosen.pair)
        if chosen.label is None:
            return Example(text, pair=pair, line=row.line) if text and pair != "" else "with no text"
        label = self.label_in(table, row, chosen.label)
        if not text or pair == "" or is_missing(label):
            return "with no text or no label"
        return Example(text, label, pair, line=row.line)
