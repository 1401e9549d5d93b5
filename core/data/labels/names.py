"""Class labels: one spelling for each, and matching a file's to a model's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from core.data.files.fasttext import PREFIX
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import listed

_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,18})(?:[.,]0*)?(?:[eE][-+]?0+)?")
# How pandas and spreadsheets write a value that is not there.
_MISSING = re.compile(r"|NaN|nan|#N/A|#[A-Z/0]+[!?]")


def is_missing(label: str) -> bool:
    return _MISSING.fullmatch(label) is not None


def label_key(label: str) -> str:
    """What two spellings of one label share: `Positive ` and `positive`, or `1.0` and `1`."""
    label = label.strip().removeprefix(PREFIX)
    number = _WHOLE_NUMBER.fullmatch(label.replace("−", "-"))
    return (
        str(int(number[1])) if number else " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    )


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Maps every spelling to the commonest one of its label."""
    counts = Counter(labels)
    usual: dict[str, str] = {}
    for spelling, _ in counts.most_common():
        key = label_key(spelling)
        usual.setdefault(key, key if _WHOLE_NUMBER.fullmatch(key) and PREFIX not in spelling else spelling)
    return {spelling: usual[label_key(spelling)] for spelling in counts}


def counts_in_order(labels: Iterable[str]) -> dict[str, int]:
    """The count of each label, in sorted order."""
    counts = Counter(labels)
    return {name: counts[name] for name in in_order(counts)}


def in_order(labels: Iterable[str]) -> tuple[str, ...]:
    """The labels sorted: numbers by value, then words by the alphabet."""
    return tuple(
        sorted(
            set(labels), key=lambda x: (0, int(x), "") if re.fullmatch(r"-?\d+", x) else (1, 0, label_key(x))
        )
    )


def match_by_name(labels: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """The class of each label that has one."""
    index_of = {label_key(name): index for index, name in enumerate(classes)}
    return {label: index_of[label_key(label)] for label in labels if label_key(label) in index_of}


def match_labels(labels: Sequence[str], classes: Sequence[str]) -> Steps[dict[str, int]]:
    """Match a file's labels to a model's classes: by name, or by index if the file counts them from 0."""
    matched = match_by_name(labels, classes)
    if not matched and set(labels) == {str(index) for index in range(len(classes))}:
        matched = {label: int(label) for label in labels}
    if not matched:
        raise ClozelabError(
            f"The file's labels ({listed(labels)}) do not match the model's ({listed(classes)}). "
            f"Use the model's names, or every number from 0 to {len(classes) - 1}."
        )
    if any(label != classes[index] for label, index in matched.items()):
        pairs = listed((f"{label} → {classes[index]}" for label, index in matched.items()), most=20)
        yield Notice(f"The file's labels are matched to the model's as: {pairs}.", warning=False)
    unknown = [label for label in labels if label not in matched]
    if unknown:
        yield Notice(f"The model has no class for {listed(unknown)}, so those examples count as errors.")
    return matched
