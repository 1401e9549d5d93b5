"""Pipes, limits and files that go missing."""

import io
import subprocess
import sys
from pathlib import Path

import pytest

from app.launch import main
from core.storage.crash_log import log_path
from tests.support.corpora import write_corpus
from tests.support.tiny_models import SAMPLE, SENTENCES

MAIN = Path(__file__).parents[3] / "main.py"


def test_a_reader_that_closes_the_pipe_ends_the_command_quietly(tiny):
    words = [sys.executable, MAIN, "tokenize", "--model", tiny("bert"), "the train " * 9000]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"Id")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_pipe_gets_utf8_whatever_the_systems_code_page(tmp_path):
    script = "import sys; sys.stdout.reconfigure(encoding='cp1252'); from app.launch import main; main()"
    words = [sys.executable, "-c", script, "inspect-data", "--task", "mlm"]
    (file := tmp_path / "texts.txt").write_bytes("東京 is far.".encode())
    assert "東京" in subprocess.check_output([*words, file], cwd=MAIN.parent).decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_dash_reads_standard_input(command, tiny, monkeypatch, encoding):
    text = "Zoë took the [MASK] home.\n" * 3 + "And the train"
    for words in (
        ("tokenize", "--model", tiny("gpt2")),
        ("fill-mask", "--model", tiny("bert")),
        ("generate", "--model", tiny("gpt2"), "--max-new-tokens", 3, "--strategy", "greedy"),
    ):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{text}\n".encode(encoding))))
        piped, given = (command(*words, last) | {"seconds": 0} for last in ("-", text))
        assert next(iter(piped)) in ("tokens", "masks", "results")
        assert json_close(piped) == json_close(given)


def json_close(value):
    """Packing may change the last digits between a model's first answer and its second."""
    if isinstance(value, dict):
        return {name: json_close(each) for name, each in value.items()}
    return (
        list(map(json_close, value))
        if isinstance(value, list)
        else round(value, 3)
        if isinstance(value, float)
        else value
    )


@pytest.mark.parametrize("name", ["predict", "finetune", "pretrain", "experiment"])
def test_a_write_that_fails_gives_its_cause_and_status_2(tiny, tmp_path, capsys, name):
    resource = pytest.importorskip("resource")
    words = {
        "predict": [
            "--task",
            "mlm",
            "--model",
            tiny("bert"),
            "--data",
            tmp_path / "a.txt",
            "--out",
            tmp_path / "out.csv",
        ],
        "finetune": [
            "--task",
            "classification",
            "--model",
            tiny("bert"),
            "--train",
            SAMPLE,
            "--max-steps",
            1,
        ],
        "pretrain": ["--objective", "bert", "--corpus", write_corpus(tmp_path / "b.txt"), "--max-steps", 1],
        "experiment": ["domain", "--save", tmp_path / "design.json"],
    }[name]
    (tmp_path / "a.txt").write_text("\n".join(SENTENCES[:90]))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300 if name == "experiment" else 4096, limits[1]))
    try:
        status = main([name, *map(str, words)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    said = capsys.readouterr().err
    assert (status, "File too large" in said, str(tmp_path) in said) == (2, True, True), said
    assert not log_path().exists()
    assert not list(tmp_path.rglob("*.partial"))
