"""Every task and way of training, on tiny models, against `transformers`."""

import csv
import json
import math
from dataclasses import replace

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from sklearn.utils.class_weight import compute_class_weight

import clozelab
from core.data.examples import Example
from core.data.forms.answers import Question
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint
from core.models.shared import shared_model
from core.shipping.requests import ExportRequest
from core.storage.compute import Compute
from core.storage.runs import Run
from core.tasks.evaluated import Evaluated
from core.tasks.qa.task import Answering
from core.tasks.registry import TASKS
from core.tasks.requests import EvaluateRequest, PredictRequest, TryRequest
from core.tasks.results import Tried
from core.tasks.task import Options, trained_task
from core.training.events import Forecast, StepDone, Trained
from core.training.finetuning.splits import data_of_run
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, ForecastRequest
from tests.support.jobs import last, notices, of_kind, value_of
from tests.support.reference_training import AUTO, question_windows
from tests.support.task_files import task_file
from tests.support.tiny_models import SENTENCES, edit_json, save_tiny

CASES = [
    *(("classification", family) for family in ("gpt2", "llama", "qwen2")),
    *(("regression", family) for family in ("bert", "gpt2")),
    *((task, family) for task in ("tagging", "qa") for family in ("bert", "distilbert", "roberta")),
    ("seq2seq", "t5"),
    ("seq2seq", "flan-t5"),
    ("mlm", "bert"),
    ("causal", "gpt2"),
    ("causal", "llama"),
]


def train(model, path, task="classification", **recipe):
    return list(
        FinetuneRequest(str(model), path, recipe=Recipe(**recipe), task=task, compute=Compute("cpu")).run()
    )


def opened(task, model):
    return trained_task(value_of(shared_model(str(model), Compute("cpu"))), TASKS[task])


def reference_loss(reference, task, item):
    ids, extra = torch.tensor([item.ids]), {}
    if reference.config.model_type == "bert" and item.segments:
        extra["token_type_ids"] = torch.tensor([item.segments])
    if task == "qa":
        return reference(
            ids,
            start_positions=torch.tensor(item.targets[:1]),
            end_positions=torch.tensor(item.targets[1:]),
            **extra,
        ).loss
    labels = (
        torch.tensor([item.targets])
        if task == "seq2seq"
        else ids
        if task == "causal"
        else torch.tensor(item.targets)
    )
    if task in ("tagging", "mlm"):
        labels = torch.full_like(ids, -100).index_copy(1, torch.tensor(item.places), labels[None])
    return reference(ids, labels=labels, **extra).loss


@pytest.mark.parametrize("lora_rank", [0, 2], ids=["whole", "lora"])
@pytest.mark.parametrize(("task", "family"), CASES)
@torch.no_grad()
def test_an_export_loads_in_transformers_and_gives_the_same_loss(tiny, tmp_path, task, family, lora_rank):
    path = task_file(tmp_path, task)
    trained = last(
        train(tiny(family), path, task, max_steps=2, learning_rate=1e-2, lora_rank=lora_rank), Trained
    )
    list(ExportRequest(str(trained.run), tmp_path / "export", "transformers").run())
    reference, report = AUTO[task].from_pretrained(tmp_path / "export", output_loading_info=True)
    assert not any(report.values())

    ours, options = opened(task, tmp_path / "export")
    examples = value_of(read_examples(path, ReadOptions(), TASKS[task].form)).examples
    items = value_of(ours.encode(examples, options, "data"))[:5]
    expected = sum(
        reference_loss(reference.eval(), task, item) * ours.weight([item]) for item in items
    ) / ours.weight(items)
    assert float(ours.loss(items)) == pytest.approx(float(expected), rel=1e-4)
    # Adapters and scales were folded in, so the saved model scores as the trained one did.
    validation = value_of(data_of_run(Run.open(trained.run).record)).validation
    again = value_of(ours.score(validation, options, "data", ""))
    assert again.loss == pytest.approx(trained.validation[0].loss, rel=1e-4)


@pytest.mark.parametrize(
    ("task", "metric"), [("regression", "pearson"), ("tagging", "f1"), ("qa", "exact_match")]
)
def test_each_task_learns_a_plain_rule(learner, tmp_path, task, metric):
    trained = last(
        train(learner, task_file(tmp_path, task), task, max_steps=120, learning_rate=5e-3), Trained
    )
    assert (
        last(
            EvaluateRequest(str(trained.run), task_file(tmp_path, task), task=task).run(), Evaluated
        ).metrics[metric]
        > 0.9
    )
    read = value_of(read_examples(task_file(tmp_path, task), ReadOptions(), TASKS[task].form)).examples
    asked = {
        "regression": ("my zzz zzz", None),
        "tagging": ("We met Zed Quiz there", None),
        "qa": ("who?", read[1].pair),
    }[task]
    tried = last(TryRequest(str(trained.run), *asked, task=task).run(), Tried)
    if task == "regression":
        assert float(tried.outcome.predicted) == pytest.approx(90_000, rel=0.2)
    else:
        assert [(asked[1] or asked[0])[start:end] for start, end, _ in tried.outcome.spans] == [
            "Zed Quiz" if task == "tagging" else "zqx"
        ]
    if task == "qa":
        assert (
            last(TryRequest(str(trained.run), "who?", read[0].pair, task=task).run(), Tried).outcome.predicted
            == ""
        )


def test_labels_as_words_make_t5_a_classifier_that_remembers_its_prefix(tmp_path):
    base = save_tiny("t5", tmp_path / "t5", scrambled=False, dropout_rate=0.0)
    events = train(
        base, task_file(tmp_path, "seq2seq"), "seq2seq", max_steps=60, learning_rate=1e-2, prefix="sort:"
    )
    trained = last(events, Trained)
    assert next(iter(trained.validation[0].metrics.items())) == ("exact_match", 1)
    assert opened("seq2seq", trained.run)[1].prefix == "sort:"
    assert (
        last(TryRequest(str(trained.run), "a zzz zzz", task="seq2seq").run(), Tried).outcome.predicted
        == "train"
    )


def test_the_word_that_decides_matters_most(learner, colours):
    trained = last(train(learner, colours, max_steps=40, learning_rate=5e-3), Trained)
    support = last(TryRequest(str(trained.run), "on a zzz day").run(), Tried).support
    assert max(support, key=support.get) == (0, 2)


@pytest.mark.parametrize(
    ("recipe", "moving"),
    [
        ({"freeze": "embeddings"}, {"blocks.0", "blocks.1"}),
        ({"freeze": "lower"}, {"blocks.1"}),
        ({"freeze": "body"}, set()),
        (
            {},
            {
                "blocks.0",
                "blocks.1",
                "tokens.weight",
                "positions.weight",
                "segments.weight",
                "embedding_norm.weight",
                "embedding_norm.bias",
            },
        ),
    ],
)
def test_frozen_weights_do_not_move(learner, colours, recipe, moving):
    saved = last(train(learner, colours, max_steps=2, **recipe), Trained).checkpoint
    before, after = (
        dict(Checkpoint(each, "").load(torch.device("cpu")).body.named_parameters())
        for each in (learner, saved)
    )
    assert {
        ".".join(name.split(".")[:2]) for name in before if not torch.equal(before[name], after[name])
    } == moving


def test_lora_changes_only_queries_and_values_by_its_rank_and_a_random_start_keeps_nothing(tiny, colours):
    def weights(**recipe):
        folder = (
            last(train(tiny("bert"), colours, max_steps=3, **recipe), Trained).checkpoint
            if recipe
            else tiny("bert")
        )
        return dict(Checkpoint(folder, "").load(torch.device("cpu")).body.named_parameters())

    before, adapted, fresh = weights(), weights(lora_rank=2, learning_rate=0.05), weights(random_start=True)
    changed = {
        name: adapted[name] - before[name] for name in before if not torch.equal(adapted[name], before[name])
    }
    assert {name.partition("attention.")[2] for name in changed} == {"query.weight", "value.weight"}
    assert {int(torch.linalg.matrix_rank(change, atol=1e-5)) for change in changed.values()} == {2}
    assert float(fresh["tokens.weight"].std()) == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize("task", ["classification", "tagging", "mlm"])
def test_accumulation_equals_one_large_batch(tmp_path, task):
    base, path = save_tiny("bert", tmp_path / "base"), task_file(tmp_path, task)
    edit_json(base / "config.json", hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    recipe = {"max_steps": 4, "class_weights": task != "mlm", "max_length": 16}
    large, small = (
        [
            each.loss
            for each in of_kind(
                train(base, path, task, batch_size=size, accumulation=12 // size, **recipe), StepDone
            )
        ]
        for size in (12, 3)
    )
    assert small == pytest.approx(large, rel=1e-4)


def test_class_weights_as_in_scikit_learn_and_schedules_as_in_transformers(learner, tmp_path):
    folder = save_tiny(
        "bert", tmp_path / "two", hf.AutoModelForSequenceClassification, id2label={0: "a", 1: "b"}
    )
    task, options = opened("classification", folder)
    labels = ["a"] * 9 + ["b"] * 3
    task.balance(value_of(task.encode([Example("the", label) for label in labels], options, "")))
    assert task.class_weights.tolist() == pytest.approx(
        compute_class_weight("balanced", classes=torch.tensor([0, 1]).numpy(), y=[0] * 9 + [1] * 3)
    )

    steps = of_kind(
        train(
            learner,
            task_file(tmp_path, "classification"),
            max_steps=10,
            warmup=0,
            schedule="cosine",
            learning_rate=0.01,
        ),
        StepDone,
    )
    schedule = hf.get_cosine_schedule_with_warmup(torch.optim.SGD([torch.zeros(1)], 1), 0, 10).lr_lambdas[0]
    assert [each.learning_rate for each in steps] == pytest.approx(
        [0.01 * schedule(step) for step in range(10)]
    )


def test_early_stopping(learner, colours, tmp_path):
    flipped = tmp_path / "flipped.tsv"
    flipped.write_text(
        colours.read_text().replace("the the", "@").replace("zzz zzz", "the the").replace("@", "zzz zzz")
    )
    recipe = Recipe(max_steps=100, learning_rate=5e-3, patience=2)
    trained = last(FinetuneRequest(str(learner), colours, (flipped,), recipe=recipe).run(), Trained)
    every = Run.open(trained.run).record["settings"]["validate_every"]
    assert (trained.ending, trained.steps) == ("stopped early", trained.best_step + 2 * every)


def test_a_long_context_gets_the_references_windows_and_a_wide_stride_is_refused(learner):
    task, example = (
        opened("mlm", learner)[0],
        Question("who was it?", pair="the train " * 40 + "zzz" + " a" * 30, answers=((400, 403),)),
    )
    items = value_of(Answering(task.model).encode([example], Options(32, stride=6), ""))
    expected = list(question_windows(hf.AutoTokenizer.from_pretrained(learner), example, 32, 6))
    assert [list(item.ids) for item in items] == [inputs["input_ids"] for inputs, _ in expected]
    found = {
        example.pair[item.places[item.targets[0]][0] : item.places[item.targets[1]][1]]
        for item in items
        if any(item.targets)
    }
    assert found == {"zzz"}
    with pytest.raises(ClozelabError, match="cannot overlap by 20"):
        value_of(Answering(task.model).encode([example], Options(32, stride=20), ""))


def test_every_word_of_a_long_sentence_is_tagged(tmp_path):
    folder = save_tiny("bert", tmp_path, hf.AutoModelForTokenClassification, id2label={0: "X", 1: "Y"})
    assert (
        len(last(TryRequest(str(folder), "zebra " * 100, task="tagging").run(), Tried).outcome.spans) == 100
    )


def test_one_token_is_always_masked_and_the_end_token_is_learned_though_it_pads(learner, tiny):
    task, options = opened("mlm", learner)
    (item,) = value_of(task.encode([Example("the")], options, ""))
    assert (len(item.targets), math.isfinite(task.loss([item]))) == (1, True)

    task, options = opened("causal", tiny("gpt2"))
    items = value_of(task.encode([Example("the train " * 3)] * 3, replace(options, max_length=9), ""))
    assert [target for item in items for target in item.targets].count(0) == 3
    assert len({len(item) for item in items}) > 1


@pytest.mark.parametrize(
    ("task", "family", "recipe", "message"),
    [
        ("tagging", "gpt2", {}, "needs an encoder"),
        ("causal", "gpt2", {"freeze": "body"}, "nothing to train"),
        ("regression", "bert", {"class_weights": True}, "works only with --task classification or tagging"),
        ("classification", "bert", {"freeze": "lower", "freeze_layers": 9}, "has 2 layers"),
        ("classification", "bert", {"freeze": "body", "lora_rank": 2}, "either LoRA"),
    ],
)
def test_settings_that_cannot_work(tiny, tmp_path, task, family, recipe, message):
    with pytest.raises(ClozelabError, match=message):
        train(tiny(family), task_file(tmp_path, task), task, **recipe)


def test_predictions_keep_every_row_and_make_no_formulas(learner, colours, tmp_path):
    run = str(last(train(learner, colours, max_steps=40, learning_rate=5e-3), Trained).run)
    source = tmp_path / "new.csv"
    source.write_text("id,text\n-1,=my zzz zzz\n2,\n3,my the the\n")
    assert "skipped 1 row" in notices(PredictRequest(run, source, out=tmp_path / "out.csv").run())
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row[:3] for row in csv.reader(file)]
    assert rows == [
        ["id", "text", "prediction"],
        ["-1", "'=my zzz zzz", "rare"],
        ["2", "", ""],
        ["3", "my the the", "<b>common</b>"],
    ]

    (tmp_path / "lines.txt").write_text("well, zzz zzz\nwell, the the\n")
    list(PredictRequest(run, tmp_path / "lines.txt", out=tmp_path / "out.jsonl").run())
    assert [json.loads(line)["prediction"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == [
        "rare",
        "<b>common</b>",
    ]
    with pytest.raises(ClozelabError, match="would overwrite"):
        list(PredictRequest(run, source, out=source).run())


def test_the_forecast_counts_what_the_run_then_does(learner, colours):
    colours.write_text(colours.read_text() + "the " * 70 + "\trare\nsame\trare\nSame\t<b>common</b>\n")
    request = FinetuneRequest(str(learner), colours, (colours,), recipe=Recipe(epochs=2))
    forecast = last(ForecastRequest(request).run(), Forecast)
    assert (forecast.training, forecast.conflicts, forecast.leaked, max(forecast.lengths)) == (83, 1, 83, 72)
    assert forecast.steps == last(request.run(), Trained).steps


def test_whether_a_model_may_answer_nothing_does_not_follow_from_its_name(tmp_path):
    asked, answers = [("who?", sentence) for sentence in SENTENCES[:60]], []
    for name in ("tuned-on-squad2", "mine"):
        folder = save_tiny("bert", tmp_path / name, hf.AutoModelForQuestionAnswering)
        tensors = load_file(folder / "model.safetensors", backend="pread")
        tensors["bert.embeddings.position_embeddings.weight"][0] += 2 * tensors["qa_outputs.weight"].sum(0)
        save_file(tensors, folder / "model.safetensors")
        answers.append([row["prediction"] for row in clozelab.predict(folder, asked).rows])
    assert answers[0] == answers[1]
    assert "" in answers[0]
    answerable = [{"question": "who?", "context": each, "answer": each.split()[0]} for _, each in asked]
    assert all(row["predicted"] for row in clozelab.evaluate(folder, answerable).rows)
