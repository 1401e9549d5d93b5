"""Holding examples out for validation, and finding those that two parts share."""

import random
from collections import defaultdict
from collections.abc import Sequence

from core.data.examples import Example, count_shared
from core.data.forms.classes import CLASSES
from core.data.forms.form import DataForm
from core.jobs.events import Job, Notice, T
from core.jobs.wording import counted

_MOST_HELD_OUT = 2000  # more would slow every validation and add little certainty


def hold_out(
    examples: Sequence[Example], share: float, seed: int, form: DataForm = CLASSES
) -> tuple[list[Example], list[Example]]:
    """Split into training and validation, with each class in proportion.

    Equal texts stay on one side, and so do the questions about one context.
    """
    groups = list(map(form.split_key, examples))
    share = min(share, _MOST_HELD_OUT / len(examples))
    generator = random.Random(seed)
    held: set[tuple[str, str]] = set()
    for members in _by_class(groups, examples, form):
        wanted = max(1, round(share * len(members))) if share else 0
        held.update(generator.sample(members, min(wanted, len(members) - 1)))
    return (
        [each for each, group in zip(examples, groups, strict=True) if group not in held],
        [each for each, group in zip(examples, groups, strict=True) if group in held],
    )


def folds_of(examples: Sequence[Example], count: int, seed: int, form: DataForm) -> list[int]:
    """Each example's fold, for stratified cross-validation. Equal texts share a fold, so that none leaks."""
    groups, generator = list(map(form.split_key, examples)), random.Random(seed)
    dealt = [each for own in _by_class(groups, examples, form) for each in generator.sample(own, len(own))]
    fold_of = {group: number % count for number, group in enumerate(dealt)}
    return [fold_of[group] for group in groups]


def split_off(examples: Sequence[T], folds: Sequence[int], fold: int) -> tuple[list[T], list[T]]:
    """The examples outside a fold, and those in it."""
    placed = list(zip(examples, folds, strict=True))
    return [each for each, own in placed if own != fold], [each for each, own in placed if own == fold]


def _by_class(groups: Sequence[T], examples: Sequence[Example], form: DataForm) -> list[list[T]]:
    by_class = defaultdict[str, list[T]](list)
    for group, label in dict(zip(groups, map(form.stratum, examples), strict=True)).items():
        by_class[label].append(group)
    return list(by_class.values())


def check_leakage(training: Sequence[Example], validation: Sequence[Example], name: str) -> Job:
    if shared := count_shared(training, validation):
        yield Notice(f"{name} shares {counted(shared, 'example')} with the training data, so it scores high.")
