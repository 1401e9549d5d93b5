"""Nothing leaves the computer but the downloads that were asked for."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core.models.sources.locating import fetch_model
from tests.support.corpora import write_corpus
from tests.support.public_interface import command_flags
from tests.support.tiny_models import SENTENCES

ROOT = Path(__file__).parents[1]
_COMMANDS = """
fill-mask --model me/bert a[MASK]
fill-mask --model me/bert --precision compact a[MASK]
explain --model me/bert a[MASK]
lens --model me/bert a[MASK]
tokenize --model me/bert train
inspect-model --model me/bert
generate --model me/gpt2 --max-new-tokens 2 the
next-token --model me/gpt2 the
patch --model me/gpt2 --clean a --corrupt b --answer the --foil a
probe --model me/bert --out scores.csv pairs.tsv
rank-heads --model me/gpt2 --heads 1 pairs.tsv
sweep --model me/gpt2 --perplexity-model me/gpt2 --max-new-tokens 2 --value 0.5 --value 1 lines.txt
inspect-data --task classification colours.tsv
audit --task classification --model me/bert --map colours.tsv
correct --task classification --label 1=rare --out corrected.tsv colours.tsv
baselines --task classification --model me/bert --train colours.tsv
finetune --task classification --model me/bert --train colours.tsv --max-steps 1 --out run
resume run
evaluate --task classification --model run --data colours.tsv
predict --task classification --model run --data colours.tsv --out predicted.parquet
export --model run --out shipped
pretrain --objective bert --corpus corpus.txt --max-steps 1 --width 16 --vocabulary 500 --out pretrained
probe-snapshots --model pretrained pairs.tsv
experiment design.json
score --outputs lines.txt --references lines.txt --bertscore-model me/bert --perplexity-model me/gpt2
agreement --ratings ratings.tsv --criterion mark
check-precision --model me/gpt2
doctor --device cpu
pack --lesson lesson.json --out pack
install-pack pack
"""


@pytest.fixture
def new_user(tmp_path):
    """An environment with an empty home folder, and with nothing switched off by the tests."""
    home = tmp_path / "user"
    home.mkdir()
    # ONNX Runtime keeps quiet by itself where CI is set.
    dropped = ("TELEMETRY", "XDG_", "DO_NOT_TRACK", "GITHUB_ACTIONS", "HF_HUB_OFFLINE")
    kept = {name: value for name, value in os.environ.items() if not any(each in name for each in dropped)}
    kept.pop("CI", None)
    return home, kept | dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "APPDATA"), str(home))


def _inputs(folder, colours):
    dataset = {"title": "colours", "task": "classification", "train": [str(shutil.copy(colours, folder))]}
    design = {
        "kind": "worth",
        "models": ["me/bert"],
        "datasets": [dataset],
        "amounts": [8],
        "seeds": 2,
        "epochs": 1,
    }
    lesson = {"title": "Mine", "steps": [{"page": "masking", "ask": "Well?"}], "models": ["me/bert"]}
    texts = [" ".join(each.split()[:5]) for each in SENTENCES[:6]]
    ratings = (
        f"{n}\t{text}\t{rater}\t{(n + len(rater)) % 5 + 1}"
        for n, text in enumerate(texts)
        for rater in ("Ann", "Bo")
    )
    for name, lines in {
        "lines.txt": texts,
        "pairs.tsv": ["good\tbad", *(f"{text}\t{text} the" for text in texts)],
        "ratings.tsv": ["input\toutput\trater\tmark", *ratings],
        "design.json": [json.dumps({"format": 1, "experiment": design})],
        "lesson.json": [json.dumps({"format": 2} | lesson)],
    }.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    write_corpus(folder / "corpus.txt")


@pytest.mark.parametrize("traced", [False, pytest.param(True, marks=pytest.mark.acceptance)])
def test_no_command_opens_a_connection_or_writes_outside_its_folders(
    new_user, hub, tiny, colours, tmp_path, traced
):
    """Python's audit hooks miss compiled code. The empty folders show its files, and strace the rest."""
    (home, environment), work, temporary = new_user, tmp_path / "work", tmp_path / "temporary"
    for family in ("bert", "gpt2"):
        hub.offer(f"me/{family}", tiny(family))
        list(fetch_model(f"me/{family}"))
    hub.requests.clear()
    work.mkdir()
    temporary.mkdir()
    _inputs(work, colours)
    commands = [line.split() for line in _COMMANDS.strip().splitlines()]
    assert {words[0] for words in commands} == command_flags().keys() - {"launcher"}  # it has its own test
    (work / "commands.json").write_text(json.dumps(commands))
    given = {path.name for path in work.iterdir()}

    environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)) | {"PYTHONPATH": str(ROOT)}
    tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg", "-o", tmp_path / "trace"]
    words = [*tracer * traced, sys.executable, "-m", "tests.support.watched_commands", "commands.json"]
    connections, changed = json.loads(subprocess.check_output(words, cwd=work, env=environment))
    subprocess.run([sys.executable, work / "shipped/example.py"], env=environment, check=True)

    assert connections == hub.requests == []
    assert not traced or "AF_INET" not in (tmp_path / "trace").read_text()
    own = (work, temporary, Path(environment["CLOZELAB_HOME"]))
    assert [path for path in changed if not any(map(Path(path).is_relative_to, own))] == []
    assert any(Path(path).name == "metrics.jsonl" for path in changed)
    named = {words[words.index("--out") + 1] for words in commands if "--out" in words}
    assert {path.name for path in work.iterdir()} == given | named
    assert list(home.iterdir()) == []
    assert not any(map(Path.is_file, temporary.rglob("*")))  # torch leaves an empty folder


def test_a_download_tells_the_hub_nothing_of_the_programs_here(new_user, hub, tiny):
    hub.offer("someone/model", tiny("bert"))
    script = "import clozelab; clozelab.load('someone/model')"
    subprocess.run([sys.executable, "-c", script], env=new_user[1], check=True)
    assert all("someone/model" in path for _, path in hub.requests)
    assert hub.user_agents
    assert not [each for each in hub.user_agents if "torch" in each or "agent" in each]
