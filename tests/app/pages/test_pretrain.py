import pytest
from PySide6.QtCore import Qt

from app.commands.parser import run_command
from core.storage.runs import stored_runs
from core.training.pretraining.requests import PretrainRequest
from tests.support.corpora import MARKUP, SMALL, write_corpus


@pytest.fixture
def page(user, tmp_path):
    page = user.open("Pre-train")
    user.drop(write_corpus(tmp_path / f"{MARKUP}mine.txt"))
    return page


def chips(card):
    return [(chip.text, chip.style, *chip.notes) for chip in card.seen.chips]


def set_number(user, box, value):
    user.type(box, str(value))
    user.key(box, Qt.Key.Key_Tab)
    user.rest()


def set_up_short_run(user, page, objective):
    for _ in range(objective):
        user.key(page.objective, Qt.Key.Key_Down)
    user.key(page.model.unit, Qt.Key.Key_Down)
    set_number(user, page.model.limit, 6)
    user.click(page.model.advanced.button)
    for name, box in page.model.shape.items():
        set_number(user, box, getattr(SMALL, name))


def test_the_first_view_shows_every_kind_of_token_and_a_long_span(user):
    cards = user.open("Pre-train").objectives.cards
    user.rest()
    assert {chip[1] for chip in chips(cards["bert"]) if chip[2:]} == {"mask", "marked", "tinted"}
    assert "[MASK] [MASK] [MASK]" in " ".join(chip[0] for chip in chips(cards["spanbert"]))


def test_choosing_the_same_unit_again_keeps_the_limit(user, page):
    set_number(user, page.model.limit, 10)
    page.model.unit.activated.emit(0)
    assert page.request().minutes == 10


def test_the_preview_follows_the_passage_the_settings_and_each_new_draw(user, page):
    user.tab(page.tabs, "Objectives")
    user.rest()
    cards, labels, pictures = page.objectives.cards, set(), set()
    for _ in range(8):
        user.click(page.draw_button)
        user.rest()
        labels.add(cards["bert"].verdict.text())
        pictures.add(tuple(chips(cards["roberta"])))
    assert (labels, len(pictures) > 5) == ({"IsNext", "NotNext"}, True)

    user.type(page.objectives.passage, "the a the a. the a the a.")
    set_number(user, page.corruption.rate, 50)
    set_number(user, page.corruption.masked, 100)
    assert [chip[:2] for chip in chips(cards["roberta"]) if chip[2:]] == [("[MASK]", "mask")] * 5
    set_number(user, page.corruption.random, 100)
    assert [chip[1] for chip in chips(cards["roberta"]) if chip[2:]] == ["marked"] * 5
    assert chips(cards["causal"])[1] == ("the", "plain", "→a")
    assert cards["roberta"].attention.allowed.all()
    assert cards["causal"].attention.allowed.sum(1).tolist() == list(range(1, 12))
    assert cards["t5"].written.chips[0].text == "<0>"


def test_the_measured_shares_approach_what_was_asked(user, page):
    set_number(user, page.corruption.rate, 30)
    user.tab(page.tabs, "Shares")
    user.rest()
    rows = {row[0]: row[1:] for row in page.shares.table.rows()}
    measured, asked = (float(part.strip("(%)")) for part in rows["RoBERTa"][0].split())
    assert (measured, asked) == (pytest.approx(30, abs=0.5), 30)
    assert rows["T5"][-1].endswith("(3.00)")


def test_a_run_shows_its_parts_and_probes_and_its_snapshots_open_on_masking(user, page):
    assert page.corpus.summary.text().startswith("60 documents")
    set_up_short_run(user, page, 0)
    assert (page.model.size_box.currentText(), "k parameters" in page.model.cost.text()) == ("custom", True)
    user.click(page.start_button)
    user.rest()
    (run,) = stored_runs()
    assert [series.name for series in page.curves.loss._items] == ["each step", "total", "MLM", "NSP"]
    assert [series.name for series in page.curves.second._items] == [
        "validation",
        "chance",
        "token frequencies",
    ]
    assert [row[0] for row in page.probes.table.rows()] == list("6543210")
    assert len({row[1] for row in page.probes.table.rows()}) > 3

    user.pick(page.open_button, "Masking")
    user.rest()
    masking, seen = user.open("Masking"), []
    for key, step in ((Qt.Key.Key_Home, 0), (Qt.Key.Key_End, 6)):
        user.key(masking.snapshots.slider, key)
        user.rest()
        assert masking.state.model == str(run.snapshots[step])
        seen.append(masking.snapshots.caption.text()[:11])
    assert seen == ["step 0 of 6", "step 6 of 6"]
    assert masking.snapshots.start.isVisible()


def test_a_causal_run_writes_samples_and_runs_again_from_the_runs_page(user, page):
    set_up_short_run(user, page, 3)
    asked = page.request()
    user.click(page.start_button)
    user.rest()
    assert all(row[1].startswith("…") and len(row[1]) > 1 for row in page.probes.table.rows())
    assert all(row[1][-20:] != row[2][-20:] for row in page.probes.table.rows())
    assert "bigrams" in [series.name for series in page.curves.second._items]
    user.pick(page.open_button, "Decoding")
    user.rest()
    assert user.open("Decoding").snapshots.isVisible()

    page.model.show_request(PretrainRequest("bert"))
    runs = user.open("Runs")
    user.rest()
    user.press(runs, "Run again")
    user.rest()
    assert (page.isVisible(), page.request()) == (True, asked)


def test_a_bad_corpus_or_shape_says_why(user, page, tmp_path):
    user.click(page.model.advanced.button)
    set_number(user, page.model.shape["heads"], 3)
    assert "cannot be shared equally" in page.model.cost.text()
    (tmp_path / "a.pdf").write_bytes(b"%PDF")
    user.drop(tmp_path / "a.pdf")
    assert ("a.pdf is a PDF" in page.notices.text, page.start_button.isEnabled()) == (True, False)


@pytest.mark.parametrize("words", ["bert --span 4", "causal --rate 0.3", "bert --dropout 0.1 --model old"])
def test_the_command_refuses_the_settings_that_the_page_withholds(words, capsys):
    assert run_command(["pretrain", "--objective", *words.split()]) == 2
    assert words.split()[1] in capsys.readouterr().err


def test_nsp_at_chance_is_explained_and_bert_tiny_is_offered(user, hub, learner, tmp_path):
    hub.offer("google/bert_uncased_L-2_H-128_A-2", learner)
    page = user.open("Pre-train")
    user.drop(write_corpus(tmp_path / "corpus.txt"))
    user.window.pages.change("pretrain", {"unit": "steps", "limit": 2})
    user.press(page, "Start")
    user.settle()
    assert page.curves.nsp.isVisible()
    assert "NSP is still at chance" in page.nsp_offer.text.text()
    assert "NSP is still at chance" not in page.notices.text
    user.press(page, "Learn NSP with BERT-tiny")
    user.rest()
    request = page.request()
    assert (request.model, request.new_nsp_head, request.minutes) == ("BERT-tiny", True, 1)
    user.window.pages.change("pretrain", {"objective": "roberta", "unit": "steps", "limit": 2})
    user.press(page, "Start")
    user.settle()
    assert not page.request().new_nsp_head
    assert (page.curves.nsp.isVisible(), page.nsp_offer.isVisible()) == (False, False)
