"""Several labels to a text, decoders that answer, conversations, and the analysis of errors."""

import json
import math

import numpy as np
import pytest
import sacrebleu
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

import clozelab
from core.data.examples import Example
from core.data.forms.chats import Conversation
from core.data.layouts.conversations import Turn
from core.evaluation.metrics.calibration import calibration_error, fit_temperature, handoff_curve
from core.evaluation.metrics.classification import label_set_scores
from core.jobs.errors import ClozelabError
from core.models.shared import shared_model
from core.storage.compute import Compute
from core.storage.runs import Run
from core.tasks.registry import TASKS
from core.tasks.task import Options, trained_task
from tests.support.jobs import value_of
from tests.support.task_files import task_file
from tests.support.tiny_models import SENTENCES

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(
            content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        )
        return tmp_path / name

    return write


def opened(model, task):
    return trained_task(value_of(shared_model(str(model), Compute("cpu"))), TASKS[task])[0]


TEXTS = ("It is late and dear", "It is late again", "All is well here", "It is far too dear")
WANTED = [["delay", "price"], ["delay"], [], ["price"]]


@pytest.mark.parametrize(
    "content",
    [
        *(
            "text\tlabels\n"
            + "\n".join(f"{a}\t{joiner.join(b[::-1])}" for a, b in zip(TEXTS, WANTED, strict=True))
            for joiner in ("|", ", ", ";", " ", "#")
        ),
        "text\tlabels\n" + "\n".join(f"{a}\t{b}" for a, b in zip(TEXTS, WANTED, strict=True)),
        "id,text,price,delay\n"
        + "\n".join(
            f"a{len(a)},{a},{int('price' in b)},{'delay' in b}" for a, b in zip(TEXTS, WANTED, strict=True)
        ),
        [{"text": a} | ({"intents": b} if b else {}) for a, b in zip(TEXTS, WANTED, strict=True)],
        [{"text": a, "marks": b} for a, b in zip(TEXTS, WANTED, strict=True)],
    ],
)
def test_every_way_to_write_several_labels_gives_the_same(file, content):
    found = clozelab.inspect_data(file("labels.txt", content), task="multilabel")
    assert [(row["text"], row["labels"]) for row in found.rows] == list(zip(TEXTS, WANTED, strict=True))
    assert found.labels == {"delay": 2, "price": 2}
    assert any("1 text with no label" in each for each in found.notices)


SETS = st.sets(st.sampled_from("abcd"))


@given(st.lists(st.tuples(SETS, SETS), min_size=1, max_size=12))
def test_the_metrics_are_scikit_learns(pairs):
    truth, predicted = zip(*pairs, ({"a"}, {"b"}), strict=True)
    rows = list(map(MultiLabelBinarizer().fit(truth + predicted).transform, (truth, predicted)))
    expected = [sk.f1_score(*rows, average=way, zero_division=0) for way in ("micro", "macro")]
    assert list(label_set_scores(truth, predicted).values()) == pytest.approx(
        [*expected, sk.accuracy_score(*rows)]
    )


def test_a_multilabel_model_learns_and_transformers_gives_its_loss_and_labels(learner, tmp_path):
    path = task_file(tmp_path, "multilabel")
    run = clozelab.finetune(
        learner, task="multilabel", train=path, validation=path, max_steps=200, learning_rate=2e-3
    )
    found = clozelab.evaluate(run.checkpoint, path)
    assert found.metrics["micro_f1"] > 0.9
    assert [each.label for each in found.classes] == ["common", "rare"]
    reference = hf.AutoModelForSequenceClassification.from_pretrained(run.checkpoint)
    tokenizer = hf.AutoTokenizer.from_pretrained(run.checkpoint)
    wanted = torch.tensor(
        [[float(name in row["expected"]) for name in ("common", "rare")] for row in found.rows]
    )
    with torch.no_grad():
        theirs = reference(
            **tokenizer([row["text"] for row in found.rows], padding=True, return_tensors="pt"), labels=wanted
        )
    assert found.loss == pytest.approx(float(theirs.loss), rel=1e-3)
    given = (theirs.logits.sigmoid() >= reference.config.label_threshold).tolist()
    assert given == [[name in row["predicted"] for name in ("common", "rare")] for row in found.rows]


def test_a_model_of_one_class_is_not_taken_for_multilabel(learner, colours, tmp_path):
    run = clozelab.finetune(learner, task="classification", train=colours, max_steps=1)
    with pytest.raises(ClozelabError, match="gives each text one class"):
        clozelab.evaluate(run.checkpoint, task_file(tmp_path, "multilabel"), task="multilabel")


@torch.no_grad()
def test_a_decoders_prompt_carries_no_loss(tiny):
    task, tokenizer = opened(tiny("gpt2"), "seq2seq"), hf.AutoTokenizer.from_pretrained(tiny("gpt2"))
    pairs = [("the train is late", "sorry"), ("a", "it is here now")]
    items = value_of(task.encode([Example(*each) for each in pairs], Options(30, True), ""))
    reference, total, count = hf.AutoModelForCausalLM.from_pretrained(tiny("gpt2")), 0, 0
    for source, target in pairs:
        prompt = tokenizer(source).input_ids + tokenizer("\n=>\n").input_ids
        answer = [*tokenizer(target).input_ids, reference.config.eos_token_id]
        labels = torch.tensor([[-100] * len(prompt) + answer])
        total += float(reference(torch.tensor([prompt + answer]), labels=labels).loss) * len(answer)
        count += len(answer)
    assert float(task.loss(items)) == pytest.approx(total / count, rel=1e-4)


def test_a_tuned_decoder_stops_and_is_given_its_format_wherever_it_writes(tiny, tmp_path):
    path = task_file(tmp_path, "seq2seq")
    run = clozelab.finetune(
        tiny("gpt2"), task="seq2seq", train=path, prefix="say:", max_steps=80, learning_rate=5e-3
    )
    texts = ["The train zzz zzz", "The train the the", "The train zzz zzz"]
    answers = [row["prediction"] for row in clozelab.predict(run.checkpoint, texts).rows]
    assert {*answers} <= {"the", "train"}
    written = clozelab.generate(run.checkpoint, texts[0], strategies=["greedy"])
    assert (written.results[0].text, written.results[0].ending) == (answers[0], "end token")
    assert r"'say: PROMPT\n=>\n'" in written.notices[0]


def test_references_of_one_source_are_scored_together(tiny, file):
    sources, references = SENTENCES[:3], [SENTENCES[3:6], SENTENCES[6:7], SENTENCES[7:9]]
    rows = [
        {"source": a[:20], "target": each} for a, own in zip(sources, references, strict=True) for each in own
    ]
    path = file("pairs.jsonl", rows[::2] + rows[1::2])
    found = clozelab.evaluate(tiny("t5"), path, task="seq2seq")
    by_source = {a[:20].strip(): own for a, own in zip(sources, references, strict=True)}
    streams = [[(by_source[row["text"]] + [None] * 2)[number] for row in found.rows] for number in range(3)]
    outputs = [row["predicted"] for row in found.rows]
    assert (found.examples, len(outputs)) == (6, 3)
    assert found.metrics["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, streams).score)
    assert found.metrics["chrf"] > 0
    assert clozelab.inspect_data(path, task="seq2seq").duplicates == 0


def test_an_answer_is_right_however_its_target_is_spaced(tiny):
    task, examples = opened(tiny("gpt2"), "seq2seq"), [Example("a", "intent: card\npriority:  high")]
    items = value_of(task.encode(examples, Options(60), ""))
    (written,) = task.predict(items)
    written = written._replace(answer=written.answer._replace(text=examples[0].label))
    scores = value_of(task.judge(examples, items, [written]))
    assert (scores.metrics["exact_match"], scores.outcomes[0].predicted) == (1, examples[0].label)


@torch.no_grad()
def test_only_the_assistants_turns_carry_loss(tiny):
    task = opened(tiny("llama"), "chat")
    earlier = Turn("system", "Be so."), Turn("user", "the train"), Turn("assistant", "is late")
    talk = Conversation("and", "it left", earlier=earlier)
    (item,) = value_of(task.encode([talk], Options(99, True), ""))
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny("llama"))
    assert tokenizer.decode(item.targets) == " is late<|endoftext|> it left<|endoftext|>"
    assert tokenizer.decode(item.ids) == tokenizer.apply_chat_template(
        [*map(Turn._asdict, talk.turns)], tokenize=False
    ).rstrip("\n")
    labels = torch.full((1, len(item.ids)), -100)
    labels[0, [place + 1 for place in item.places]] = torch.tensor(item.targets)
    expected = hf.AutoModelForCausalLM.from_pretrained(tiny("llama"))(
        torch.tensor([item.ids]), labels=labels
    ).loss
    assert float(task.loss([item])) == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.real_models
def test_smollm2s_own_template_is_used(real):
    task = opened(real("SmolLM2-135M-Instruct"), "chat")
    talk = Conversation("And 3?", "Four.", earlier=(Turn("user", "After 1?"), Turn("assistant", "Two.")))
    (item,) = value_of(task.encode([talk], Options(200, True), ""))
    tokenizer = hf.AutoTokenizer.from_pretrained(real("SmolLM2-135M-Instruct"))
    assert item.ids == tokenizer.apply_chat_template([*map(Turn._asdict, talk.turns)])["input_ids"][:-1]
    assert tokenizer.decode(item.targets) == "Two.<|im_end|>Four.<|im_end|>"


def test_conversations_are_read_under_their_usual_names_and_odd_ones_are_named(file, tiny):
    turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
    odd = [turns[:1], [*turns, {"from": "tool", "value": "3"}]]
    path = file("talks.jsonl", [{"system": "Be so.", "conversations": each} for each in [turns] * 3 + odd])
    found = clozelab.inspect_data(path, task="chat")
    assert found.rows == [{"turns": 3, "text": "Hi", "label": "Hello"}] * 3
    assert "line 4" in " ".join(found.notices)
    assert "“tool”" in " ".join(found.notices)
    assert len(clozelab.predict(tiny("llama"), path, task="chat").rows[3]["prediction"]) > 0
    with pytest.raises(ClozelabError, match="has no chat template"):
        clozelab.finetune(tiny("gpt2"), task="chat", train=path)
    plain = clozelab.inspect_data(file("qa.csv", "prompt,response\nHi there,Hello\n"), task="chat")
    assert plain.rows == [{"turns": 2, "text": "Hi there", "label": "Hello"}]


def test_calibration_on_paper():
    assert calibration_error([0.95, 0.95, 0.55, 0.55], [True, False, True, True]) == pytest.approx(0.45)
    curve = handoff_curve([0.9, 0.2, 0.6, 0.6], [True, False, True, False])
    assert curve == [(0, 0.2, 0.5), (0.25, 0.6, 2 / 3), (0.75, 0.9, 1)]
    generator = np.random.default_rng(0)
    scores = 2 * generator.normal(size=(4000, 5))
    drawn = (scores + generator.gumbel(size=scores.shape)).argmax(1)
    assert fit_temperature(3 * scores, drawn) == pytest.approx(3, rel=0.05)


@pytest.fixture
def topics(learner):
    from resources import resource_path

    path = resource_path("samples/topics.tsv")
    return path, clozelab.finetune(
        learner, task="classification", train=path, validation_share=0.4, max_steps=40, learning_rate=3e-3
    )


def test_errors_are_scikit_learns_and_confidence_is_that_of_the_saved_model(topics):
    path, run = topics
    found = clozelab.evaluate(run.checkpoint, path)
    truth, predicted = ([row[side] for row in found.rows] for side in ("expected", "predicted"))
    expected = sk.precision_recall_fscore_support(truth, predicted, zero_division=0)
    ours = [(each.precision, each.recall, each.f1, each.examples) for each in found.classes]
    np.testing.assert_allclose(ours, np.transpose(expected))
    assert found.confusion_matrix["counts"] == sk.confusion_matrix(truth, predicted).tolist()
    assert sum(each.count for each in found.confused) == len(found.mistakes) > 0
    assert found.handoff[0]["accuracy"] == pytest.approx(found.metrics["accuracy"])
    assert json.loads((run.checkpoint / "config.json").read_text())["calibrated_with_temperature"] != 1
    text = "goal " * 1600
    theirs = hf.pipeline("text-classification", str(run.checkpoint))(text, truncation=True, top_k=2)
    (row,) = clozelab.predict(run.checkpoint, [text], top=2).rows
    assert [row["label_1"], row["label_2"]] == [each["label"] for each in theirs]
    assert row["confidence"] == pytest.approx(theirs[0]["score"], abs=1e-5)


def test_a_run_below_a_baseline_says_so_and_records_what_it_really_used(topics):
    _, run = topics
    assert run.validation[0].metrics["accuracy"] < run.baselines["accuracy"]["bag of words"]
    assert "ends below a cheap baseline" in run.notices[-1]
    settings = Run.open(run.run).record["settings"]
    assert (settings["epochs"], settings["held_out_share"]) == (pytest.approx(40 / 14, abs=1e-3), 0.4)


def test_predictions_keep_every_cell_or_say_why_not(learner, colours, file, tmp_path):
    model = clozelab.finetune(learner, task="classification", train=colours, max_steps=1).checkpoint
    records = [
        {"id": "-abc", "n": 1, "seen": True, "tags": ["a"], "text": "the the "},
        {"id": "@u1", "n": None, "seen": False, "tags": [], "text": ""},
    ]
    path = file("new.jsonl", records)
    assert "before 2 cells" in clozelab.predict(model, path, out=tmp_path / "a.csv").notices[-1]
    clozelab.predict(model, path, out=tmp_path / "b.csv", formula_guard=False)
    assert "\n-abc," in (tmp_path / "b.csv").read_text()
    for name in ("c.jsonl", "c.parquet"):
        clozelab.predict(model, path, out=tmp_path / name)
    lines = list(map(json.loads, (tmp_path / "c.jsonl").read_text().splitlines()))
    assert lines == parquet.read_table(tmp_path / "c.parquet").to_pylist()
    assert [{name: each[name] for name in records[0]} for each in lines] == records
    assert (math.isfinite(lines[0]["confidence"]), lines[1]["confidence"]) == (True, None)


def test_many_labels_get_more_and_larger_steps_but_a_released_run_keeps_its_own(learner, file):
    from core.jobs.events import Control
    from core.training.events import RunStarted
    from core.training.requests import FinetuneRequest, ResumeRequest

    path = file("many.jsonl", [{"text": f"{n} {k}", "label": f"c{k}"} for k in range(40) for n in range(6)])
    plans = []
    explicit = ("fits_recipe", "calibrates", "compares")
    for is_on in (False, True):
        events = FinetuneRequest(str(learner), path, **dict.fromkeys(explicit, is_on)).run(
            Control(pause=True)
        )
        started = next(each for each in list(events) if isinstance(each, RunStarted))
        run = Run.open(started.folder)
        as_released = {key: value for key, value in run.record["request"].items() if key not in explicit}
        run.update(request=as_released | ({"defaults": 2} if is_on else {}))
        again = list(ResumeRequest(run.folder).run(Control(pause=True)))
        assert next(each for each in again if isinstance(each, RunStarted)).plan == started.plan
        plans.append((started.plan.steps, started.plan.learning_rate, started.plan.head_factor))
    assert plans == [(208, 3e-4, 1), (260, 6.7e-4, 4.5)]
