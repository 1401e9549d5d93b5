"""Steps of real runs, against the same steps in `transformers`."""

import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from statistics import fmean
from typing import TypeAlias

import torch

import clozelab
from benchmarks.apart import peer
from benchmarks.inputs import corpus, forget_vectors, model_name, public_file, reviews, reviews_file
from benchmarks.timing import Options, race, report
from core.data.corpora.documents import Source
from core.jobs.events import Job
from core.models.sources.locating import locate
from core.nn.devices import has_bfloat16
from core.storage.compute import Compute
from core.text.backend.loading import load_tokenizer
from core.training.events import StepDone
from core.training.pretraining.requests import PretrainRequest
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest

_BATCHES = 3
_Rows: TypeAlias = list[tuple[str, int]]


def _steps(job: Job) -> Iterator[StepDone]:
    return (event for event in job if isinstance(event, StepDone))


def _grouped_and_shuffled(folder: str, options: Options) -> tuple[_Rows, _Rows]:
    """Batches cut from 1,600 sorted by length, as `Trainer` does; and random ones with as many tokens."""
    rows, generator = reviews(1600, options), random.Random(0)
    texts = [text for text, _ in rows]
    lengths = dict(zip(texts, map(len, load_tokenizer(locate(folder)).ids_of_many(texts)), strict=True))
    ranked = sorted(rows, key=lambda row: lengths[row[0]])
    starts = (round((index + 0.5) / _BATCHES * 50) * 32 for index in range(_BATCHES))
    grouped = [row for start in starts for row in ranked[start : start + 32]]
    tokens = sum(lengths[text] for text, _ in grouped)
    while True:
        shuffled = generator.sample(ranked, len(grouped))
        if abs(sum(lengths[text] for text, _ in shuffled) / tokens - 1) < 0.01:
            return grouped, shuffled


def finetune(options: Options) -> None:
    folder = model_name("bert-base-uncased", options)
    grouped, shuffled = _grouped_and_shuffled(folder, options)
    epoch, recipe = peer("Classifier", folder, options.device), Recipe(epochs=1000, batch_size=32)
    file, has_fast = reviews_file(shuffled, "reviews"), has_bfloat16(torch.device(options.device))
    contestants: dict[str, Callable[[], object]] = {}
    with ExitStack() as jobs:
        for precision in ("exact", "fast")[: 1 + has_fast]:
            request = FinetuneRequest(
                folder, file, (), 0, recipe=recipe, compute=Compute(options.device, precision)
            )
            steps = _steps(jobs.enter_context(closing(request.run())))
            contestants[precision] = partial(_take, steps)
        contestants |= {"padded": lambda: epoch(shuffled), "grouped": lambda: epoch(grouped)}
        race({name: work for name, work in contestants.items() if name != "padded"}, options, 1)
        seconds = race(contestants, options)
    work = f"Fine-tuning BERT-base, {_BATCHES} batches of 32"
    report(f"{work}, exact", "transformers, padded", seconds["exact"], seconds["padded"], None)
    report(f"{work}, exact", "transformers, grouped by length", seconds["exact"], seconds["grouped"], None)
    if has_fast:
        least = 1.5 if options.device == "cuda" else 2
        report(f"{work}, fast", "transformers, grouped by length", seconds["fast"], seconds["grouped"], least)


def _take(steps: Iterator[StepDone]) -> None:
    list(islice(steps, _BATCHES))


def whole_run(options: Options) -> None:
    """From the files to a saved model and its test score, each with its own defaults. A round is a seed."""
    folder, rows = model_name("distilbert-base-uncased", options), reviews(3000, options)[2000:]
    test_file, file = public_file("sst2/dev.tsv"), reviews_file(rows, "reviews")
    lines = (line.split("\t") for line in test_file.read_text(encoding="utf-8").splitlines()[1:])
    test, theirs = [(text, int(label)) for text, label in lines], peer("trainer", folder)
    precisions = ("exact", "fast")[: 1 + has_bfloat16(torch.device("cpu"))]
    scores: dict[str, list[float]] = {name: [] for name in (*precisions, "Trainer")}

    def run(name: str) -> None:
        seed = 100 + len(scores[name])
        if name == "Trainer":
            scores[name].append(theirs(rows, test, seed))
            return
        forget_vectors()
        given = {"task": "classification", "train": file, "test": test_file, "seed": seed}
        with warnings.catch_warnings(action="ignore"):
            estimate = clozelab.finetune(folder, device="cpu", precision=name, **given).estimate  # type: ignore[arg-type]
        assert estimate
        scores[name].append(estimate.value)

    seconds = race({name: partial(run, name) for name in scores}, options)
    for each in precisions:
        work = f"Fine-tuning DistilBERT on 1,000 reviews, {each}: {fmean(scores[each]):.1%}"
        report(work, f"`Trainer`: {fmean(scores['Trainer']):.1%}", seconds[each], seconds["Trainer"], 2)


def pretrain(options: Options) -> None:
    """With BERT's own tokenizer. The peer has full rows of 64, and only real tokens are counted."""
    folder = model_name("bert-base-uncased", options)
    entries = load_tokenizer(locate(folder)).backend.get_vocab_size()
    request = PretrainRequest(
        "bert", Source((corpus(options),)), tokenizer=folder, max_steps=10**6, compute=Compute(options.device)
    )
    theirs, tokens = peer("Pretrainer", folder, options.device, corpus(options)), dict[str, list[int]]()
    with closing(request.run()) as job:
        ours = (step.tokens for step in _steps(job))
        next(ours), theirs(2)
        contestants: dict[str, Callable[[], object]] = {
            "ours": lambda: tokens.setdefault("ours", []).append(sum(islice(ours, 20))),
            "peer": lambda: tokens.setdefault("peer", []).append(theirs(5)),
        }
        seconds = race(contestants, options, options.rounds + 2)
    ours_each, theirs_each = (
        [1e4 * time / count for time, count in zip(seconds[name], tokens[name], strict=True)]
        for name in tokens
    )
    work = f"Pre-training a tiny BERT, {entries:,} entries, 10,000 tokens"
    report(work, "BertForPreTraining", ours_each, theirs_each, 5)
