"""A launcher with an icon, among the system's programs."""

import os
import platform
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import platformdirs

from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.jobs.options import Option
from core.jobs.requests import Operation, Result
from core.storage.files import staged_file
from resources import resource_path

_SHORTCUT = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK); "
    "$link.TargetPath = $env:PROGRAM; $link.Arguments = '-P -m clozelab'; $link.IconLocation = $env:ICON; "
    "$link.Save()"
)


def launcher_path() -> Path:
    system = platform.system()
    if system == "Windows":
        return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/Clozelab.lnk")
    if system == "Darwin":
        return Path.home() / "Applications/Clozelab.app"
    return platformdirs.user_data_path() / "applications/clozelab.desktop"


def _write(path: Path, content: bytes, mode: int = 0o644) -> None:
    with staged_file(path) as staged:
        staged.write_bytes(content)
        staged.chmod(mode)


def _desktop_entry() -> str:
    # The specification escapes a quoted argument once for the command, and again as a string.
    program = re.sub(r'(["`$\\])', r"\\\1", sys.executable).replace("\\", "\\\\").replace("%", "%%")
    return (
        "[Desktop Entry]\nType=Application\nName=Clozelab\nComment=Explore pre-trained language models\n"
        f'Exec="{program}" -P -m clozelab\nIcon={resource_path("icon.svg")}\nCategories=Education;Science;\n'
        "StartupWMClass=Clozelab\n"
    )


def add_launcher() -> Path:
    path, system = launcher_path(), platform.system()
    if system == "Windows":
        program = Path(sys.executable).with_name("pythonw.exe")  # it opens no console
        values = {"LINK": str(path), "PROGRAM": str(program), "ICON": str(resource_path("icon.ico"))}
        done = subprocess.run(
            ["powershell", "-NoProfile", "-Command", _SHORTCUT],
            env=os.environ | values,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise ClozelabError(f"{path} could not be made: {done.stderr.decode(errors='replace').strip()}")
    elif system == "Darwin":
        about = {
            "CFBundleName": "Clozelab",
            "CFBundleExecutable": "clozelab",
            "CFBundleIconFile": "icon.icns",
            "CFBundlePackageType": "APPL",
            # A script names no processor, so without this macOS asks for Rosetta.
            "LSArchitecturePriority": ["arm64"],
        }
        _write(path / "Contents/Info.plist", plistlib.dumps(about))
        _write(path / "Contents/Resources/icon.icns", resource_path("icon.icns").read_bytes())
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m clozelab "$@"\n'
        _write(path / "Contents/MacOS/clozelab", script.encode(), 0o755)
    else:
        _write(path, _desktop_entry().encode())
    return path


def remove_launcher() -> Path:
    path = launcher_path()
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    return path


@dataclass(frozen=True)
class Launcher(Result):
    file: Path
    removed: bool


@dataclass(frozen=True)
class LauncherRequest(Operation):
    """Add Clozelab to this computer's list of programs, or remove it from there."""

    result = Launcher
    remove: Annotated[bool, Option("Take it away again.")] = False

    def run(self) -> Job:
        yield Launcher(remove_launcher() if self.remove else add_launcher(), self.remove)
