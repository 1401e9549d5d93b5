import gzip
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QDialog,
    QLabel,
    QMessageBox,
    QPlainTextEdit,
    QWidget,
)

from app.commands.copying import command_line
from core.evaluation.comparison import Comparison, Criterion, Item
from core.evaluation.ratings.study import Study, saved_studies
from core.jobs.events import Notice
from tests.support.driver import CONTROL
from tests.support.killing import KILLED

ROOT = Path(__file__).parents[3]


@pytest.fixture
def page(user):
    page = user.open("Evaluate")
    user.rest()
    return page


def show(user, page, title):
    user.tab(page.tabs, title)
    user.rest()
    user.rest()


def by_first_cell(table):
    return {first: rest for first, *rest in table.rows()}


def highlighted(box):
    return [each.cursor.selectedText() for each in box.extraSelections()]


def everything_in_sight(window):
    readers = {
        QLabel: "text",
        QAbstractButton: "text",
        QPlainTextEdit: "toPlainText",
        QComboBox: "currentText",
    }
    texts = [window.windowTitle()]
    for widget in (each for each in window.findChildren(QWidget) if each.isVisible()):
        texts += [widget.toolTip(), widget.accessibleName(), widget.accessibleDescription()]
        texts += [getattr(widget, method)() for kind, method in readers.items() if isinstance(widget, kind)]
    return "\n".join(texts)


def press_keys(user, keys):
    for key in keys:
        user.key(user.window.focusWidget(), key)


def test_it_opens_on_a_negation_that_overlap_prefers_and_follows_typing(user, page, tiny):
    view = page.sentences
    assert [("★" in a, "★" in b) for a, b in by_first_cell(view.table).values()] == [(False, True)] * 5
    user.type(view.outputs[0], "<b>the new</b> medicine")
    user.rest()
    assert highlighted(view.outputs[0]) == ["the", "new", "medicine"]
    user.pick_folder(page.state.judges.pickers["bertscore"], tiny("bert"))
    user.type(view.outputs[1], view.reference.text())
    user.rest()
    assert by_first_cell(view.table)["BERTScore"][1] == "1.000 ★"
    assert view.alignments[1].map.matrix.strengths.diagonal() == pytest.approx(1, abs=1e-4)
    user.type(view.reference, " ")
    assert "Type a reference" in view.results.hint


def test_results_test_the_chosen_metric_and_examples_sort_by_it(user, page):
    show(user, page, "Results")
    assert page.results.verdict.text() == "By BLEU, garbling is clearly ahead of every other system."
    table = page.results.table
    user.click(
        table, table.visualRect(table.model().index(list(by_first_cell(table)).index("Self-BLEU (0–100)"), 0))
    )
    user.rest()
    assert "no winner" in page.results.verdict.text()
    show(user, page, "Examples")
    user.key(page.examples.order, Qt.Key.Key_End)
    user.rest()
    rows = page.examples.list.rows()
    assert [float(row[2]) for row in rows] == sorted((float(row[2]) for row in rows), reverse=True)
    user.click(page.examples.list, page.examples.list.visualRect(page.examples.list.model().index(1, 0)))
    user.rest()
    assert (page.examples.output.text(), page.examples.values.rows()[0][1]) == (rows[1][3], rows[1][2])


def test_dropped_files_are_sorted_by_name_and_a_mismatch_loses_nothing(user, page, tmp_path):
    for name, text in {"mine.txt": "a b\nc d\n", "test.ref": "a b\n"}.items():
        (tmp_path / name).write_text(text)
        user.drop(tmp_path / name)
    user.press(page.texts.files, "Open")
    user.rest()
    assert "test.ref has 1 line and mine.txt has 2" in page.notices.text
    assert page.state.opened.comparison.name == "A model-written sample"
    (tmp_path / "test.ref").write_text("a b\nc e\n")
    user.press(page.texts.files, "Open")
    show(user, page, "Results")
    assert by_first_cell(page.results.table)["ROUGE-1 (0–1) ↑"] == ["0.750"]


def test_the_user_says_what_the_columns_of_a_table_hold(user, page, tmp_path):
    (tmp_path / "t.csv").write_text("input,system,wer,note\nI,x,Ann,1\nI,x,Bo,2\nJ,x,Ann,5\nJ,x,Bo,5\n")
    user.drop(tmp_path / "t.csv")
    assert "no column is known to hold outputs or ratings" in page.notices.text
    for box, role in zip(page.texts.files.roles[2:], ("rater's name", "rating"), strict=True):
        user.qtbot.keyClicks(box, role)
    user.press(page.texts.files, "Use these")
    show(user, page, "People")
    assert page.people.summary.text().startswith("2 rated items · 2 raters · alpha 0.8333 (ordinal)")


def test_rating_is_blind_saved_at_once_and_can_be_undone(user, page):
    show(user, page, "Results")
    show(user, page, "Rate")
    view, comparison, study = page.rate, page.state.opened.comparison, page.state.opened.study
    seen = []
    for key in "5142":
        assert not [name for name in comparison.systems if name in everything_in_sight(user.window)]
        seen.append(view.panes["A"].toPlainText())
        press_keys(user, key)
    stored = [(comparison.outputs[each.unit.system][each.unit.item], each.value) for each in study.ratings()]
    assert stored == list(zip(seen, (5, 1, 4, 2), strict=True))
    press_keys(user, ["9", Qt.Key.Key_Backspace])
    user.key(view, Qt.Key.Key_Z, CONTROL)
    assert (len(study.ratings()), view.panes["A"].toPlainText(), view.count.text()) == (2, seen[2], "2 of 36")
    press_keys(user, " ")
    assert view.panes["A"].toPlainText() == seen[3]
    user.type(view.rater.lineEdit(), "Bo 2")
    assert (len(study.ratings()), view.count.text()) == (2, "0 of 36")


def test_a_wide_scale_takes_typed_numbers_and_never_a_bare_enter(user, page):
    page.state.change(lambda study: study.add_criterion(Criterion("Adequacy", "scale", 0, 100)))
    show(user, page, "Rate")
    user.key(page.rate.criterion, Qt.Key.Key_End)
    enter = Qt.Key.Key_Return
    press_keys(user, [*"75", enter, enter, *"20", enter, Qt.Key.Key_Backspace, *" 100", enter])
    assert [each.value for each in page.state.ratings] == [75, 100]


def test_while_rating_an_imports_warnings_stay_and_no_notice_names_a_system(user, page, tmp_path):
    show(user, page, "Rate")
    (tmp_path / "t.csv").write_text(
        "input,system,output,rater,q\nI,beam,x,p,1\nJ,greedy,y,p,2\nJ,beam,z,,2\n"
    )
    user.drop(tmp_path / "t.csv")
    page.notices.add(page.texts.prompts.job, Notice("greedy reached the token limit."))
    assert "skipped 1 row" in page.notices.text
    assert "greedy" not in everything_in_sight(user.window)


def test_ratings_whose_columns_the_user_names_join_the_open_texts(user, page, tmp_path):
    study = page.state.opened.study
    (tmp_path / "t.csv").write_text("item,system,wer,note\n1,garbling,Ann,1\n2,garbling,Ann,2\n")
    user.drop(tmp_path / "t.csv")
    for box, role in zip(page.texts.files.roles[2:], ("rater's name", "rating"), strict=True):
        user.qtbot.keyClicks(box, role)
    user.press(page.texts.files, "Use these")
    user.rest()
    assert len(study.ratings()) == 2


def test_cancelled_scoring_restarts_when_the_texts_are_opened_again(user, page):
    page.state.score()
    for slot in user.window.context.engine.busy_slots():
        slot.cancel()
    show(user, page, "Results")
    assert "cancelled" in page.results.results.hint
    user.pick(page.saved, "Open the sample")
    show(user, page, "Results")
    assert "BLEU (0–100) ↑" in by_first_cell(page.results.table)


def test_other_texts_opened_in_mid_scoring_keep_their_model_metrics(user, page, tiny):
    user.pick_folder(page.state.judges.pickers["bertscore"], tiny("bert"))
    user.tab(page.tabs, "Results")
    assert len(page.state.pending) > 1
    page.state.take(Study.of(Comparison("other", [Item("", ("the cat",))], {"x": ["the cat"]})).read())
    show(user, page, "Results")
    assert by_first_cell(page.results.table)["BERTScore ↑"] == ["1.000"]


def test_two_raters_judge_a_against_b_under_a_criterion_of_their_own(user, page):
    show(user, page, "Rate")
    view, outputs = page.rate, page.state.opened.comparison.outputs
    user.press(view, "New")
    (dialog,) = (each for each in view.findChildren(QDialog) if each.isVisible())
    user.qtbot.keyClicks(dialog.name, "<i>Truth")
    user.key(dialog.kind, Qt.Key.Key_End)
    user.key(dialog, Qt.Key.Key_Return)
    user.window.activateWindow()
    for rater in ("Ann", "Bo"):
        user.type(view.rater.lineEdit(), rater)
        view.setFocus()
        while view.results.hint is None:
            wrong = [view.panes[side].toPlainText() in outputs["garbling"] for side in "AB"]
            user.key(view, "b" if wrong[0] else Qt.Key.Key_Left if wrong[1] else "s")
    show(user, page, "Results")
    assert by_first_cell(page.results.table)["<i>Truth (people) ↑"] == ["0.750 ± 0.000"] * 2 + [
        "0.000 ± 0.000"
    ]
    show(user, page, "People")
    assert "36 rated items · 2 raters · alpha 1.000" in page.people.summary.text()
    assert float(by_first_cell(page.people.correlations)["BLEU"][0]) < 0


def test_the_same_rater_goes_on_with_the_texts_that_are_opened_next(user, page):
    show(user, page, "Rate")
    page.state.take(Study.of(Comparison("other", [Item("", ())], {"x": ["the cat"]})).read())
    assert (page.rate.count.text(), page.rate.panes["A"].toPlainText()) == ("0 of 1", "the cat")


def test_killing_the_app_loses_no_rating_and_the_rater_goes_on(user):
    killed = subprocess.run(
        [sys.executable, "-m", "tests.support.kill_while_rating", "31425"], cwd=ROOT, timeout=120
    )
    assert killed.returncode == KILLED
    page = user.open("Evaluate")
    show(user, page, "Rate")
    assert [each.value for each in page.state.ratings] == [3, 1, 4, 2, 5]
    assert page.rate.count.text() == "5 of 36"


def test_columns_sent_from_decoding_gather_prompt_by_prompt(user, tiny):
    decoding = user.open("Decoding")
    user.type(decoding.length, "6")
    user.pick_folder(decoding.picker, tiny("gpt2"))
    for prompt in ("One", "Two", "Two"):
        user.open("Decoding")
        user.type(decoding.prompt, prompt)
        user.key(decoding.prompt, Qt.Key.Key_Return, CONTROL)
        user.rest()
        user.press(decoding, "Evaluate")
        user.rest()
    page = user.window.open_page("Evaluate")
    comparison = page.state.opened.comparison
    assert comparison.systems == ["greedy", "beam 4", "top-k 40", "top-p 0.9", "temperature 0.7"]
    assert [item.input for item in comparison.items] == ["One", "Two"]
    assert [own[1] for own in comparison.outputs.values()] == [each.written.text for each in decoding.columns]
    user.pick(page.saved, "Delete")
    user.press(page.findChild(QMessageBox), "Delete")
    user.rest()
    assert comparison.name not in [each.name for each in saved_studies()]


def translate_and_check_bleu(user, page, tmp_path, source, reference, count):
    panel = page.texts.prompts
    for caption, path in (("A file of prompts", source), ("Files of references", reference)):
        user.answer_file_dialogs(path)
        user.pick(panel.sources, caption)
        user.rest()
    user.type(panel.prefix, "translate English to German: ")
    user.type(panel.most, str(count))
    user.press(panel, "Run")
    user.qtbot.waitUntil(lambda: not panel.job.busy, timeout=900_000)
    show(user, page, "Results")
    user.answer_file_dialogs(tmp_path)
    user.pick(page.export, "The texts")
    user.rest()
    (folder,) = tmp_path.glob("*-texts")
    shown = [cell.partition(" ")[0] for cell in by_first_cell(page.results.table)["BLEU (0–100) ↑"]]
    for name, cell in zip(("greedy", "beam-4", "top-p-0.9"), shown, strict=True):
        assert (folder / f"{name}.txt").read_text(encoding="utf-8").count("\n") == count
        command = [
            sys.executable,
            "-m",
            "sacrebleu",
            folder / "reference1.txt",
            "-i",
            folder / f"{name}.txt",
            "-b",
            "-w",
            "2",
        ]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == cell
    return shown


@pytest.mark.real_models
@pytest.mark.public_data
@pytest.mark.parametrize("count", [8, pytest.param(200, marks=pytest.mark.acceptance)])
def test_the_tables_bleu_is_sacrebleus_on_the_exported_text(
    user, real, datasets, tmp_path, count, record_property
):
    real("t5-small")
    page = user.open("Evaluate")
    for box in page.state.judges.boxes.values():
        box.setChecked(False)
    show(user, page, "Texts")
    user.pick(page.texts.prompts.systems.rows[0].picker, "t5-small")
    source, reference = (datasets / f"multi30k/test_2016_flickr.{language}.gz" for language in ("en", "de"))
    shown = translate_and_check_bleu(user, page, tmp_path, source, reference, count)
    record_property("BLEU of greedy, beam and top-p", shown)
    assert float(shown[0]) > 15
    assert (
        page.state.opened.comparison.items[0].input
        == gzip.decompress(source.read_bytes()).decode().split("\n")[0]
    )


@pytest.mark.public_data
def test_rankme_in_the_window_and_a_point_opens_its_texts(user, page, datasets):
    user.drop(datasets / "rankme/ratings.csv")
    show(user, page, "People")
    view = page.people
    assert (
        view.summary.text()
        == "300 rated items · 19 raters · alpha 0.5988 (ordinal) · alpha 0.5285 (interval)"
    )
    assert by_first_cell(view.correlations)["chrF"][0] == "0.458"
    series, points = next(iter(view.plot.points.items()))
    index = max(range(len(points)), key=lambda at: points[at].x)
    user.click(view.plot.canvas, QRect(view.plot.place_of(series, index).toPoint(), QSize(1, 1)))
    output = page.state.opened.comparison.outputs[view.chosen.system][view.chosen.item]
    assert view.texts.text().startswith(f"{view.chosen.system}: {output}")
    user.press(view, "Explain")
    user.rest()
    assert page.examples.output.text() == output
    assert float(by_first_cell(page.examples.values)["BLEU"][0]) == pytest.approx(points[index].x, abs=0.01)


def set_up_prompts(user, page, tiny, tmp_path):
    (path := tmp_path / "days.tsv").write_text(
        "input\treference\n" + "".join(f"Day {n}\tIt rained on day {n} all day\n" for n in range(12))
    )
    show(user, page, "Texts")
    panel = page.texts.prompts
    user.answer_file_dialogs(path)
    user.pick(panel.sources, "A file of prompts…")
    user.pick_folder(panel.systems.rows[0].picker, tiny("gpt2"))
    user.type(panel.length, "24")
    return panel


def test_a_sweep_is_plotted_and_a_point_goes_to_blind_rating(user, page, tiny, tmp_path):
    user.pick_folder(page.state.judges.pickers["perplexity"], tiny("gpt2"))
    panel, view = set_up_prompts(user, page, tiny, tmp_path), page.trade_off
    panel.sweep.setCurrentText("Sweep temperature")
    user.type(panel.values, "0.5, hot")
    user.press(panel, "Run")
    assert "are not numbers" in page.notices.text
    user.type(panel.values, "0.5, 2")
    user.press(panel, "Run")
    user.wait(lambda: page.tabs.current is view and view.found and view.results.hint is None)
    user.rest()
    assert {series.name: len(own) for series, own in view.plot.points.items()} == {
        "greedy": 1,
        "top-p 0.9": 2,
        "references": 1,
    }
    assert "Not drawn, for want of a score: beam 4." in view.key.text()  # it writes one long word
    curve = next(each for each in view.plot.points if each.name == "top-p 0.9")
    user.click(view.plot.canvas, QRect(view.plot.place_of(curve, 1).toPoint(), QSize(1, 1)))
    hot = page.state.opened.comparison.outputs["top-p 0.9 @ temperature 2"]
    assert view.texts.rows()[3] == (f"Day 3 → {hot[3].strip()}",)
    assert command_line(page.operation())[:2] == ["clozelab", "sweep"]

    user.pick(view.rate, "Against references")
    user.rest()
    assert page.tabs.current is page.rate
    assert page.state.opened.comparison.outputs["top-p 0.9 @ temperature 2"] == hot
    assert "temperature 2" not in everything_in_sight(user.window)


def test_a_stopped_prompt_set_opens_and_goes_on(user, page, tiny, tmp_path):
    panel = set_up_prompts(user, page, tiny, tmp_path)
    user.type(panel.systems.rows[1].strategy.lineEdit(), "beam:width=64")
    user.press(panel, "Run")
    user.wait(lambda: panel.job.progress and panel.job.progress.done >= 12)
    user.press(panel, "Stop")
    user.rest()
    user.press(panel, "Open them")
    user.rest()
    kept = page.state.opened.comparison.outputs
    assert None not in kept["greedy"]
    assert set(kept["top-p 0.9"]) == {None}
    show(user, page, "Texts")
    user.press(panel, "Run")
    user.rest()
    assert "went on from a stopped run" in page.notices.text
    assert None not in page.state.opened.comparison.outputs["top-p 0.9"]


def test_a_metric_that_fails_is_no_longer_said_to_be_measuring(user, page, tiny):
    show(user, page, "Results")
    user.pick_folder(page.state.judges.pickers["perplexity"], tiny("bert"))
    show(user, page, "Results")
    assert "Pseudo-perplexity ↓" in by_first_cell(page.results.table)
    user.pick_folder(page.state.judges.pickers["perplexity"], tiny("t5"))
    show(user, page, "Results")
    assert "Perplexity needs" in page.notices.text
    assert "Still measuring" not in page.results.signature.text()
