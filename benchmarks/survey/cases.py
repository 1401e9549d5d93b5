"""Each operation's arguments, for a small and a large input. They are made anew for every call."""

import csv
import json
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import clozelab
from benchmarks.inputs import (
    MASKED,
    PROMPT,
    banking,
    forget_vectors,
    model_name,
    public_file,
    reviews,
    scratch,
)
from benchmarks.timing import Options
from core.baselines.results import SENTENCE_MODEL
from core.training.events import StepDone
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest

Arguments: TypeAlias = dict[str, Any]
_CLASSIFIER, _CLASSES = "distilbert-base-uncased-finetuned-sst-2-english", {"task": "classification"}


class Case(NamedTuple):
    arguments: Callable[[int], Arguments] | None  # of a size; None if it cannot be run here
    sizes: Sequence[int]
    peer: str  # the tool; or in brackets, why there is none


def _model(name: str) -> Arguments:
    return {"model": model_name(name, Options())}


def _new(suffix: str = "") -> Path:
    return scratch() / f"{time.time_ns()}{suffix}"


def _table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    with (path := _new(".csv")).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *rows])
    return path


def _lines(texts: Iterable[str]) -> Path:
    (path := _new(".txt")).write_text("\n".join(texts), encoding="utf-8")
    return path


def _texts(count: int) -> list[str]:
    return [text for text, _ in reviews(count, Options())]


def _reviews(count: int, after: int = 0) -> Path:
    """The first ones may have trained a student by then."""
    return _table(("text", "label"), reviews(after + count, Options())[after:])


def _masked(sentences: int) -> Arguments:
    return _model("bert-base-uncased") | {"text": " ".join([*_texts(sentences - 1), MASKED])}


def _messages(count: int, labelled: int = 0) -> Arguments:
    """Some of Banking77's texts, in alphabetical order. The last column makes the file a new one."""
    forget_vectors()
    rows, mark = sorted(banking("test")[: count * 4 // 3])[:count], time.time_ns()
    cells = ((text, label * (at < labelled), mark) for at, (text, label) in enumerate(rows))
    return _model(SENTENCE_MODEL) | {"file": _table(("text", "label", "mark"), cells)}


def _pairs(count: int) -> Arguments:
    return {"files": [public_file("blimp/npi_present_1.jsonl")], "limit": count}


def _pretraining(steps: int) -> Arguments:
    tokenizer = model_name("bert-base-uncased", Options())
    corpus = public_file("wikitext2/test.txt")
    return {"objective": "bert", "corpus": [corpus], "tokenizer": tokenizer, "max_steps": steps}


@cache
def _pretrained() -> str:
    return str(clozelab.pretrain(**_pretraining(20)).run)


def _finetuning(rows: int) -> Arguments:
    forget_vectors()
    return _model("BERT-tiny") | _CLASSES | {"train": _reviews(rows), "epochs": 1, "batch_size": 32}


def _baselines(rows: int) -> Arguments:
    forget_vectors()
    return _model(SENTENCE_MODEL) | _CLASSES | {"train": _reviews(rows)}


def _interrupted(rows: int) -> Arguments:
    request = FinetuneRequest("BERT-tiny", _reviews(rows), recipe=Recipe(epochs=1, save_every=2), out=_new())
    with closing(request.run()) as job:
        next(each for each in job if isinstance(each, StepDone) and each.step > 2)
    return {"run": request.out}


def _design(rows: int) -> Path:
    data = {"title": "reviews", "train": [str(_reviews(rows))]} | _CLASSES
    design = {"models": ["BERT-tiny"], "datasets": [data], "seeds": 1, "epochs": 1}
    varied = {"kind": "finetuning", "setting": "learning_rate", "values": [1e-4, 3e-4]}
    (path := _new(".json")).write_text(json.dumps({"format": 1, "experiment": design | varied}))
    return path


def _ratings(count: int) -> Path:
    rows = (
        (at, f"text {at}", rater, 1 + at * len(rater) % 5) for at in range(count) for rater in ("Ann", "Bo")
    )
    return _table(("input", "output", "rater", "mark"), rows)


def _packing(lesson: int) -> Arguments:
    return {"out": _new(), "lessons": [str(lesson)]}


_SWAPPED = {
    "clean": "When Mary and John went to the store, John gave a drink to",
    "corrupt": "When Mary and John went to the store, Mary gave a drink to",
    "answer": "Mary",
    "foil": "John",
}
_TRANSFORMERS, _PIPELINE, _HOOKS = "transformers", "a pipeline", "a loop of hooks"
_SENTENCES, _LINEAR = "sentence-transformers", "sentence-transformers with scikit-learn"
CASES = {
    "fill_mask": Case(_masked, (1, 30), _PIPELINE),
    "tokenize": Case(
        lambda n: _model("bert-base-uncased") | {"text": " ".join(_texts(n))}, (1, 2000), _TRANSFORMERS
    ),
    "generate": Case(
        lambda n: (
            _model("gpt2")
            | {"prompt": PROMPT, "strategies": ["greedy"], "min_new_tokens": n, "max_new_tokens": n}
        ),
        (8, 128),
        _TRANSFORMERS,
    ),
    "next_token": Case(
        lambda n: _model("gpt2") | {"prompt": " ".join(_texts(n)).strip()}, (1, 50), _TRANSFORMERS
    ),
    "inspect_model": Case(lambda _: _model("bert-base-uncased"), (1,), _TRANSFORMERS),
    "attention": Case(_masked, (1, 8), _TRANSFORMERS),
    "hidden_states": Case(_masked, (1, 30), _TRANSFORMERS),
    "sentence_vectors": Case(lambda n: _model(SENTENCE_MODEL) | {"texts": _texts(n)}, (4, 1500), _SENTENCES),
    "probe": Case(lambda n: _model("gpt2") | _pairs(n), (4, 100), _TRANSFORMERS),
    "probe_snapshots": Case(lambda n: {"model": _pretrained()} | _pairs(n), (2, 10), _TRANSFORMERS),
    "rank_heads": Case(lambda n: _model("distilgpt2") | _pairs(n), (8,), _HOOKS),
    "patch": Case(lambda n: _model("gpt2" if n > 72 else "distilgpt2") | _SWAPPED, (72, 144), _HOOKS),
    "explain": Case(_masked, (1, 4), "integrated gradients and occlusion, batched"),
    "lens": Case(_masked, (1, 30), _TRANSFORMERS),
    "probe_layers": Case(
        lambda n: _model("distilbert-base-uncased") | _CLASSES | {"train": _reviews(n)},
        (60, 400),
        "transformers with scikit-learn",
    ),
    "compare_models": Case(
        lambda n: (
            _model(_CLASSIFIER) | {"beside": _model("distilbert-base-uncased")["model"], "file": _reviews(n)}
        ),
        (20, 200),
        _TRANSFORMERS,
    ),
    "inspect_data": Case(lambda n: _CLASSES | {"file": _reviews(n)}, (100, 60_000), "pandas"),
    "search": Case(lambda n: _messages(n) | {"query": "my card has not come"}, (60, 1500), _SENTENCES),
    "topics": Case(_messages, (300, 1500), "BERTopic"),
    "suggest": Case(lambda n: _messages(n, n // 5), (150, 1500), _LINEAR),
    "label": Case(lambda n: _messages(n, n // 5) | {"out": _new(".csv")}, (150, 1500), _LINEAR),
    "duplicates": Case(_messages, (60, 1500), _SENTENCES),
    "audit": Case(lambda n: _messages(n, n) | _CLASSES, (150, 1500), "sentence-transformers with cleanlab"),
    "correct": Case(
        lambda n: _CLASSES | {"file": _reviews(n), "labels": ["1=0"], "out": _new(".csv")},
        (100, 60_000),
        "pandas",
    ),
    "baselines": Case(_baselines, (100, 1500), _LINEAR),
    "finetune": Case(_finetuning, (200, 4000), f"transformers, and {_LINEAR}"),
    "distill": Case(
        lambda n: {
            "teacher": _model(_CLASSIFIER)["model"],
            "student": _model("BERT-tiny")["model"],
            "texts": _lines(_texts(n)),
            "epochs": 1,
        },
        (100, 1000),
        _TRANSFORMERS,
    ),
    "pretrain": Case(_pretraining, (10, 100), _TRANSFORMERS),
    "resume": Case(_interrupted, (200, 4000), "(its steps are those of `finetune`)"),
    "evaluate": Case(lambda n: _model(_CLASSIFIER) | {"data": _reviews(n)}, (10, 600), _PIPELINE),
    "predict": Case(lambda n: _model(_CLASSIFIER) | {"data": _reviews(n)}, (10, 600), _PIPELINE),
    "export": Case(lambda _: _model(_CLASSIFIER) | {"out": _new()}, (1,), "torch.onnx"),
    "sizes": Case(
        lambda n: _model(_CLASSIFIER) | {"test": [_reviews(n, after=2000)]},
        (100,),
        "(it is two exports, each timed)",
    ),
    "experiment": Case(lambda n: {"file": _design(n)}, (200, 2000), "(its runs are those of `finetune`)"),
    "save_experiment": Case(
        lambda n: {"file": _design(n), "to": _new(".json")}, (200,), "(it copies one small file)"
    ),
    "score": Case(
        lambda n: {"outputs": [_lines(_texts(n + 1)[1:])], "references": [_lines(_texts(n + 1)[:-1])]},
        (20, 3000),
        "sacreBLEU and rouge-score",
    ),
    "sweep": Case(
        lambda n: (
            _model("distilgpt2")
            | {"perplexity_model": _model("distilgpt2")["model"], "prompts": _lines(_texts(n))}
            | {"values": [0.5, 1.0], "max_new_tokens": 16}
        ),
        (4, 40),
        _TRANSFORMERS,
    ),
    "agreement": Case(
        lambda n: {"ratings": _ratings(n), "criterion": "mark"}, (30, 3000), "pandas and krippendorff"
    ),
    "check_precision": Case(
        lambda _: _model(SENTENCE_MODEL) | {"precision": "fast"}, (1,), "(it checks Clozelab's own kernels)"
    ),
    "doctor": Case(lambda _: {"device": "cpu"}, (1,), "(it checks Clozelab itself)"),
    "pack": Case(_packing, (7,), "(it copies files)"),
    "install_pack": Case(
        lambda n: {"folder": clozelab.pack(**_packing(n)).folder}, (7,), "(it copies files)"
    ),
    "set_up_host": Case(None, (), "(it needs a second computer)"),
    "host_files": Case(None, (), "(it needs a second computer)"),
    "launcher": Case(None, (), "(it would change this computer's programs)"),
}
