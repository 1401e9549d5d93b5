import json
import subprocess
import sys
from pathlib import Path

import pytest

from app.launch import main
from core.storage.crash_log import log_path
from tests.support.corpora import write_corpus
from tests.support.task_files import task_file

ROOT = Path(__file__).parents[3]


def test_fill_mask_downloads_its_model(command, hub, tiny):
    hub.offer("me/roberta", tiny("roberta"))
    masks = command(
        "fill-mask", "--model", "me/roberta", "--top", 3, "--candidate", "the", "A [MASK] <mask>."
    )["masks"]
    assert [len(mask["predictions"]) for mask in masks] == [3, 3]
    assert masks[0]["predictions"][0].keys() >= {"id", "token", "probability"}
    assert masks[0]["candidates"][0] == {
        "text": "the",
        "pieces": ["Ġthe"],
        "log_probability": pytest.approx(-8, abs=8),
    }


def test_pretrain_and_resume_print_the_same_keys(command, tmp_path):
    words = (
        "--corpus",
        write_corpus(tmp_path / "a.txt"),
        "--max-steps",
        2,
        "--width",
        16,
        "--vocabulary",
        400,
    )
    result = command("pretrain", "--objective", "causal", "--out", tmp_path / "run", *words)
    assert (result["run"], result["steps"]) == (str(tmp_path / "run"), 2)
    assert result["validation_loss"] == pytest.approx(result["unigram_loss"], abs=0.3)
    assert result["tokens_per_second"] > 0
    assert command("resume", result["run"]) | {"notices": []} == result | {"notices": []}
    assert command("generate", "--model", result["run"], "--max-new-tokens", 2, "The")["results"][0]["ids"]


def test_generate(command, tiny):
    words = ("generate", "--model", tiny("gpt2"), "--max-new-tokens", 4, "--min-new-tokens", 4)
    default, chosen = (
        command(*words, "A"),
        command(*words, "--strategy", "sample:top-p=0.90", "--strategy", "greedy", "A"),
    )
    assert [each["strategy"] for each in default["results"]] == [
        "greedy",
        "beam:width=4",
        "sample:top-k=40",
        "sample:top-p=0.9",
        "sample:temperature=0.7",
    ]
    assert default["results"][0].keys() >= {"text", "ids", "log_probability"}
    assert [each["ids"] for each in chosen["results"]] == [default["results"][n]["ids"] for n in (3, 0)]
    assert default["seconds"] > 0


def test_finetune_then_evaluate(command, learner, colours, tmp_path):
    task, out = ("--task", "classification"), tmp_path / "my run"
    settings = ("--epochs", 8, "--batch-size", 16, "--learning-rate", 5e-3, "--out", out)
    trained = command(
        "finetune", *task, "--model", learner, "--train", colours, "--validation", colours, *settings
    )
    assert (trained["run"], trained["steps"], trained["validation"][0]["file"]) == (
        str(out),
        40,
        str(colours),
    )
    assert trained["final_loss"] < 0.5
    assert trained["seconds"] > 0
    for model in (trained["run"], trained["checkpoint"]):
        scored = command("evaluate", *task, "--model", model, "--data", colours)
        assert (scored["examples"], scored["metrics"]) == (80, trained["validation"][0]["metrics"])


def test_tables_for_people(capsys, tiny, learner, colours, tmp_path):
    task, run = ["--task", "classification"], str(tmp_path / "run")
    assert main(["fill-mask", "--model", str(tiny("bert")), "--candidate", "\udcff soup", "a [MASK]"]) == 0
    assert main(["generate", "--model", str(tiny("t5")), "--max-new-tokens", "2", "a"]) == 0
    assert (
        main(
            [
                "finetune",
                *task,
                "--model",
                str(learner),
                "--train",
                str(colours),
                "--max-steps",
                "1",
                "--out",
                run,
            ]
        )
        == 0
    )
    assert main(["evaluate", *task, "--model", run, "--data", str(colours)]) == 0
    printed = capsys.readouterr().out
    assert all(
        part in printed
        for part in ("Mask 1", "── beam:width=4 (2 tokens", "Validation", "Verdict", "Note: ", "accuracy")
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fill-mask", "--model", "{bert}", "no mask"], "has no mask"),
        (["fill-mask", "--model", "{bert}", "  "], "is empty"),
        (["fill-mask", "--model", "{bert}", "--top", "0", "[MASK]"], "top must be"),
        (["fill-mask", "--model", "{bert}", "--candidate", " ", "a [MASK]"], "has no tokens"),
        (["fill-mask", "--model", "me/absent", "[MASK]"], "no such model"),
        (["fill-mask", "[MASK]"], "--model"),
        (["generate", "--model", "{bert}", "--seed", "-1", "a"], "seed must be"),
        (
            ["evaluate", "--task", "classification", "--model", "{bert}", "--data", "{data}"],
            "no classification head",
        ),
        (
            ["evaluate", "--task", "classification", "--model", "{bert}", "--data", "absent.csv"],
            "does not exist",
        ),
        (
            [
                "finetune",
                "--task",
                "classification",
                "--model",
                "{bert}",
                "--train",
                "{data}",
                "--epochs",
                "0",
            ],
            "epochs",
        ),
        (["finetune", "--task", "juggling", "--model", "{bert}", "--train", "{data}"], "juggling"),
    ],
)
def test_bad_input_gives_one_message(capsys, tiny, colours, words, cause):
    words = [word.format(bert=tiny("bert"), data=colours) for word in words]
    capsys.readouterr()
    assert main(words) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)


def test_a_bug_is_logged(capsys, monkeypatch):
    monkeypatch.setattr("clozelab._running.fetch_if_it_fits", lambda *_, **__: 1 / 0)
    assert main(["generate", "--model", "gpt2", "a"]) == 1
    assert str(log_path()) in capsys.readouterr().err
    assert "ZeroDivisionError" in log_path().read_text()


def test_a_command_loads_neither_qt_nor_the_reference(tiny):
    script = (
        "import sys; from app.launch import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'PySide6', 'transformers'} & sys.modules.keys()"
    )
    words = ["fill-mask", "--model", str(tiny("bert")), "a [MASK]"]
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=ROOT, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_generate_with_a_chat_template_a_stop_string_and_a_second_model(tiny, capsys):
    def generate(*words):
        assert (
            main(["generate", "--model", str(tiny("llama")), "--max-new-tokens", "6", "--json", *words, "Hi"])
            == 0
        )
        return json.loads(capsys.readouterr().out)

    plain, chat = generate("--strategy", "greedy"), generate("--strategy", "greedy", "--chat")
    assert "Add --chat" in plain["notices"][0]
    assert (chat["notices"], chat["results"][0]["ending"]) == ([], "token limit")
    assert chat["results"][0]["ids"] != plain["results"][0]["ids"]

    other = f"greedy:model={tiny('t5')}"
    whole = generate("--strategy", other)["results"][0]
    stopped = generate("--strategy", f'{other},stop="{whole["text"].split()[0]}"')["results"][0]
    assert (stopped["ids"], stopped["ending"]) == (whole["ids"][:1], "stop string")


@pytest.mark.parametrize(
    ("task", "family", "metric"),
    [("tagging", "bert", "f1"), ("seq2seq", "t5", "bleu"), ("causal", "gpt2", "perplexity")],
)
def test_inspect_train_resume_evaluate_and_predict(tiny, tmp_path, capsys, task, family, metric):
    def answer(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    path, out = task_file(tmp_path, task), tmp_path / "run"
    seen = answer("inspect-data", "--task", task, path)
    assert len(seen["preview"]) == 5
    trained = answer(
        "finetune",
        "--task",
        task,
        "--model",
        tiny(family),
        "--train",
        path,
        "--max-steps",
        2,
        "--lora-rank",
        2,
        "--out",
        out,
    )
    assert answer("resume", out) | {"notices": []} == trained | {"notices": []}
    use = "--task", task, "--model", out, "--data", path
    assert metric in answer("evaluate", *use)["metrics"]
    assert answer("predict", *use, "--out", tmp_path / "out.jsonl")["examples"] == seen["examples"]
    assert len((tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()) == seen["examples"]
