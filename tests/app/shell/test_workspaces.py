import json
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QMessageBox

from app.engine.engine import Engine
from app.shell.pages import TITLES
from app.widgets.notice_bar import Strip
from core.storage.paths import data_folder
from core.storage.runs import stored_runs
from core.storage.workspaces import earlier_copies, present_workspace_path, read_workspace
from tests.support.driver import CONTROL, close_window, open_window
from tests.support.killing import KILLED
from tests.support.reading import shown_on

FIRST_PAGE = None  # as at a first launch
ROOT = Path(__file__).parents[3]
FIXTURE = ROOT / "tests/fixtures/workspace-v1.clozelab"


def visit_all(user):
    for title in TITLES:
        page = user.open(title)
        user.rest()
        assert "cannot take" not in page.notices.text


@pytest.mark.parametrize("built", [False, True], ids=["new pages", "open pages"])
def test_a_workspace_of_format_1_opens_whole(user, built):
    if built:
        visit_all(user)
    user.drop(FIXTURE)
    visit_all(user)
    states = user.window.pages.states()
    for page_id, state in read_workspace(FIXTURE).pages.items():
        assert {name: states[page_id][name] for name in state} == state


def test_saving_starting_afresh_and_opening_a_recent_one(user, tmp_path):
    page = user.open("Decoding")
    usual = page.prompt.text()
    user.type(page.prompt, "Once <b>upon")
    user.answer_file_dialogs(tmp_path / "lecture 3")
    user.key(user.window, Qt.Key.Key_S, CONTROL)
    user.pick(user.window.workspace_button, "Start afresh")
    assert (page.prompt.text(), user.window.pages.title) == (usual, "Masking")
    user.pick(user.window.workspace_button, "lecture 3")
    assert (page.prompt.text(), user.window.pages.title) == ("Once <b>upon", "Decoding")


def earlier_texts():
    return [read_workspace(path).pages["masking"]["text"] for path in earlier_copies()]


def test_replacing_the_workspace_again_and_again_loses_nothing(user):
    text = user.window.pages.current.editor.text
    for typed in ("First", "Second", "Third"):
        user.type(text, typed)
        user.pick(user.window.workspace_button, "Start afresh")
    assert earlier_texts() == ["Second", "First"]
    user.pick_within(user.window.workspace_button, "Earlier copies", earlier_copies()[-1].stem)
    assert text.text() == "First"


def test_two_windows_lose_nothing_of_each_other(user, qtbot):
    other = open_window(qtbot, Engine())
    for window, typed in ((other, "Other"), (user.window, "Mi"), (user.window, "Mine")):
        user.type(window.pages.current.editor.text, typed)
        user.wait(lambda typed=typed: f'"{typed}"' in present_text())
    close_window(other)
    assert user.reopen().pages.current.editor.text.text() == "Mine"
    assert "Other" in earlier_texts()
    assert "Mi" not in earlier_texts()


def test_turning_pages_in_a_second_window_neither_wins_nor_piles_up_copies(user, qtbot):
    other = open_window(qtbot, Engine())
    user.type(user.window.pages.current.editor.text, "Mine")
    counts = []
    for title in ("Runs", "Masking") * 3:
        for window in (user.window, other):
            window.open_page(title)
            window.workspaces.keep()
        counts.append(len(earlier_copies()))
    assert counts[-1] == counts[1]
    close_window(other)
    assert user.reopen().pages.current.editor.text.text() == "Mine"


def present_text():
    path = present_workspace_path()
    return path.read_text(encoding="utf-8") if path.exists() else ""


def test_lessons_lose_nothing_that_was_typed_before_or_during_them(user, tmp_path):
    step = {"page": "Masking", "set": {"text": "Set"}, "ask": "Well?", "then": {"text": "Then"}}
    (tmp_path / "l.json").write_text(json.dumps({"format": 1, "title": "Mine", "steps": [step, step]}))
    guide, text = user.window.guide, user.window.pages.current.editor.text
    user.type(text, "Before")
    guide.open(tmp_path / "l.json")
    user.type(text, "While asked")
    user.press(guide, "Show me")
    user.type(text, "While answered")
    for caption in ("Next", "Show me", "Finish"):
        user.press(guide, caption)
    guide.open(tmp_path / "l.json")
    assert sorted(earlier_texts()) == ["Before", "While answered", "While asked"]
    user.pick(user.window.workspace_button, "Before the last lesson")
    assert guide.isHidden()


def test_work_that_cannot_be_copied_is_replaced_only_after_a_question(user):
    data_folder().mkdir(exist_ok=True)
    (data_folder() / "workspaces").write_text("not a folder")
    text = user.window.pages.current.editor.text
    user.type(text, "Mine")
    user.pick(user.window.workspace_button, "Start afresh")
    assert text.text() == "Mine"
    user.press(user.window.findChild(QMessageBox), "Replace")
    assert text.text() != "Mine"


def test_saving_says_where_and_a_file_that_is_gone_is_not_offered(user, tmp_path):
    user.answer_file_dialogs(tmp_path / "talk.clozelab")
    user.pick(user.window.workspace_button, "Save as")
    assert "talk.clozelab" in user.window.pages.current.notices.text
    assert "talk" in user.menu_items(user.window.workspace_button)
    (tmp_path / "talk.clozelab").unlink()
    assert "talk" not in user.menu_items(user.window.workspace_button)


def test_a_present_workspace_that_cannot_be_read_is_not_written_over(user):
    user.window.close()
    (data_folder() / "workspace.json").unlink()
    (data_folder() / "workspace.json").mkdir()
    assert "workspace.unreadable.json" in user.reopen().notices.text


def test_the_files_chosen_on_evaluate_come_back(user, tmp_path):
    (tmp_path / "mine.txt").write_text("a b\nc d\n")
    page = user.visit("Evaluate")
    user.drop(tmp_path / "mine.txt")
    user.tab(page.texts.sources, "From models")
    user.answer_file_dialogs(tmp_path / "mine.txt")
    user.pick(page.texts.prompts.sources, "A file of prompts")
    texts = user.reopen().pages.current.texts
    assert texts.files.files["outputs"] == [tmp_path / "mine.txt"]
    assert [item.input for item in texts.prompts.prompts.items] == ["a b", "c d"]


def test_typed_text_survives_a_crash(user):
    user.window.close()
    killed = subprocess.run(
        [sys.executable, "-m", "tests.support.kill_after_typing", "Not lost"], cwd=ROOT, timeout=120
    )
    assert killed.returncode == KILLED
    assert user.reopen().pages.current.editor.text.text().startswith("Not lost")


@pytest.mark.parametrize(
    "content", ["", '{"format": 1, "pages": {"Masking": 3}}', '{"format": 7, "pages": {}}']
)
def test_a_damaged_workspace_is_set_aside_and_the_app_starts(user, content):
    user.window.close()
    (data_folder() / "workspace.json").write_text(content)
    assert "workspace.unreadable.json" in user.reopen().notices.text
    assert (data_folder() / "workspace.unreadable.json").read_text() == content


def test_a_value_that_a_page_cannot_take_is_named_and_the_rest_opens(user, tmp_path):
    state = {"text": "Kept", "top": "many", "hidden": [[0, 99, 0, 0]], "colour": "red"}
    (tmp_path / "w.clozelab").write_text(json.dumps({"format": 1, "pages": {"Masking": state}}))
    user.drop(tmp_path / "w.clozelab")
    page = user.window.pages.current
    assert page.editor.text.text() == "Kept"
    assert all(name in page.notices.text for name in ("top = many", "hidden", "colour"))


def test_with_no_network_and_no_models_every_page_says_what_it_needs(user, hub):
    hub.status = 503
    for title in ("Tokens", "Masking", "Inside", "Fine-tune", "Transfer", "Decoding"):
        page = user.open(title)
        user.rest()
        assert ("It first downloads" if title == "Fine-tune" else "is not on this computer yet") in shown_on(
            page
        )
    page = user.open("Evaluate")
    user.click(page.state.judges.boxes["bertscore"])
    assert any(each.isVisible() and "distilbert" in each.text.text() for each in page.findChildren(Strip))
    assert hub.requests == []


def test_one_journey_from_an_empty_folder_with_no_network(user, hub, tmp_path):
    hub.status = 503
    tokens = user.open("Tokens")
    user.tab(tokens.tabs, "Train your own")
    user.type(tokens.train.limit, "600\r")
    user.settle()
    user.press(tokens, "Save")
    dialog = next(each for each in tokens.findChildren(QInputDialog) if each.isVisible())
    user.qtbot.keyClicks(dialog.focusWidget(), "Mine\r")
    user.settle()

    pretraining = user.open("Pre-train")
    user.tab(pretraining.tabs, "Train")
    user.qtbot.keyClicks(pretraining.objective, "C")
    user.pick(pretraining.model.tokenizer, "Mine")
    user.qtbot.keyClicks(pretraining.model.unit, "s")
    user.type(pretraining.model.limit, "6")
    user.settle()
    user.press(pretraining, "Start")
    user.settle()
    (base,) = stored_runs()
    assert base.record["settings"]["tokenizer"] == "Mine"

    user.pick(pretraining.open_button, "Inside")
    inside = user.window.pages.current
    user.key(inside.snapshots.slider, Qt.Key.Key_Home)
    user.settle()
    assert inside.picker.model == str(base.snapshots[0])
    assert inside.attention.results.hint is None

    tuning = user.open("Fine-tune")
    user.qtbot.keyClicks(tuning.data.task, "Causal")
    user.pick(tuning.picker, base.name)
    user.type(tuning.settings.epochs, "1")
    user.settle()
    user.press(tuning, "Start")
    user.settle()
    (tuned,) = (run for run in stored_runs() if run.folder != base.folder)

    decoding = user.open("Decoding")
    user.type(decoding.prompt, "The train")
    user.type(decoding.length, "8")
    user.pick(decoding.picker, tuned.name)
    user.settle()
    written = [each.written.text for each in decoding.columns]
    user.answer_file_dialogs(tmp_path / "figure.svg")
    user.pick_within(user.window.export_button, "Plot of", "Save as SVG")
    assert "Probability (%)" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
    user.press(decoding, "Evaluate")
    user.settle()
    user.tab(user.window.pages.current.tabs, "Rate")
    user.qtbot.keyClicks(user.window.pages.current.rate, "425")
    user.key(user.window, Qt.Key.Key_Q, CONTROL)

    window = user.reopen()
    evaluating = window.pages.current
    assert (window.pages.title, evaluating.rate.count.text()) == ("Evaluate", "3 of 5")
    assert [each.value for each in evaluating.state.ratings] == [4, 2, 5]
    decoding, inside, pretraining, runs = (
        user.visit(title) for title in ("Decoding", "Inside", "Pre-train", "Runs")
    )
    assert [each.written.text for each in decoding.columns] == written
    assert inside.picker.model == str(base.snapshots[0])
    assert (pretraining.model.tokenizer.text(), pretraining.model.limit.value()) == ("Mine", 6)
    assert {run.folder for run in runs.runs} == {base.folder, tuned.folder}
    assert hub.requests == []
