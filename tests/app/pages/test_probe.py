import csv
import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

import clozelab
from app.commands.copying import command_line
from app.commands.parser import run_command
from core.models.units import parse_units
from tests.support.tiny_models import SENTENCES

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


@pytest.fixture
def page(user, tiny):
    page = user.open("Probe")
    user.pick_folder(page.picker, tiny("bert"))
    user.pick_folder(page.others[0], tiny("gpt2"))
    user.settle()
    return page


def paste(user, page, text):
    QGuiApplication.clipboard().setText(text)
    user.type(page.set_panel.editor, "")
    user.key(page.set_panel.editor, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    user.settle()


def run_copied(page, capsys):
    words = command_line(page.operation())
    page.write_command_files()
    assert run_command([words[1], "--json", *words[2:]]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_starter_set_is_scored_by_two_models_as_the_command_does(user, page, capsys):
    found, rows = run_copied(page, capsys), page.groups.table.rows()
    assert [row[:2] for row in rows] == [("All", "24"), *((each["name"], "6") for each in found["groups"])]
    assert (
        rows[0][2]
        == f"{found['accuracy']:.1%} ({100 * found['interval'][0]:.1f}–{100 * found['interval'][1]:.1f})"
    )
    assert rows[0][3].startswith(f"{found['beside'][0]['accuracy']:.1%}")
    assert f"{found['beside'][0]['only_this']} only for" in page.groups.verdict.text()
    assert not page.run_button.isEnabled()


def test_an_item_shows_its_words_and_opens_on_masking_and_inside(user, page, tiny):
    paste(user, page, "The <b> [is|zebras] left\nIt [quokkas|is] left\nOnly one")
    assert "1 row with a sentence among pairs (line 3)" in page.notices.text
    user.tab(page.tabs, "Items")
    items = page.items
    assert [row[0] for row in items.table.rows()] == ["It [quokkas|is] left", "The <b> [is|zebras] left"]
    user.click(items.table, items.table.visualRect(items.table.model().index(1, 0)))
    assert [chip.text for chip in items.strips[1].chips] == ["The", "<b>", "zebras", "left"]
    user.key(items.model, Qt.Key.Key_Down)
    user.press(items, "Open on Masking")
    user.settle()
    masking = user.window.pages.current
    assert (masking.picker.model, masking.editor.passage.hidden_spans) == (str(tiny("gpt2")), ((8, 10),))
    assert {bar.label for bar in masking.candidates.bars.bars} == {"is", "zebras"}
    user.visit("Probe")
    user.press(items, "Open on Inside")
    user.settle()
    assert user.window.pages.current.attention.weights.heat_map.matrix.rows[-1].endswith("t")


def test_word_surprisals_are_saved_for_every_model(user, page, tmp_path):
    paste(user, page, "It is here.")
    user.answer_file_dialogs(tmp_path / "words.csv")
    user.pick(page.more, "Save the words")
    user.rest()
    rows = list(csv.DictReader((tmp_path / "words.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["word"] for row in rows] == ["It", "is", "here."] * 2
    assert len({row["model"] for row in rows}) == 2


@pytest.mark.parametrize("example", ["a template", "cloze items", "plain sentences"])
def test_each_example_is_scored(user, page, example):
    user.pick(page.set_panel.menu_button, f"Example: {example}")
    user.settle()
    user.tab(page.tabs, "Items")
    assert len(page.items.table.rows()) == len(page.set_panel.probe_set.items) > 5
    assert page.items.strips[0].chips
    assert "skipped" not in page.notices.text


def test_a_large_set_waits_stops_with_its_results_and_goes_on(user, page, tiny, tmp_path):
    lines = [
        json.dumps({"sentence_good": f"{n} is it", "sentence_bad": f"{n} it is", "UID": f"g{n % 2}"})
        for n in range(3000)
    ]
    (path := tmp_path / "many.jsonl").write_text("\n".join([*lines[:5], "{broken", *lines[5:]]))
    user.pick(page.others[0], "Add a model")
    user.drop(path)
    user.settle()
    assert "broken JSON (line 6)" in page.notices.text
    assert page.groups.results.hint.startswith("Press Score")
    (tally,) = page.scorer.tallies
    page.scorer._long.received.connect(
        lambda: page.run_button.click() if len(tally.scores) == 120 and stops.pop() else None
    )
    stops = [False] * 9 + [True]
    user.press(page, "Score")
    user.settle()
    assert page.status.text() == "Partial results: 120 of 3,000"
    assert [row[1] for row in page.groups.table.rows()] == ["120", "80", "40"]
    user.press(page, "Go on")
    user.settle()
    assert [each.log_probabilities for _, each in sorted(tally.scores.items())] == [
        pytest.approx((row["good"], row["bad"]), abs=1e-4) for row in clozelab.probe(tiny("bert"), path).rows
    ]


def test_a_file_can_be_read_otherwise_and_edited(user, page, tmp_path):
    (path := tmp_path / "set.tsv").write_text(
        "one\ttwo\nIt is a | b.\tIt are a | b.\nWe are here.\tWe is here.\nI am it.\tI is it.\n"
    )
    user.drop(path)
    panel = page.set_panel
    panel.menu_button.menu().aboutToShow.emit()
    reading = panel.menu_button.menu().actions()[-1].menu()
    next(each for each in reading.actions()[0].menu().actions() if each.text() == "two").trigger()
    user.settle()
    assert panel.table.rows()[0] == ("It are a | b.", "It is a | b.")
    before = [item[:3] for item in panel.probe_set.items]
    user.press(panel, "Edit")
    user.settle()
    assert panel.editor.isVisible()
    assert [item[:3] for item in panel.probe_set.items] == before


def test_heads_that_are_off_stand_beside_the_intact_model(user, page, tiny, capsys):
    user.window.context.switches.set_off(str(tiny("gpt2")), parse_units(["1", "2.1"]))
    user.pick_within(page.more, "A head that is off", "Its mean")
    user.settle()
    assert page.off_banner.text.text().endswith(": 2.1, layer 1")
    *_, intact, ablated = page.scorer.tallies
    assert ablated.name == f"{intact.name} without 2.1, layer 1"
    found = [row["good"] for row in run_copied(page, capsys)["rows"]]
    assert [ablated.scores[place].log_probabilities[0] for place in range(24)] == pytest.approx(
        found, abs=1e-3
    )
    assert ablated.scores[0] != intact.scores[0]
    user.press(page, "Switch on")
    assert len(page.scorer.tallies) == 2


def test_a_runs_curve_grows_while_it_trains(user, page, tmp_path):
    from core.storage.runs import Run

    (corpus := tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    sizes = {"blocks": 1, "width": 32, "heads": 2, "vocabulary": 400, "length": 32}
    clozelab.pretrain(objective="causal", corpus=corpus, max_steps=12, out=tmp_path / "run", **sizes)
    run = Run.open(tmp_path / "run")
    whole = dict(run.record)
    run.update(snapshots=whole["snapshots"][:1], best=whole["best"] | {"step": whole["snapshots"][0]})
    user.pick_folder(page.picker, tmp_path / "run")
    user.tab(page.tabs, "Through time")
    view = page.through_time
    user.wait(lambda: len(view.points) == 1)
    run.update(snapshots=whole["snapshots"], best=whole["best"])
    user.wait(lambda: len(view.points) == len(run.snapshots) > 1)
    page.write_command_files()
    expected = clozelab.probe_snapshots(tmp_path / "run", command_line(page.operation())[-1]).steps
    agreement = view.plot.points(view.plot.series[0])
    assert list(zip(*agreement, strict=True)) == [
        (each.step, 100 * each.groups[0].accuracy) for each in expected
    ]


def test_pythias_snapshots_are_downloaded_only_on_request(user, page, hub, tiny):
    from core.models.sources.snapshots import USUAL_HUB_STEPS

    for revision in ("", *(f"@step{step}" for step in USUAL_HUB_STEPS[:-1])):
        hub.offer(f"EleutherAI/pythia-70m{revision}", tiny("gpt_neox"))
    user.pick(page.picker, "pythia-70m")
    user.settle()
    user.tab(page.tabs, "Through time")
    user.settle()
    assert list(page.through_time.points) == [143_000]
    assert not any("step" in path for _, path in hub.requests)
    user.press(page.through_time, "Download 10 snapshots")
    user.wait(lambda: sorted(page.through_time.points) == list(USUAL_HUB_STEPS))
    assert page.through_time.download.isHidden()


def test_the_page_is_kept_in_a_workspace(user, page):
    paste(user, page, "It [is|are] mine.")
    user.pick_within(page.more, "An encoder masks", "Each token alone")
    before = user.window.pages.states()["probe"]
    user.reopen()
    assert user.window.pages.states()["probe"] == before
    assert user.window.pages.current.groups.table.rows()[0][:2] == ("All", "1")


# GPT-2 large's accuracies in BLiMP's repository (raw_results/summary/models_summary.jsonl)
PUBLISHED = {
    "anaphor_number_agreement": 0.992,
    "distractor_agreement_relational_noun": 0.795,
    "irregular_past_participle_verbs": 0.861,
    "npi_present_1": 0.648,
    "wh_vs_that_with_gap": 0.551,
}


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.public_data
def test_blimp_is_scored_in_the_window_near_its_published_figures(user, real, datasets, record_property):
    real("bert-base-uncased"), real("gpt2")
    user.window.context.refresh_models()
    page = user.visit("Probe")
    page.open_files([datasets / f"blimp/{name}.jsonl" for name in PUBLISHED])
    user.settle()
    user.press(page, "Score")
    user.qtbot.waitUntil(lambda: not page.scorer.busy, timeout=3_600_000)
    user.settle()
    record_property("BERT-base and GPT-2", [*page.groups.table.rows(), page.groups.verdict.text()])
    bert, gpt2 = page.scorer.tallies
    assert len(bert.scores) == len(gpt2.scores) == 5000
    # Ours is the small GPT-2, so single files differ from the published figures.
    assert gpt2.estimate().value == pytest.approx(sum(PUBLISHED.values()) / 5, abs=0.03)
    assert sorted(PUBLISHED, key=lambda name: gpt2.estimate(name).value) == sorted(
        PUBLISHED, key=PUBLISHED.get
    )
    assert bert.estimate("anaphor_number_agreement").value > 0.95


def test_alternate_lines_are_paired_from_the_menu_and_stay_so(user, page, capsys):
    paste(user, page, "Him left.\nHe left.\nIt are here.\nIt is here.")
    page.set_panel.menu_button.menu().aboutToShow.emit()
    reading = page.set_panel.menu_button.menu().actions()[-1].menu()
    pairs = next(each for each in reading.actions() if each.text() == "Pairs on alternate lines").menu()
    pairs.popup(page.mapToGlobal(page.rect().center()))
    pairs.setActiveAction(pairs.actions()[-1])
    user.key(pairs, Qt.Key.Key_Return)
    user.settle()
    assert page.set_panel.about.text() == "Typed set: 2 pairs"
    assert [row["good_text"] for row in run_copied(page, capsys)["rows"]] == ["He left.", "It is here."]
    user.reopen()
    assert user.visit("Probe").set_panel.source.alternate == "bad-first"


def test_dropped_word_rows_and_contexts_are_scored_as_the_command_does(user, page, tmp_path, capsys):
    words = " ".join(SENTENCES[:8]).split()
    rows = [f"{word}\t{zone}\t1" for zone, word in enumerate(words, 1)]
    (tmp_path / "story.tok").write_text("\n".join(["word\tzone\titem", *rows]), encoding="utf-8")
    user.drop(tmp_path / "story.tok")
    user.settle()
    user.tab(page.tabs, "Items")
    assert page.set_panel.about.text() == "story.tok: 1 text (word: word, position: zone, item: item)"
    shown = [(chip.text, chip.notes[0]) for chip in page.items.strips[0].chips]
    assert shown == [
        (row["word"], f"{row['surprisal_bits']:.1f}") for row in run_copied(page, capsys)["rows"]
    ]
    (tmp_path / "ends.csv").write_text("context,expected\nShe took a,the", encoding="utf-8")
    user.drop(tmp_path / "ends.csv")
    user.settle()
    assert page.set_panel.table.rows() == [("She took a [MASK].", "the")]


def test_a_whole_story_waits_for_score(user, page):
    paste(user, page, "the " * 260)
    assert page.status.text() == "Not scored yet: 0 of 1"
    user.click(page.run_button)
    user.settle()
    assert len(page.scorer.tallies[0].scores[0].words[0].texts) == 260
