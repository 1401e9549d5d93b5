"""Holding examples out for validation, and finding those that two parts share."""

import random
from collections import defaultdict
from collections.abc import Sequence

from core.data.examples import Example, count_shared
from core.data.forms.classes import CLASSES
from core.data.forms.form import DataForm
from core.jobs.events import Job, Notice
from core.jobs.wording import counted

_MOST_HELD_OUT = 2000  # more would slow every validation and add little certainty


def hold_out(
    examples: Sequence[Example], share: float, seed: int, form: DataForm = CLASSES
) -> tuple[list[Example], list[Example]]:
    """Split into training and validation, with each class in proportion.

    Equal texts stay on one side, and so do the questions about one context.
    """
    groups = list(map(form.split_key, examples))
    class_of = dict(zip(groups, map(form.stratum, examples), strict=True))
    by_class: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for group, label in class_of.items():
        by_class[label].append(group)
    share = min(share, _MOST_HELD_OUT / len(examples))
    generator = random.Random(seed)
    held: set[tuple[str, str]] = set()
    for members in by_class.values():
        wanted = max(1, round(share * len(members))) if share else 0
        held.update(generator.sample(members, min(wanted, len(members) - 1)))
    return (
        [each for each, group in zip(examples, groups, strict=True) if group not in held],
        [each for each, group in zip(examples, groups, strict=True) if group in held],
    )


def check_leakage(training: Sequence[Example], validation: Sequence[Example], name: str) -> Job:
    if shared := count_shared(training, validation):
        yield Notice(f"{name} shares {counted(shared, 'example')} with the training data, so it scores high.")
