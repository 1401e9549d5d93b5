"""The doctor under Help, and a precision's cost beside its setting."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

import clozelab
from app.shell.doctor_dialog import DoctorDialog
from app.shell.settings_dialog import SettingsDialog


def open_settings(user):
    user.press(user.window.sidebar, "Settings")
    return next(each for each in user.window.findChildren(SettingsDialog) if each.isVisible())


def test_the_doctor_passes_and_its_report_can_be_copied(user, tmp_path):
    user.command("Check this computer")
    dialog = user.window.findChild(DoctorDialog)
    user.rest()
    user.press(dialog, "Copy the report")
    report = QApplication.clipboard().text()
    assert report.endswith("checks passed."), report
    assert ("Five strategies, llama" in report, "torch 2." in report, str(tmp_path) in report) == (
        True,
        True,
        False,
    )
    assert not (tmp_path / "home/runs").exists()
    user.press(dialog, "Close")


def test_one_click_measures_what_compact_costs_and_the_result_stays(user, tiny, pack_all):
    page = user.open("Decoding")
    user.type(page.length, "4")
    user.pick_folder(page.picker, tiny("gpt2"))
    dialog = open_settings(user)
    assert not dialog.measure.isEnabled()
    user.key(dialog.precision, Qt.Key.Key_End)
    assert "has not been measured" in dialog.cost.text()
    user.click(dialog.measure)
    user.rest()
    shown = dialog.cost.text()
    assert shown == str(clozelab.check_precision(tiny("gpt2")))
    assert user.window.status.precision.text() == "Precision: compact (8-bit weights)"
    user.press(dialog, "Close")

    user.reopen()
    dialog = open_settings(user)
    assert dialog.cost.text() == shown
    user.press(dialog, "Close")
