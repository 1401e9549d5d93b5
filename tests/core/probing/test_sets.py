import csv
import json
import math

import numpy as np
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tokenizers import Tokenizer

import clozelab
from clozelab import ClozelabError
from core.probing.sets import statistics
from core.probing.sets.contrast import contrast
from tests.support import probing_references as plain
from tests.support.tiny_models import (
    DECODERS,
    ENCODERS,
    MORE_DECODERS,
    MORE_ENCODERS,
    SENTENCES,
    load_reference,
)

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
TEXTS = ["The zebras sell it.", "The zebras sells it.", "The zebras", "Hasn't the quokka left?", "a"]


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="set.txt"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return write


def backend_of(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def reference_score(family, folder, scoring="word-l2r"):
    model, backend = load_reference(family, folder), backend_of(folder)
    if family in ENCODERS + MORE_ENCODERS:
        mask = backend.token_to_id("[MASK]") or backend.token_to_id("<mask>")
        return model, lambda text: plain.pseudo_log_likelihood(model, backend, text, mask, scoring)
    score = plain.log_likelihood if family in DECODERS + MORE_DECODERS else plain.span_log_likelihood
    return model, lambda text: score(model, backend, text)


@pytest.mark.parametrize("family", [*ENCODERS, *MORE_ENCODERS, *DECODERS, *MORE_DECODERS, "t5", "bart"])
def test_sentence_scores_equal_a_plain_loop(tiny, file, family):
    rows = clozelab.probe(tiny(family), file(*TEXTS)).rows
    _, score = reference_score(family, tiny(family))
    assert [row["log_probability"] for row in rows] == pytest.approx(list(map(score, TEXTS)), abs=1e-3)
    for row in rows:
        assert sum(each["surprisal_bits"] for each in row["words"]) == pytest.approx(
            -row["log_probability"] / math.log(2)
        )
    assert [each["word"] for each in rows[3]["words"]] == ["Hasn't", "the", "quokka", "left?"]


def test_the_original_scoring_masks_one_token(tiny, file):
    usual, original = (
        clozelab.probe(tiny("bert"), file(TEXTS[3]), scoring=each).rows[0]
        for each in ("word-l2r", "original")
    )
    assert original["log_probability"] == pytest.approx(
        reference_score("bert", tiny("bert"), "original")[1](TEXTS[3]), abs=1e-3
    )
    assert abs(original["log_probability"] - usual["log_probability"]) > 0.01


def test_many_trees_give_each_sentence_its_own_score(tiny, file):
    texts = [" ".join(each.split()[:length]) for each in SENTENCES[:45] for length in (2, 6)]
    rows = clozelab.probe(tiny("llama"), file(*texts)).rows
    _, score = reference_score("llama", tiny("llama"))
    assert [row["log_probability"] for row in rows] == pytest.approx(list(map(score, texts)), abs=1e-3)


@pytest.mark.real_models
def test_the_traveler_scores_as_published(real, file):
    (row,) = clozelab.probe(real("bert-base-uncased"), file("The traveler lost the souvenir.")).rows
    assert row["log_probability"] == pytest.approx(-32.7798, abs=1e-3)


@pytest.mark.real_models
@pytest.mark.public_data
@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased"])
def test_blimp_scores_equal_a_plain_loop(real, datasets, name):
    folder = real(name)
    result = clozelab.probe(name, sorted((datasets / "blimp").iterdir()), limit=1)
    backend = hf.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    model = (hf.AutoModelForCausalLM if name == "gpt2" else hf.AutoModelForMaskedLM).from_pretrained(folder)
    assert (result.kind, len(result.groups), result.notices) == ("pairs", 5, [])
    for row in result.rows:
        for side in ("good", "bad"):
            text = row[f"{side}_text"]
            expected = (
                plain.log_likelihood(model, backend, text)
                if name == "gpt2"
                else plain.pseudo_log_likelihood(model, backend, text, 103)
            )
            assert row[side] == pytest.approx(expected, abs=1e-3)


def test_pairs_groups_ties_and_a_paired_test(tiny, file):
    pairs = [f"{each.split()[0]} [is|zebras] here" for each in SENTENCES[:12]]
    path = file("# One", *pairs[:7], "# Two", *pairs[7:], "The [zebra|ZEBRA] left")
    result, other = (
        clozelab.probe(tiny("bert"), path, beside=[tiny("gpt2")]),
        clozelab.probe(tiny("gpt2"), path),
    )
    ours, theirs = ([row["good"] > row["bad"] for row in each.rows] for each in (result, other))
    assert (result.ties, ours[-1], result.items) == (1, False, 13)
    assert [(each.name, each.items, each.accuracy) for each in result.groups] == [
        ("One", 7, np.mean(ours[:7])),
        ("Two", 6, np.mean(ours[7:])),
    ]
    (beside,) = result.beside
    assert (beside.only_first, beside.only_this) == (
        sum(np.greater(ours, theirs)),
        sum(np.less(ours, theirs)),
    )
    assert beside.accuracy == other.accuracy
    assert "1 tie, counted as wrong" in str(result)


@given(st.integers(0, 400), st.integers(0, 400))
def test_the_interval_and_the_paired_test_equal_scipys(right, wrong):
    if not right + wrong:
        assert statistics.mcnemar(0, 0) == 1
        return
    expected = stats.binomtest(right, right + wrong)
    assert statistics.mcnemar(right, wrong) == pytest.approx(expected.pvalue, rel=1e-6)
    found = statistics.accuracy(np.array([1.0] * right + [0.0] * wrong))
    assert found[2:] == pytest.approx(tuple(expected.proportion_ci(method="wilson")), abs=1e-6)


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_cloze_items_rank_single_tokens_and_report_longer_answers_apart(tiny, file, family):
    folder, text = tiny(family), "It is [MASK] train."
    result = clozelab.probe(folder, file(f"{text} | the | a", f"{text} | the", f"{text} | quokka"))
    model, backend = load_reference(family, folder), backend_of(folder)
    ids = [backend.encode(f"is {word}", add_special_tokens=False).ids[-1] for word in ("the", "a")]
    if family == "t5":
        sentinel, (before, after) = backend.token_to_id("<extra_id_0>"), text.split(" [MASK] ")
        source = [*backend.encode(before).ids[:-1], sentinel, *backend.encode(after).ids]
        logits = model(torch.tensor([source]), decoder_input_ids=torch.tensor([[0, sentinel]])).logits[0, -1]
    else:
        read = (
            backend.encode(text).ids
            if family == "bert"
            else [model.config.bos_token_id, *backend.encode("It is").ids]
        )
        logits = model(torch.tensor([read]))[0][
            0, read.index(backend.token_to_id("[MASK]")) if family == "bert" else -1
        ]
    the, a = (int((logits > logits[each]).sum()) + 1 for each in ids)
    assert [row["rank"] for row in result.rows] == [min(the, a), the, None]
    assert result.mean_reciprocal_rank == pytest.approx((1 / min(the, a) + 1 / the) / 2)
    (candidate,) = clozelab.fill_mask(folder, text, candidates=["quokka"]).masks[0].candidates
    assert result.longer_answers == {"items": 1, "log_probability": pytest.approx(candidate.log_probability)}
    assert (result.items, result.groups[0].items) == (3, 2)


def test_what_a_model_cannot_score_is_named_and_never_cut(tiny, file, monkeypatch):
    monkeypatch.setattr("core.probing.sets.plan._MOST_IDS", 62 * 80)
    result = clozelab.probe(
        tiny("bert"), file("The [cat|cats] left", "the " * 90 + "[a|an]", "The [☃|cat] left", "\u200b | cat")
    )
    said = " ".join(result.notices)
    assert "has not scored 1 pair of more than 80 tokens (set.txt line 2)" in said
    assert "reads a word as the unknown token (set.txt line 3)" in said
    assert "1 pair with no tokens (set.txt line 4)" in said
    assert (result.items, [row["good"] is None for row in result.rows]) == (2, [False, True, False, True])
    with pytest.raises(ClozelabError, match="has not scored 1 sentence of more than"):
        clozelab.probe(tiny("bert"), file("the " * 90))


def test_tables_of_items_and_of_words(tiny, file, tmp_path):
    path, items, words = file("=The [cat|big cats] left"), tmp_path / "items.jsonl", tmp_path / "words.csv"
    (row,) = clozelab.probe(tiny("gpt2"), path, out=items, words_out=words).rows
    assert json.loads(items.read_text()) == {"model": tiny("gpt2").name} | row
    table = list(csv.DictReader(words.read_text(encoding="utf-8-sig").splitlines()))
    assert [each["word"] for each in table if each["sentence"] == "bad"] == [
        "'=The",
        "big",
        "cats",
        "left",
    ]
    total = sum(float(each["surprisal_bits"]) for each in table if each["sentence"] == "good")
    assert total == pytest.approx(-row["good"] / math.log(2))
    with pytest.raises(ClozelabError, match="would be overwritten"):
        clozelab.probe(tiny("gpt2"), items, out=items)


def test_ctrl_c_keeps_what_was_scored_of_every_group(tiny, file, monkeypatch):
    from core.probing.sets.tally import Tally

    def add(tally, *arguments, plain_add=Tally.add):
        if len(tally.scores) >= 80:
            raise KeyboardInterrupt
        plain_add(tally, *arguments)

    monkeypatch.setattr(Tally, "add", add)
    numbers = "n = " + ", ".join(map(str, range(100)))
    with pytest.raises(clozelab.Interrupted) as stopped:
        clozelab.probe(tiny("gpt2"), file(numbers, "# A", "{n} [is|are]", "# B", "{n} [was|were]"))
    result = stopped.value.result
    assert ([each.items for each in result.groups], result.complete) == ([40, 40], False)
    assert "Stopped after 80 of 200 items." in result.notices


@pytest.mark.parametrize(
    ("family", "units"),
    [
        ("bert", ["1.2", "2.4"]),
        ("bert", ["2"]),
        ("gpt2", ["1.1", "1.3", "2.2"]),
        ("llama", ["1", "2.3"]),
        ("t5", ["1.2", "decoder.2.1", "cross.1.3"]),
        ("t5", ["decoder.1", "2"]),
    ],
)
def test_ablation_equals_hooks_on_transformers(tiny, file, family, units):
    model, score = reference_score(family, tiny(family))
    intact = list(map(score, TEXTS))
    with plain.switched_off(model, *units):
        expected = list(map(score, TEXTS))
    found = [row["log_probability"] for row in clozelab.probe(tiny(family), file(*TEXTS), ablate=units).rows]
    assert found == pytest.approx(expected, abs=1e-3)
    assert found != pytest.approx(intact, abs=1e-2)


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_mean_ablation_equals_hooks_on_transformers(tiny, file, family):
    model, score = reference_score(family, tiny(family))
    texts, seen = ["the a", "it is the a", "it is"], []
    # A decoder never reads a sentence's last token.
    with plain.on_heads(
        model, "", 1, lambda x: seen.append(x[0, : -1 if family == "gpt2" else None, 2].clone()) or x
    ):
        if family == "t5":  # the reference reads a word's gap once, and Clozelab once for each piece
            assert all(
                len(backend_of(tiny(family)).encode(text).ids) == len(text.split()) + 1 for text in texts
            )
        list(map(score, texts))
    with plain.switched_off(model, "2.3", means={"2.3": torch.cat(seen).mean(0)}):
        expected = list(map(score, texts))
    rows = clozelab.probe(tiny(family), file(*texts), ablate="2.3", ablation="mean").rows
    assert [row["log_probability"] for row in rows] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("units", "why"),
    [
        (["3.1"], "has 2 layers of 4 heads, counted from 1"),
        (["1.5"], "has no “1.5”"),
        (["0.1"], "Both count from 1"),
        (["cross.1.1"], "is a decoder, so it has no"),
        ([1.1], "10.1 and 10.10 differ"),
    ],
)
def test_a_unit_that_does_not_exist_is_refused(tiny, file, units, why):
    with pytest.raises(ClozelabError, match=why):
        clozelab.probe(tiny("gpt2"), file("a"), ablate=units)


@pytest.mark.parametrize(
    ("good", "bad", "parts"),
    [
        ("The keys are here.", "The keys is here.", ("are", "is")),
        ("He has not left.", "He has left.", ("not left", "left")),
        ("Go", "Go home", ("Go", "Go home")),
        ("A b c.", "B b d.", ("A b c", "B b d")),
    ],
)
def test_where_a_pair_differs(good, bad, parts):
    span, other = contrast(good, bad)
    assert (good[slice(*span)], other) == parts


def test_each_snapshot_of_a_run_scores_as_it_does_alone(file, tmp_path):
    corpus = file(*SENTENCES, name="corpus.txt")
    sizes = {"blocks": 1, "width": 32, "heads": 2, "vocabulary": 400, "length": 32}
    run = clozelab.pretrain(objective="causal", corpus=corpus, max_steps=12, out=tmp_path / "run", **sizes)
    path = file("# A", *TEXTS[:2], "# B", *TEXTS[2:])
    steps = clozelab.probe_snapshots(tmp_path / "run", path).steps
    folders = sorted((tmp_path / "run" / "checkpoints").iterdir())
    assert run.steps == steps[-1].step
    assert len(steps) == len(folders) > 1
    assert [each.groups for each in steps] == [clozelab.probe(folder, path).groups for folder in folders]
    assert steps[-1].bits_per_word < steps[0].bits_per_word
    with pytest.raises(ClozelabError, match="has no step 999"):
        clozelab.probe_snapshots(tmp_path / "run", path, steps=[999])
