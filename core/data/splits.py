"""Holding examples out for validation, and checking that the split is a fair one."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from core.data.columns import Columns
from core.data.examples import Example, LabelledData, read_examples
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.wording import counted, listed

_MOST_HELD_OUT = 2000  # more would slow every validation and add little certainty


def _content(example: Example) -> tuple[str, str]:
    return example.text.casefold(), (example.pair or "").casefold()


def hold_out(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Split into training and validation, with each label in proportion and equal texts on one side."""
    label_of = {_content(example): example.label for example in examples}
    by_label: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for content, label in label_of.items():
        by_label[label].append(content)
    share = min(share, _MOST_HELD_OUT / len(examples))
    generator = random.Random(seed)
    held: set[tuple[str, str]] = set()
    for contents in by_label.values():
        wanted = max(1, round(share * len(contents))) if share else 0
        held.update(generator.sample(contents, min(wanted, len(contents) - 1)))
    return (
        [example for example in examples if _content(example) not in held],
        [example for example in examples if _content(example) in held],
    )


def inspect_for_training(path: Path, columns: Columns) -> Job:
    data = yield from read_examples(path, columns)
    check_trainable(data)
    yield data


def check_trainable(data: LabelledData) -> None:
    labels, column = list(data.label_counts), data.columns.label
    if len(labels) < 2:
        raise ClozelabError(f"{data.path.name} has only one label ({labels[0]}). Two are needed.")
    if len(labels) > max(20, len(data.examples) / 2):
        raise ClozelabError(
            f"“{column}” in {data.path.name} has {len(labels):,} values in {len(data.examples):,} rows "
            f"({listed(labels, 3)}), so it does not look like class labels. Choose another label column."
        )


def check_leakage(training: Sequence[Example], validation: Sequence[Example], name: str) -> Job:
    seen = set(map(_content, training))
    shared = sum(_content(example) in seen for example in validation)
    if shared:
        yield Notice(f"{name} shares {counted(shared, 'example')} with the training data, so it scores high.")
