"""Baselines, the audit, errors and exports on the Fine-tune page."""

import json
from itertools import pairwise

import pytest
from PySide6.QtCore import QPoint, Qt

import clozelab
from app.commands.copying import command_line
from app.commands.parser import run_command
from core.storage.runs import stored_runs
from tests.support.driver import LEFT
from tests.support.reading import shown_on
from tests.support.task_files import task_file


@pytest.fixture
def page(user, learner):
    page = user.open("Fine-tune")
    user.pick_folder(page.picker, learner)
    return page


def run_copied(page, capsys):
    assert run_command([*command_line(page.operation())[1:], "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def audit_of(user, page, model, file, part):
    user.drop(file)
    user.qtbot.keyClicks(page.data_tab.part, part)
    assert "needs a sentence model" in page.data_tab.audit.results.hint
    user.pick_folder(page.sentences, model)
    user.settle()
    return page.data_tab.audit


def test_the_baselines_are_the_commands_and_the_frozen_one_can_be_tried(user, page, learner, colours, capsys):
    user.drop(colours)
    user.tab(page.tabs, "Baselines")
    user.settle()
    assert [row[0] for row in page.baselines.table.rows()] == ["The commonest label", "Bag of words"]
    assert page.sentences.banner.isVisible()
    user.pick_folder(page.sentences, learner)
    user.settle()
    user.press(page, "Keep the frozen")
    user.settle()
    (run,) = stored_runs()
    user.pick(page.trained, run.name)
    user.settle()
    shown = [row[1].partition("%")[0] for row in page.baselines.table.rows()]
    assert shown == [
        f"{100 * each['metrics']['accuracy']:.1f}" for each in run_copied(page, capsys)["baselines"]
    ]
    assert len(shown) == 4
    assert "more labels would" in page.baselines.verdict.text()
    user.tab(page.tabs, "Try it")
    user.type(page.try_it.text, "a day zzz zzz")
    user.settle()
    assert page.try_it.bars.bars[0].label == "rare"
    assert "100.0%" in " ".join(user.visit("Runs").table.rows()[0])


def test_one_key_accepts_or_corrects_and_the_copy_has_it(user, page, learner, colours, tmp_path, capsys):
    before = colours.read_text() + "zzz zzz zzz\t<b>common</b>\n"
    colours.write_text(before)
    audit = audit_of(user, page, learner, colours, "Suspect")
    table = audit.suspects.table
    assert [row[0] for row in table.rows()] == [each["text"] for each in run_copied(page, capsys)["suspects"]]
    for key in (Qt.Key.Key_1, Qt.Key.Key_A, Qt.Key.Key_2, Qt.Key.Key_U):
        user.key(table, key)
    assert [row[-1] for row in table.rows()[:3]] == ["✓ now rare", "✓ label kept", table.rows()[2][1]]
    user.reopen()
    audit = user.window.pages.current.data_tab.audit
    assert (audit.about.text(), audit.suspects.table.currentIndex().row()) == (
        "Saved: 1 corrected, 1 kept.",
        2,
    )
    user.answer_file_dialogs(tmp_path / "new.tsv")
    user.press(audit, "Save a corrected copy")
    user.rest()
    assert (tmp_path / "new.tsv").read_text() == before.replace(
        "zzz zzz zzz\t<b>common</b>", "zzz zzz zzz\trare"
    )
    assert colours.read_text() == before


def test_a_file_that_is_opened_again_is_audited_again(user, page, learner, colours):
    audit = audit_of(user, page, learner, colours, "Suspect")
    colours.write_text(colours.read_text() + "one more zzz\trare\n")
    user.drop(colours)
    user.key(page.data_tab.part, Qt.Key.Key_Down)
    user.settle()
    assert len(audit.suspects.table.rows()) == 81


def test_a_region_of_the_map_lists_its_examples(user, page, learner, colours):
    view = audit_of(user, page, learner, colours, "Map").map
    plot, (x, y) = view.plot, view.plot.points.T
    ordered = sorted(x)
    middle = max(pairwise(ordered[20:60]), key=lambda pair: pair[1] - pair[0])
    corners = plot.place_of(x.min(), y.min()), plot.place_of(sum(middle) / 2, y.max())
    user.qtbot.mousePress(plot.canvas, LEFT, pos=corners[0].toPoint() + QPoint(-4, 4))
    user.qtbot.mouseRelease(plot.canvas, LEFT, pos=corners[1].toPoint() + QPoint(0, -4))
    assert {each.place for each in view.review.suspects} == {at for at in range(80) if x[at] <= middle[0]}
    user.key(view.review.table, Qt.Key.Key_A)
    assert view.review.table.rows()[0][-1] == "✓ label kept"
    user.key(plot, Qt.Key.Key_Right)
    assert {each.place for each in view.review.suspects} != {at for at in range(80) if x[at] <= middle[0]}


def test_texts_that_the_model_cannot_read_are_named_and_left_off_the_map(user, page, learner, colours):
    colours.write_bytes(colours.read_bytes() + "😍😍😍\trare\n🤮\trare\n".encode())
    audit = audit_of(user, page, learner, colours, "Map")
    assert "cannot read 2 texts" in shown_on(page)
    assert [row[0] for row in audit.map.plot.as_table()[1]] == list(range(1, 81))
    assert len(audit.suspects.table.rows()) == 80


def test_errors_by_class_advice_and_the_export(user, page, tmp_path):
    user.type(page.settings.epochs, "2")
    user.press(page, "▸ Advanced")
    user.type(page.settings.rate, "0.003")
    user.press(page, "Start")
    user.settle()
    assert "ends below a cheap baseline" in page.notices.text
    assert page.settings.validation.button.text() == "16% held out"
    user.tab(page.tabs, "Mistakes")
    user.settle()
    view = page.mistakes
    user.qtbot.keyClicks(view.view, "Classes")
    user.key(view.classes, Qt.Key.Key_1)
    assert [row[0] for row in view.classes.rows()] == sorted(page.data.data.label_counts)
    user.click(view.classes, view.classes.visualRect(view.classes.model().index(0, 0)))
    assert all("food" in row[1:3] for row in view.table.rows())
    assert view.reading.toPlainText().startswith(view.table.rows()[0][0])
    assert view.reading.toPlainText().count("%") == 3
    user.key(view.view, Qt.Key.Key_End)
    assert "of the rest are right" in view.about.text()
    user.answer_file_dialogs(tmp_path / "shipped")
    user.pick(page.use.button, "Export to ONNX")
    user.rest()
    assert (tmp_path / "shipped/model.onnx").is_file()
    assert "In ONNX Runtime it is within" in page.notices.text


def test_a_run_that_was_still_improving_offers_more_epochs(user, page, tiny):
    user.qtbot.keyClicks(page.data.task, "Causal")
    user.pick_folder(page.picker, tiny("gpt2"))
    user.type(page.settings.epochs, "2")
    user.press(page, "▸ Advanced")
    user.type(page.settings.rate, "0.002")
    user.qtbot.keyClicks(page.settings.schedule, "constant")
    user.press(page, "Start")
    user.settle()
    assert "still improving" in page.notices.text
    user.press(page, "Train for 4 epochs")
    user.settle()
    assert sorted(run.record["settings"]["epochs"] for run in stored_runs()) == [2, 4]
    assert page.longer_button.isVisible()
    user.pick_folder(page.picker, tiny("llama"))
    assert not page.longer_button.isVisible()


@pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
def test_try_it_names_the_labels_that_reach_the_threshold(user, page, learner, tmp_path):
    path = task_file(tmp_path, "multilabel")
    run = clozelab.finetune(learner, task="multilabel", train=path, max_steps=3)
    user.qtbot.keyClicks(page.data.task, "Several")
    user.tab(page.tabs, "Try it")
    user.drop(run.run)
    user.type(page.try_it.text, "the zzz")
    user.settle()
    given = clozelab.predict(run.run, ["the zzz"]).rows[0]["prediction"].replace("|", ", ") or "No label"
    assert page.try_it.chosen.isVisible()
    assert page.try_it.chosen.text().startswith(f"{given} (at least ")


@pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
def test_a_tuned_decoder_opens_beside_its_base(user, page, tiny, tmp_path):
    user.qtbot.keyClicks(page.data.task, "Text to text")
    user.drop(task_file(tmp_path, "seq2seq"))
    user.pick_folder(page.picker, tiny("gpt2"))
    user.type(page.settings.epochs, "1")
    user.press(page, "Start")
    user.settle()
    user.pick(page.use.button, "Open on Decoding")
    user.settle()
    decoding = user.window.pages.current
    assert [each.asked.model for each in decoding.columns] == [
        str(stored_runs()[0].folder),
        str(tiny("gpt2")),
    ]
    assert "was tuned to answer" in decoding.notices.text
    expected = clozelab.generate(
        stored_runs()[0].folder,
        decoding.prompt.text(),
        strategies=["greedy"],
        max_new_tokens=decoding.length.value(),
    )
    assert list(decoding.columns[0].written.ids) == expected.results[0].ids
