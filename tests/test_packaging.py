import ast
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts.wheel_layout import FOLDERS

ROOT = Path(__file__).parents[1]


def test_every_dependency_has_an_upper_bound_that_admits_the_tested_release():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)
    tested = {canonicalize_name(name): version for name, version in pins}
    for needed in map(Requirement, project["dependencies"]):
        assert "<" in {each.operator for each in needed.specifier}, needed
        assert tested[canonicalize_name(needed.name)] in needed.specifier


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a source distribution, and unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "tests"))
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source], check=True)
    with ZipFile(*folder.glob("*.whl")) as archive:
        archive.extractall(folder / "installed")
    return folder / "installed"


def test_the_wheel_holds_one_package_that_names_no_other_of_ours(wheel):
    assert [path.name for path in wheel.iterdir() if path.suffix != ".dist-info"] == ["clozelab"]
    for path in wheel.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            names += re.findall(r"^\w+(?=\.\w)", str(node.value)) if isinstance(node, ast.Constant) else []
            assert not {name.partition(".")[0] for name in names} & set(FOLDERS), (path, node.lineno)


def test_the_wheel_works_beside_a_users_modules_of_our_names(wheel, tiny, tmp_path):
    (tmp_path / "app").mkdir()
    for name in ("core.py", "resources.py", "app/mine.py"):
        (tmp_path / name).write_text("OWNER = 'me'")
    script = (
        "import sys; sys.path.insert(1, sys.argv[1]); import clozelab, core, resources; "
        "print(clozelab.__file__, len(clozelab.fill_mask(sys.argv[2], 'a [MASK]', top=3).rows), core.OWNER)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, wheel, tiny("bert")], cwd=tmp_path)
    assert printed.decode().strip() == f"{wheel / 'clozelab' / '__init__.py'} 3 me"
