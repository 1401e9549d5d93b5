"""Test texts as points in two dimensions, before and after an arm's training."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import fmean, median
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.data.forms.word_rows import Sentence
from core.data.labels.names import usual_spellings
from core.experiments.blueprint import blueprint_of
from core.experiments.design import Design
from core.experiments.results import Mapped, Projection
from core.experiments.splitting import split_data
from core.experiments.store import Store
from core.jobs.events import Job, Progress, Steps, Unavailable, quietly
from core.models.batching import in_batches
from core.models.checkpoints import Checkpoint
from core.models.model import Model
from core.models.sources.locating import locate
from core.nn.devices import choose_device
from core.storage.compute import Compute
from core.tasks.registry import TASKS
from core.tasks.shared.encoding import encode_examples
from core.tasks.task import Item, hidden_states

_POINTS = 300
_MOST_CLASSES = 8
_LONGEST = 128  # tokens


class _Dot(NamedTuple):
    example: Example
    label: str
    word: int | None = None  # in tagging, a point is a word

    @property
    def text(self) -> str:
        if self.word is None or not isinstance(self.example, Sentence):
            return f"{self.example.text} {self.example.pair or ''}".strip()
        return " ".join(
            f"[{word}]" if at == self.word else word for at, word in enumerate(self.example.words)
        )


def _plotted_texts(examples: Sequence[Example], task: str, most: int) -> list[_Dot]:
    """The texts to plot: about equally many of each of the commonest classes."""
    if task == "tagging":
        dots = [
            _Dot(each, tag.removeprefix("B-").removeprefix("I-"), at)
            for each in examples
            if isinstance(each, Sentence)
            for at, tag in enumerate(each.tags[:40])
        ]
    elif task == "regression":
        middle = median(float(each.label) for each in examples)
        dots = [
            _Dot(each, f"{'above' if float(each.label) > middle else 'up to'} {middle:g}")
            for each in examples
        ]
    else:
        dots = [
            _Dot(each, each.label or ("answerable" if each.target else "unanswerable")) for each in examples
        ]
    by_class = defaultdict[str, list[_Dot]](list)
    for dot in dots:
        by_class[dot.label].append(dot)
    commonest = sorted(by_class.values(), key=len, reverse=True)[:_MOST_CLASSES]
    spread = [own[:: max(1, len(own) * len(commonest) // most)] for own in commonest]
    return [dot for turn in zip_longest(*spread) for dot in turn if dot][:most]


def without_translations(sets: Sequence[Sequence[Example]]) -> list[Sequence[Example]]:
    """Sets with the same labels in the same order are taken for parallel, and each gives other rows.

    Otherwise a text's nearest neighbour is its translation, and an untrained model seems to know the classes.
    """
    labels = [[each.label for each in own] for own in sets]
    return [own[labels[:at].count(labels[at]) :: labels.count(labels[at])] for at, own in enumerate(sets)]


def _vectors(model: Model, dots: Sequence[_Dot], label: str) -> Steps[Tensor]:
    """A text's mean vector in the last layer, or that of a word's first piece."""
    tokenizer, longest = model.tokenizer, min(_LONGEST, model.config.max_tokens)
    inputs = yield from quietly(encode_examples(tokenizer, [dot.example for dot in dots], longest, ""))
    items = [Item(index, *each) for index, each in enumerate(inputs)]

    def pooled(batch: list[Item]) -> Iterator[Tensor]:
        for item, states in zip(batch, hidden_states(model, batch).float().cpu(), strict=True):
            own, (example, _, word) = states[: len(item)], dots[item.example]
            earlier = example.words[:word] if isinstance(example, Sentence) else ()
            before = len(tokenizer.template.opening) + len(tokenizer.ids(" ".join(earlier)))
            yield own.mean(0) if word is None else own[min(before, len(own) - 1)].clone()

    return torch.stack((yield from in_batches(model, pooled, items, Progress(label))))


def _project(vectors: Tensor, classes: Sequence[str], sets: Sequence[str]) -> Projection:
    centred = vectors - vectors.mean(0)
    directions = torch.linalg.svd(centred, full_matrices=False)[2][:2]
    unit = functional.normalize(centred, dim=1)
    nearest = (unit @ unit.T).fill_diagonal_(-2).argmax(1).tolist()
    same_class, same_set = (
        fmean(own[at] == own[other] for at, other in enumerate(nearest)) for own in (classes, sets)
    )
    return Projection((centred @ directions.T).numpy(), same_class, same_set)


def draw_maps(design: Design, stage_key: str, data: Sequence[int], compute: Compute) -> Job:
    store, device = Store(design), choose_device(compute)
    stages = blueprint_of(design).stages
    first = last = stages[stage_key]
    while first.after:
        first = stages[first.after]
    start, end = (
        run and run.checkpoint() for run in (store.run(stage, design.first_seed) for stage in (first, last))
    )
    if end is None or not (first.model or start):
        yield Unavailable("This arm's model is not there: it is yet to be trained, or its run was deleted.")
        return
    splits = yield from quietly(split_data(design))
    dots, sets = list[_Dot](), list[str]()
    tests = without_translations([splits[index].test for index in data])
    for index, test in zip(data, tests, strict=True):
        own = _plotted_texts(test, design.datasets[index].task, _POINTS // len(data))
        dots, sets = dots + own, sets + [design.datasets[index].title] * len(own)
    usual = usual_spellings(dot.label for dot in dots)
    classes, projections = [usual[dot.label] for dot in dots], []
    for label, folder in (("Before", locate(first.model) if first.model else start), ("After", end)):
        assert folder
        checkpoint = Checkpoint(folder, label)
        if label == "Before" and last.changes.get("random_start"):
            head = TASKS[design.datasets[0].task].head
            model = checkpoint.load_for_training(
                device, head, ("", ""), design.first_seed, keep="nothing"
            ).eval()
        else:
            model = checkpoint.load(device)
        projections.append(_project((yield from _vectors(model, dots, f"{label} training")), classes, sets))
    yield Mapped([dot.text for dot in dots], classes, sets, *projections)
