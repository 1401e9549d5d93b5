"""Checks for the system's libraries, because Qt and torch fail without saying what to install."""

import ctypes
import os
import shutil
import sys

from core.jobs.errors import NEEDS_RUNTIME

_VISUAL_CPP = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
_INSTALLERS = ("apt-get install", "dnf install", "pacman -S")
# A library's package for each installer, in that order.
_ALWAYS = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
}
_FOR_X11 = {
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
}


def qt_problem() -> str | None:
    """Why the window cannot open, and what to do about it; or None."""
    if sys.platform == "win32":
        return None if all(map(_loads, _VISUAL_CPP)) else NEEDS_RUNTIME
    if not sys.platform.startswith("linux"):
        return None
    platform = os.environ.get("QT_QPA_PLATFORM")
    if not platform:
        platform = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        return "There is no screen for a window (DISPLAY is not set). `clozelab --help` lists the commands."
    needed = _ALWAYS | (_FOR_X11 if platform == "xcb" else {})
    missing = [library for library in needed if not _loads(library)]
    if not missing:
        return None
    which = next((index for index, line in enumerate(_INSTALLERS) if shutil.which(line.split()[0])), 0)
    packages = " ".join(dict.fromkeys(needed[library][which] for library in missing))
    return f"Qt needs {', '.join(missing)}. Install with:\n\n    sudo {_INSTALLERS[which]} {packages}\n"


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(qt_problem())
