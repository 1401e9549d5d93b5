import itertools
import math

import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from core.interpret.integrated_gradients import integrate
from core.interpret.requests import InfluenceRequest, LayersRequest
from core.interpret.results import Influence, LayersRead
from core.jobs.errors import ClozelabError
from core.jobs.events import Unavailable
from core.probing import requests as asking
from core.probing import results as found
from core.probing.cloze import Cloze, read_cloze
from core.probing.passage import Passage
from core.text.backend.loading import load_tokenizer
from core.text.corruption import Shown
from tests.support.jobs import last, notices, of_kind
from tests.support.references import chain_rule, hiding, masked_scores, span_score
from tests.support.tiny_models import CONTEXT, ENCODERS, VOCABULARY, load_reference

TEXT = "We saw the zebras on a train"


@pytest.fixture
def bert(tiny):
    folder = tiny("bert")
    return str(folder), load_tokenizer(folder), load_reference("bert", folder)


def wrapped(tokenizer, text):
    return tokenizer.template.wrap(tokenizer.ids(text))[0]


def test_a_beam_as_wide_as_the_vocabulary_finds_the_best_joint_fillings(bert):
    name, tokenizer, reference = bert
    request = asking.FillMaskRequest(name, Passage("[MASK] the [MASK]"), top=VOCABULARY, joint=True)
    fillings = last(request.run(), found.JointlyFilled).fillings

    mask, the = tokenizer.mask_id, tokenizer.ids("the")[0]
    with torch.no_grad():
        second = reference(torch.tensor([[2, first, the, mask, 3] for first in range(VOCABULARY)]))[0][:, 3]
    table = masked_scores(reference, [2, mask, the, mask, 3], 1)[:, None] + second.log_softmax(-1)
    scores, cells = table.flatten().topk(20)
    assert [tuple(part.ids[0] for _, part in each.parts) for each in fillings[:20]] == [
        divmod(cell, VOCABULARY) for cell in cells.tolist()
    ]
    assert [each.log_probability for each in fillings[:20]] == pytest.approx(scores.tolist(), abs=1e-4)


@pytest.mark.parametrize("family", ENCODERS)
def test_the_surprise_map_matches_a_loop_over_one_mask_at_a_time(tiny, family):
    tokenizer, reference = load_tokenizer(tiny(family)), load_reference(family, tiny(family))
    text = " ".join([TEXT] * 2)
    events = of_kind(asking.SurpriseRequest(str(tiny(family)), hiding(text, "saw")).run(), found.Surprise)

    ids, start, expected = wrapped(tokenizer, text), 1, []
    for index, word in enumerate(text.split()):
        pieces = tokenizer.ids(" " * bool(index) + word)
        expected.append(
            chain_rule(reference, ids, range(start, start + len(pieces)), pieces, tokenizer.mask_id)
        )
        start += len(pieces)
    result = events[-1]
    assert [text[slice(*span)].strip() for span in result.words] == text.split()
    assert [each.log_probability for each in result.scores] == pytest.approx(expected, abs=1e-3)
    assert result.pseudo_perplexity == pytest.approx(math.exp(-sum(expected) / (len(ids) - 2)), rel=1e-3)
    assert any(0 < len(event.scores) < len(expected) for event in events), "it is streamed"


def test_a_candidate_replaces_the_whole_masked_word_which_is_ranked_too(bert):
    name, tokenizer, reference = bert
    request = asking.CandidatesRequest(name, hiding(TEXT, "zebras"), mask=1, candidates=("old dog", "the"))
    scores = last(request.run(), found.CandidatesScored).scores
    assert {each.text for each in scores} == {"old dog", "the", "zebras"}
    for each in scores:
        start, pieces = 1 + len(tokenizer.ids("We saw the")), tokenizer.ids(each.text)
        ids = wrapped(tokenizer, TEXT.replace("zebras", each.text))
        expected = chain_rule(reference, ids, range(start, start + len(pieces)), pieces, tokenizer.mask_id)
        assert each.log_probability == pytest.approx(expected, abs=1e-3)
    assert sorted(scores, key=lambda each: -each.log_probability) == list(scores)


@pytest.mark.parametrize("family", ["roberta", "t5"])
def test_one_side_knows_nothing_of_the_other(tiny, family):
    def sides(text):
        masks = last(
            asking.SidesRequest(str(tiny(family)), Passage(text), top=2).run(), found.SidesCompared
        ).masks
        return [[(each.ids, round(each.log_probability, 4)) for each in mask.predictions] for mask in masks]

    base, other_right, other_left = (
        sides("in a [MASK] of the"),
        sides("in a [MASK] to a"),
        sides("in the [MASK] of the"),
    )
    assert [first == second for first, second in zip(base, other_right, strict=True)] == [True, False, False]
    assert [first == second for first, second in zip(base, other_left, strict=True)] == [False, True, False]


def test_models_are_lined_up_by_word(tiny, bert):
    name, tokenizer, reference = bert
    others = (str(tiny("roberta")), str(tiny("t5")))
    result = last(asking.CompareRequest(name, hiding(TEXT, "ze"), others=others, top=2).run(), found.Compared)
    assert [TEXT[slice(*word)].strip() for word in result.words] == TEXT.split()
    spelled = [["".join(word).replace("##", "").lstrip("␣") for word in model] for model in result.pieces]
    assert spelled == [TEXT.lower().split(), TEXT.split(), TEXT.split()]
    assert len({len(model[3]) for model in result.pieces}) > 1
    assert [mask.original.label for mask in result.masks] == ["zebras"] * 3

    start, pieces = 1 + len(tokenizer.ids("We saw the")), tokenizer.ids("zebras")
    for each in (*result.masks[0].predictions, result.masks[0].original):
        positions = range(start, start + len(pieces))
        expected = chain_rule(reference, wrapped(tokenizer, TEXT), positions, each.ids, tokenizer.mask_id)
        assert each.log_probability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("family", ["t5", "flan-t5"])
def test_t5_fills_spans_in_order_with_the_references_probabilities(tiny, family):
    name, tokenizer, reference = (
        str(tiny(family)),
        load_tokenizer(tiny(family)),
        load_reference(family, tiny(family)),
    )
    first, second = (tokenizer.backend.token_to_id(f"<extra_id_{n}>") for n in range(2))
    stops = [1, *range(first, first + 8)]
    passage = hiding("We saw the train on a [MASK]", "saw the")
    source = [*tokenizer.ids("We"), first, *tokenizer.ids("train on a"), second, 1]

    one, two = last(
        asking.FillMaskRequest(name, passage, top=3, candidates=("old dog",)).run(), found.MasksFilled
    ).per_mask
    assert (one.original.label, two.original) == ("saw the", None)
    for mask, before in ((one, [first]), (two, [first, *one.predictions[0].ids, second])):
        scored = [(each.ids, each.log_probability) for each in (*mask.predictions, mask.original) if each]
        for ids, score in (*scored, (tokenizer.ids("old dog"), mask.candidates[0].log_probability)):
            assert score == pytest.approx(span_score(reference, source, before, ids, stops), abs=1e-3)

    for each in last(
        asking.FillMaskRequest(name, passage, top=3, joint=True).run(), found.JointlyFilled
    ).fillings:
        left, right = (part.ids for _, part in each.parts)
        expected = span_score(reference, source, [first], left, stops)
        expected += span_score(reference, source, [first, *left, second], right, stops)
        assert each.log_probability == pytest.approx(expected, abs=1e-3)

    scores = last(asking.SurpriseRequest(name, Passage("We saw")).run(), found.Surprise).scores
    expected = span_score(reference, [*tokenizer.ids("We"), first, 1], [first], tokenizer.ids("saw"), stops)
    assert scores[1].log_probability == pytest.approx(expected, abs=1e-3)


def test_t5_says_when_it_runs_out_of_sentinels(tiny):
    with pytest.raises(ClozelabError, match="at most 8 spans"):
        list(asking.FillMaskRequest(str(tiny("t5")), Passage("a [MASK] " * 9)).run())


@pytest.mark.real_models
def test_real_t5_fills_a_span_of_several_words(real):
    real("t5-small")
    request = asking.FillMaskRequest("t5-small", Passage("The [MASK] is the head of the government."), top=10)
    (mask,) = last(request.run(), found.MasksFilled).per_mask
    assert {len(each.label.split()) for each in mask.predictions} >= {1, 2}


def test_integrated_gradients_of_a_case_worked_on_paper():
    # For x²y from (0, 0) to (2, 3): ∫ 2·(2a)(3a)·2 da = 8, and ∫ (2a)²·3 da = 4.
    *_, estimate = integrate(
        lambda v: v[:, 0, 0] ** 2 * v[:, 1, 0], torch.zeros(2, 1), torch.tensor([[2.0], [3.0]])
    )
    assert estimate.shares.tolist() == pytest.approx([8, 4])


def test_integrated_gradients_find_a_sharp_step():
    *_, estimate = integrate(
        lambda v: 10 * torch.sigmoid(300 * (v[:, 0, 0] - 0.3)), torch.zeros(1, 1), torch.ones(1, 1)
    )
    assert estimate.settled
    assert float(estimate.shares) == pytest.approx(10, rel=0.01)


def test_occlusion_and_gradients_against_the_reference(bert):
    name, tokenizer, reference = bert
    passage, target = hiding("the zebras on a train", "on"), 77
    result = last(InfluenceRequest(name, passage, target=target).run(), Influence)
    ids, position = wrapped(tokenizer, passage.text), 1 + len(tokenizer.ids("the zebras"))
    ids[position] = tokenizer.mask_id
    assert [word.text for word in result.inputs] == ["the", "zebras", "[MASK]", "a", "train"]

    def score(hidden):
        shown = [tokenizer.mask_id if index in hidden else token for index, token in enumerate(ids)]
        return float(masked_scores(reference, shown, position)[target])

    table = reference.get_input_embeddings()
    actual, bare = (
        table(torch.tensor(ids)),
        table(torch.tensor([2, *[tokenizer.mask_id] * (len(ids) - 2), 3])),
    )
    path = (
        (bare + ((torch.arange(500) + 0.5) / 500)[:, None, None] * (actual - bare)).detach().requires_grad_()
    )
    reference(inputs_embeds=path)[0][:, position].log_softmax(-1)[:, target].sum().backward()
    shares = (path.grad.mean(0) * (actual - bare).detach()).sum(-1)
    for word, drop, share in zip(result.inputs, result.occlusion, result.gradients, strict=True):
        if word.positions:
            assert drop == pytest.approx(score(()) - score(word.positions), abs=1e-3)
            assert share == pytest.approx(float(shares[list(word.positions)].sum()), abs=0.01)
    change = score(()) - score(range(1, len(ids) - 1))
    assert abs(change) > 0.1
    assert sum(filter(None, result.gradients)) == pytest.approx(change, abs=0.01)


@pytest.mark.real_models
@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base"])
def test_gradients_add_up_on_real_models(real, name, record_property):
    folder = real(name)
    result = last(InfluenceRequest(name, Passage("The capital of France is [MASK].")).run(), Influence)
    tokenizer, reference = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForMaskedLM.from_pretrained(folder),
    )
    ids = tokenizer(f"The capital of France is {tokenizer.mask_token}.").input_ids
    bare = [ids[0], *[tokenizer.mask_token_id] * (len(ids) - 2), ids[-1]]
    change = (masked_scores(reference, ids, 6) - masked_scores(reference, bare, 6))[result.target.ids[0]]
    total = sum(filter(None, result.gradients))
    record_property("sum, change, points", (round(total, 3), round(float(change), 3), result.evaluations))
    assert total == pytest.approx(float(change), rel=0.01)
    assert max(zip(result.occlusion[:5], result.inputs, strict=False))[1].text in ("capital", "France")


def test_the_prediction_after_each_layer(bert):
    name, tokenizer, reference = bert
    result = last(LayersRequest(name, hiding("on the train", "the"), top=3).run(), LayersRead)
    ids = wrapped(tokenizer, "on the train")
    hidden, ids[2] = ids[2], tokenizer.mask_id
    with torch.no_grad():
        states = reference(torch.tensor([ids]), output_hidden_states=True).hidden_states
        rows = [reference.cls.predictions(state)[0, 2].softmax(-1) for state in states]
    assert [[each.ids[0] for each in layer] for layer in result.per_layer] == [
        row.topk(3).indices.tolist() for row in rows
    ]
    assert [each.probability for each in result.original] == pytest.approx(
        [float(row[hidden]) for row in rows], rel=1e-3
    )
    assert result.of_winner[-1].rank == 1


def test_a_pair_has_segments_and_the_references_is_next(bert):
    name, tokenizer, reference = bert
    passage = Passage("the train\nwas [MASK] late", pair=True)
    ids, segments = tokenizer.template.wrap(
        tokenizer.ids("the train"), [*tokenizer.ids("was"), 4, *tokenizer.ids("late")]
    )
    with torch.no_grad():
        output = reference(torch.tensor([ids]), token_type_ids=torch.tensor([segments]))
    is_next = last(asking.NextSentenceRequest(name, passage).run(), found.NextSentence).is_next
    assert is_next == pytest.approx(float(output.seq_relationship_logits.softmax(-1)[0, 0]), abs=1e-5)
    (mask,) = last(asking.FillMaskRequest(name, passage).run(), found.MasksFilled).per_mask
    expected = masked_scores(reference, ids, ids.index(4), segments).max()
    assert mask.predictions[0].log_probability == pytest.approx(float(expected), abs=1e-4)

    long = Passage("the " * CONTEXT + "\n" + "a " * 5, pair=True)
    assert "the last 56 of A and the first 5 of B" in notices(asking.NextSentenceRequest(name, long).run())


@pytest.mark.real_models
def test_real_bert_tells_a_next_sentence_from_an_unrelated_one(real):
    real("bert-base-uncased")
    follows, unrelated = (
        last(
            asking.NextSentenceRequest("bert-base-uncased", Passage(text, pair=True)).run(),
            found.NextSentence,
        )
        for text in ("He went to the shop.\nHe bought milk.", "He went to the shop.\nPenguins cannot fly.")
    )
    assert follows.is_next > 0.99
    assert unrelated.is_next < 0.01


@pytest.mark.parametrize(
    ("family", "view", "why"),
    [
        ("roberta", asking.NextSentenceRequest, "no next-sentence head: it was pre-trained without"),
        ("bert", asking.NextSentenceRequest, "needs two sentences"),
    ],
)
def test_a_view_that_cannot_be_offered_says_why(tiny, family, view, why):
    assert why in last(view(str(tiny(family)), Passage("a [MASK]")).run(), Unavailable).reason


@pytest.mark.parametrize(
    ("view", "answer"),
    [
        (InfluenceRequest, lambda events: last(events, Influence).gradients),
        (LayersRequest, lambda events: last(events, LayersRead).of_winner),
        (asking.SidesRequest, lambda events: last(events, found.SidesCompared).masks[0].predictions),
    ],
)
def test_every_view_takes_a_window_around_a_distant_mask(tiny, view, answer):
    far, near = (
        list(view(str(tiny("bert")), Passage("the " * n + "[MASK]")).run()) for n in (200, CONTEXT - 3)
    )
    assert ("window" in notices(far), notices(near)) == (True, "")
    assert answer(far) == answer(near)


def test_berts_corruption_has_its_shares_and_shows_what_it_says(bert):
    name, tokenizer, _ = bert
    text = "the " * 500
    spans = [(token.start, token.end) for token in tokenizer.encode(text)]
    draws = [Passage(text).corrupted(spans, seed) for seed in range(200)]
    assert {len(each.hidden) for each in draws} == {75}
    shown = [hidden.shown for each in draws for hidden in each.hidden]
    assert [shown.count(how) / len(shown) for how in Shown] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    assert len(Passage("a").corrupted([(0, 1)], 0).hidden) == 1

    cloze = last(asking.PassageRequest(name, draws[0]).run(), Cloze)
    seen = {
        how: {cloze.input_ids[blank.position] for blank in cloze.blanks if blank.shown is how}
        for how in Shown
    }
    assert (seen[Shown.MASK], seen[Shown.KEPT]) == ({tokenizer.mask_id}, set(tokenizer.ids("the")))
    assert len(seen[Shown.RANDOM]) > 2
    assert not seen[Shown.RANDOM] & tokenizer.special_ids


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_any_text_is_read_into_words_that_cut_no_token(tiny, family):
    tokenizer = load_tokenizer(tiny(family))
    fragments = st.sampled_from(
        ["[MASK]", " ", "\n", "the", "👩🏽‍🚀", "e\u0301", "日本", "שלום", "\ud83d", "<s>", "'"]
    )

    @given(st.lists(fragments | st.text(max_size=3), max_size=10).map("".join), st.booleans())
    def check(text, pair):
        cloze = read_cloze(tokenizer, tokenizer.mask_id, Passage(text, pair=pair))
        assert sum(blank.typed for blank in cloze.blanks) == text.count("[MASK]")
        assert len(cloze.segments) == len(cloze.tokens)
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(cloze.words))
        for token in (each for each in cloze.tokens if each.start < each.end):
            start, end = cloze.word_of(token)
            assert 0 <= start <= token.start < token.end <= end <= len(text)

    check()


@pytest.mark.parametrize(("hidden", "replaced"), [("ra", "zebras"), ("the zebras", "the zebras")])
def test_a_candidate_replaces_all_of_a_partly_masked_word_or_a_dragged_span(bert, hidden, replaced):
    request = asking.CandidatesRequest(bert[0], hiding(TEXT, hidden), candidates=("a",))
    assert TEXT[slice(*last(request.run(), found.CandidatesScored).gap.span)] == replaced


def test_words_that_cannot_be_spelled_are_left_out_of_the_perplexity(bert):
    result = last(asking.SurpriseRequest(bert[0], Passage("the 🦒")).run(), found.Surprise)
    assert result.unknown == {1}
    assert result.pseudo_perplexity == pytest.approx(math.exp(-result.scores[0].log_probability))
    assert "no word" in last(asking.SurpriseRequest(bert[0], Passage("🦒")).run(), Unavailable).reason
