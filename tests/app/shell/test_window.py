import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLabel,
    QMenu,
    QPlainTextEdit,
    QPushButton,
)

from app.shell import preflight
from app.shell.pages import TITLES
from app.shell.settings_dialog import SettingsDialog
from app.shell.sidebar import PAGES
from app.widgets.theme import DARK, LIGHT, theme
from core.nn import devices
from core.storage.runs import stored_runs
from core.storage.settings import Settings, load_settings
from tests.support.driver import CONTROL

FIRST_PAGE = None  # as at a first launch
ROOT = Path(__file__).parents[3]


def test_settings_take_effect_and_are_kept(user, monkeypatch):
    monkeypatch.setattr(
        devices, "idle_gpu_advice", lambda: "There is a GPU, but this torch is CPU-only. More."
    )
    user.press(user.window.sidebar, "Settings")
    dialog = user.window.findChild(SettingsDialog)
    user.qtbot.keyClicks(dialog.theme, "D")
    user.qtbot.keyClicks(dialog.device, "C")
    user.qtbot.keyClicks(dialog.precision, "F")
    user.press(dialog, "Close")
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)
    user.key(user.window, Qt.Key.Key_Equal, CONTROL)
    user.rest()

    assert load_settings()[0] == Settings("cpu", "dark", 110, "fast")
    assert user.window.status.precision.text().startswith("Precision: fast")
    assert (theme().colours, theme().scale) == (DARK, 1.1)
    assert user.window.status.device.text() == "Device: CPU"
    assert user.window.status.advice.isVisible()
    assert "CPU-only" in user.window.status.advice.text()


@pytest.mark.parametrize("entry", PAGES, ids=lambda entry: entry.id)
def test_a_page_fits_and_is_accessible(user, entry):
    page = user.open(entry.title)
    user.rest()
    assert user.window.size().toTuple() == (1280, 720)
    assert page.size() == page.parentWidget().size()
    for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QPlainTextEdit):
        assert not [
            each for each in page.findChildren(kind) if each.isVisible() and not each.accessibleName()
        ]
    guessing = [each for each in page.findChildren(QLabel) if each.textFormat() == Qt.TextFormat.AutoText]
    assert not [each.text() for each in guessing if each.text()]


def test_a_bug_is_shown_with_its_details(user):
    user.window.report_error(KeyError("oops"))
    user.press(user.window.notices, "Copy details")
    assert "KeyError: 'oops'" in QGuiApplication.clipboard().text()
    user.press(user.window.notices, "Dismiss")
    assert not user.window.notices.isVisible()


@pytest.mark.parametrize("colours", [LIGHT, DARK], ids=["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks(colours):
    def luminance(colour):
        parts = [int(colour[index : index + 2], 16) / 255 for index in (1, 3, 5)]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    grounds = (colours.window, colours.panel, colours.accent_soft, colours.warning_soft, colours.error_soft)
    pairs = [(ink, ground) for ink in (colours.text, colours.muted) for ground in grounds]
    for pair in [*pairs, (colours.on_accent, colours.accent)]:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_a_missing_library_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(preflight, "_loads", lambda name: name not in ("libEGL.so.1", "libxcb-cursor.so.0"))
    monkeypatch.setattr(preflight.shutil, "which", lambda program: program == "apt-get")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", ":0")
    assert "sudo apt-get install libegl1 libxcb-cursor0" in preflight.qt_problem()
    monkeypatch.delenv("DISPLAY")
    assert "no screen" in preflight.qt_problem()


def test_the_window_and_its_pages_need_no_torch():
    modules = ", ".join(["sys", "app.shell.application", *(f"app.pages.{entry.id}.page" for entry in PAGES)])
    script = f"import {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=False).returncode == 0


@pytest.mark.parametrize("during", ["start", "download", "decoding", "training", "a call that never yields"])
def test_closing_during_a_job_exits_cleanly(hub, tiny, learner, during):
    hub.offer("me/stalled", tiny("bert"))
    hub.flowing.clear()
    words = [sys.executable, "-m", "tests.support.close_during", during, str(tiny("t5")), str(learner)]
    done = subprocess.run(
        words, cwd=ROOT, env=os.environ, capture_output=True, text=True, timeout=120, check=False
    )
    complaints = [line for line in done.stderr.splitlines() if "propagateSizeHints" not in line]
    assert (done.returncode, done.stdout, complaints) == (0, "closing while busy\n", [])
    assert [run.record["status"] for run in stored_runs()] == (["cancelled"] if during == "training" else [])


@pytest.mark.parametrize(
    ("title", "family"), [("Tokens", "bert"), ("Masking", "bert"), ("Inside", "t5"), ("Decoding", "gpt2")]
)
def test_every_view_fits_the_smallest_window(user, tiny, title, family):
    page = user.open(title)
    for picker in getattr(page, "pickers", [page.picker]):
        user.pick_folder(picker, tiny(family))
    bar, frame = page.tabs.tabBar(), page.parent().parent()
    for index in range(bar.count()):
        user.click(bar, bar.tabRect(index))
        user.rest()
        user.wait(
            lambda: not frame.verticalScrollBar().maximum() and not frame.horizontalScrollBar().maximum()
        )
    assert (user.window.width(), user.window.height()) == (1280, 720)


def test_a_closed_window_keeps_no_page_alive(user):
    user.reopen()  # the fixture holds the first
    pages = [weakref.ref(user.visit(title)) for title in TITLES]
    user.reopen()
    gc.collect()
    assert not [page() for page in pages if page() is not None]


def test_opening_menus_again_and_again_leaves_nothing_behind(user):
    def open_every_menu():
        for title in TITLES:
            user.visit(title)
            for each in user.window.findChildren(QPushButton):
                if each.isVisible() and each.menu():
                    user.menu_items(each)
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        return len(user.window.findChildren(QMenu))

    assert open_every_menu() == open_every_menu()
