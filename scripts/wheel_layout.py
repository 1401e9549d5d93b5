"""Builds a wheel that holds the package `clozelab` alone.

As top-level packages, `app`, `core` and `resources` would clash with a user's own modules of those names.
So the build copies them into `clozelab`, and rewrites the imports to match.
"""

import re
import shutil
from pathlib import Path

from setuptools.command.build_py import build_py

FOLDERS = ("app", "core", "resources")
_ANY = "|".join(FOLDERS)
# In an import, or at the start of a string that names a module to import later.
_MODULE_NAME = re.compile(rf'^(\s*from )({_ANY})(?=[ .])|(")({_ANY})(?=\.\w+[.:])', re.MULTILINE)


def as_installed(source: str) -> str:
    """`from core.nn import x` becomes `from clozelab._core.nn import x`."""
    return _MODULE_NAME.sub(r"\1\3clozelab._\2\4", source)


class BuildOnePackage(build_py):
    def run(self) -> None:
        if self.editable_mode:  # the repository itself is put on the path
            return
        shutil.rmtree(self.build_lib, ignore_errors=True)  # what an earlier build left would be packed too
        super().run()
        package = Path(self.build_lib, "clozelab")
        for folder in FOLDERS:
            shutil.copytree(
                folder, package / f"_{folder}", ignore=shutil.ignore_patterns("__pycache__", ".*")
            )
        shutil.copytree("docs", package / "_resources" / "docs")  # the window shows the manual
        shutil.copy("install.sh", package / "_resources")  # it also installs Clozelab on a host
        for path in (*package.rglob("*.py"), *package.glob("*.pyi")):
            path.write_text(as_installed(path.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
