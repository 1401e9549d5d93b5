"""What the window guesses about a file is in sight, and can be overruled."""

import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from app.commands.copying import command_line, python_call
from core.storage.runs import stored_runs
from core.tasks.registry import TASKS
from tests.support.layouts import annotation, choice, delimited, jsonl, studio_task
from tests.support.reading import shown_on

RUSSIAN = ["Это очень хороший фильм", "Ужасное обслуживание и холодная еда"]


@pytest.fixture
def page(user):
    return user.open("Fine-tune")


def drop(user, path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    user.drop(path)


def test_other_tools_files_are_previewed_as_examples_or_refused(user, page, tmp_path):
    studio = [
        studio_task(text, annotation(choice(label))) for text, label in (("Fine", "good"), ("Poor", "bad"))
    ]
    spans = [{"text": "Tom visited Lima", "label": [[0, 3, "PER"], [12, 16, "LOC"]]}] * 2
    instructions = [{"instruction": "Give the plural.", "input": "mouse", "output": "mice"}] * 2
    for task, content, layout, first in (
        ("classification", json.dumps(studio), "Label Studio, JSON", ("Fine", "good")),
        (
            "classification",
            "__label__good Quiet, cheap\n__label__bad Loud",
            "fastText",
            ("Quiet, cheap", "good"),
        ),
        ("tagging", jsonl(*spans), "JSON Lines", ("Tom visited Lima", "B-PER O B-LOC")),
        ("seq2seq", jsonl(*instructions), "instructions", ("Give the plural.\n\nmouse", "mice")),
        ("causal", "next\x85one", "plain text · a text on each line", ("next one",)),
    ):
        page.data.task.setCurrentText(TASKS[task].title)
        drop(user, tmp_path / "data", content)
        assert page.data.preview.how_read.text().startswith(layout)
        assert page.data.preview.table.rows()[0] == ("1", *first)
    drop(user, tmp_path / "data", jsonl(*[{"messages": [{"role": "user", "content": "Hi"}]}] * 2))
    assert "holds conversations" in page.notices.text
    assert not page.start_button.isEnabled()


def test_one_column_of_a_refused_one_hot_file_can_be_chosen(user, page, tmp_path):
    drop(
        user,
        tmp_path / "a.csv",
        "text,price,speed\nCheap and quick,1,1\nDear and slow,0,0\nCheap but slow,1,0\n",
    )
    assert "several labels to a text" in page.notices.text
    user.qtbot.keyClicks(page.data.boxes["label"], "p")
    user.rest()
    assert page.data.summary.text() == "3 examples: “0” (1), “1” (2)"


def test_a_dropped_folder_of_classes_is_data(user, page, tmp_path):
    for name in ("good", "bad"):
        (tmp_path / "reviews" / name).mkdir(parents=True)
        (tmp_path / "reviews" / name / "1.txt").write_text(f"It is {name}.")
    user.drop(tmp_path / "reviews")
    assert page.data.summary.text() == "2 examples: “bad” (1), “good” (1)"


def test_guesses_are_overruled_from_the_menu_and_kept(user, page, learner, tmp_path):
    records = [{"text": RUSSIAN[n % 2], "label": label} for n, label in enumerate([0, 1, 2] * 4 + [-1])]
    drop(user, tmp_path / "a.csv", delimited(records).encode("cp1251"))
    preview = page.data.preview
    assert preview.how_read.text() == "comma-separated · with a header · cp1251"
    assert "-1 is read as a class" in page.notices.text
    assert "Read as › Leave out a label" in page.notices.text
    assert "--" not in page.notices.text
    for submenu, caption in (("Leave out a label", "-1"), ("Encoding", "Western (Windows)")):
        user.pick_within(preview.change, submenu, caption)
        user.rest()
    assert page.data.summary.text().startswith("12 examples")
    assert preview.table.rows()[0][1] == RUSSIAN[0].encode("cp1251").decode("cp1252")
    user.pick_folder(page.picker, learner)
    assert {"--encoding", "cp1252", "--skip-label=-1"} <= set(command_line(page.operation()))

    user.reopen()
    page = user.visit("Fine-tune")
    assert (page.data.reading.encoding, page.data.reading.skip_labels) == ("cp1252", ("-1",))
    user.pick_within(page.data.preview.change, "Separator", "None")
    user.rest()
    assert "has no labels" in page.notices.text


def test_the_other_pages_take_an_encoding_too(user, tmp_path):
    path, garbled = tmp_path / "ref.txt", RUSSIAN[0].encode("cp1251").decode("cp1252")
    corpus = user.visit("Pre-train").corpus
    drop(user, path, RUSSIAN[0].encode("cp1251"))
    assert corpus.survey.layout.endswith("Read as cp1251.")
    user.pick_within(corpus.sources, "Encoding", "Western (Windows)")
    user.rest()
    assert corpus.survey.opening[0].text == garbled

    page = user.visit("Evaluate")
    drop(user, path.with_name("out.txt"), RUSSIAN[0].encode("cp1251"))
    user.click(page.texts.files.open_button)
    user.settle()
    assert page.state.opened.comparison.outputs["out"] == (RUSSIAN[0],)
    user.pick(page.texts.files.encoding, "Western (Windows)")
    user.settle()
    assert page.state.opened.comparison.outputs["out"] == (garbled,)


@pytest.mark.parametrize("second", ["mouseClick", "mouseDClick"])
def test_a_double_click_starts_one_run(user, page, learner, second):
    user.pick_folder(page.picker, learner)
    user.type(page.settings.epochs, "1")
    user.click(page.start_button)
    getattr(user.qtbot, second)(page.start_button, Qt.MouseButton.LeftButton)
    assert not page.trainer.waiting
    user.rest()
    assert len(stored_runs()) == 1


def test_splits_are_chosen_for_training_and_validation_and_kept(user, page, learner, tmp_path):
    records = [[f"A {word} film of {year}", word] for year in range(12) for word in ("fine", "dull")]
    drop(user, tmp_path / "all.json", json.dumps({"val": records[:4], "train": records[4:]}))
    assert (page.data.summary.text(), page.start_button.isEnabled()) == (
        "Choose the split to train on.",
        False,
    )
    assert "--" not in page.notices.text
    user.qtbot.keyClicks(page.data.split, "t")
    user.rest()
    user.pick_folder(page.picker, learner)
    user.pick_within(page.settings.validation.button, "A split", "val")
    user.reopen()
    page = user.visit("Fine-tune")
    user.rest()
    assert (page.data.split.currentText(), page.settings.validation.button.text()) == ("train", "split “val”")
    assert "validation_split='val'" in python_call(page.operation())
    assert "split='train'" in python_call(page.operation())
    page.settings.numbers["max_steps"].setValue(2)
    user.click(page.start_button)
    user.wait(lambda: page.trained.model)
    assert [each["examples"] for each in stored_runs()[0].record["data"]] == [20, 4]
    user.tab(page.tabs, "Mistakes")
    user.rest()
    assert "4 examples" in shown_on(page.mistakes)

    drop(user, tmp_path / "lines.txt", "1 a warm and clever film .\n0 dull .")
    assert page.data.preview.table.rows() == [("1", "a warm and clever film .", "1"), ("2", "dull .", "0")]
    assert (page.data.split.isVisible(), page.settings.validation.split) == (False, None)
    user.answer_file_dialogs(tmp_path / "all.json")
    user.pick(page.settings.validation.button, "A separate file")
    user.rest()
    user.pick_within(page.settings.validation.button, "A split", "train")
    assert {"--validation", "--validation-split", "train"} <= set(command_line(page.operation()))


def test_files_that_are_dropped_together_are_one_set(user, page, learner, tmp_path):
    paths = [tmp_path / f"{word}.csv" for word in ("fine", "dull")]
    for path in paths:
        rows = [{"text": f"A {path.stem} film of {year}", "label": path.stem} for year in range(6)]
        path.write_text(delimited(rows), encoding="utf-8")
    user.drop(*paths)
    user.pick_folder(page.picker, learner)
    user.reopen()
    page = user.visit("Fine-tune")
    user.rest()
    assert page.data.summary.text() == "12 examples: “dull” (6), “fine” (6)"
    assert page.data.preview.table.rows()[6] == ("dull.csv:2", "A dull film of 0", "dull")
    assert f"train={list(map(str, paths))!r}" in python_call(page.operation())


def test_texts_and_labels_are_opened_as_two_files(user, page, tmp_path, monkeypatch):
    for name, content in (("x", "Fine, really\nPoor"), ("y", "good\nbad")):
        (tmp_path / name).write_text(content, encoding="utf-8")
    names = iter("xy")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / next(names)), ""))
    user.pick(page.data.sources, "Two parallel files")
    user.rest()
    assert page.data.preview.table.rows() == [("1", "Fine, really", "good"), ("2", "Poor", "bad")]


def test_a_prompt_and_an_indented_completion_are_previewed(user, page, tmp_path):
    said = {"prompt": ("user", "Write it."), "completion": ("assistant", "    pass")}
    record = {name: [{"role": role, "content": text}] for name, (role, text) in said.items()}
    page.data.task.setCurrentText(TASKS["chat"].title)
    drop(user, tmp_path / "chat.jsonl", jsonl(record, record))
    assert page.data.preview.table.rows()[0] == ("1", "2", "Write it.", "    pass")
