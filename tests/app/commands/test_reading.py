"""Other tools' files, through the commands."""

import json

import pytest
import sacrebleu

from app.launch import main
from tests.support.corpora import DOCUMENTS
from tests.support.layouts import annotation, choice, jsonl, studio_task
from tests.support.tiny_models import SENTENCES


def test_inspect_data_shows_every_guess_and_takes_an_option_for_each(command, tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(
        "text;remark;label\nTrès bon;seen by us all;1\nDéjà vu;not yet seen;0\nBof;;-1\n".encode("cp1252")
    )
    shown = command("inspect-data", "--task", "classification", path)
    assert [shown[key] for key in ("encoding", "separator", "unused_columns")] == [
        "cp1252",
        "semicolon",
        ["remark"],
    ]
    assert shown["columns"] == {"text": "text", "pair": "", "label": "label", "header": True}
    options = ("--encoding", "cp1251", "--separator", ";", "--skip-label", "-1")
    shown = command("inspect-data", "--task", "classification", *options, path)
    assert (shown["preview"][0]["text"], shown["labels"]) == ("Trиs bon", {"0": 1, "1": 1})


@pytest.mark.parametrize("layout", ["studio", "folders"])
def test_another_layout_trains_and_scores_as_the_tsv_does(command, learner, colours, tmp_path, layout):
    rows = [
        line.replace("<b>common</b>", "common").split("\t") for line in colours.read_text().splitlines()[1:]
    ]
    colours.write_text("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows))
    other = tmp_path / layout
    if layout == "studio":
        other.write_text(json.dumps([studio_task(text, annotation(choice(label))) for text, label in rows]))
    for number, (text, label) in enumerate(rows if layout == "folders" else ()):
        (other / label).mkdir(parents=True, exist_ok=True)
        (other / label / f"{number:03}.txt").write_text(text)
    task = ("--task", "classification")
    first, second = (
        command("finetune", *task, "--model", learner, "--train", path, "--max-steps", 4)
        for path in (colours, other)
    )
    assert second["final_loss"] == first["final_loss"]
    scores = [
        command("evaluate", *task, "--model", second["run"], "--data", path) for path in (colours, other)
    ]
    assert scores[0]["loss"] == scores[1]["loss"]
    assert (
        command("predict", *task, "--model", second["run"], "--data", other, "--out", tmp_path / "out.csv")[
            "examples"
        ]
        == 80
    )


def test_a_corpus_of_records_gives_its_texts_and_never_its_json(command, tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(jsonl(*({"id": n, "text": text} for n, text in enumerate(DOCUMENTS))))
    (tmp_path / "a.txt").write_text("\n".join(DOCUMENTS))
    words = (
        "pretrain",
        "--objective",
        "causal",
        "--max-steps",
        "1",
        "--width",
        "16",
        "--vocabulary",
        "400",
        "--corpus",
    )
    assert len({command(*words, tmp_path / name)["final_loss"] for name in ("a.jsonl", "a.txt")}) == 1
    (tmp_path / "chats").write_text(jsonl(*[{"messages": [{"role": "user", "content": "Hi"}]}] * 2))
    assert main([*words, str(tmp_path / "chats")]) == 2
    assert "holds conversations" in capsys.readouterr().err


def test_every_command_that_reads_files_takes_an_encoding(capsys):
    for name in (
        "inspect-data",
        "finetune",
        "pretrain",
        "evaluate",
        "predict",
        "experiment",
        "score",
        "agreement",
    ):
        assert main([name, "--encoding", "klingon"]) == 2
        assert "“klingon” is not an encoding" in capsys.readouterr().err


def score(command, folder, outputs, references):
    for name, text in (("out", outputs), ("ref", references)):
        (folder / name).write_bytes(text.encode())
    return command("score", "--outputs", folder / "out", "--references", folder / "ref")


def test_a_lone_cr_does_not_end_a_line(command, tmp_path):
    outputs, references = [SENTENCES[0].replace(" ", "\r", 1), SENTENCES[1][:30]], SENTENCES[:2]
    result = score(command, tmp_path, "\n".join(outputs) + "\n", "\n".join(references) + "\n")
    assert (result["items"], result["metrics"]["bleu"]) == (
        2,
        pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score),
    )


def test_a_figure_that_is_not_sacrebleus_does_not_have_its_signature(command, tmp_path):
    outputs, references = SENTENCES[:3], [SENTENCES[0], "", SENTENCES[2][:40]]
    result = score(command, tmp_path, "\n".join(outputs), "\n".join(references))
    theirs = sacrebleu.corpus_bleu(outputs, [references]).score
    assert result["metrics"]["bleu"] > theirs + 5
    assert [result["signatures"][name] for name in ("bleu", "chrf")] == [
        "Clozelab's own figure, on 2 of 3 items, those with a reference"
    ] * 2
    assert f"gives BLEU {theirs:.2f} for out" in " ".join(result["notices"])
