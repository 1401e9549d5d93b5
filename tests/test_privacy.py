"""Nothing leaves the computer but the downloads that were asked for."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.every_command import ABOUT_COMPUTERS, every_command
from tests.support.public_interface import command_flags

ROOT = Path(__file__).parents[1]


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


@pytest.mark.parametrize("traced", [False, pytest.param(True, marks=pytest.mark.acceptance)])
def test_no_command_opens_a_connection_or_writes_outside_its_folders(new_user, hub, tiny, tmp_path, traced):
    """Python's audit hooks miss compiled code. The empty folders show its files, and strace the rest."""
    (home, environment), work, temporary = new_user, tmp_path / "work", tmp_path / "temporary"
    commands = every_command(work, hub, tiny)
    hub.requests.clear()
    temporary.mkdir()
    others = {name.replace("_", "-") for name in ABOUT_COMPUTERS}
    assert {words[0] for words in commands} == command_flags().keys() - others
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
    assert {path.name for path in work.iterdir()} == given | named | {"saved.json"}
    assert list(home.iterdir()) == []
    assert not any(map(Path.is_file, temporary.rglob("*")))  # torch leaves an empty folder


def test_a_download_tells_the_hub_nothing_of_the_programs_here(new_user, hub, tiny):
    hub.offer("someone/model", tiny("bert"))
    script = "import clozelab; clozelab.load('someone/model')"
    subprocess.run([sys.executable, "-c", script], env=new_user[1], check=True)
    assert all("someone/model" in path for _, path in hub.requests)
    assert hub.user_agents
    assert not [each for each in hub.user_agents if "torch" in each or "agent" in each]
