import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import clozelab
from app.commands.parser import _build_parser, run_command
from core.operations import OPERATIONS
from core.remote.entry import disconnect_all
from resources import resource_path
from tests.support.torchrun import under_torchrun

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks_in(text, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def commands_in(text):
    blocks = blocks_in(text, "sh")
    return [line for block in blocks for line in re.findall(r"(?m)(?:^|-m )clozelab (.+)", block)]


def manuals_commands():
    return {
        path.name: lines
        for path in sorted((ROOT / "docs").glob("*.md"))
        if (lines := commands_in(page(path.name)))
    }


def test_every_command_has_an_example_that_is_accepted_with_all_its_flags():
    parser, lines = _build_parser(), [line for own in manuals_commands().values() for line in own]
    for line in lines:
        parser.parse_args(shlex.split(line))
    assert {line.split()[0].replace("-", "_") for line in lines} == set(OPERATIONS)


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """What the manual's examples name. They are model-written and model-labelled."""
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    words = {"good": ("fine", "warm", "clever"), "bad": ("dull", "weak", "silly")}
    rows = [
        (f"A {word} film from {year}.", label)
        for year in range(1980, 2005)
        for label in words
        for word in words[label]
    ]
    ratings = [
        (at, text, rater, 1 + (at + len(rater)) % 5)
        for at, (text, _) in enumerate(rows[:20])
        for rater in ("Ann", "Bo")
    ]
    for name, table in {
        "reviews.csv": [("text", "label"), *rows[:120]],
        "test.csv": [("text", "label"), *rows[120:]],
        "ratings.csv": [("input", "output", "rater", "fluency"), *ratings],
    }.items():
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
    texts = [text for text, _ in rows]
    for name, lines in {
        "unlabelled.txt": [text.replace("film", "play") for text in texts],
        "book.txt": texts * 10,
        "greedy.txt": texts[:20],
        "beam.txt": texts[1:21],
        "references.txt": texts[2:22],
        "prompts.txt": [text[:-6] for text in texts[:4]],
    }.items():
        Path(name).write_text("\n".join(lines), encoding="utf-8")
    for name in ("messages.csv", "pairs.txt"):
        shutil.copyfile(resource_path("samples") / name, name)
    data = {"title": "reviews", "task": "classification", "train": [str(folder / "reviews.csv")]}
    design = {"kind": "worth", "models": ["BERT-tiny"], "datasets": [data], "amounts": [16], "seeds": 1}
    Path("my-experiment.json").write_text(json.dumps({"format": 1, "experiment": design}))


@pytest.mark.acceptance
@pytest.mark.real_models
def test_every_command_in_the_manual_runs(users_files, real, start_host, tmp_path, monkeypatch, capsys):
    from huggingface_hub.constants import HF_HUB_CACHE

    from tests.support.slurm_cluster import DAEMONS, PROGRAMS, Cluster

    if not all(DAEMONS) or os.geteuid():
        pytest.skip("it needs root, and Slurm (slurmctld, slurmd and slurm-client)")
    real("all-MiniLM-L6-v2")  # the server shares this computer's cache, and has no Hub
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "programs"))  # for the launcher
    by_page = manuals_commands()
    (shared,) = by_page.pop("devices.md")
    lines = [line for own in by_page.values() for line in own]
    lines.sort(key=lambda line: "--out my-" not in line)  # the others use those two runs
    start_host({"HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"})
    for line in lines:
        if "--partition" not in line:
            assert run_command(shlex.split(line)) == 0, (line, capsys.readouterr().err)
    subprocess.run([sys.executable, "shipped/example.py"], check=True)

    done = under_torchrun("-m", "clozelab", *shlex.split(shared))
    assert done.returncode == 0, done.stderr

    disconnect_all()
    cluster = Cluster()
    try:
        start_host(cluster.environment, programs=PROGRAMS)
        (on_slurm,) = (line for line in lines if "--partition" in line)
        assert run_command(shlex.split(on_slurm)) == 0, capsys.readouterr().err
    finally:
        disconnect_all()
        cluster.stop()


def test_the_architectures_examples_run(tiny):
    from core.decoding.generate import generate
    from core.decoding.strategies import Prompt, Strategy
    from core.models.checkpoints import Checkpoint
    from core.nn.hooks import Edit, Site
    from tests.support import toy_operation

    hooking, adding = blocks_in(page("architecture.md"), "python")
    names = {"generate": generate, "Prompt": Prompt, "Strategy": Strategy, "Edit": Edit, "Site": Site}
    exec(
        hooking,
        names := names
        | {"torch": torch, "model": Checkpoint(tiny("gpt2"), "tiny").load(torch.device("cpu"))},
    )
    intact, silenced = [each for each in names["job"] if hasattr(each, "seconds")][-1].columns
    assert intact.log_probabilities != silenced.log_probabilities
    exec(adding, names := dict(vars(toy_operation)))
    assert list(names["FertilityRequest"](str(tiny("bert")), "a b c").run())[-1].words == 3


@pytest.mark.real_models
def test_the_readmes_examples_run(real, capsys):
    for name in ("bert-base-uncased", "gpt2"):
        real(name)
    assert [run_command(shlex.split(line)) for line in commands_in(README)] == [0, 0]
    assert "paris" in capsys.readouterr().out
    (example,) = blocks_in(README, "python")
    exec(example, {})


@pytest.mark.real_models
def test_bert_does_what_the_tour_says(real):
    bert = clozelab.load(real("bert-base-uncased"))
    for country, capital in (("France", "paris"), ("Italy", "rome")):
        filled = clozelab.fill_mask(bert, f"The capital of {country} is [MASK].")
        assert filled.masks[0].predictions[0].token == capital
    looked = clozelab.attention(bert, "The cat ignored the ball because it was tired.")
    assert looked.tokens[looked.weights[9 - 1, 11 - 1, looked.tokens.index("it")].argmax()] == "cat"
