"""Installs Clozelab as a user does, and uses it from another folder.

pip chooses the newest releases that pyproject.toml allows. Only torch is held at the tested one, since
another build is several gigabytes. With `--git`, the last commit is installed in place of a wheel,
and its window also trains on a Label Studio export, which needs CLOZELAB_DATASETS. So does `--project`, which
runs `own_project.py`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import Any

from scripts.wheel_layout import as_installed

ROOT = Path(__file__).parents[1]
_USE_THE_LIBRARY = """
import json, pathlib, clozelab, core, resources, app.launch

assert core.OWNER == resources.OWNER == app.launch.OWNER
assert pathlib.Path(clozelab.__file__).with_name("py.typed").is_file()
filled = clozelab.fill_mask(clozelab.load("distilbert-base-uncased"), "Thank you very [MASK].")
gpt2 = clozelab.load("distilgpt2")
written = clozelab.generate(gpt2, "The President of the", strategies=["greedy"], max_new_tokens=2)
rows = [f"A fine film {n}.,good\\nA dull film {n}.,bad\\n" for n in range(20)]
pathlib.Path("reviews.csv").write_text("text,label\\n" + "".join(rows))
run = clozelab.finetune("BERT-tiny", task="classification", train="reviews.csv")
answer = clozelab.predict(clozelab.load(run.checkpoint), ["A fine film."]).rows[0]["prediction"]
print(json.dumps([filled.to_dict(), written.to_dict()["results"], answer]))
"""
_OPEN_THE_WINDOW = """
import sys
from pathlib import Path
from resources import resource_path
from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.pages import TITLES
from app.shell.window import MainWindow

application, engine = create_application(), Engine()
window = MainWindow(engine)
window.show()
assert resource_path("icon.svg").is_relative_to(Path(sys.prefix))
assert not application.windowIcon().pixmap(32, 32).isNull()
assert "down.svg" in application.styleSheet() and resource_path("down.svg").is_file()
assert len(window.guide.lessons) == int(sys.argv[1])
for title in TITLES:
    window.open_page(title)
    application.processEvents()
window.guide.begin(window.guide.lessons[0])
assert window.guide.isVisible()
window.close()
assert engine.shut_down(60)
"""


class Installation:
    def __init__(self, source: str, folder: Path) -> None:
        venv.create(folder)
        self._folder, self._programs = folder, folder / ("Scripts" if sys.platform == "win32" else "bin")
        pins = (ROOT / "constraints.txt").read_text().splitlines()
        torch = next(line for line in pins if line.startswith("torch=="))
        pip = [sys.executable, "-m", "pip", "--python", str(self._programs / "python")]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", torch, source], check=True)

    def run(self, program: str, *words: object) -> str:
        environment = (
            {"QT_QPA_PLATFORM": "offscreen"}
            | dict(os.environ)
            | {"CLOZELAB_HOME": str(self._folder / "home"), "PYTHONPATH": ""}
        )
        command = [str(each) for each in (self._programs / program, *words)]
        return subprocess.check_output(command, cwd=self._folder.parent, env=environment, text=True)

    def command(self, *words: object) -> Any:
        return json.loads(self.run("clozelab", *words, "--json"))

    def script(self, name: str, *words: object) -> Any:
        source = (ROOT / "scripts" / name).read_text(encoding="utf-8")
        return json.loads(self.run("python", "-c", as_installed(source), *words))


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{what}: the installed Clozelab gave {found!r}, not {expected!r}.")
    print(f"{what}: {found!r}")


def _add_own_modules(folder: Path) -> None:
    """A user's project may have the names of the repository's folders."""
    (folder / "app").mkdir()
    for name in ("core.py", "resources.py", "app/launch.py"):
        (folder / name).write_text("OWNER = 'the user'\n")


def _use(installed: Installation) -> None:
    filled = installed.command("fill-mask", "--model", "distilbert-base-uncased", "Thank you very [MASK].")
    expect("Filling a mask", filled["masks"][0]["predictions"][0]["token"], "much")
    greedy = ("--strategy", "greedy", "--max-new-tokens", 2)
    written = installed.command("generate", "--model", "distilgpt2", *greedy, "The President of the")
    expect("Generating", written["results"][0]["text"], " United States")
    # A new model begins by training its tokenizer.
    run = installed.command("pretrain", "--objective", "bert", "--vocabulary", 1000, "--max-steps", 1)
    tokens = installed.command("tokenize", "--model", run["checkpoint"], "the function")["tokens"]
    expect("Training a tokenizer", [each["token"] for each in tokens], ["the", "function"])
    by_library = json.loads(installed.run("python", "-c", _USE_THE_LIBRARY))
    expect(
        "The library's mask and ids are the commands'", by_library[:2] == [filled, written["results"]], True
    )
    expect("The library's trained model", by_library[2], "good")
    lessons = len(list((ROOT / "resources/lessons").glob("*.json")))
    installed.run("python", "-c", as_installed(_OPEN_THE_WINDOW), lessons)
    print("The window opens every page.")


def _train_in_the_window(installed: Installation) -> None:
    sentences = Path(os.environ["CLOZELAB_DATASETS"], "sst2", "train.tsv").resolve()
    export, table = installed.script("train_in_window.py", sentences)
    expect("The export's layout", export["layout"].partition(" · ")[0], "Label Studio, JSON")
    expect(f"A live curve, redrawn {export['redrawn']} times", export["redrawn"] > 5, True)
    expect("The export's scores beside the TSV's", export["scores"], table["scores"])


def _own_project(installed: Installation, pictures: Path) -> None:
    folds = Path(os.environ["CLOZELAB_DATASETS"], "nlupp_banking").resolve()
    pictures.mkdir(parents=True, exist_ok=True)
    found = installed.script("own_project.py", folds, pictures.resolve())
    expect("BERT-base fills the mask", found["filled"], "paris")
    expect(f"The run, at steps {found['steps']}", found["endings"], ["stopped", "finished"])
    expect(f"The export's labels, with {found['scores']}", *found["labels"])
    expect("ONNX Runtime knows a card", "'card'" in found["example"].splitlines()[0], True)
    expect("The points of the curve in the window", found["points"], found["steps"][1])
    expect("Strategies that wrote", sum(map(bool, found["written"])), 5)


def build_wheel(scratch: Path) -> Path:
    # From a copy, since a build leaves files behind that a later one would pack again.
    leftovers = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, scratch / "source", ignore=leftovers)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", str(scratch)]
    subprocess.run([*build, str(scratch / "source")], check=True)
    (wheel,) = scratch.glob("*.whl")
    return wheel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true")
    parser.add_argument("--project", type=Path, metavar="PICTURES")
    arguments = parser.parse_args()
    from_git = arguments.git
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        source = f"git+{ROOT.as_uri()}" if from_git else str(build_wheel(scratch))
        installed = Installation(source, scratch / "installed")
        _add_own_modules(scratch)
        _use(installed)
        if from_git:
            _train_in_the_window(installed)
        if arguments.project:
            _own_project(installed, arguments.project)


if __name__ == "__main__":
    main()
