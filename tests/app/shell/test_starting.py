"""A window that cannot open says why, even with no console."""

import ctypes
import runpy
import sys
from types import SimpleNamespace

import pytest

from app import launch
from app.shell import preflight
from core.storage.crash_log import log_path


def too_old():
    error = OSError(22, 'A DLL initialization routine failed. Error loading "c10.dll".')
    error.winerror = 1114
    return error


@pytest.mark.parametrize(
    ("lacking", "error", "message"),
    [
        ("msvcp140.dll", None, "Visual C++ runtime, which is missing or too old. Install it from https://"),
        (None, too_old(), '"c10.dll". torch needs the Microsoft Visual C++ runtime'),
        (None, ImportError("No QtCore in 東"), "Clozelab could not start (ImportError: No QtCore in 東)."),
    ],
)
def test_the_start_menu_entry_shows_a_message_and_leaves_a_log(monkeypatch, lacking, error, message):
    def run_window():
        raise error

    shown = []
    user32 = SimpleNamespace(MessageBoxW=lambda _owner, text, _title, _icon: shown.append(text))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(user32=user32), raising=False)
    monkeypatch.setattr(preflight, "_loads", lambda library: library != lacking)
    monkeypatch.setattr("app.shell.application.run_window", run_window)
    with monkeypatch.context() as patch:
        for name, value in {"stdout": None, "stderr": None, "argv": ["clozelab"]}.items():
            patch.setattr(sys, name, value)
        windows = SimpleNamespace(platform="win32", argv=sys.argv, stderr=None)
        for module in (launch, preflight):
            patch.setattr(module, "sys", windows)
        with pytest.raises(SystemExit, match="2"):
            runpy.run_module("clozelab", run_name="__main__")
        sys.stderr.close()
    assert message in shown[0]
    assert shown[0].endswith(str(log_path()))
    assert str(error or message) in log_path().read_text(encoding="utf-8")
