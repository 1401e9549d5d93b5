"""Installs this very Clozelab in the user's home folder on a host, with install.sh and a wheel made here."""

import io
import re
import tarfile
import zipfile
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from core import __version__
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress
from core.jobs.waiting import abandonable
from core.remote import ssh
from core.remote.connection import Connection
from core.remote.frames import build
from resources import resource_path

_WHEEL = f"clozelab-{__version__}-py3-none-any.whl"
_ONLY_FOR_THE_WINDOW = re.compile(r"pyside6|pyqtgraph|qtawesome|.*extra ==", re.IGNORECASE)
_SCRIPT = (
    'umask 077 && mkdir -p "$1" && cd "$1" && tar -xf - && '
    'UV_TOOL_DIR="$PWD/tool" UV_TOOL_BIN_DIR="$PWD/bin" sh install.sh --server "$PWD/$2" 2>&1'
)


def own_wheel() -> bytes:
    """From a checkout or from an installed package, whichever is running."""
    core = Path(__file__).parents[1]
    is_installed = core.name.startswith("_")
    base = core.parents[1] if is_installed else core.parent
    packages = ["clozelab"] if is_installed else ["clozelab", "app", "core", "resources"]
    needed = [
        each for each in distribution("clozelab").requires or () if not _ONLY_FOR_THE_WINDOW.match(each)
    ]
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: clozelab\nVersion: {__version__}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in needed),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nclozelab = clozelab.__main__:main\n",
    }
    content, folder = io.BytesIO(), f"clozelab-{__version__}.dist-info"
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for path in (each for package in packages for each in (base / package).rglob("*")):
            if path.is_file() and not {"__pycache__", "docs"} & {*path.relative_to(base).parts}:
                wheel.write(path, path.relative_to(base).as_posix())
        for name, text in about.items():
            wheel.writestr(f"{folder}/{name}", text)
        wheel.writestr(
            f"{folder}/RECORD", "".join(f"{name},,\n" for name in (*wheel.namelist(), f"{folder}/RECORD"))
        )
    return content.getvalue()


def _archive() -> bytes:
    """A wheel has install.sh among its resources, and a checkout at its top."""
    script = next(filter(Path.is_file, map(resource_path, ("install.sh", "../install.sh"))))
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in (("install.sh", script.read_bytes().replace(b"\r", b"")), (_WHEEL, own_wheel())):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def install(host: str) -> Job:
    said, begun = ["Connecting"], list[Connection]()

    def work(_abandoned: object) -> None:
        with ssh.signing_in(
            host, ["sh", "-c", _SCRIPT, "sh", f"{ssh.INSTALLS}/{build()}", _WHEEL], begun
        ) as link:
            assert link.process.stdin
            assert link.process.stdout
            with suppress(OSError), link.process.stdin:  # its status says why it took nothing
                link.process.stdin.write(_archive())
            said.extend(filter(None, (line.decode(errors="replace").strip() for line in link.process.stdout)))
            if link.process.wait():
                cause = " ".join(said[1:][-4:]) or link.complaint()
                raise ssh.why_it_failed(link) or ClozelabError(f"Installing on {host} failed: {cause[-500:]}")

    try:
        yield from abandonable(work, lambda: Progress(f"Installing on {host}: {said[-1][:60]}"))
    finally:
        for each in begun:
            each.terminate()
