"""What the window guesses about a file is in sight, and can be overruled."""

import json

import pytest
from PySide6.QtCore import Qt

from core.storage.runs import stored_runs
from core.tasks.registry import TASKS
from tests.support.layouts import annotation, choice, delimited, jsonl, studio_task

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
    assert {"--encoding", "cp1252", "--skip-label=-1"} <= set(page.command())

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
