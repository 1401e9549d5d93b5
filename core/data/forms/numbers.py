"""A number for each text or pair of texts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.data.examples import Example, LabelledData
from core.data.files.numbers import read_numbers
from core.data.files.table import Row, Table, plain_name
from core.data.forms.columns import NUMBER_NAMES, Chosen, only_one
from core.data.forms.labelled_text import LabelledText
from core.data.labels.several import labels_in
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps

_SUMMARY_ROWS = ("total", "totals", "grandtotal", "sum", "average", "mean")


class Numbers(LabelledText):
    name, task, label_names = "numbers", "regression", NUMBER_NAMES
    own_options = ("skip_labels",)

    def with_guessed_label(self, table: Table, chosen: Chosen, candidates: Sequence[int]) -> Chosen:
        found = [at for at in candidates if table.profile(at).holds_numbers or len(table.answers) == 1]
        return replace(chosen, label=only_one(table, "label", found))

    def label_in(self, table: Table, row: Row, index: int) -> str:
        cell = row.cells[index]
        values = labels_in(cell)
        if values is None or len(values) > 1:
            raise table.fault(row.line, f"“{table.names[index]}” holds {cell[:60]}, which is not one number.")
        return "".join(values)

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        table, examples = data.table, list(data.examples)
        assert table
        if len(examples) > 1 and plain_name(examples[-1].text) in _SUMMARY_ROWS:
            place = table.places([examples.pop().line])
            yield Notice(f"{table.name}: skipped 1 row that sums up the others ({place}).")
        dotted = [each for each in examples if "." in each.label]
        grouped = all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", each.label) for each in dotted)
        if dotted and grouped and any(re.fullmatch(r"\d{3}", each.label) for each in examples):
            yield Notice(
                f"{table.name}, {table.places([dotted[0].line])}: the point in “{dotted[0].label}” is read "
                "as a decimal point."
            )
        numbers = read_numbers(table, [(each.line, each.label) for each in examples])
        unwanted = _numbers_to_skip(data.found.skip_labels)
        kept = [
            each.changed(label=f"{n:.15g}")
            for each, n in zip(examples, numbers, strict=True)
            if n not in unwanted
        ]
        if not kept:
            raise ClozelabError(f"Every label in {table.name} is one to leave out.")
        if unwanted:
            yield Notice(
                f"{table.name}: left out {len(examples) - len(kept):,} of the rows for their label.", False
            )
        return replace(data, examples=tuple(kept))

    def check(self, data: LabelledData) -> None:
        if len({each.label for each in data.examples}) < 2:
            raise ClozelabError(
                f"{data.path.name} has only one label ({data.examples[0].label}). Two are needed."
            )

    def preview(self, example: Example) -> dict[str, Any]:
        return super().preview(example) | {"label": float(example.label)}


def _numbers_to_skip(labels: Sequence[str]) -> set[float]:
    try:
        return set(map(float, labels))
    except ValueError:
        raise ClozelabError("For regression, a label to leave out must be a number.") from None


NUMBERS = Numbers()
