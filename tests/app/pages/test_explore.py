"""From a file with no labels to topics, search, labels and an exported model."""

import csv
import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

import clozelab
from app.commands.copying import command_line
from app.commands.parser import run_command
from core.storage.decisions import decisions_path
from core.storage.runs import stored_runs
from tests.support.driver import CONTROL
from tests.support.unlabelled import truth_of, unlabelled_file


@pytest.fixture
def file(tmp_path):
    return unlabelled_file(tmp_path / "texts.csv", 400)


@pytest.fixture
def page(user, sentence_model, file):
    page = user.visit("Explore")
    user.press(page, "Download")
    user.rest()
    assert "160 texts · 56 labelled in the file" in page.file.about.text()
    user.drop(file)
    user.settle()
    return page


def run_copied(page, capsys):
    assert run_command([*command_line(page.operation())[1:], "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def give(user, search, name):
    user.type(search.query, name)
    user.key(search.query, Qt.Key.Key_Return)


def label_some(user, view, count):
    for done in range(count):
        if done % 5 == 0:  # a person is no quicker than the model, or the random sample would lag
            user.rest()
        user.wait(lambda: view.current)
        user.key(view.reading, Qt.Key.Key_1 + view.offered.index(truth_of(view.current.text)))


def open_labelling(user, page):
    user.tab(page.tabs, "Label")
    user.type(page.labelling.names, "common, rare")
    user.key(page.labelling.names, Qt.Key.Key_Return)
    user.rest()
    return page.labelling


def test_from_an_unlabelled_csv_to_an_exported_model(user, page, file, tmp_path):
    before = file.read_bytes()
    label_some(user, open_labelling(user, page), 110)
    user.rest()
    labels, estimate = page.curve.curve.points[-1]
    assert (labels, estimate.value > 0.9, 20 <= estimate.examples < 55) == (110, True, True)
    assert str(estimate) in page.curve.verdict.text()

    user.answer_file_dialogs(copy := tmp_path / "copy.csv")
    user.pick(page.saving.copies, "A labelled copy")
    user.rest()
    rows = list(csv.DictReader(copy.read_text("utf-8-sig").splitlines()))
    assert list(rows[0]) == ["id", "message", "channel", "label", "labelled_by", "probability"]
    assert sorted(row["labelled_by"] for row in rows) == ["model"] * 290 + ["person"] * 110
    assert sum(row["label"] == truth_of(row["message"]) for row in rows) > 380

    user.press(page, "Fine-tune")
    user.settle()
    finetune = user.window.pages.current
    assert len(finetune.data.data.examples) == 110 - estimate.examples
    user.press(finetune, "Start")
    user.settle()
    assert stored_runs()[0].record["estimate"]["examples"] == estimate.examples
    user.answer_file_dialogs(tmp_path / "shipped")
    user.pick(finetune.use.button, "Export to ONNX")
    user.rest()
    assert (tmp_path / "shipped/model.onnx").is_file()
    assert clozelab.predict(stored_runs()[0].folder, ["a day zzz zzz zzz"]).rows[0]["prediction"] == "rare"
    assert file.read_bytes() == before


def test_the_arrows_stop_at_the_ends_of_the_list_of_labels(user, page):
    view, rows = open_labelling(user, page), []
    user.key(view.reading, Qt.Key.Key_O)
    for key in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageUp):
        user.key(view.search.query, key)
        rows.append(view.search.found.currentRow())
    assert rows == [0, 1, 1, 0, 0]
    user.key(view.search.query, Qt.Key.Key_Escape)


def test_skip_a_new_label_and_undo(user, page):
    view = open_labelling(user, page)
    assert sorted(view.offered) == ["common", "rare"]
    first = view.current
    user.key(view.reading, Qt.Key.Key_S)
    second = view.current
    user.key(view.reading, Qt.Key.Key_O)
    give(user, view.search, "<i>new</i> & odd")
    assert "<i>new</i> & odd" in view.offered
    assert [page.texts.label_at(each.example - 1) for each in (first, second)] == [
        "(skipped)",
        "<i>new</i> & odd",
    ]
    user.rest()
    user.key(view.reading, Qt.Key.Key_U)
    assert view.current == second
    user.focus()
    user.key(user.window, Qt.Key.Key_Z, CONTROL)
    assert (view.current, page.texts.decided.decisions) == (first, {})


def test_a_decision_that_cannot_be_saved_does_not_show(user, page):
    view = open_labelling(user, page)
    shown = view.current
    decisions_path().mkdir()
    user.key(view.reading, Qt.Key.Key_1)
    assert "cannot be used" in page.notices.text
    assert (view.current, page.texts.decided.decisions) == (shown, {})


def test_several_labels_are_ticked_and_then_saved(user, page):
    user.qtbot.keyClicks(page.file.task, "Several")
    user.settle()
    view = open_labelling(user, page)
    places = []
    for keys in ([Qt.Key.Key_1, Qt.Key.Key_2], []):
        places.append(view.current.example - 1)
        for key in (*keys, Qt.Key.Key_Return):
            user.key(view.reading, key)
    user.rest()
    assert list(map(page.texts.decided.labels_at, places)) == [("common", "rare"), ()]
    assert not page.notices.text


def test_search_is_the_commands_and_its_hits_can_be_labelled(user, page, capsys):
    user.tab(page.tabs, "Search")
    user.type(page.search.query, "zzz")
    user.rest()
    view, words = page.search, page.search.tables["words"]
    assert page.maps.sentences.plot.lit == {
        "By meaning": view.places["meaning"],
        "By words": view.places["words"],
    }
    user.click(words, words.visualRect(words.model().index(1, 0)))
    assert [row[0] for row in words.rows()] == [each["text"] for each in run_copied(page, capsys)["results"]]
    user.press(view, "Label this")
    give(user, view.tools.search, "mine")
    user.press(view, "Label all 20")
    give(user, view.tools.search, "rare")
    assert "Labelled 19 texts. 1 text had a label already" in page.notices.text
    assert list(map(page.texts.label_at, view.places["words"][:3])) == ["rare", "mine", "rare"]
    text = words.rows()[1][0]
    user.press(view, "More like this")
    user.rest()
    assert view.tables["meaning"].rows()[0][0] == view.query.text() == text


def test_another_file_is_not_shown_with_the_last_ones_hits_or_map(user, page, tmp_path):
    user.tab(page.tabs, "Search")
    user.type(page.search.query, "zzz")
    user.rest()
    views = page.search.tables["meaning"], page.maps.sentences.plot
    user.tab(page.tabs, "Label")
    user.drop(unlabelled_file(tmp_path / "short.csv", 30))
    user.settle()
    user.tab(page.tabs, "Search")
    assert not any(each.isVisible() for each in views)  # a click would pick rows of the last file
    user.rest()
    assert all(each.isVisible() for each in views)
    assert 0 < max(page.maps.sentences.plot.lit["By meaning"]) < 30


def test_topics_are_renamed_merged_kept_and_turned_into_labels(user, page, capsys):
    view = page.topics
    user.key(view.count, Qt.Key.Key_Home)
    for _ in range(3):
        user.key(view.count, Qt.Key.Key_Right)
    user.rest()
    sizes = [int(row[1]) for row in view.table.rows()]
    assert (len(sizes), sum(sizes)) == (4, 400)
    view.table.mark_row(0)
    user.key(view.table, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    assert len(page.maps.sentences.plot.lit["Chosen"]) == sum(sizes[:2])
    user.press(view, "Merge")
    user.rest()
    user.press(view, "Rename")
    dialog = user.dialog(QInputDialog)
    user.type(dialog.focusWidget(), "a|b = <c>")
    user.key(dialog, Qt.Key.Key_Return)
    user.rest()
    rows = view.table.rows()
    assert (len(rows), rows[0][:2]) == (3, ("a|b = <c>", str(sum(sizes[:2]))))
    assert [each["name"] for each in run_copied(page, capsys)["topics"]] == [row[0] for row in rows]
    user.reopen()
    page = user.window.pages.current
    assert page.topics.table.rows() == rows
    assert {row[1] for row in page.maps.sentences.plot.as_table()[1]} == {row[0] for row in rows}
    user.pick(page.topics.labelling, "Every text")
    assert sum(page.texts.label_at(at) == "a|b = <c>" for at in range(400)) == sum(sizes[:2])


def test_the_map_takes_any_column_beside_static_vectors(user, page):
    user.click(page.maps.shows_static)
    user.rest()
    page.maps.colour.setFocus()
    user.key(page.maps.colour, Qt.Key.Key_End)
    tables = [view.plot.as_table()[1] for view in (page.maps.sentences, page.maps.static)]
    assert [[row[1] for row in table[:3]] for table in tables] == [["mail", "chat", "mail"]] * 2
    assert tables[0] != tables[1]
    user.key(page.maps.colour, Qt.Key.Key_Up)
    assert page.maps.static.plot.as_table()[1][0][1] == "0 to 79"


def test_another_language_is_offered_a_model_and_a_bad_file_says_why(user, page, tmp_path):
    lines = (
        f"Die Lieferung ist am {day}. Tag leider noch immer nicht bei uns angekommen." for day in range(30)
    )
    (path := tmp_path / "post.txt").write_text("\n".join(lines), encoding="utf-8")
    user.drop(path)
    user.press(page, "Use a multilingual")
    assert "multilingual" in page.picker.name
    user.pick(page.picker, "all-MiniLM-L6")
    path.write_text("")
    user.drop(path)
    assert "empty" in page.notices.text
    assert not page.saving.send.isEnabled()


def test_skipping_a_text_keeps_its_label_from_a_topic(user, page):
    user.pick(page.topics.labelling, "Every text")
    view = open_labelling(user, page)
    assert view.current.random
    user.key(view.reading, Qt.Key.Key_S)
    user.rest()
    assert "400 labelled by you" in page.file.about.text()
    assert (page.curve.curve.sampled, page.curve.curve.skipped) == (0, 1)


def test_a_hidden_view_gives_up_its_job_when_the_file_is_closed(user, page):
    user.tab(page.tabs, "Near-duplicates")
    user.rest()
    page.duplicates.run_again()
    page.tabs.tabBar().setCurrentIndex(0)
    assert page.duplicates.job.busy
    page.texts.close()
    assert not page.duplicates.job.busy
    user.settle()
