import csv
import json
import shlex
import threading
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest
import transformers as hf
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QGuiApplication, QImage, QPainter
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from app.launch import main
from app.widgets.export import quoting
from app.widgets.export.figures import as_bytes, figures_in, frame_of, picture_of
from app.widgets.text.token_strip import TokenStrip
from core.jobs.errors import ClozelabError
from core.training.pretraining.requests import PretrainRequest
from core.training.requests import FinetuneRequest


def pixels(image, size):
    """Blurred, so that the way in which letters are smoothed does not count."""
    small = image.scaled(size / 6, mode=Qt.TransformationMode.SmoothTransformation).convertToFormat(
        QImage.Format.Format_RGB32
    )
    return np.array(small.constBits(), float)


def rendered(svg, size):
    image = QImage(size, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        QSvgRenderer(svg).render(painter)
    return image


@pytest.mark.parametrize(("title", "family"), [("Masking", "bert"), ("Inside", "bert"), ("Decoding", "gpt2")])
def test_every_figure_exports_as_it_looks(user, tiny, title, family):
    page, kinds = user.open(title), set()
    if title == "Decoding":
        user.type(page.length, "6")
    user.pick_folder(page.picker, tiny(family))
    for index in range(page.tabs.tabBar().count()):
        user.click(page.tabs.tabBar(), page.tabs.tabBar().tabRect(index))
        user.settle()
        for figure in (
            each for each in figures_in(page) if type(each) not in kinds and frame_of(each) is not each
        ):
            kinds.add(type(figure))
            size, svg = frame_of(figure).size(), as_bytes(picture_of(figure), ".svg")
            screen = pixels(frame_of(figure).grab().toImage(), size)
            blank = np.abs(screen - 255).mean()
            for image in (rendered(svg, size), QImage.fromData(as_bytes(picture_of(figure), ".png"))):
                assert np.abs(pixels(image, size) - screen).mean() < 0.6 * blank, figure
            assert as_bytes(picture_of(figure), ".pdf").startswith(b"%PDF")
    assert len(kinds) >= 3


def test_a_token_view_exports_its_words_as_text_and_copies_from_a_right_click(user, tiny, tmp_path):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("bert"))
    user.type(page.editor.text, "the <train> = late")
    user.settle()
    strip = page.editor.findChild(TokenStrip)
    for suffix in ("svg", "csv"):
        user.answer_file_dialogs(tmp_path / "tokens")
        user.pick_within(user.window.export_button, "Tokens", f"Save as {suffix.upper()}")
    user.rest()
    tree = ElementTree.parse(tmp_path / "tokens.svg")
    assert [each.text for each in tree.findall(".//{*}text")] == [chip.text for chip in strip.chips]
    assert not tree.findall(".//{*}image")
    with (tmp_path / "tokens.csv").open(encoding="utf-8-sig") as file:
        assert [row["token"] for row in csv.DictReader(file)] == [chip.text for chip in strip.chips]
    at = QPoint(5, 5)
    QApplication.sendEvent(
        strip.viewport(), QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, strip.mapToGlobal(at))
    )
    menu = QApplication.activePopupWidget()
    menu.setActiveAction(menu.actions()[0])
    user.key(menu, Qt.Key.Key_Return)
    assert QGuiApplication.clipboard().image().size() == 2 * strip.size()


def saved_table(user, view, path):
    user.answer_file_dialogs(path)
    user.pick_within(user.window.export_button, view, "Save as CSV")
    user.rest()
    with path.open(encoding="utf-8-sig") as file:
        return list(map(json.loads, file)) if path.suffix == ".jsonl" else list(csv.reader(file))


def test_an_attention_map_saves_the_weights_of_transformers(user, tiny, tmp_path):
    page, text = user.open("Inside"), "the train the train"
    user.pick_folder(page.picker, tiny("gpt2"))
    user.window.pages.change("inside", {"text": text, "tab": "attention", "head": [1, 1]})
    user.settle()
    (_, *keys), *rows = saved_table(user, "Attention weights", tmp_path / "a.csv")
    model = hf.AutoModel.from_pretrained(tiny("gpt2"), attn_implementation="eager")
    ids = hf.AutoTokenizer.from_pretrained(tiny("gpt2"))(text, return_tensors="pt").input_ids
    expected = 100 * model(ids, output_attentions=True).attentions[0][0, 0].detach().numpy()
    assert [row[0] for row in rows] == keys
    assert rows[0][2:] == [""] * (len(keys) - 1)
    assert np.array([[float(cell or 0) for cell in row[1:]] for row in rows]) == pytest.approx(
        expected, abs=1e-3
    )
    first, *_ = saved_table(user, "Attention weights", tmp_path / "a.jsonl")
    assert len(set(keys)) < len(keys)
    assert list(first.values())[1:] == [100, *[None] * (len(keys) - 1)]


def test_a_plot_on_a_log_axis_saves_values_and_not_their_places(user, tiny, tmp_path):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("bert"))
    user.tab(page.tabs, "Layers")
    user.settle()
    names, *ranks = saved_table(user, "Plot of Rank", tmp_path / "r.csv")
    _, *tops = saved_table(user, "Predictions by layer", tmp_path / "p.csv")
    last, _, winner, probability = tops[-5]
    assert names == ["Line", "Layer", "Rank"]
    assert [winner, last, "1"] in ranks
    assert all(float(rank).is_integer() and float(rank) >= 1 for *_, rank in ranks)
    assert max(float(rank) for *_, rank in ranks) > 1
    shown = saved_table(user, "Plot of Probability", tmp_path / "s.csv")[1 + int(last)]
    assert float(shown[2]) == pytest.approx(float(probability))


def test_a_beam_trees_table_adds_up_along_its_branches(user, tiny, tmp_path):
    page = user.open("Decoding")
    user.type(page.length, "4")
    user.pick_folder(page.picker, tiny("gpt2"))
    user.tab(page.tabs, "Beam tree")
    user.settle()
    _, *rows = saved_table(user, "Beam tree", tmp_path / "t.csv")
    scores = {(int(row[0]), row[1]): float(row[5]) for row in rows} | {(0, ""): 0}
    assert len(rows) > 16
    for step, _, parent, _, own, score, normalised, *_ in rows:
        assert float(score) == pytest.approx(scores[int(step) - 1, parent] + float(own), abs=1e-4)
        assert not normalised or float(normalised) == pytest.approx(float(score) / int(step), abs=1e-4)
    assert [row[0] for row in rows if row[1] == "greedy"] == ["1", "2", "3", "4"]
    best = [row for row in rows if row[8]]
    assert [row[2] for row in best] == ["", *(row[1] for row in best[:-1])]
    assert len(best) == 4


def copied_command(user):
    with mock.patch.object(
        quoting, "for_windows", shlex.join
    ):  # PowerShell itself reads that in test_quoting
        user.pick(user.window.export_button, "Copy as command")
    program, *words = shlex.split(QGuiApplication.clipboard().text())
    assert program == "clozelab"
    return words


def copied_python(user):
    """Runs the copied code, and gives its result."""
    user.pick(user.window.export_button, "Copy as Python")
    names = {}
    exec(QGuiApplication.clipboard().text(), names)
    return names["result"]


def why_not_offered(user):
    user.menu_items(user.window.export_button)
    command, python = user.window.export_button.menu().actions()[-2:]
    assert (command.text(), python.text()) == ("Copy as command", "Copy as Python")
    assert not command.isEnabled()
    assert not python.isEnabled()
    return command.toolTip()


def test_the_copied_python_gives_the_attention_that_inside_shows(user, tiny):
    page = user.open("Inside")
    user.pick_folder(page.picker, tiny("bert"))
    user.pick(page.examples, "A pair of sentences")
    user.settle()
    assert copied_python(user).weights == pytest.approx(page.attention._maps["Encoder"].weights, abs=1e-6)
    user.tab(page.tabs, "Shape")
    assert "No command" in why_not_offered(user)


def test_the_copied_commands_give_what_the_pages_show(user, tiny, capsys):
    def run():
        name, *words = copied_command(user)
        capsys.readouterr()
        assert main([name, "--json", *words]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert copied_python(user).to_dict() | {"seconds": 0} == printed | {"seconds": 0}
        return printed

    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("bert"))
    user.settle()
    shown = page.predictions.grid.cards[0].bars.bars[:10]
    assert [each["probability"] for each in run()["masks"][0]["predictions"]] == pytest.approx(
        [bar.probability for bar in shown], rel=1e-4
    )
    page = user.open("Decoding")
    user.type(page.prompt, '-it\'s "late"')
    user.type(page.length, "6")
    user.type(page.seed, "3")
    user.pick_folder(page.picker, tiny("gpt2"))
    user.settle()
    assert [each["text"] for each in run()["results"]] == [each.written.text for each in page.columns]
    user.open("Runs")
    assert "No command" in why_not_offered(user)


def test_evaluate_gives_a_command_only_for_the_texts_that_it_shows(user, tmp_path, capsys):
    page = user.visit("Evaluate")
    for name, text in {"mine.txt": "a b\nc d\n", "test.ref": "a b\nc e\n"}.items():
        (tmp_path / name).write_text(text)
        user.drop(tmp_path / name)
    assert "The command scores files" in why_not_offered(user)
    user.press(page.texts.files, "Open")
    user.settle()
    assert main([*copied_command(user), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["rouge1"] == 0.75
    assert copied_python(user).metrics["rouge1"] == 0.75
    user.tab(page.tabs, "Two sentences")
    assert "No command" in why_not_offered(user)


def test_the_copied_training_commands_ask_for_the_same_runs(user, learner, monkeypatch):
    asked = []

    def train(request, _control):
        asked.append(request)
        raise ClozelabError("Enough.")

    for kind in (FinetuneRequest, PretrainRequest):
        monkeypatch.setattr(kind, "run", train)
    pages = user.window.pages
    tuning, pretraining = user.visit("Fine-tune"), user.visit("Pre-train")
    pages.change(
        "finetune",
        {"model": str(learner), "trained_part": "lora", "epochs": 2.5, "class_weights": True},
    )
    pages.change(
        "pretrain",
        {"objective": "spanbert", "masked_percent": 70, "width": 64, "unit": "steps", "limit": 9, "seed": 4},
    )
    for title in ("Fine-tune", "Pre-train"):
        user.visit(title)
        assert main(copied_command(user)) == 2
        with pytest.raises(ClozelabError, match="Enough"):
            copied_python(user)
    assert asked == [tuning._request()] * 2 + [pretraining.request()] * 2


def test_the_window_goes_on_while_tables_are_saved_and_loses_none(user, tiny, tmp_path, monkeypatch):
    page, gate = user.open("Masking"), threading.Event()
    user.pick_folder(page.picker, tiny("bert"))
    user.tab(page.tabs, "Layers")
    user.settle()
    monkeypatch.setattr("core.data.files.writing.check_table_target", lambda _: gate.wait(20))
    paths = [tmp_path / f"{number}.csv" for number in range(3)]
    for path in paths:
        user.answer_file_dialogs(path)
        user.pick_within(user.window.export_button, "Plot of Rank", "Save as CSV")
    assert not any(path.exists() for path in paths)
    gate.set()
    user.rest()
    assert all(path.read_text(encoding="utf-8-sig").startswith("Line,Layer,Rank\n") for path in paths)


def test_a_smoothed_curve_says_so_and_is_named_for_what_it_shows(user, learner, colours, tmp_path):
    page = user.open("Fine-tune")
    user.drop(colours)
    user.pick_folder(page.picker, learner)
    user.tab(page.tabs, "Checks")
    user.settle()
    _, *bins = saved_table(user, "Plot of Examples", tmp_path / "h.csv")
    assert sum(float(share) for *_, share in bins) == pytest.approx(100)
    _, *bars = saved_table(user, "Label balance", tmp_path / "b.csv")
    assert {label: int(count) for _, label, count in bars} == page.data.data.label_counts
    user.click(page.start_button)
    user.settle()
    user.key(page.curves.tools.smoothing, Qt.Key.Key_End)
    names, *rows = saved_table(user, "Plot of Loss", tmp_path / "l.csv")
    raw = [float(row[2]) for row in rows if (row[0], row[3]) == ("each step", "1")]
    *_, (_, step, mean, window) = (row for row in rows if row[0] == "training")
    assert (names[-1], int(step), int(window) > 1) == ("Mean of the last", len(raw), True)
    assert float(mean) == pytest.approx(np.mean(raw[-int(window) :]))
    page.curves.which.setCurrentText("Learning rate")
    page.curves.which.activated.emit(0)
    assert saved_table(user, "Plot of Learning rate", tmp_path / "r.csv")[0][2] == "Learning rate"


def test_a_surprise_plot_saves_its_words(user, tiny, tmp_path):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny("bert"))
    user.type(page.editor.text, "the train was late")
    user.tab(page.tabs, "Surprise")
    user.settle()
    _, *rows = saved_table(user, "Plot of −log p", tmp_path / "s.csv")
    ranked = {word: -float(value) for word, value, _ in page.tabs.current.table.rows()}
    assert [word for _, word, _ in rows] == ["the", "train", "was", "late"]
    assert {word: float(value) for _, word, value in rows} == pytest.approx(ranked, abs=0.006)


def test_an_alignment_that_is_gone_is_not_offered(user):
    page = user.visit("Evaluate")
    user.tab(page.tabs, "Two sentences")
    user.settle()

    def offered():
        return sum(view.accessibleName().startswith("Alignment") for view in user.window.exports.views())

    assert offered() == 2
    user.window.pages.change("evaluate", {"sentence_a": ""})
    user.settle()
    assert offered() == 1
