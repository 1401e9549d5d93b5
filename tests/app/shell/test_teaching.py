"""Whole figures, recorded lessons, answers to hand in, and class packs."""

import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QInputDialog

import clozelab
from app.commands.copying import command_line
from app.shell.captions import caption_of
from app.shell.figure_dialog import FigureDialog
from app.shell.lessons.pack_dialog import PackDialog
from app.shell.lessons.recorder import QuestionDialog
from app.widgets.export.figures import as_image, picture_of
from core.jobs.errors import ClozelabError
from core.lanes import Failure
from core.models.sources.locating import downloaded
from core.models.units import parse_units
from core.storage.lessons import read_lesson
from core.storage.runs import stored_runs
from tests.app.shell.test_lessons import OWN, open_lesson
from tests.support.reading import shown_on


def answer_dialog(user, text):
    dialog = user.dialog(QInputDialog)
    dialog.setTextValue(text)
    user.key(dialog, Qt.Key.Key_Return)


@pytest.mark.parametrize(("paper", "width"), [("Slide", 1280), ("Paper", 317)])
def test_five_decoders_save_as_one_figure_with_their_caption(user, tiny, tmp_path, paper, width):
    page = user.open("Decoding")
    user.type(page.length, "6")
    user.type(page.prompt, "The <b>train</b>")
    user.pick_folder(page.picker, tiny("gpt2"))
    user.settle()
    user.command("as a figure")
    dialog = user.dialog(FigureDialog)
    user.qtbot.keyClicks(dialog.paper, paper)
    for index in range(5, dialog.parts.count()):
        dialog.parts.item(index).setCheckState(Qt.CheckState.Unchecked)
    user.settle()
    assert dialog.picture()[1] >= 6
    assert not dialog.preview.pixmap().isNull()
    user.answer_file_dialogs(path := tmp_path / "five.svg")
    user.press(dialog, "Save")
    root = ElementTree.parse(path).getroot()
    words = " ".join(" ".join(each.text or "" for each in root.iter() if each.tag.endswith("text")).split())
    assert float(root.get("viewBox").split()[2]) == width
    for part in ("1. Greedy", "3. Top-k", "5. Temperature", "The <b>train</b>", "seed 0", "tokens 6"):
        assert part.replace(" ", "") in words.replace(" ", "")
    assert tiny("gpt2").name in words
    assert {"40", "0.9"} <= {each.text for each in root.iter()}  # the values beside the titles
    assert "Probability (%)" not in words


def test_a_caption_names_what_is_off_and_no_settings_that_a_run_did_not_have(user, learner, colours):
    pages = user.window.pages
    user.pick_folder(user.open("Masking").picker, learner)
    user.window.context.switches.set_off(str(learner), parse_units(["1.2"]))
    user.settle()
    assert "Off: 1.2." in caption_of(pages)
    page = user.open("Fine-tune")
    user.pick_folder(page.picker, learner)
    user.drop(colours)
    pages.change("finetune", {"max_steps": 2, "seed": 7})
    user.click(page.start_button)
    user.settle()
    assert "seed 7" in caption_of(pages)
    pages.change("finetune", {"seed": 99})
    user.settle()
    assert ("seed 7" in caption_of(pages), "99" in caption_of(pages).partition("Settings")[2]) == (
        True,
        False,
    )
    user.pick_folder(page.sentences, learner)
    pages.change("finetune", {"tab": "baselines", "shots": 3})
    user.settle()
    assert [each in caption_of(pages) for each in ("seed 99", "shots 3", "The run")] == [True, True, False]


def test_a_caption_and_a_command_name_what_was_run_and_not_what_is_typed(user, tiny):
    page, pages = user.open("Decoding"), user.window.pages
    user.type(page.length, "3")
    user.type(page.prompt, "the train")
    user.pick_folder(page.picker, tiny("gpt2"))
    user.settle()
    user.type(page.prompt, "never run")
    assert ("“the train”" in caption_of(pages), "never run" in caption_of(pages)) == (True, False)
    assert command_line(page.operation())[-1] == "the train"

    user.pick_folder(user.open("Inside").picker, tiny("gpt2"))
    pages.change("inside", {"text": "one sentence", "head": [2, 2]})
    user.settle()
    assert ("“one sentence”" in caption_of(pages), "Head 2.2" in caption_of(pages)) == (True, True)
    texts = {"clean": "a", "corrupt": "b", "answer": "the", "foil": "a"}
    pages.change("inside", texts | {"tab": "interventions", "intervention": "patching"})
    user.settle()
    assert caption_of(pages).endswith("Clean: “a”. Corrupt: “b”. Answer: “the”. Foil: “a”.")
    assert "one sentence" not in caption_of(pages)


def test_no_hover_is_drawn_and_every_part_of_inside_is_named(user, tiny):
    page = user.open("Inside")
    user.pick_folder(page.picker, tiny("bert"))
    user.settle()
    view = page.attention
    heat_map = view.weights.heat_map
    still = [as_image(picture_of(each)) for each in (heat_map, view.arcs)]
    for figure, expected in zip((heat_map, view.arcs), still, strict=True):
        user.point(heat_map, heat_map.cell_box(1, 1))
        user.point(view.arcs, view.arcs.token_box(0, 2))
        assert heat_map.cell == (1, 1)
        assert as_image(picture_of(figure)) == expected
    assert f"Layer {view.layer.value()}, head {view.head.value()}" in shown_on(view.arcs.parentWidget())
    user.tab(page.tabs, "Input")
    user.rest()
    assert {each.matrix.row_title for each in page.input.maps.values()} == {"Token"}


def test_left_and_right_show_where_they_are_cut_and_many_lines_are_mentioned(user, tiny):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("bert"))
    user.type(page.editor.text, "a b c d e f g [MASK] h i j k l m n")
    user.tab(page.tabs, "Left and right")
    user.settle()
    assert [card.context.text() for card in page.tabs.current.cards] == [
        "… b c d e f g [?]",
        "[?] h i j k l m …",
        "… e f g [?] h i j …",
    ]
    assert "Predictions: Right only" in user.menu_items(user.window.export_button)
    page.editor.text.set_text("a [MASK]\nb\nc")
    user.settle()
    assert "There are 3 lines. They are read as one text" in page.notices.text


def test_a_lecturer_records_a_lesson_and_it_plays(user, hub, tiny, tmp_path):
    hub.offer("me/bert", tiny("bert"))
    page = user.open("Masking")
    user.pick_name(page.picker, "me/bert")
    user.rest()
    user.press(page, "Download (")
    user.rest()
    user.type(page.editor.text, "the train was late")
    user.command("record a question")
    dialog = user.dialog(QuestionDialog)
    user.press(dialog, "Record")
    assert "needs a question" in dialog.problem.text()
    for box, text in (
        (dialog.ask, "Which word?"),
        (dialog.options, "train, bus"),
        (dialog.right, "1"),
        (dialog.answer, "See."),
    ):
        user.type(box, text)
    user.press(dialog, "Record")
    page = user.reopen().pages.current
    user.type(page.editor.text, "the [MASK] was late")
    user.tab(page.tabs, "Layers")
    user.command("record last question")
    user.answer_file_dialogs(path := tmp_path / "mine.json")
    user.command("record save the lesson")
    answer_dialog(user, "Trains")
    assert read_lesson(path).models == ("me/bert",)
    page = user.reopen().pages.current
    user.command("play trains")
    user.settle()
    assert (page.editor.text.text(), page.tabs.current) == ("the train was late", page.predictions)
    user.press(user.window.guide, "train")
    user.settle()
    assert (page.editor.text.text(), page.tabs.current) == ("the [MASK] was late", page.views["Layers"])
    assert user.window.guide.text.text() == "As you thought. See."


class Read(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_student_hands_in_one_file_in_which_their_text_stays_text(user, tiny, tmp_path):
    written = '<script>alert("x")</script> & {{ 7 * 7 }} <img src=x>'
    step = {
        "page": "masking",
        "set": {"model": str(tiny("bert")), "text": "a [MASK]", "hidden": []},
        "ask": "Well?",
        "options": ["Yes", "No"],
        "right": 1,
    }
    lesson = OWN | {"format": 2, "steps": [step, step | {"ask": "And now?"}, step | {"ask": "Last?"}]}
    open_lesson(user, tmp_path, lesson)
    guide = user.window.guide
    user.press(guide, "No")
    user.settle()
    user.type(guide.sheet, written)
    user.type(user.window.pages.current.editor.text, "my [MASK]")
    user.settle()
    user.open("Runs")
    user.press(guide, "Next")
    assert guide.sheet.text() == ""
    guide = user.reopen().guide
    open_lesson(user, tmp_path, lesson)
    assert guide.sheet.text() == written
    user.press(guide, "Yes")
    user.settle()
    assert user.menu_items(user.window.lessons_button)[-2].endswith("\t1 of 3")
    user.press(guide, "Next")
    user.press(guide, "Yes")
    user.answer_file_dialogs(path := tmp_path / "mine.html")
    user.command("hand in my answers")
    answer_dialog(user, "<i>Zoë</i>")
    user.press(guide, "Next")
    user.press(guide, "Yes")
    assert (guide.progress.value(), user.window.focusWidget().text()) == (
        guide.progress.maximum(),
        "Hand in…",
    )
    page = Read(path)
    for part in (
        written,
        "<i>Zoë</i>",
        "First prediction: No\n(wrong: it is “Yes”)",
        "First prediction: Yes\n(right)",
        "Right first predictions: 1 of 3",
        "Text: “my [MASK]”",
        '"top": 10',
        "No written answer.",
        "No figure was kept",
    ):
        assert part in page.text
    (source, _) = (value for _, own in page.tags for name, value in own.items() if name in ("src", "href"))
    assert QImage.fromData(base64.b64decode(source.removeprefix("data:image/png;base64,"))).width() == 1280
    assert "script" not in dict(page.tags)


def test_a_class_pack_plays_on_another_computer_with_no_network(user, hub, tiny, tmp_path, monkeypatch):
    hub.offer("me/bert", tiny("bert"))
    open_lesson(user, tmp_path, OWN)
    user.command("make a class pack")
    dialog = user.dialog(PackDialog)
    for index in range(dialog.choices.count() - 1):
        dialog.choices.item(index).setCheckState(Qt.CheckState.Unchecked)
    user.answer_file_dialogs(tmp_path)
    user.press(dialog, "Choose a folder")
    user.rest()
    assert user.window.notices.text.startswith("Packed 1 lesson")

    for name in ("CLOZELAB_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / f"another {name}"))
    hub.requests.clear()
    user.reopen()
    assert not downloaded("me/bert")
    user.drop(pack := tmp_path / "Clozelab class pack")
    pack.rename(tmp_path / "taken away")
    user.reopen()
    user.command("play mine")
    user.settle()
    user.press(user.window.guide, "Show me")
    user.settle()
    assert user.window.pages.current.state.cloze.masks
    assert "Predictions" in shown_on(user.window.pages.current)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda pack: next(pack.rglob("*.safetensors")).write_bytes(b"cut"), "not as it was packed"),
        (lambda pack: next(pack.rglob("config.json")).unlink(), "The pack lacks"),
        (lambda pack: (pack / "pack.json").unlink(), "is not a class pack"),
        (
            lambda pack: (pack / "pack.json").write_text(
                '{"format": 1, "lessons": [], "files": {"models/../x": ""}}'
            ),
            "no place within a pack",
        ),
    ],
)
def test_a_damaged_pack_is_refused(hub, tiny, tmp_path, monkeypatch, harm, message):
    hub.offer("me/bert", tiny("bert"))
    (tmp_path / "lesson.json").write_text(json.dumps(OWN))
    pack = clozelab.pack(out=tmp_path / "pack", lessons=[tmp_path / "lesson.json"]).folder
    with pytest.raises(ClozelabError, match="is there already"):
        clozelab.pack(out=pack, lessons=[6])
    harm(pack)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "another"))
    with pytest.raises(ClozelabError, match=message):
        clozelab.install_pack(pack)
    assert not downloaded("me/bert")


def test_a_runs_routine_notes_stay_with_it_and_not_in_the_banner(user, learner, colours):
    page = user.open("Fine-tune")
    user.pick_folder(page.picker, learner)
    user.drop(colours)
    user.window.pages.change("finetune", {"max_steps": 400, "patience": 1, "learning_rate": "0.01"})
    user.click(page.start_button)
    user.settle()
    notes = page.curves.notes
    (stopped,) = (each for each in notes.notes if "has not improved" in each)
    assert ("has not improved" in page.notices.text, notes.list.isVisible()) == (False, False)
    user.click(notes.button)
    assert notes.list.isVisible()
    runs = user.open("Runs")
    user.settle()
    assert stopped in runs.comparison.notes.notes


def test_an_earlier_runs_failure_goes_when_the_next_begins_and_a_cancelled_run_keeps_its_notes(user):
    page = user.open("Pre-train")
    page.notices.add(page.trainer.job, Failure.of(ClozelabError("The disk is full.")))
    user.rest()
    user.click(page.start_button)
    user.qtbot.waitUntil(lambda: "Step" in page.curves.status.text(), timeout=60_000)
    assert "disk is full" not in page.notices.text
    page.trainer.job.cancel()
    user.wait(lambda: "notes" in stored_runs()[0].record)
    (run,) = stored_runs()
    assert set(run.record["notes"]) >= set(page.curves.notes.notes) != set()
