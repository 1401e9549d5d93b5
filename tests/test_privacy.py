"""Nothing leaves the computer but the downloads that were asked for."""

import os
import subprocess
import sys

import pytest

_USE_ONNX_RUNTIME = """
import sys, clozelab

clozelab.fill_mask(sys.argv[1], "a [MASK]", precision="compact")
clozelab.export(sys.argv[1], out=sys.argv[2])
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


def test_onnx_runtime_stores_no_id_of_the_computer(new_user, tiny, tmp_path):
    (home, environment), out = new_user, tmp_path / "shipped"
    subprocess.run([sys.executable, "-c", _USE_ONNX_RUNTIME, tiny("bert"), out], env=environment, check=True)
    subprocess.run([sys.executable, out / "example.py"], env=environment, check=True)
    assert list(home.rglob("*")) == []


def test_a_download_tells_the_hub_nothing_of_the_programs_here(new_user, hub, tiny):
    hub.offer("someone/model", tiny("bert"))
    script = "import clozelab; clozelab.load('someone/model')"
    subprocess.run([sys.executable, "-c", script], env=new_user[1], check=True)
    assert all("someone/model" in path for _, path in hub.requests)
    assert hub.user_agents
    assert not [each for each in hub.user_agents if "torch" in each or "agent" in each]
