import json
import os
import re
from pathlib import Path

import pytest
from PySide6.QtWidgets import QMessageBox

import clozelab
from app.shell.downloads_dialog import DownloadsDialog
from core.data.catalogue import public_sets
from core.models.sources.locating import downloaded
from core.storage.lessons import built_in_lesson, built_in_lessons, course
from resources import resource_path
from scripts.stage import place_public_data
from tests.support.reading import shown_on

OWN = {
    "format": 1,
    "title": "<b>Mine</b> & more",
    "models": ["me/bert"],
    "steps": [
        {
            "page": "Masking",
            "set": {"model": "me/bert", "text": "a cat", "hidden": []},
            "ask": "Well?",
            "then": {"hidden": ["cat"]},
        }
    ],
}


def open_lesson(user, folder, lesson):
    (folder / "lesson.json").write_text(json.dumps(lesson))
    user.answer_file_dialogs(folder / "lesson.json")
    user.pick(user.window.lessons_button, "Open a lesson")
    user.rest()


@pytest.mark.real_models
@pytest.mark.parametrize(
    "number", range(len(built_in_lessons())), ids=lambda number: built_in_lessons()[number].title
)
def test_every_step_plays_and_what_it_claims_is_so(user, real, number):
    for model in built_in_lessons()[number].models:
        real(model)
    user.window.context.refresh_models()
    for step in built_in_lessons()[number].steps:  # a page that is built already is set up field by field
        user.window.pages.open(step.page)
    play(user, number)


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.public_data
def test_every_lesson_plays_from_a_class_pack_with_no_network(
    user, real, tmp_path, monkeypatch, record_property
):
    for lesson in built_in_lessons():
        for model in lesson.models:
            real(model)
    wanted = {name for lesson in built_in_lessons() for name in lesson.datasets}
    files = [
        f"public:{each.name}/{file.name}"
        for each in public_sets()
        if each.name in wanted
        for file in each.files
    ]
    place_public_data(files, Path(os.environ["CLOZELAB_DATASETS"]))
    pack = clozelab.pack(out=tmp_path / "pack")
    record_property("bytes", pack.bytes)
    for name in ("CLOZELAB_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / name))
    tried = []
    for name in ("getaddrinfo", "socket.connect"):
        monkeypatch.setattr(f"socket.{name}", lambda *given, **_: tried.append(given) or 1 / 0)
    user.reopen()
    assert not downloaded("gpt2")
    user.drop(pack.folder)
    for number in range(len(built_in_lessons())):
        play(user, number)
    assert tried == []


def play(user, number):
    lesson, guide = built_in_lessons()[number], user.window.guide
    topic = next(at for at, each in enumerate(course(), 1) if lesson in map(built_in_lesson, each.lessons))
    user.pick_within(user.window.lessons_button, f"{topic}. ", lesson.title)
    for step in lesson.steps:
        user.settle()
        page = user.window.pages.current
        assert (guide.text.text(), user.window.pages.current_id) == (step.ask, step.page)
        assert "cannot take" not in page.notices.text
        user.click(guide.options[(step.right or 1) - 1])
        user.settle()
        assert guide.text.text().endswith(step.answer)
        assert "cannot take" not in page.notices.text
        shown = shown_on(page)
        for pattern in step.checks:
            assert re.search(pattern, shown), shown
        if step is not lesson.steps[-1]:
            user.press(guide, "Next")


def test_a_lecturers_lesson_downloads_nothing_unasked_and_keeps_the_readers_work(user, hub, tiny, tmp_path):
    hub.offer("me/bert", tiny("bert"))
    page = user.open("Masking")
    user.type(page.editor.text, "My own text")
    open_lesson(user, tmp_path, OWN)
    assert (page.editor.text.text(), hub.requests) == ("a cat", [])
    assert user.window.guide.heading.text().startswith("<b>Mine</b> & more")
    user.press(page, "Retry")
    user.press(user.window.guide, "Show me")
    user.settle()
    assert page.editor.passage.hidden_spans == ((2, 5),)
    user.press(user.window.guide, "Finish")
    user.pick(user.window.workspace_button, "Before the last lesson")
    assert page.editor.text.text() == "My own text"


def test_a_step_that_cannot_train_keeps_its_answer_until_it_can(user, hub, learner, tmp_path):
    step = {
        "page": "Fine-tune",
        "set": {"model": "me/bert", "epochs": 1},
        "ask": "Well?",
        "start": True,
        "answer": "It learns.",
    }
    open_lesson(user, tmp_path, OWN | {"steps": [step]})
    guide, page = user.window.guide, user.window.pages.current
    user.press(guide, "Show me")
    assert "choose again" in guide.text.text()
    assert "download a model" in page.notices.text
    assert (guide.onward.isVisible(), guide.onward.text()) == (True, "Skip")
    hub.offer("me/bert", learner)
    user.press(page, "Retry")
    user.rest()
    user.press(page, "Download (")
    (tmp_path / "empty.csv").touch()
    user.drop(tmp_path / "empty.csv")
    user.settle()
    user.press(guide, "Show me")
    assert "choose again" in guide.text.text()
    assert "empty.csv" in page.notices.text
    user.pick(page.data.sources, "Starter sample")
    user.settle()
    user.press(guide, "Show me")
    user.settle()
    assert guide.text.text() == "It learns."
    assert page.curves.status.text().startswith("Finished")


def test_a_step_on_a_corpus_that_cannot_be_read_can_be_skipped(user, tmp_path):
    (tmp_path / "empty.txt").touch()
    step = {
        "page": "Pre-train",
        "set": {"tab": "Train"},
        "ask": "Well?",
        "start": True,
        "answer": "It learns.",
    }
    open_lesson(user, tmp_path, OWN | {"steps": [step, {"page": "Runs", "ask": "And now?"}]})
    user.drop(tmp_path / "empty.txt")
    user.settle()
    guide = user.window.guide
    user.press(guide, "Show me")
    assert "It learns" not in guide.text.text()
    user.press(guide, "Skip")
    assert (guide.text.text(), guide.onward.isVisible()) == ("And now?", False)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"page": "Shell"}, "no page “Shell”"),
        ({"run": "1 + 1"}, "unknown key “run”"),
        ({"right": 3}, "“right” must number"),
    ],
)
def test_a_faulty_lesson_says_why(user, tmp_path, changes, cause):
    open_lesson(user, tmp_path, OWN | {"steps": [OWN["steps"][0] | changes]})
    assert cause in user.window.notices.text
    assert not user.window.guide.isVisible()


def test_downloads_are_fetched_for_the_lessons_listed_and_removed(user, hub, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("app.shell.lessons.guide.built_in_lessons", tuple)
    hub.offer("me/bert", tiny("bert"))
    open_lesson(user, tmp_path, OWN | {"models": ["me/gone", "me/bert"]})
    user.press(user.window.sidebar, "Downloads")
    dialog = user.window.findChild(DownloadsDialog)
    user.rest()
    assert "still need me/gone, me/bert" in dialog.status.text()
    user.press(dialog, "Download for the lessons")
    user.settle()
    assert dialog.notices.text.startswith("me/gone could not be downloaded")
    assert [row[:2] for row in dialog.table.rows()] == [("me/bert", "model")]
    user.click(dialog.table, dialog.table.visualRect(dialog.table.model().index(0, 0)))
    for answer, stays in (("Cancel", True), ("Remove", False)):
        user.press(dialog, "Remove…")
        user.press(next(each for each in dialog.findChildren(QMessageBox) if each.isVisible()), answer)
        user.settle()
        assert bool(downloaded("me/bert")) == bool(dialog.table.rows()) == stays
    user.press(dialog, "Close")


def test_the_course_has_every_lesson_once_and_each_claim_opens_its_step(user):
    named = [number for topic in course() for number in topic.lessons]
    assert sorted(named) == sorted(int(path.name[:2]) for path in resource_path("lessons").iterdir())
    for topic in course():
        assert all(0 < each.step <= len(built_in_lesson(each.lesson).steps) for each in topic.claims)
    user.pick_within(user.window.lessons_button, "3. The objectives", "Test the claim: Dynamic masks")
    user.rest()
    assert user.window.pages.current.design.setting == "masks"
