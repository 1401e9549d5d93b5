import numpy as np
import pytest
from PySide6.QtCore import Qt


@pytest.fixture
def page(user, tiny):
    page = user.open("Inside")
    user.type(page.text_panel.text, "the <b> zebras")
    user.pick_folder(page.picker, tiny("bert"))
    return page


def view(user, page, title):
    user.tab(page.tabs, title)
    user.rest()
    return page.tabs.current


def test_choosing_sorting_and_pointing_at_heads(user, page):
    attention = page.attention
    heat_map = attention.weights.heat_map
    user.click(attention.grid, attention.grid.head_box(1))
    assert attention.weights.title.text() == "Encoder, layer 1, head 2"
    user.key(attention.grid, Qt.Key.Key_Down)
    assert attention.weights.title.text() == "Encoder, layer 2, head 2"

    user.point(heat_map, heat_map.cell_box(1, 0))
    assert attention.weights.readout.text() == f"the → [CLS]: {heat_map.matrix.strengths[1, 0]:.1%}"
    user.point(attention.arcs, attention.arcs.token_box(1, 2))
    assert {key for _, key, _ in attention.arcs.arcs()} == {2}

    user.qtbot.keyClicks(attention.sort, "Prev")
    shares = []
    for place in range(8):
        user.click(attention.grid, attention.grid.head_box(place))
        shares.append(heat_map.matrix.strengths.diagonal(-1).mean())
    assert shares == sorted(shares, reverse=True)

    user.click(attention.by_word)
    user.rest()
    assert heat_map.matrix.rows == ("[CLS]", "the", "<", "b", ">", "zebras", "[SEP]")


def test_one_chosen_token_is_saved_and_comes_back(user, page):
    attention = page.attention
    attention.arcs.set_pins({1: 2})
    saved = user.window.pages.states()["inside"]["link"]
    attention.arcs.set_pins({})
    assert user.window.pages.states()["inside"]["link"] == []
    user.window.pages.change("inside", {"link": saved})
    user.rest()
    assert (saved, attention.arcs.pins) == ([0, 3], {1: 2})


def test_t5_shows_cross_attention_for_a_typed_output(user, page, tiny):
    user.pick_folder(page.picker, tiny("t5"))
    user.type(page.text_panel.output, "[MASK] the")
    user.qtbot.keyClicks(page.attention.part, "Cross")
    user.rest()
    matrix = page.attention.weights.heat_map.matrix
    assert (matrix.rows, matrix.columns[-1]) == (("<pad>", "<extra_id_0>", "␣the"), "</s>")


def test_a_causal_mask_beside_a_full_one(user, page, tiny):
    reach = view(user, page, "Encoder and decoder")
    user.pick_folder(reach.other, tiny("gpt2"))
    user.key(reach.layer, Qt.Key.Key_End)
    encoder, decoder = (side.cards[0] for side in reach.sides)
    assert encoder.heat_map.isVisible()
    assert decoder.title.text().startswith("Decoder, layer 2")
    assert not np.isnan(encoder.heat_map.matrix.strengths).any()
    user.point(decoder.heat_map, decoder.heat_map.cell_box(0, 2))
    assert decoder.readout.text().endswith("masked")


def test_the_input_maps_add_up_and_say_what_is_missing(user, page, tiny):
    inputs = view(user, page, "Input")
    user.point(inputs.maps["segment"], inputs.maps["segment"].cell_box(1, 5))
    *terms, total = (
        float(part.split()[-1]) for part in inputs.readout.text().replace("  =", "  +").split("  +")
    )
    assert (len(terms), sum(terms)) == (3, pytest.approx(total, abs=2e-4))
    assert inputs.maps["total"].cell == (1, 5)
    user.pick_folder(page.picker, tiny("t5"))
    assert "bias to attention" in inputs.panels["position"].hint


def test_the_shape(user, page):
    shape = view(user, page, "Shape")
    facts = {chip.notes[0]: chip.text for chip in shape.facts.chips}
    assert (facts["Blocks"], facts["Width"], facts["Heads"]) == ("2", "32", "4 of width 8")
    assert shape.parts.bars[0].label == "Token embeddings"


def test_the_slider_moves_from_one_static_vector_to_contextual_ones(user, page):
    senses = view(user, page, "Word senses")
    assert senses.stage_name.text() == "After layer 2 of 2"
    assert senses.matrix.matrix.text(0, 1) != "1.00"
    user.key(senses.stage, Qt.Key.Key_Home)
    assert {senses.matrix.matrix.text(0, other) for other in range(6)} == {"1.00"}
    user.type(senses.word, "giraffe")
    user.rest()
    assert "at least two sentences with “giraffe”" in senses.results.hint


def test_one_token_and_long_texts_paint(user, page, tiny):
    user.pick_folder(page.picker, tiny("gpt2"))
    for text, count in (("a", 1), ("a" + " the" * 200, 64)):
        page.text_panel.text.setPlainText(text)
        for title in ("Input", "Encoder and decoder", "Attention"):
            view(user, page, title).grab()
        assert len(page.attention.weights.heat_map.matrix.rows) == count
    heat_map = page.attention.weights.heat_map
    assert heat_map.verticalScrollBar().maximum() > 0
    user.click(page.attention.whole)
    user.wait(lambda: heat_map.verticalScrollBar().maximum() == 0)
