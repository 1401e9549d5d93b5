"""The slow comparisons with `transformers`, on real models and public data."""

import json
import math
from dataclasses import replace
from statistics import fmean, stdev

import pytest
import torch
import transformers as hf
from seqeval.metrics import f1_score
from torchmetrics.functional.text import squad

from core.data.examples import UNKNOWN
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.tasks.evaluated import Evaluated
from core.tasks.registry import TASKS
from core.tasks.requests import EvaluateRequest
from core.training.events import Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.jobs import last, notices, value_of
from tests.support.reference_training import first_pieces, question_windows, train_reference

pytestmark = [pytest.mark.acceptance, pytest.mark.real_models, pytest.mark.public_data]
TINY = Recipe(learning_rate=5e-4, max_length=128)
EVERY = slice(None)
# The model, the recipe, the training and the test examples, and the least difference that counts
RUNS = {
    "classification": (
        "BERT-tiny",
        replace(TINY, max_steps=220),
        ("sib200/eng_Latn/train.tsv", EVERY),
        ("sib200/eng_Latn/test.tsv", EVERY),
        0.02,
    ),
    "regression": (
        "BERT-tiny",
        replace(TINY, max_steps=250),
        ("stsb/stsb-en-train.csv", EVERY),
        ("stsb/stsb-en-dev.csv", EVERY),
        0.02,
    ),
    "tagging": (
        "BERT-tiny",
        replace(TINY, max_steps=375),
        ("uner/en_ewt-ud-dev.iob2", EVERY),
        ("uner/en_ewt-ud-test.iob2", EVERY),
        0.02,
    ),
    "qa": (
        "BERT-tiny",
        replace(TINY, max_steps=150, stride=32),
        ("xquad/xquad.en.json", slice(900)),
        ("xquad/xquad.en.json", slice(900, None)),
        0.02,
    ),
    "mlm": (
        "BERT-tiny",
        replace(TINY, max_steps=60, batch_size=8),
        ("tinyshakespeare/input.txt", slice(2000)),
        ("tinyshakespeare/input.txt", slice(2000, 2600)),
        2,
    ),
    "causal": (
        "distilgpt2",
        Recipe(max_steps=12, batch_size=4, learning_rate=2e-4, max_length=64),
        ("tinyshakespeare/input.txt", slice(400)),
        ("tinyshakespeare/input.txt", slice(400, 450)),
        2,
    ),
    "seq2seq": (
        "t5-small",
        Recipe(max_steps=16, batch_size=6, learning_rate=1e-3, max_length=128),
        ("e2e_nlg/devset.csv", slice(0, None, 10)),
        ("e2e_nlg/devset.csv", slice(5, None, 100)),
        1.5,
    ),
}


def examples_of(path, task):
    return value_of(read_examples(path, ReadOptions(), TASKS[task].form)).examples


def write_subset(path, task, examples):
    def record(each):
        if task == "qa":
            answers = [{"text": each.pair[start:end], "answer_start": start} for start, end in each.answers]
            return {"question": each.text, "context": each.pair, "answers": answers}
        if task == "tagging":
            return {"tokens": each.words, "tags": each.tags}
        return ({"text1": each.text, "text2": each.pair} if each.pair else {"text": each.text}) | {
            "label": each.label
        }

    assert not any(UNKNOWN in each.text for each in examples)
    path.write_text("".join(json.dumps(record(each)) + "\n" for each in examples), encoding="utf-8")
    return path


@pytest.mark.parametrize("task", RUNS)
def test_each_task_lands_within_noise_of_the_reference(real, datasets, tmp_path, task, record_property):
    name, recipe, *sources, least = RUNS[task]
    base, (training, testing) = (
        real(name),
        (examples_of(datasets / file, task)[part] for file, part in sources),
    )
    train, test = (
        write_subset(tmp_path / "train.jsonl", task, training),
        write_subset(tmp_path / "test.jsonl", task, testing),
    )

    def score(model):
        return next(
            iter(last(EvaluateRequest(str(model), test, task=task).run(), Evaluated).metrics.values())
        )

    ours, theirs = [], []
    for seeded in (replace(recipe, seed=seed) for seed in range(3)):
        ours.append(
            score(
                last(
                    FinetuneRequest(name, train, validation_share=0, recipe=seeded, task=task).run(), Trained
                ).run
            )
        )
        theirs.append(
            score(train_reference(task, base, training, seeded, tmp_path / f"reference{seeded.seed}"))
        )
    record_property("ours, theirs", [f"{fmean(each):.4g} ± {stdev(each):.2g}" for each in (ours, theirs)])
    assert abs(fmean(ours) - fmean(theirs)) <= max(
        least, 3 * math.hypot(stdev(ours), stdev(theirs)) / math.sqrt(3)
    )


@torch.no_grad()
def test_a_published_tagger_scores_as_with_seqeval(real, datasets, record_property):
    folder, path = real("bert-base-NER"), datasets / "uner/en_ewt-ud-test.iob2"
    events = list(EvaluateRequest("bert-base-NER", path, task="tagging").run())
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForTokenClassification.from_pretrained(folder),
    )
    blocks = (
        [line.split("\t") for line in block.split("\n") if line[:1].isdigit()]
        for block in path.read_text(encoding="utf-8").split("\n\n")
    )
    sentences, predicted = sorted(filter(None, blocks), key=len), []
    for start in range(0, len(sentences), 16):
        words = [[row[1] for row in each] for each in sentences[start : start + 16]]
        batch = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        for index, best in enumerate(model(**batch).logits.argmax(-1).tolist()):
            tags, owners = ["O"] * len(words[index]), batch.word_ids(index)
            for place in first_pieces(owners):
                tags[owners[place]] = model.config.id2label[best[place]]
            predicted.append(tags)
    ours, expected = (
        last(events, Evaluated).metrics["f1"],
        f1_score([[row[2] for row in each] for each in sentences], predicted),
    )
    record_property("ours, theirs", (ours, expected))
    assert ours == pytest.approx(expected, abs=1e-9)
    assert "lacks (MISC)" in notices(events)


@torch.no_grad()
def test_a_published_reader_scores_as_with_the_squad_scorer(real, datasets, record_property):
    name, path = "distilbert-base-cased-distilled-squad", datasets / "xquad/xquad.en.json"
    folder = real(name)
    ours = last(EvaluateRequest(name, path, task="qa").run(), Evaluated).metrics
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForQuestionAnswering.from_pretrained(folder),
    )
    answers, accepted = [], []
    for each in examples_of(path, "qa"):
        options = []
        for inputs, places in question_windows(tokenizer, each, 384, 128):
            output = model(torch.tensor([inputs["input_ids"]]))
            starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
            options += [
                (starts[first] + ends[end], places[first][0], places[end][1])
                for first in places
                for end in range(first, first + 30)
                if end in places
            ]
        answer = each.pair[slice(*max(options)[1:])]
        answers.append({"id": str(each.line), "prediction_text": answer})
        accepted.append({"id": str(each.line), "answers": {"text": [each.target], "answer_start": [0]}})
    expected = {metric: float(value) / 100 for metric, value in squad(answers, accepted).items()}
    record_property("ours, theirs", (ours, expected))
    assert ours == pytest.approx(expected, abs=1e-5)


def test_default_settings_carry_sentiment_from_yelp_to_amazon(real, datasets, record_property):
    real("distilbert-base-uncased")
    trained = last(
        FinetuneRequest("distilbert-base-uncased", datasets / "uci_sentiment/yelp_labelled.txt").run(),
        Trained,
    )
    amazon = last(
        EvaluateRequest(str(trained.run), datasets / "uci_sentiment/amazon_cells_labelled.txt").run(),
        Evaluated,
    )
    record_property("accuracy", amazon.metrics["accuracy"])
    assert amazon.metrics["accuracy"] >= 0.89
