import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import clozelab

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="it would change this computer's own programs"
)
ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("system", ["Linux", "Darwin"])
def test_a_launcher_starts_clozelab_and_can_be_removed(tmp_path, monkeypatch, system):
    monkeypatch.setattr("platform.system", lambda: system)
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    path = clozelab.launcher().file
    if system == "Linux":
        entry = dict(line.split("=", 1) for line in path.read_text().splitlines()[1:])
        command, icon = shlex.split(entry["Exec"]), Path(entry["Icon"])
    else:
        about = plistlib.loads((path / "Contents/Info.plist").read_bytes())
        assert about["LSArchitecturePriority"] == ["arm64"]
        command = [
            "sh",
            "-c",
            f"{shlex.quote(str(path / 'Contents/MacOS' / about['CFBundleExecutable']))} --version",
        ]
        icon = path / "Contents/Resources" / about["CFBundleIconFile"]
    assert icon.is_file()
    assert subprocess.check_output([*command, "--version"], text=True, timeout=60).startswith("clozelab ")
    assert tmp_path in path.parents
    clozelab.launcher(remove=True)
    assert not path.exists()
