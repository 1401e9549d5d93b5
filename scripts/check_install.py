"""Installs Clozelab into a new environment, and opens its window from another folder.

By default only the wheel is installed, and it borrows this environment's dependencies. With `--whole`,
the wheel and `git+file://` are installed with everything that they need.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_OPEN_THE_WINDOW = """
import sys
import app, resources
from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.pages import TITLES
from app.shell.window import MainWindow

application, engine = create_application(), Engine()
window = MainWindow(engine)
window.show()
assert all(module.__file__.startswith(sys.prefix) for module in (app, resources)), app.__file__
assert not application.windowIcon().pixmap(32, 32).isNull()
assert "down.svg" in application.styleSheet() and resources.resource_path("down.svg").is_file()
assert len(window.guide.lessons) == int(sys.argv[1])
for title in TITLES:
    window.open_page(title)
    application.processEvents()
window.guide.begin(window.guide.lessons[0])
assert window.guide.isVisible()
window.close()
assert engine.shut_down(60)
"""


def _check(source: str, folder: Path, *, whole: bool) -> None:
    venv.create(folder)
    programs = folder / ("Scripts" if sys.platform == "win32" else "bin")
    needs = ["--constraint", str(_ROOT / "constraints.txt")] if whole else ["--no-deps"]
    pip = [sys.executable, "-m", "pip", "--python", str(programs / "python"), "install", "--quiet"]
    subprocess.run([*pip, *needs, source], check=True)
    if not whole:
        packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    environment = (
        {"QT_QPA_PLATFORM": "offscreen"}
        | dict(os.environ)
        | {"CLOZELAB_HOME": str(folder / "home"), "PYTHONPATH": ""}
    )
    lessons = len(list((_ROOT / "resources/lessons").glob("*.json")))
    for command in (
        [programs / "clozelab", "--version"],
        [programs / "python", "-c", _OPEN_THE_WINDOW, lessons],
    ):
        subprocess.run(list(map(str, command)), cwd=folder.parent, env=environment, check=True)
    print(f"{source} installs, and opens its window.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whole", action="store_true")
    whole = parser.parse_args().whole
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        # From a copy, since a build leaves files behind that a later one would pack again.
        shutil.copytree(
            _ROOT,
            scratch / "source",
            ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"),
        )
        build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", name]
        subprocess.run([*build, str(scratch / "source")], check=True)
        (wheel,) = scratch.glob("*.whl")
        _check(str(wheel), scratch / "from-wheel", whole=whole)
        if whole:
            _check(f"git+{_ROOT.as_uri()}", scratch / "from-git", whole=True)


if __name__ == "__main__":
    main()
