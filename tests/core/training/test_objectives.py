import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.data.examples import UNKNOWN
from core.models.checkpoints import Checkpoint
from core.tasks.objectives.baselines import baselines, count_tokens
from core.tasks.objectives.pretraining import Pretraining
from core.tasks.objectives.specs import OBJECTIVES
from core.tasks.task import score_all
from core.text.corruption import Corruption, Shown
from core.text.masking import word_count_odds
from tests.support.corpora import DOCUMENTS, objective_on
from tests.support.jobs import value_of
from tests.support.tiny_models import SENTENCES, load_reference

LONG = [" ".join(SENTENCES[start:] + SENTENCES[:start]) for start in range(0, 360, 4)]
CPU = torch.device("cpu")


def drawn(objective, passages, epochs=1):
    generator = np.random.default_rng(0)
    return [
        objective.draw(passages, index, epoch, generator)
        for epoch in range(epochs)
        for index in range(len(passages))
    ]


def restored(example):
    ids = list(example.ids)
    for place, target in zip(example.places, example.targets, strict=True):
        ids[place] = target
    return ids


def halves(example):
    ids, first = restored(example), list(example.segments).count(0)
    return ids[1 : first - 1], ids[first:-1]


@pytest.mark.parametrize("name", ["bert", "roberta", "spanbert"])
def test_the_shares_are_15_and_80_10_10_at_length_512(name, record_property):
    objective, passages = objective_on(name, LONG, 512)
    examples, looks = drawn(objective, passages, 4 if name == "spanbert" else 1), Counter()
    for each in examples:
        for place, target in zip(each.places, each.targets, strict=True):
            seen = each.ids[place]
            looks[
                "mask" if seen == objective.tokenizer.mask_id else "kept" if seen == target else "random"
            ] += 1
    tokens = sum(len(each) - 2 - (name == "bert") for each in examples)
    shares = [looks.total() / tokens, *(looks[how] / looks.total() for how in ("mask", "random", "kept"))]
    record_property("chosen, masked, random, kept", np.round(shares, 4).tolist())
    assert shares == pytest.approx([0.15, 0.8, 0.1, 0.1], abs=0.005)
    assert max(map(len, examples)) == 512


@pytest.mark.acceptance
def test_half_of_the_pairs_are_is_next_at_length_512(record_property):
    objective, passages = objective_on("bert", LONG * 4, 512)
    labels = [each.is_next for each in drawn(objective, passages, 10)]
    record_property("IsNext, pairs", (round(np.mean(labels), 4), len(labels)))
    assert np.mean(labels) == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(
    ("name", "asked", "mean"), [("spanbert", None, 3.8), ("spanbert", 2, 2), ("t5", None, 3), ("t5", 5, 5)]
)
def test_spans_have_the_mean_length_that_was_asked(name, asked, mean, record_property):
    examples = drawn(*objective_on(name, LONG[:40], 512, Corruption(span=asked)))
    measured = np.mean([length for each in examples for length in each.span_lengths])
    record_property("mean", round(measured, 3))
    assert measured == pytest.approx(mean, rel=0.02)
    assert sum(each.chosen for each in examples) / sum(each.out_of for each in examples) == pytest.approx(
        0.15, abs=0.005
    )


def test_span_lengths_are_geometric():
    odds = word_count_odds(None)
    assert odds == pytest.approx([0.2 * 0.8**k / (1 - 0.8**10) for k in range(10)])


def test_spans_are_whole_words_apart_from_each_other_and_hidden_in_one_way():
    objective, passages = objective_on("spanbert", DOCUMENTS, 128)
    for each in drawn(objective, passages):
        pieces, how = (
            list(map(objective.tokenizer.piece, restored(each))),
            dict(zip(each.places, each.shown, strict=True)),
        )
        assert not any(pieces[start].startswith("##") for start, _ in each.spans)
        assert sum(pieces[end].startswith("##") for _, end in each.spans) <= 1  # the one that was clipped
        assert all(first[1] < second[0] for first, second in pairwise(each.spans))
        assert all(len({how[place] for place in range(*span)}) == 1 for span in each.spans)


def test_berts_masks_come_round_after_ten_and_robertas_never():
    for name, distinct in (("bert", 10), ("roberta", 30)):
        objective, passages = objective_on(name, DOCUMENTS, 128)
        draws = [objective.draw(passages, 3, epoch, np.random.default_rng(epoch)) for epoch in range(30)]
        assert len({tuple(each.ids) for each in draws}) == distinct


texts = st.lists(
    st.lists(st.sampled_from([*SENTENCES[:9], "a", UNKNOWN, "x" * 70]), min_size=1, max_size=5).map(" ".join),
    min_size=1,
    max_size=4,
)
corruptions = st.builds(Corruption, st.sampled_from([0.01, 0.15, 0.9]), span=st.sampled_from([None, 1, 10]))


@given(texts, st.integers(8, 40), corruptions)
def test_t5s_input_and_target_rebuild_the_text(documents, length, corruption):
    objective, passages = objective_on("t5", documents, length, corruption)
    sentinels, rebuilt = set(objective.tokenizer.sentinels), []
    for each in drawn(objective, passages):
        marks = [index for index, token in enumerate(each.targets) if token in sentinels]
        spans = {each.targets[start]: each.targets[start + 1 : end] for start, end in pairwise(marks)}
        assert len(each) <= length
        assert spans
        assert all(spans.values())
        assert not any(set(pair) <= sentinels for pair in pairwise(each.ids))
        rebuilt += [token for seen in each.ids[:-1] for token in spans.get(seen, [seen])]
    assert rebuilt == passages.store.tokens.tolist()


@given(st.sampled_from(["bert", "roberta", "spanbert"]), texts, st.integers(8, 40), corruptions)
def test_something_is_always_predicted_and_never_a_mark_of_the_template(name, documents, length, corruption):
    objective, passages = objective_on(name, documents, length, corruption)
    examples, template = drawn(objective, passages), objective.tokenizer.template
    for each in examples:
        assert each.targets
        assert len(each) <= length
        assert not set(each.targets) & {*template.opening, *template.closing}
    if name != "bert":
        assert [
            token for each in examples for token in restored(each)[1:-1]
        ] == passages.store.tokens.tolist()


@given(texts, st.integers(8, 40))
def test_a_causal_model_predicts_every_token_once_and_then_the_end(documents, length):
    objective, passages = objective_on("causal", documents, length)
    examples, store = drawn(objective, passages), passages.store
    expected = [
        token
        for start in store.documents
        for token in (*store.ids(*store.document_of(start)), objective.end_id)
    ]
    assert [token for each in examples for token in each.targets] == expected
    assert all(each.ids[1:] == each.targets[:-1] and len(each) <= length for each in examples)


@pytest.mark.parametrize(
    ("documents", "is_next"),
    [(DOCUMENTS, 0.5), ([" ".join(SENTENCES)], 0.5), (SENTENCES, 0), (DOCUMENTS[:3] * 20, 0.5)],
    ids=["documents", "one document", "single sentences", "duplicates"],
)
def test_is_next_follows_and_not_next_never_does(documents, is_next):
    objective, passages = objective_on("bert", documents, 64)
    whole = [" ".join(map(str, ["", *objective.tokenizer.ids(text), ""])) for text in set(documents)]
    examples = drawn(objective, passages, 3)
    for each in examples:
        first, second = halves(each)
        joined = " ".join(map(str, ["", *first, *second, ""]))
        assert any(joined in text for text in whole) == each.is_next
    assert np.mean([each.is_next for each in examples]) == pytest.approx(is_next, abs=0.07)


def padded(rows, filler=0):
    return torch.tensor([[*row, *[filler] * (max(map(len, rows)) - len(row))] for row in rows])


@pytest.mark.parametrize(
    ("name", "family"), [("bert", "bert"), ("roberta", "roberta"), ("causal", "gpt2"), ("t5", "t5")]
)
def test_the_loss_equals_that_of_transformers(tiny, name, family, record_property):
    import transformers as hf

    model = Checkpoint(tiny(family), "m").load(CPU)
    objective, passages = objective_on(
        name, [*DOCUMENTS[:4], "A cat. It sat."], 48, tokenizer=model.tokenizer
    )
    batch = drawn(objective, passages)
    ours = sum(Pretraining(model, objective, passages).losses(batch).values())
    rows = [[*each.ids, each.targets[-1]] if name == "causal" else each.ids for each in batch]
    inputs = {"input_ids": padded(rows), "attention_mask": padded([[1] * len(row) for row in rows])}
    labels = padded(rows if name == "causal" else [each.targets for each in batch], -100)
    reference = load_reference(family, tiny(family))
    if name in ("bert", "roberta"):
        labels = torch.full_like(inputs["input_ids"], -100)
        for row, each in enumerate(batch):
            labels[row, each.places] = torch.tensor(each.targets)
    if name == "bert":
        reference = hf.BertForPreTraining.from_pretrained(tiny(family))
        inputs["token_type_ids"] = padded([each.segments for each in batch])
        inputs["next_sentence_label"] = torch.tensor([0 if each.is_next else 1 for each in batch])
    theirs = reference(**inputs, labels=labels).loss.detach()
    record_property("difference", float(abs(ours - theirs)))
    assert len(set(map(len, batch))) > 1
    assert float(ours) == pytest.approx(float(theirs), abs=2e-5)


def test_the_boundary_head_reads_only_the_two_neighbours_and_the_offset(tiny):
    model = Checkpoint(tiny("bert"), "m").load_to_continue(CPU, OBJECTIVES["spanbert"].heads, 0).eval()
    objective, passages = objective_on("spanbert", DOCUMENTS[:3], 64, tokenizer=model.tokenizer)
    batch, head, expected = drawn(objective, passages), model.heads["boundary"], []
    for each in batch:
        hidden = model.body(torch.tensor([each.ids]))[0]
        for start, end in each.spans:
            for place in range(start, end):
                x = torch.cat([hidden[start - 1], hidden[end], head.positions.weight[place - start]])
                for layer, norm in ((head.first, head.first_norm), (head.second, head.second_norm)):
                    x = norm(torch.nn.functional.gelu(layer(x)))
                expected.append(model.body.tokens.weight @ x + head.bias)
    torch.testing.assert_close(
        objective.parts(model, batch)["boundary"].scores, torch.stack(expected), atol=1e-4, rtol=0
    )


def test_validation_and_the_frequencies_are_scored_at_the_masks_alone(tiny):
    model = Checkpoint(tiny("roberta"), "m").load(CPU)
    objective, passages = objective_on("roberta", DOCUMENTS[:9], 48, tokenizer=model.tokenizer)
    batch, reference, store = (
        drawn(objective, passages),
        load_reference("roberta", tiny("roberta")),
        passages.store,
    )
    losses, by_counting, counts = [], [], Counter(store.tokens.tolist())
    for each in batch:
        scores = reference(torch.tensor([each.ids])).logits[0].detach().log_softmax(-1)
        for place, target in zip(each.places, each.targets, strict=True):
            if each.ids[place] == model.tokenizer.mask_id:
                losses.append(-float(scores[place, target]))
                by_counting.append(
                    -np.log((counts[target] + 0.5) / (len(store) + 0.5 * model.config.vocabulary))
                )
    assert any(Shown.KEPT in each.shown for each in batch)
    scored = value_of(score_all(Pretraining(model, objective, passages), (), batch, ""))
    guessed = value_of(
        baselines(store, value_of(count_tokens(store, model.config.vocabulary, None)), batch, bigrams=False)
    )
    assert (scored.loss, guessed["loss"]["token frequencies"]) == pytest.approx(
        (np.mean(losses), np.mean(by_counting)), abs=1e-4
    )


def test_counted_bigrams_know_a_text_in_which_each_token_fixes_the_next():
    objective, passages = objective_on("causal", ["a b c d " * 500], 64)
    counts = value_of(count_tokens(passages.store, 601, objective.end_id))
    losses = value_of(baselines(passages.store, counts, drawn(objective, passages)[1:9], bigrams=True))[
        "loss"
    ]
    assert losses["bigrams"] < 0.02
    assert losses["token frequencies"] == pytest.approx(np.log(4), abs=0.2)


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.public_data
def test_real_bert_gets_our_pairs_right(real, datasets, record_property):
    model = Checkpoint(real("bert-base-uncased"), "m").load(CPU)
    articles = json.loads((datasets / "squad2/dev-v2.0.json").read_bytes())["data"]
    texts = [" ".join(each["context"] for each in article["paragraphs"]) for article in articles]
    objective, passages = objective_on("bert", texts, 128, tokenizer=model.tokenizer)
    batch = drawn(objective, passages)[::2]
    accuracy = value_of(score_all(Pretraining(model, objective, passages), (), batch, "")).metrics[
        "nsp_accuracy"
    ]
    record_property("accuracy, pairs", (accuracy, len(batch)))
    assert accuracy >= 0.9
