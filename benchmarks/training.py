"""Steps of real runs, against the same steps in `transformers`."""

import random
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

from benchmarks import peers
from benchmarks.inputs import corpus, model_name, reviews, reviews_file
from benchmarks.timing import Options, race, report
from core.data.documents import Source
from core.jobs.events import Job
from core.models.sources import locate
from core.text.loading import load_tokenizer
from core.training.pretraining.requests import PretrainRequest
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, StepDone

_BATCHES = 3


def _steps(job: Job) -> Iterator[StepDone]:
    return (event for event in job if isinstance(event, StepDone))


def finetune(options: Options) -> None:
    """A round has as many real tokens for each. Grouped batches are cut from 1,600, as `Trainer` does."""
    folder = model_name("bert-base-uncased", options)
    peer = peers.Classifier(folder, options.device)
    ranked = sorted(reviews(1600, options), key=lambda row: len(peer.tokenizer.tokenize(row[0])))
    starts = (round((index + 0.5) / _BATCHES * 50) * 32 for index in range(_BATCHES))
    grouped = [row for start in starts for row in ranked[start : start + 32]]
    # The longest of a random batch is far longer than any of those, so the padded peer gets such batches.
    shuffled = _like_in_total(ranked, sum(len(peer.tokenizer.tokenize(text)) for text, _ in grouped), peer)
    recipe = Recipe(epochs=1000, batch_size=32)
    request = FinetuneRequest(
        folder, reviews_file(shuffled, "reviews"), (), 0, recipe=recipe, device=options.device
    )
    with closing(request.run()) as job:
        steps = _steps(job)
        list(islice(steps, _BATCHES))
        peer.epoch(grouped[:32])
        contestants: dict[str, Callable[[], object]] = {
            "ours": lambda: list(islice(steps, _BATCHES)),
            "padded": lambda: peer.epoch(shuffled),
            "grouped": lambda: peer.epoch(grouped),
        }
        seconds = race(contestants, options)
    work = f"Fine-tuning BERT-base, {_BATCHES} batches of 32"
    report(work, "transformers, padded", seconds["ours"], seconds["padded"], 2.5)
    report(work, "transformers, grouped by length", seconds["ours"], seconds["grouped"], 1)


def _like_in_total(rows: list[tuple[str, int]], tokens: int, peer: peers.Classifier) -> list[tuple[str, int]]:
    """A random sample with as many real tokens, to within 1%."""
    generator = random.Random(0)
    samples = (generator.sample(rows, 32 * _BATCHES) for _ in range(10_000))
    return next(
        own
        for own in samples
        if abs(sum(len(peer.tokenizer.tokenize(text)) for text, _ in own) / tokens - 1) < 0.01
    )


def pretrain(options: Options) -> None:
    """With BERT's own tokenizer. The peer has full rows of 64, and only real tokens are counted."""
    folder = model_name("bert-base-uncased", options)
    entries = load_tokenizer(locate(folder)).backend.get_vocab_size()
    request = PretrainRequest(
        "bert", Source((corpus(options),)), tokenizer=folder, max_steps=10**6, device=options.device
    )
    theirs, tokens = peers.pretraining_steps(folder, options.device, corpus(options)), dict[str, list[int]]()
    with closing(request.run()) as job:
        ours = (step.tokens for step in _steps(job))
        next(ours), next(theirs)
        contestants: dict[str, Callable[[], object]] = {
            "ours": lambda: tokens.setdefault("ours", []).append(sum(islice(ours, 20))),
            "peer": lambda: tokens.setdefault("peer", []).append(sum(islice(theirs, 5))),
        }
        seconds = race(contestants, options, options.rounds + 2)
    ours_each, theirs_each = (
        [1e4 * time / count for time, count in zip(seconds[name], tokens[name], strict=True)]
        for name in tokens
    )
    report(
        f"Pre-training a tiny BERT, {entries:,} entries, 10,000 tokens",
        "BertForPreTraining",
        ours_each,
        theirs_each,
        5,
    )
