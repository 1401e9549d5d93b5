import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_every_dependency_has_an_upper_bound_that_admits_the_tested_release():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)
    tested = {canonicalize_name(name): version for name, version in pins}
    for needed in map(Requirement, project["dependencies"]):
        assert "<" in {each.operator for each in needed.specifier}, needed
        assert tested[canonicalize_name(needed.name)] in needed.specifier
