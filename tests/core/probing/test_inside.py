import math

import numpy as np
import pytest
import torch
import transformers as hf

from core.interpret import requests as inside
from core.interpret import results
from core.interpret.requests import AttentionRequest
from core.interpret.results import Attended, Habit
from core.jobs.events import Unavailable
from core.probing.passage import Passage
from core.text.backend.loading import load_tokenizer
from tests.support.jobs import last, notices
from tests.support.tiny_models import CONTEXT, ENCODERS, GENERATORS, load_reference

TEXT = "We saw the zebras"
CLOSE = {"atol": 2e-5, "rtol": 1e-4}


def attention(model, text=TEXT, **settings):
    return last(AttentionRequest(str(model), Passage(text), **settings).run(), Attended).maps


def run_reference(reference, tokenizer, text, output=""):
    ids = {"input_ids": torch.tensor([tokenizer.template.wrap(tokenizer.ids(text))[0]])}
    if reference.config.is_encoder_decoder:
        ids["decoder_input_ids"] = torch.tensor([[0, *tokenizer.ids(output)]])
    with torch.no_grad():
        return reference(**ids, output_attentions=True, output_hidden_states=True)


def reference_attention(result):
    names = ("attentions", "encoder_attentions", "decoder_attentions", "cross_attentions")
    return [torch.cat(result[name]).numpy() for name in names if result.get(name)]


def reference_states(result):
    return torch.cat(result.get("hidden_states") or result.encoder_hidden_states).numpy()


@pytest.mark.parametrize("family", ENCODERS + GENERATORS)
def test_attention_and_hidden_states_match_the_reference(tiny, family):
    tokenizer, reference = load_tokenizer(tiny(family)), load_reference(family, tiny(family))
    result = run_reference(reference, tokenizer, TEXT, "on a train")
    maps = attention(tiny(family), output="on a train")
    for ours, expected in zip(maps, reference_attention(result), strict=True):
        np.testing.assert_allclose(ours.weights, expected, **CLOSE)
        assert np.isnan(ours.matrix(0, 0)[0, 1:]).all() == (ours.title == "Decoder")

    senses = last(
        inside.SensesRequest(str(tiny(family)), "Zebras", f"{TEXT}\nzebras ran").run(), results.Senses
    )
    start = len(tokenizer.template.opening) + len(tokenizer.ids("We saw the"))
    spelling = tokenizer.ids(" zebras")
    pieces = slice(start + (tokenizer.piece(spelling[0]) == "Ġ"), start + len(spelling))
    np.testing.assert_allclose(
        senses.vectors[1:, 0], reference_states(result)[:, pieces].mean(1), atol=2e-4, rtol=1e-4
    )


@pytest.mark.real_models
@pytest.mark.parametrize(
    "name", ["bert-base-uncased", "roberta-base", "gpt2", "t5-small", "SmolLM2-135M-Instruct"]
)
def test_real_attention_matches_the_reference(real, name, record_property):
    folder, text = real(name), "The unflappable keeper saw it."
    reference = hf.AutoModel.from_pretrained(folder, attn_implementation="eager", dtype=torch.float32)
    result = run_reference(reference, load_tokenizer(folder), text, "Er sah es.")
    pairs = zip(attention(name, text, output="Er sah es."), reference_attention(result), strict=True)
    worst = max(float(np.abs(ours.weights - expected).max()) for ours, expected in pairs)
    record_property("largest difference", worst)
    assert worst < 1e-4

    senses = last(inside.SensesRequest(name, "The", f"{text}\nThe end").run(), results.Senses)
    expected = reference_states(result)[:, len(load_tokenizer(folder).template.opening)]
    np.testing.assert_allclose(senses.vectors[1:, 0], expected, atol=2e-3, rtol=1e-4)


def test_by_word_sums_over_keys_and_averages_over_queries(tiny):
    (pieces,), (words,) = attention(tiny("bert")), attention(tiny("bert"), by_word=True)
    assert words.queries == ("[CLS]", "We", "saw", "the", "zebras", "[SEP]")
    zebras = slice(pieces.queries.index("the") + 1, -1)
    assert len(pieces.queries[zebras]) > 1
    np.testing.assert_allclose(
        words.weights[:, :, 4, 4], pieces.weights[:, :, zebras, zebras].sum(3).mean(2), **CLOSE
    )
    np.testing.assert_allclose(words.weights.sum(-1), 1, **CLOSE)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_habits_against_a_plain_count(tiny, family):
    (found,) = attention(tiny(family))
    rows = found.weights[1, 2].tolist()
    count = len(rows)
    entropy = -sum(weight * math.log(weight) for row in rows for weight in row if weight)
    expected = {
        Habit.PREVIOUS: sum(rows[n][n - 1] for n in range(1, count)) / (count - 1),
        Habit.ITSELF: sum(rows[n][n] for n in range(count)) / count,
        Habit.FIRST: sum(row[0] for row in rows) / count,
        Habit.SPREAD: entropy / math.log(math.factorial(count) if family == "gpt2" else count**count),
    }
    if family == "bert":
        expected[Habit.NEXT] = sum(rows[n][n + 1] for n in range(count - 1)) / (count - 1)
        expected[Habit.SEPARATOR] = sum(row[-1] for row in rows) / count
    assert {
        habit: scores[1, 2] for habit, scores in found.habits.items() if habit is not Habit.INDUCTION
    } == pytest.approx(expected, abs=1e-5)


@pytest.mark.real_models
def test_sorting_finds_berts_next_token_head(real):
    real("bert-base-uncased")
    (found,) = attention(
        "bert-base-uncased", "The committee found that the report had been written in haste."
    )
    assert found.habits[Habit.NEXT][2, 0] > 0.8
    assert (found.habits[Habit.NEXT] > found.habits[Habit.NEXT][2, 0]).sum() <= 1


def test_t5_attends_to_its_own_answer_by_default_and_a_long_text_is_cut_with_a_notice(tiny):
    encoder, decoder, cross = attention(tiny("t5"))
    assert len(decoder.queries) > 1
    assert (cross.queries, cross.keys) == (decoder.queries, encoder.keys)

    events = list(AttentionRequest(str(tiny("bert")), Passage("the " * 100 + "[MASK]")).run())
    assert f"first {CONTEXT}" in notices(events)
    assert last(events, Attended).maps[0].keys[CONTEXT - 2 :] == ("the", "[SEP]")


def test_the_input_is_the_sum_that_the_reference_normalises(tiny):
    reference = load_reference("bert", tiny("bert")).bert.embeddings
    tokenizer = load_tokenizer(tiny("bert"))
    result = last(
        inside.InputRequest(str(tiny("bert")), Passage("the train\nwas late", pair=True)).run(),
        results.InputParts,
    )
    ids, segments = map(
        torch.tensor, tokenizer.template.wrap(tokenizer.ids("the train"), tokenizer.ids("was late"))
    )
    with torch.no_grad():
        np.testing.assert_allclose(result.parts["segment"], reference.token_type_embeddings(segments))
        np.testing.assert_allclose(sum(result.parts.values()), result.total, **CLOSE)
        np.testing.assert_allclose(
            reference.LayerNorm(torch.tensor(result.total)), reference(ids[None], segments[None])[0], **CLOSE
        )


@pytest.mark.parametrize(
    ("family", "absent"),
    [("distilbert", ["segment"]), ("gpt2", ["segment"]), ("t5", ["segment", "position"])],
)
def test_a_missing_embedding_is_explained(tiny, family, absent):
    assert (
        list(last(inside.InputRequest(str(tiny(family)), Passage(TEXT)).run(), results.InputParts).absent)
        == absent
    )


@pytest.mark.parametrize("family", ENCODERS + GENERATORS)
def test_the_parts_add_up_to_the_references_parameters(tiny, family):
    shape = last(inside.ShapeRequest(str(tiny(family))).run(), results.Shape)
    expected = load_reference(family, tiny(family)).num_parameters()
    assert sum(part.parameters for part in shape.parts) == expected
    assert dict(shape.facts)["Parameters"] == f"{expected:,}"


@pytest.mark.real_models
def test_two_river_banks_are_closer_than_a_money_bank(real, record_property):
    real("bert-base-uncased")
    text = "We sat on the river bank.\nThe bank of the stream was muddy.\nShe paid her wages into the bank."
    senses = last(inside.SensesRequest("bert-base-uncased", "bank", text).run(), results.Senses)
    cosines = senses.similarities[-1]
    record_property(
        "river-river, river-money", [round(float(each), 2) for each in (cosines[0, 1], *cosines[:2, 2])]
    )
    assert cosines[0, 1] > max(cosines[0, 2], cosines[1, 2])
    assert (senses.vectors[0] == senses.vectors[0, 0]).all()
    assert senses.neighbours[0][0] == "banks"


def test_the_map_keeps_the_distances_of_three_points_and_lines_without_the_word_are_named(tiny):
    text = "the train left\nno trains here\n\nTrain, the train's end"
    events = list(inside.SensesRequest(str(tiny("bert")), "train", text).run())
    senses = last(events, results.Senses)
    assert "left out: 2." in notices(events)
    for points, cosines in zip(senses.points, senses.similarities, strict=True):
        squares = np.square(points[:, None] - points[None]).sum(-1)
        np.testing.assert_allclose(squares, 2 - 2 * cosines, atol=1e-5)
    assert (
        "two sentences"
        in last(inside.SensesRequest(str(tiny("bert")), "train", "a train").run(), Unavailable).reason
    )
