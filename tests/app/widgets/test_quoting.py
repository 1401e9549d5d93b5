"""A copied command gives the program the user's text, in the real PowerShell."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from app.widgets.export.quoting import for_windows

INERT = [
    "plain",
    "a|b",
    "R&D",
    "a,b",
    "it's (so); <b>",
    "東京 é",
    "--top=-1.5",
    r"C:\my data\a.csv",
    "@x",
    "#1",
]
OTHERS = [
    "$5",
    "$(echo ran)",
    "`n",
    'say "hi there" now',
    '"',
    "“it’s”",
    "100%",
    "two\nlines",
    "a b\\",
    'x\\"y',
    "",
]


def test_ordinary_text_is_quoted_so_that_cmd_reads_it_too():
    assert for_windows(["clozelab", "--model", "gpt2", "a|b & c"]) == 'clozelab --model gpt2 "a|b & c"'


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_hands_over_each_word_as_it_was(tmp_path):
    (tmp_path / "show.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    lines = [for_windows(["python", "show.py", *words]) for words in (INERT, INERT + OTHERS)]
    (tmp_path / "run.ps1").write_text("\n".join(lines), encoding="utf-8-sig")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # noqa: PTH120
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "PATH": path}
    printed = subprocess.check_output(["pwsh", "-NoProfile", "run.ps1"], cwd=tmp_path, env=os.environ | quiet)
    assert list(map(json.loads, printed.splitlines())) == [INERT, INERT + OTHERS]
