"""The launcher."""

from dataclasses import dataclass
from pathlib import Path

from clozelab._result import Result
from clozelab._running import explained
from core.storage.launchers import add_launcher, remove_launcher


@dataclass(frozen=True, kw_only=True, repr=False)
class Launcher(Result):
    file: Path


@explained
def launcher(*, remove: bool = False) -> Launcher:
    """Add Clozelab to this computer's list of programs, or remove it from there."""
    path = remove_launcher() if remove else add_launcher()
    return Launcher(file=path, rows=[{"file": str(path)}], _text=f"{'Removed' if remove else 'Added'} {path}")
