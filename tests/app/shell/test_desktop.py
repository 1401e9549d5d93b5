"""The menus, undo, recent files, messages, the queue and presenting."""

from collections import Counter
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFileDialog

from app.shell.actions import Submenu, plain
from app.shell.pages import TITLES
from app.shell.window import MainWindow
from app.widgets.notice_bar import Strip
from app.widgets.training.stored_queue import load_queue, save_queue
from core.experiments.design import presets
from core.experiments.requests import ExperimentRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice
from core.lanes import Failure
from core.storage.paths import data_folder
from core.storage.runs import stored_runs
from core.storage.settings import Settings
from core.storage.workspaces import present_workspace_path
from tests.support.driver import CONTROL, close_window

SHIFT = Qt.KeyboardModifier.ShiftModifier


def test_every_action_of_the_registry_is_reached_by_the_palette_and_by_its_keys(user, monkeypatch):
    ran, real = [], MainWindow._actions

    def recording(window):
        def spy(menu, entry):
            way = f"{plain(menu)} › {plain(entry.title)}"
            if isinstance(entry, Submenu):
                return replace(entry, fill=lambda inner: inner.addAction("An entry", lambda: ran.append(way)))
            opens_palette = "Ctrl+K" in entry.keys
            return replace(entry, run=lambda: (ran.append(way), opens_palette and entry.run()))

        return {menu: [each and spy(menu, each) for each in own] for menu, own in real(window).items()}

    monkeypatch.setattr(MainWindow, "_actions", recording)
    window = user.reopen()
    entries = [(menu, each) for menu, own in window.registry.items() for each in own if each]
    for menu, entry in entries:
        way, keys = f"{plain(menu)} › {plain(entry.title)}", getattr(entry, "keys", ())
        if "Ctrl+K" in keys:
            continue
        user.command(way.replace("›", "").replace("…", ""))
        assert ran[-2:] == ["Help › Find a command, or its keys…", way]
        for each in keys:
            ran.clear()
            user.focus()
            combination = QKeySequence(each)[0]
            user.key(window, combination.key(), combination.keyboardModifiers())
            assert ran == [way], each
    letters = Counter(
        (menu, QKeySequence.mnemonic(each.title).toString()) for menu, each in entries if "&" in each.title
    )
    assert max(letters.values()) == 1
    assert len({QKeySequence.mnemonic(menu).toString() for menu in window.registry}) == len(window.registry)


def test_the_palette_finds_a_pages_own_tabs(user):
    page = user.visit("Evaluate")
    user.command("show trade-off")
    assert page.tabs.current is page.trade_off


def test_undo_and_redo_cover_columns_and_settings_of_the_page_in_sight(user, tiny):
    page = user.open("Decoding")
    user.type(page.length, "4")
    user.pick_folder(page.picker, tiny("gpt2"))
    five = [each.strategy for each in page.columns]
    for _ in range(2):
        user.pick(page.columns[0].menu_button, "Remove")
    runs = user.open("Runs")
    user.command("undo")
    assert (user.window.pages.current, len(page.columns)) == (runs, 3)
    assert runs.notices.text == "There is nothing to undo on this page."
    user.open("Decoding")
    for count in (4, 5):
        user.focus()
        user.key(user.window, Qt.Key.Key_Z, CONTROL)
        assert (user.window.pages.current, [each.strategy for each in page.columns]) == (page, five[-count:])
    user.command("redo")
    assert len(page.columns) == 4
    user.focus()
    page.seed.setFocus()
    user.key(page.seed, Qt.Key.Key_Up)
    user.key(page.seed, Qt.Key.Key_Z, CONTROL)
    assert (page.seed.value(), len(page.columns)) == (0, 4)
    user.key(page.seed, Qt.Key.Key_Z, CONTROL | SHIFT)
    assert page.seed.value() == 1
    user.command("redo")
    assert page.notices.text.endswith("There is nothing to redo on this page.")


def test_undo_in_a_text_box_takes_back_every_kind_of_edit_in_order(user):
    page = user.open("Decoding")
    user.type(page.prompt, "the train")
    user.window.history.record()
    user.key(page.prompt, Qt.Key.Key_Home)
    user.qtbot.keyClicks(page.prompt, "on ")
    user.pick(page.columns[0].menu_button, "Remove")
    user.focus()
    page.prompt.setFocus()
    for text in ("on the train", "the train"):
        user.key(page.prompt, Qt.Key.Key_Z, CONTROL)
        assert (page.prompt.text(), len(page.columns)) == (text, 5)
    user.qtbot.keyClicks(page.prompt, "in ")
    assert page.prompt.text() == "in the train"


def test_a_text_and_a_model_are_sent_on(user, tiny):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("bert"))
    user.type(page.editor.text, "the <b>train</b> was late")
    user.command("send the model to inside")
    assert user.window.pages.current.picker.name == str(tiny("bert"))
    for title in ("Tokens", "Inside", "Pre-train", "Fine-tune", "Decoding", "Evaluate", "Probe"):
        user.open("Masking")
        user.command(f"send the text to {title}")
        user.rest()
        assert user.window.pages.title == title
        assert "the <b>train</b> was late" in str(user.window.pages.state())
        assert "cannot take" not in user.window.pages.current.notices.text


def test_a_file_comes_back_from_the_recent_ones_and_dialogs_remember_their_folder(user, colours, monkeypatch):
    page = user.open("Fine-tune")
    user.answer_file_dialogs(colours)
    user.command("open a file")
    user.rest()
    user.pick(page.data.sources, "Starter sample")
    user.open("Runs")
    user.reopen()
    user.command(f"recent {colours.name}")
    user.rest()
    assert user.window.pages.state()["data"]["file"] == str(colours)
    asked = []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: asked.append(given[2]) or ("", ""))
    user.command("save the workspace")
    assert asked == [str(colours.parent / "workspace.clozelab")]


@pytest.mark.parametrize("title", TITLES)
def test_messages_do_not_move_a_page(user, title):
    page = user.visit(title)
    body = page.layout().itemAt(page.layout().count() - 1)
    before = body.geometry(), page.geometry(), page.mapTo(user.window, QPoint())
    page.notices.add(page, Notice("A long warning. " * 40))
    user.rest()
    assert page.notices.line.text.text().endswith("…")
    assert not page.notices.whole.isVisible()
    user.click(page.notices.more)
    assert page.rect().contains(page.notices.whole.geometry())
    assert page.notices.whole.isVisible()
    user.window.report_error(ClozelabError("The window's own."))
    user.rest()
    assert (body.geometry(), page.geometry(), page.mapTo(user.window, QPoint())) == before


def test_the_newest_message_is_shown_by_itself_and_the_others_are_listed(user, tmp_path):
    notices = user.window.pages.current.notices
    notices.add(user, Failure.of(ClozelabError("It failed. " * 60)))
    user.answer_file_dialogs(tmp_path / "mine.clozelab")
    user.command("save the workspace")
    assert (notices.line.text.text()[:5], notices.line.property("role")) == ("Saved", "info")
    assert (notices.others.text(), notices.whole.isVisible()) == ("+1", False)
    notices._fading.setInterval(1)
    user.wait(lambda: notices.line.property("role") == "error")
    user.press(notices, "Dismiss")
    assert not notices.isVisible()
    user.command("list this page's messages")
    listed = [(each.property("role"), each.text.text()[:5]) for each in notices.whole.findChildren(Strip)]
    assert [each for each in listed if each[1]] == [("info", "Saved"), ("error", "It fa")]
    user.press(notices.whole, "Close the list")
    assert not notices.whole.isVisible()


def test_a_first_launch_offers_the_lessons_once(user):
    assert not user.window.offer.isVisible()  # there is work from before
    for is_offered in (True, False):
        close_window(user.window)
        present_workspace_path().unlink()
        window = user.reopen()
        assert window.offer.isVisible() == is_offered
        if is_offered:
            user.press(window.offer, "Start the first")
            assert (window.guide.isVisible(), window.offer.isVisible()) == (True, False)


def test_the_queue_survives_closing(user, learner, colours):
    page = user.open("Fine-tune")
    user.pick_folder(page.picker, learner)
    user.drop(colours)
    for steps, seed in ((100_000, 0), (2, 7)):
        user.window.pages.change(
            "finetune", {"max_steps": steps, "epochs": steps / 1000 if seed == 0 else 1, "seed": seed}
        )
        user.click(page.start_button)
    user.wait(page.trainer.pause_button.isEnabled)
    (waiting,), (run,) = page.trainer.waiting, stored_runs()
    queue = user.reopen().pages.current.trainer
    assert (queue.held[0].folder, queue.held[1], queue.job.busy) == (run.folder, waiting, False)
    user.pick(queue.queue_button, "Remove 1")
    user.pick(queue.queue_button, "Start the 1 run")
    user.rest()
    assert sorted(each.status for each in stored_runs()) == ["cancelled", "finished"]
    assert (queue.pause_button.isEnabled(), queue.stop_button.isEnabled()) == (False, False)
    assert not user.reopen().pages.current.trainer.held


def test_every_kind_of_run_is_stored_whole_and_a_damaged_queue_is_set_aside(user):
    requests = [
        user.visit("Pre-train").request(),
        *(ExperimentRequest(each) for each in presets().values()),
    ]
    save_queue("transfer", requests)
    assert load_queue("transfer") == requests
    (data_folder() / "queues/transfer.json").write_text("{")
    assert "kept as transfer.unreadable.json" in user.open("Transfer").notices.text


def test_presenting_has_large_type_and_no_settings(user):
    page = user.visit("Decoding")
    size = page.prompt.fontMetrics().height()
    user.focus()
    user.key(user.window, Qt.Key.Key_F11)
    user.rest()
    assert page.prompt.fontMetrics().height() > 1.15 * size
    assert (page.sweep_menu.isVisible(), user.window.sidebar.isVisible()) == (False, False)
    user.command("view fine-tune")
    assert not user.window.pages.current.settings.isVisible()
    user.focus()
    user.key(user.window, Qt.Key.Key_Escape)
    assert user.window.pages.current.settings.isVisible()
    assert (user.window.sidebar.isVisible(), user.window.context.settings.zoom) == (True, 100)


def test_a_file_can_be_dropped_on_a_page_whose_settings_are_hidden(user, colours):
    page = user.visit("Transfer")
    user.command("view presenting")
    user.drop(colours)
    assert "colours.tsv is now the data for" in page.notices.text


def test_at_150_percent_the_tabs_of_tokens_need_no_scrolling(user):
    page = user.visit("Tokens")
    user.window.context.change_settings(Settings(zoom=150))
    user.settle()
    assert page.tabs.tabBar().width() >= page.tabs.tabBar().sizeHint().width()
