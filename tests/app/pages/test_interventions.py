import json

import numpy as np
import pytest
from PySide6.QtCore import Qt

from app.commands.copying import command_line
from app.commands.parser import run_command


@pytest.fixture
def page(user, tiny):
    page = user.open("Inside")
    user.pick_folder(page.picker, tiny("gpt2"))
    return page


def view(user, page, title):
    user.tab(page.tabs, "Interventions")
    user.tab(page.interventions, title)
    user.rest()
    return page.interventions.current


def run_copied(page, capsys):
    words = command_line(page.operation())
    page.write_command_files()
    assert run_command([words[1], "--json", *words[2:]]) == 0
    return json.loads(capsys.readouterr().out)


def click_cell(user, heat_map, *cell):
    user.click(heat_map, heat_map.cell_box(*cell))
    user.rest()


def test_what_is_off_travels_to_other_pages_and_is_undone_in_one_click(user, page, tiny, capsys):
    switches = view(user, page, "Switch off")
    user.type(switches.text, "it is [MASK]")
    grid, place = switches.grid.heat_maps[0], switches.grid.geometry()
    user.rest()
    assert switches.intact.bars.bars[0].probability == switches.ablated.bars.bars[0].probability
    click_cell(user, grid, 1, 3)
    click_cell(user, grid, 0, 0)
    assert (page.off_banner.text.text(), switches.grid.geometry()) == ("Off: 2.3, layer 1", place)
    ablated = [bar.probability for bar in switches.ablated.bars.bars]
    assert ablated == pytest.approx(
        [each["probability"] for each in run_copied(page, capsys)["layers"][-1]], rel=1e-3
    )
    assert ablated != pytest.approx([bar.probability for bar in switches.intact.bars.bars])

    masking = user.open("Masking")
    assert masking.off_banner.isHidden()
    user.pick_folder(masking.picker, tiny("gpt2"))
    user.type(masking.editor.text, "it is [MASK]")
    user.rest()
    assert [bar.probability for bar in masking.predictions.grid.cards[0].bars.bars] == pytest.approx(
        ablated, rel=1e-3
    )

    decoding = user.open("Decoding")
    decoding.length.setValue(6)
    user.pick_folder(decoding.picker, tiny("gpt2"))
    user.settle()
    intact, twin, *others = decoding.columns
    assert (str(intact.strategy), str(twin.strategy), len(others)) == (
        "greedy",
        "greedy:ablate=1,ablate=2.3",
        4,
    )
    assert [each["ids"] for each in run_copied(decoding, capsys)["results"][:2]] == [
        list(intact.written.ids),
        list(twin.written.ids),
    ]
    assert intact.written.ids != twin.written.ids

    user.reopen()
    decoding = user.window.pages.current
    assert (decoding.off_banner.isVisible(), len(decoding.columns)) == (True, 6)
    assert decoding.off_banner.text.text() == "Off in column 2: 2.3, layer 1"
    user.pick(decoding.columns[1].menu_button, "Remove")
    user.settle()
    assert decoding.off_banner.text.text() == "Off on other pages: 2.3, layer 1"
    user.command("undo")
    user.settle()
    assert decoding.off_banner.text.text() == "Off in column 2: 2.3, layer 1"
    user.press(decoding, "Switch on")
    assert (decoding.off_banner.isVisible(), len(decoding.columns)) == (False, 5)
    assert user.window.pages.states()["inside"]["switched_off"] == {}


def test_t5_has_three_grids(user, page, tiny):
    user.pick_folder(page.picker, tiny("t5"))
    switches = view(user, page, "Switch off")
    click_cell(user, switches.grid.heat_maps[2], 0, 2)
    user.key(switches.grid.heat_maps[2], Qt.Key.Key_Down)
    user.key(switches.grid.heat_maps[2], Qt.Key.Key_Space)
    assert page.off_banner.text.text() == "Off: cross.1.2, cross.2.2"
    user.press(page, "Switch on")
    click_cell(user, switches.grid.heat_maps[1], 1, 0)
    assert switches.grid.heat_maps[2].matrix.values[1].all()
    click_cell(user, switches.grid.heat_maps[2], 1, 3)
    assert page.off == ()


def test_a_model_beside_the_first_has_its_own_heads_off(user, page, tiny):
    user.pick_folder(page.picker, tiny("roberta"))
    click_cell(user, view(user, page, "Switch off").grid.heat_maps[0], 1, 0)
    masking = user.open("Masking")
    user.pick_folder(masking.picker, tiny("bert"))
    user.tab(masking.tabs, "Models")
    user.pick_folder(masking.compare.pickers[0], tiny("roberta"))
    user.settle()
    assert ["without layer 2" in each.title.text() for each in masking.compare.cards[:2]] == [False, True]


def test_patching_gives_the_commands_maps(user, page, capsys):
    patching = view(user, page, "Patching")
    for box, text in {
        patching.clean: "it is in the",
        patching.corrupt: "it is",
        patching.answer: "a",
        patching.foil: "the",
    }.items():
        user.type(box, text)
    user.rest()
    assert "as many tokens" in page.notices.text
    user.type(patching.corrupt, "it is of the")
    for shape in ((2, 4), (2, 5)):
        user.rest()
        shown = patching.effects.heat_maps[0].matrix.values
        assert shown.shape == shape
        np.testing.assert_allclose(shown, run_copied(page, capsys)["effects"], atol=1e-4)
        user.key(patching.site, Qt.Key.Key_Down)


def test_patching_opens_with_gpt2_unless_a_model_was_chosen(user, tiny):
    page = user.open("Inside")
    view(user, page, "Patching")
    assert page.picker.name == "gpt2"
    user.pick_folder(page.picker, tiny("bert"))
    view(user, page, "Switch off")
    view(user, page, "Patching")
    assert page.picker.model == str(tiny("bert"))


def test_a_set_from_the_probe_page_ranks_the_heads(user, tiny, capsys):
    probe = user.open("Probe")
    user.pick_folder(probe.picker, tiny("gpt2"))
    user.pick(probe.set_panel.menu_button, "Example: a template")
    user.settle()
    user.pick(probe.more, "Which heads")
    user.settle()
    page = user.window.pages.current
    ranking, filled = page.interventions.current, []
    ranking.job.received.connect(
        lambda: ranking.ranked and filled.append(int(np.isfinite(ranking.effects.maps[0].effects).sum()))
    )
    user.press(ranking, "Run")
    user.rest()
    assert sorted(set(filled)) == list(range(1, 9))
    found = run_copied(page, capsys)
    np.testing.assert_allclose(ranking.effects.maps[0].effects, found["effects"], atol=1e-4)
    assert f"Chosen on 12 pairs: {', '.join(found['chosen'])}. On the other 12" in ranking.verdict.text()
    user.press(ranking, "Switch these off")
    assert set(map(str, page.off)) == set(found["chosen"])
    assert ranking.status.text() == "Changed: press Run"
    user.press(page, "Switch on")
    assert ranking.status.text() == ""
    user.key(ranking.seed, Qt.Key.Key_Up)
    assert ranking.status.text() == "Changed: press Run"


def test_two_clicked_words_rank_the_heads_and_show_query_and_key(user, page):
    attention = page.attention
    user.type(page.text_panel.text, "it is in the")
    user.rest()
    for side, token in ((0, 3), (1, 1)):
        user.click(attention.arcs, attention.arcs.token_box(side, token))
    user.rest()
    weights = []
    for place in range(8):
        user.click(attention.grid, attention.grid.head_box(place))
        user.rest()
        weights.append(attention.weights.heat_map.matrix.strengths[3, 1])
        assert attention.query_key.sum.text().endswith(
            f"over 4 keys makes it {weights[-1]:.{1 if weights[-1] >= 0.01 else 2}%}."
        )
    assert weights == sorted(weights, reverse=True)
    user.key(attention.grid, Qt.Key.Key_Space)
    user.rest()
    assert attention.grid.off == {(attention.layer.value() - 1, attention.head.value() - 1)}

    user.reopen()
    attention = user.window.pages.current.attention
    assert (attention.arcs.pins, attention.query_key.isVisible()) == ({0: 3, 1: 1}, True)
    user.type(user.window.pages.current.text_panel.text, "it")
    user.rest()
    assert (attention.arcs.pins, attention.query_key.isVisible(), attention.sort.currentText()) == (
        {},
        False,
        "Layer",
    )


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_why_and_layers_with_a_foil(user, tiny, capsys, family):
    page = user.open("Masking")
    user.pick_folder(page.picker, tiny(family))
    user.type(page.editor.text, "it is in [MASK]")
    user.tab(page.tabs, "Why")
    user.type(page.foil, "the")
    user.rest()
    why, found = page.tabs.current, run_copied(page, capsys)
    assert [chip.notes[0] for chip in why.occlusion.strip.chips[:3]] == [
        f"{each['occlusion']:+.2f}" for each in found["words"][:3]
    ]
    assert "− logit(“" in why.gradients.summary.text()
    assert f"(error {abs(found['completeness_error']):.3f})" in why.gradients.summary.text()
    user.tab(page.tabs, "Layers")
    user.rest()
    plot = page.tabs.current.probability
    assert plot.points(plot.series[-1])[1] == pytest.approx(
        [100 * each["probability"] for each in run_copied(page, capsys)["foil"]]
    )
