"""The window, with its models on a host."""

import json
import subprocess
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from app.shell.host_dialog import HostDialog
from app.shell.questions import QuestionDialog
from app.shell.settings_dialog import SettingsDialog
from core.remote.frames import GREETING
from core.storage.hosts import Host, known_hosts, save_host
from core.storage.runs import stored_runs
from core.storage.settings import Settings, load_settings, save_settings
from tests.support.driver import close_window
from tests.support.remote_runs import losses_of, small_run, weights_in
from tests.support.ssh_server import ROOT, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


def question(user):
    user.wait(lambda: any(each.isVisible() for each in user.window.findChildren(QuestionDialog)))
    return user.dialog(QuestionDialog)


def host_dialog(user):
    user.press(user.window.sidebar, "Settings")
    user.click(user.dialog(SettingsDialog).host_button)
    return user.dialog(HostDialog)


@pytest.fixture
def on_gpu(gpu, user):
    save_host(Host("gpu"))
    user.press(user.window.sidebar, "Settings")
    dialog = user.dialog(SettingsDialog)
    user.key(dialog.device, Qt.Key.Key_End)
    user.press(dialog, "Close")
    user.rest()
    assert user.window.status.device.text().endswith("on gpu")
    return gpu


def test_one_click_sets_a_host_up_with_its_new_key_and_a_passphrase(gpu, user, tmp_path):
    subprocess.run(
        ["ssh-keygen", "-q", "-p", "-P", "", "-N", "open sesame", "-f", gpu.folder / "key"], check=True
    )
    gpu.known_hosts.write_text("")
    dialog = host_dialog(user)
    user.type(dialog.controls.boxes["host"], "gpu")
    user.click(dialog.set_up)
    asked = question(user)
    assert "key fingerprint is SHA256:" in asked.text.text()
    user.press(asked, "Yes")
    user.wait(lambda: question(user).secret.isVisible())
    user.type((asked := question(user)).secret, "open sesame")
    user.key(asked.secret, Qt.Key.Key_Return)
    user.rest()

    assert "checks passed" in dialog.report.toPlainText()
    assert (load_settings()[0].host, known_hosts(), gpu.line.connections) == ("gpu", (Host("gpu"),), 1)
    assert user.dialog(SettingsDialog).device.currentText() == "gpu, by ssh"
    assert not [each for each in tmp_path.rglob("*") if each.is_file() and b"sesame" in each.read_bytes()]
    user.click(dialog.forget)
    assert (load_settings()[0].host, known_hosts()) == ("", ())
    user.press(user.dialog(SettingsDialog), "Close")


def test_another_version_is_named_and_offered_to_be_replaced(gpu, user):
    dialog = host_dialog(user)
    user.type(dialog.controls.boxes["host"], "gpu")
    user.type(
        dialog.controls.boxes["host_command"],
        "~/" + gpu.script("old", f"echo {GREETING.decode()}0.1; read x"),
    )
    assert not dialog.update_button.isVisible()
    user.click(dialog.set_up)
    user.rest()
    assert ("gpu has Clozelab 0.1, and" in dialog.notices.text, dialog.update_button.isVisible()) == (
        True,
        True,
    )
    user.click(dialog.update_button)  # this host has no means to download anything
    user.rest()
    assert "Installing on gpu failed" in dialog.notices.text
    assert "uv could not be downloaded" in dialog.notices.text
    assert known_hosts() == ()
    user.press(dialog, "Close"), user.press(user.dialog(SettingsDialog), "Close")


def test_nothing_is_sent_unasked_and_nothing_runs_here_instead(on_gpu, user, tiny):
    page, model = user.visit("Masking"), tiny("bert")
    page.picker.choose(str(model))
    asked = question(user)
    assert f"{model} (" in asked.text.text()
    assert str(on_gpu.home) in asked.text.text()
    user.key(asked, Qt.Key.Key_Return)
    user.rest()
    assert "was not sent to gpu" in page.notices.text
    assert (page.shown_requests(), list(on_gpu.home.rglob("*.safetensors"))) == ([], [])

    on_gpu.line.is_down = True
    on_gpu.line.cut()
    page.picker.choose(str(tiny("distilbert")))
    user.settle()
    assert ("gpu cannot be reached" in page.notices.text, page.shown_requests()) == (True, [])


def test_a_run_goes_on_while_the_window_is_closed_and_the_curve_catches_up(on_gpu, user, learner, colours):
    user.allow_files()
    user.window.pages.open_with("finetune", {"model": str(learner), "epochs": 10_000})
    page = user.visit("Fine-tune")
    user.drop(colours)
    user.click(page.start_button)
    user.wait(page.trainer.pause_button.isEnabled)
    close_window(user.window)
    wait_until(lambda: ["--work" in each.cmdline() for each in on_gpu.processes()] == [True])
    (log,) = on_gpu.home.rglob("metrics.jsonl")
    rows = len(log.read_text().splitlines())
    wait_until(lambda: len(log.read_text().splitlines()) > rows + 20)

    page = user.reopen(wait=False).open_page("Fine-tune")
    user.wait(page.trainer.pause_button.isEnabled)
    user.click(page.trainer.pause_button)
    user.wait(lambda: page.trainer.is_paused and not page.trainer.job.busy)
    user.click(page.trainer.pause_button)
    user.wait(page.trainer.pause_button.isEnabled)
    user.click(page.trainer.stop_button)
    user.settle()
    (run,) = (runs := user.visit("Runs")).runs
    steps = [row["step"] for row in map(json.loads, log.read_text().splitlines()) if "validation" not in row]
    assert steps == list(range(1, len(steps) + 1))
    assert page.curves.status.text().startswith(f"Stopped after {len(steps):,} steps")
    assert (run.status, run.host, weights_in(run.folder)) == ("stopped", "gpu", [])
    user.click(runs.fetch_button)
    user.settle()
    assert (bool(weights_in(run.folder)), runs.fetch_button.isVisible()) == (True, False)

    dialog = host_dialog(user)
    user.click(dialog.files)
    user.rest()
    assert str(colours) in dialog.report.toPlainText()
    user.click(dialog.remove)
    user.press(user.dialog(QMessageBox), "Remove")
    user.rest()
    assert not list(on_gpu.home.rglob("colours.tsv"))
    close_window(user.window)
    wait_until(lambda: not on_gpu.processes())


def test_a_run_whose_window_is_killed_ends_with_the_unbroken_losses(gpu, user, learner, colours, tmp_path):
    close_window(user.window)
    save_settings(Settings(host="gpu"))
    words = [sys.executable, "-m", "tests.support.kill_while_training", learner, colours]
    assert subprocess.run(words, cwd=ROOT).returncode == -9
    list(small_run(learner, colours, tmp_path / "unbroken").run())
    page = user.reopen().open_page("Fine-tune")
    user.settle()
    assert page.curves.status.text().startswith("Finished after 60 steps")
    assert [losses_of(run.folder) for run in stored_runs()] == [losses_of(tmp_path / "unbroken")]


@pytest.mark.acceptance
@pytest.mark.real_models
def test_the_pages_own_tests_pass_with_their_models_on_a_host():
    """But for four, which patch the engine or watch this computer's lanes. Every lesson is played too."""
    pages = "automatic decoding evaluate explore explore_audit finetune inside inside_layers"
    pages += " interventions masking pretrain probe runs tokens transfer"
    files = [f"tests/app/pages/test_{each}.py" for each in pages.split()]
    files.append("tests/app/shell/test_lessons.py::test_every_step_plays_and_what_it_claims_is_so")
    others = ["stopped_prompt_set", "view_stops_working", "status_bar_cancels", "cancelling_another_pages"]
    words = [sys.executable, "-m", "pytest", "-q", "-n2", "--on-host", "-k", f"not ({' or '.join(others)})"]
    subprocess.run([*words, *files], cwd=ROOT, check=True)
