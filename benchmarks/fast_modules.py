"""What each of `core/nn/fast` gains on whole jobs: its time when switched off, over its time when on."""

from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import clozelab
from benchmarks.inputs import model_name, public_file, reviews
from benchmarks.timing import Options, race, report
from core.models import batching
from core.nn.attention import Attention
from core.nn.blocks import FeedForward, Stack
from core.nn.fast import pruning, unpadding
from core.nn.fast.fused import FusedAttention
from core.nn.fast.packed import InPlaceGelu

# What to replace, to switch each off
_SWITCHES: dict[str, tuple[object, str, object]] = {
    "fused attention": (FusedAttention, "attend", Attention.attend),
    "the in-place GELU": (InPlaceGelu, "expand", FeedForward.expand),
    "two batches at once": (batching, "_suits_two_threads", lambda _: False),
    "unpadding": (unpadding, "is_tracing", lambda: True),
    "the pruned last block": (pruning.PrunedStack, "run_blocks", Stack.run_blocks),
    "attention from few queries": (pruning, "_has_few_queries", lambda *_: False),
}


def _without(name: str, work: Callable[[], object]) -> None:
    with patch.object(*_SWITCHES[name]):
        work()


def fast_modules(options: Options) -> None:
    names = "bert-base-uncased", "distilbert-base-uncased-finetuned-sst-2-english"
    bert, classifier = (clozelab.load(model_name(name, options), device=options.device) for name in names)
    pairs, texts = public_file("blimp/npi_present_1.jsonl"), [text for text, _ in reviews(256, options)]
    encoder = clozelab.load(model_name("all-MiniLM-L6-v2", options), device=options.device)
    works: dict[str, Callable[[], object]] = {
        "10 pairs, BERT-base": lambda: clozelab.probe(bert, pairs, limit=10),
        "Predicting 256 reviews, DistilBERT": lambda: clozelab.predict(classifier, texts),
        "Their sentence vectors, MiniLM": lambda: clozelab.sentence_vectors(encoder, texts),
    }
    for title, work in works.items():
        work()
        seconds = race({"on": work} | {name: partial(_without, name, work) for name in _SWITCHES}, options)
        for name in _SWITCHES:
            report(title, f"Without {name}", seconds["on"], seconds[name], None)
