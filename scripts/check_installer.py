"""Runs the README's line in an empty home folder, from a wheel and from a git URL, and then undoes it.

It also resolves the dependencies for each system. Set CLOZELAB_TORCH to a torch wheel to spare its download.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import constants

from scripts.check_install import ROOT, build_wheel, expect
from scripts.wheel_layout import as_installed

_SYSTEMS = ("x86_64-manylinux_2_34", "x86_64-pc-windows-msvc", "aarch64-apple-darwin")
_FILL_A_MASK = """
from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from app.widgets.plots.probability_bars import ProbabilityBars
from core.models.sources.locating import fetch_model
from PySide6.QtCore import QTimer

list(fetch_model("distilbert-base-uncased"))
application, engine = create_application(), Engine()
window = MainWindow(engine)
window.show()
state = {"model": "distilbert-base-uncased", "text": "Thank you very [MASK].", "hidden": []}
window.pages.open_with("masking", state)
view = window.pages.current.predictions
found = lambda: [bar.label for each in view.findChildren(ProbabilityBars) for bar in each.bars]
view.answered.connect(lambda: found() and application.exit())
QTimer.singleShot(120_000, application.quit)
application.exec()
print(*found()[:1])
window.close()
engine.shut_down(60)
"""


def _install(source: str, home: Path, environment: dict[str, str]) -> None:
    home.mkdir()
    environment = environment | {"HOME": str(home), "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    script, began = ["sh", str(ROOT / "install.sh")], time.monotonic()
    subprocess.run([*script, source], env=environment, cwd=home, check=True)
    seconds, tool = time.monotonic() - began, home / ".local/share/uv/tools/clozelab"
    size = sum(path.lstat().st_size for path in tool.rglob("*"))
    print(f"{source}: {seconds:.0f} s, {size / 1e9:.2f} GB")
    unwanted = [
        path.name for name in ("pytest", "transformers", "nvidia*") for path in tool.glob(f"lib/*/*/{name}")
    ]
    expect("Test tools or CUDA", unwanted, [])
    entry = home / ".local/share/applications/clozelab.desktop"
    launcher = dict(line.split("=", 1) for line in entry.read_text().splitlines()[1:])
    expect("The launcher's icon is there", Path(launcher["Icon"]).is_file(), True)
    python, *words = shlex.split(launcher["Exec"])
    version = subprocess.check_output([python, *words, "--version"], env=environment, cwd=home, text=True)
    expect("The launcher starts", version.split()[0], "clozelab")
    filled = subprocess.check_output(
        [python, "-c", as_installed(_FILL_A_MASK)], env=environment, cwd=home, text=True
    )
    expect("The window fills a mask", filled.strip(), "much")
    subprocess.run([*script, "--remove"], env=environment, cwd=home, check=True)
    expect(
        "Left behind",
        [each for each in (tool, entry, home / ".local/bin/clozelab") if os.path.lexists(each)],
        [],
    )


def main() -> None:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("XDG_", "PYTHON", "VIRTUAL_ENV", "ZDOTDIR"))  # uv edits the shell's profile
    }
    environment |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),  # for uv
        "QT_QPA_PLATFORM": "offscreen",
        "MACOSX_DEPLOYMENT_TARGET": "14.0",
    }
    for system in _SYSTEMS:
        words = ["uv", "pip", "compile", "--quiet", "--python-version", "3.11", "--python-platform", system]
        words += ["--only-binary", ":all:", str(ROOT / "pyproject.toml")]
        expect(
            f"Wheels for {system}",
            "torch==" in subprocess.check_output(words, env=environment, text=True),
            True,
        )
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        _install(str(build_wheel(scratch)), scratch / "one home", environment)
        _install(f"git+{ROOT.as_uri()}", scratch / "another", environment)


if __name__ == "__main__":
    main()
