"""A target text for each source text."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.data.examples import Example, LabelledData
from core.data.files.cells import is_nested
from core.data.files.parallel import lines_table
from core.data.files.skipping import report_skipped
from core.data.files.table import Row, Table, indented, indented_in
from core.data.forms.columns import SOURCE_NAMES, TARGET_NAMES, TEXT_NAMES, Chosen, only_one
from core.data.forms.form import Captions, Reading
from core.data.forms.labelled_text import LabelledText
from core.jobs.events import Notice, Steps


class Texts(LabelledText):
    name, task, captions = "texts", "seq2seq", Captions("Source", None, "Target")
    text_names, label_names = (*TEXT_NAMES, *SOURCE_NAMES), TARGET_NAMES
    label_is_text = True
    sources: Collection[str] = ("sample", "parallel")

    def read_parallel(self, reading: Reading) -> Steps[LabelledData]:
        table = yield from lines_table(reading.path, self.parallel_names, reading.options.encoding)
        read = [
            Example(indented_in(table, row, 0), indented_in(table, row, 1), line=row.line)
            for row in table.rows
        ]
        examples = tuple(each for each in read if each.text and each.label)
        yield from report_skipped(
            table,
            {"with one side empty": [each.line for each in read if not (each.text and each.label)]},
            len(examples),
            allowed=reading.options.allow_skipping,
        )
        return LabelledData(
            reading.path, examples, replace(reading.options, encoding=table.encoding), table.format
        )

    def with_guessed_label(self, table: Table, chosen: Chosen, candidates: Sequence[int]) -> Chosen:
        needed = 2 if chosen.text is None and not table.answers else 1
        if len(candidates) > needed:
            candidates = [
                at for at in candidates if table.profile(at).holds_text and not table.profile(at).holds_codes
            ]
        if len(candidates) < needed:
            raise self.no_labels(table, "no column is left for the target")
        if len(candidates) == 2 == needed:  # with nothing else to go by, the source comes before its target
            return replace(chosen, text=candidates[0], label=candidates[1])
        return replace(chosen, label=only_one(table, "label", candidates))

    def label_in(self, table: Table, row: Row, index: int) -> str:
        return indented_in(table, row, index)

    def trimmed(self, text: str) -> str:
        return indented(text)

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        table = data.table
        assert table
        assert chosen.label is not None
        profile = table.profile(chosen.label)
        if profile.structures and not any(map(is_nested, profile.cells)):
            yield Notice(
                f"{table.name}: the targets in “{data.found.label}” look like lists or objects, and the "
                "model will learn to write them as they are. If they are several references, give each a row."
            )
        return data

    def duplicates(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Another target for one source is one more reference, and no duplicate."""
        repeated, new_targets = super().duplicates(examples)
        return repeated - new_targets, 0

    def recognises(self, table: Table) -> str | None:
        return "instructions and answers" if table.named(["instruction"]) else None


TEXTS = Texts()
