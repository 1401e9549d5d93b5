import math
from statistics import fmean

import bert_score
import numpy as np
import pytest
import sacrebleu
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from core.evaluation.comparison import Comparison, Item
from core.evaluation.metrics.definitions import Judges, Measured
from core.evaluation.metrics.diversity import self_bleu
from core.evaluation.metrics.explanations import Explained
from core.evaluation.metrics.rouge import matching_spans, rouge
from core.evaluation.ratings.opening import open_sample
from core.evaluation.ratings.study import Opened
from core.evaluation.requests import ExplainRequest, MeasureRequest
from tests.support.jobs import last, notices, of_kind, value_of
from tests.support.tiny_models import CONTEXT, SENTENCES

WORDS = st.sampled_from(["the", "A", "cat", "Cat,", "sat", "it's", "1.5", "on", "mat."])
TEXTS = st.lists(WORDS, min_size=1, max_size=12).map(" ".join)
ROWS = st.lists(st.tuples(TEXTS, st.lists(TEXTS, min_size=1, max_size=3)), min_size=2, max_size=6)


def comparison_of(outputs, references=None, inputs=None):
    inputs, references = inputs or [""] * len(outputs), references or [()] * len(outputs)
    items = [
        Item(text, (own,) if isinstance(own, str) else tuple(own))
        for text, own in zip(inputs, references, strict=True)
    ]
    return Comparison("c", items, {"s": outputs})


def measure(comparison, **judges):
    events = list(MeasureRequest(comparison, Judges(**judges), not judges, not judges).run())
    return {each.metric.key: each.by_system["s"] for each in of_kind(events, Measured)}, events


@given(ROWS)
def test_bleu_and_chrf_are_sacrebleus_with_any_number_of_references(rows):
    outputs, references = zip(*rows, strict=True)
    found, events = measure(comparison_of(outputs, references))
    streams = [[own[index] if index < len(own) else None for own in references] for index in range(3)]
    for (key, scorer), event in zip(
        {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}.items(), of_kind(events, Measured), strict=False
    ):
        assert found[key].value == pytest.approx(scorer.corpus_score(outputs, streams).score)
        assert event.signature == f"sacreBLEU {scorer.get_signature()}"
    assert found["bleu"].each == pytest.approx([sacrebleu.sentence_bleu(*row).score for row in rows])
    assert found["chrf"].each == pytest.approx([sacrebleu.sentence_chrf(*row).score for row in rows])


@given(TEXTS, st.lists(TEXTS, min_size=1, max_size=3))
def test_rouge_takes_the_best_reference_as_rouge_score_does(output, references):
    expected = RougeScorer(["rouge1", "rouge2", "rougeL"]).score_multi(references, output)
    assert rouge(output, *references) == pytest.approx(
        {name: each.fmeasure for name, each in expected.items()}
    )


@given(st.lists(TEXTS, min_size=2, max_size=6))
def test_self_bleu_is_each_texts_bleu_against_the_others(texts):
    slow = [
        sacrebleu.sentence_bleu(text, texts[:at] + texts[at + 1 :]).score for at, text in enumerate(texts)
    ]
    assert value_of(self_bleu(texts)) == pytest.approx(fmean(slow))


def test_distinct_on_paper():
    found, _ = measure(comparison_of(["a b a", "A b c."]))
    assert (found["distinct1"].value, found["distinct2"].value) == (3 / 6, 3 / 4)


@pytest.mark.parametrize(
    "text", ["बिल्ली चटाई पर बैठी", "猫坐在垫子上。", "แมวนั่งบนเสื่อ", "ねこがすわった", "two words"]
)
def test_an_identical_text_scores_full_marks_in_any_script(text):
    found, _ = measure(comparison_of([text], [text]))
    assert [found[key].value for key in ("rouge1", "rouge2", "rougeL", "bleu", "chrf")] == pytest.approx(
        [1, 1, 1, 100, 100]
    )


def test_a_script_without_spaces_gets_credit_for_a_near_match():
    found, events = measure(comparison_of(["猫坐在垫子上面"], ["猫坐在垫子上"]))
    assert found["bleu"].value == pytest.approx(
        sacrebleu.sentence_bleu("猫坐在垫子上面", ["猫坐在垫子上"], tokenize="zh").score
    )
    assert found["rouge1"].value == pytest.approx(12 / 13)
    assert "“zh”" in notices(events)


def test_an_empty_output_scores_zero_and_a_missing_reference_is_left_out(tiny):
    comparison = comparison_of([" ", "the cat", "a dog"], ["the cat", "the cat", ()])
    found, events = measure(comparison)
    found |= measure(comparison, bertscore=str(tiny("bert")), similarity=str(tiny("roberta")))[0]
    for key, full in {"bleu": 100, "chrf": 100, "rougeL": 1, "bertscore": 1, "similarity": 1}.items():
        assert found[key].each == pytest.approx([0, full, math.nan], nan_ok=True)
    assert "1 empty output, scored as zero (number 1)" in notices(events)
    assert "1 item with none (number 3)" in notices(events)


def test_a_word_is_highlighted_only_as_often_as_the_reference_has_it():
    text = "😀 The cat, the cat sat"
    assert [text[slice(*span)] for span in matching_spans(text, ["the CAT sat"], 1)] == ["The", "cat", "sat"]
    assert [text[slice(*span)] for span in matching_spans(text, ["cat the cat"], 2)] == ["The cat, the"]


def slow_losses(folder, ids, first):
    """One token at a time, each after what its window holds."""
    model, half = hf.AutoModelForCausalLM.from_pretrained(folder), CONTEXT // 2
    for place in range(first, len(ids)):
        start = 0 if place < CONTEXT else (place // half - 1) * half
        with torch.no_grad():
            yield -float(model(torch.tensor([ids[start:place]])).logits[0, -1].log_softmax(-1)[ids[place]])


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_perplexity_scores_every_token_once_in_a_sliding_window(tiny, family):
    texts, tokenizer = (
        [" ".join(SENTENCES[:8]), "The end.", ""],
        hf.AutoTokenizer.from_pretrained(tiny(family)),
    )
    start = hf.AutoConfig.from_pretrained(tiny(family)).bos_token_id
    rows = [[start, *tokenizer.encode(text, add_special_tokens=False)] for text in texts[:2]]
    assert len(rows[0]) > 2 * CONTEXT
    losses = [list(slow_losses(tiny(family), ids, 1)) for ids in rows]
    found, events = measure(comparison_of(texts), perplexity=str(tiny(family)))
    assert found["perplexity"].each[:2] == pytest.approx([math.exp(fmean(each)) for each in losses], rel=1e-3)
    assert found["perplexity"].value == pytest.approx(math.exp(fmean(losses[0] + losses[1])), rel=1e-3)
    assert "leaves out 1 output" in notices(events)
    assert "slides a window of 64" in notices(events)


def test_perplexity_after_the_input_scores_only_the_output(tiny):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny("gpt2"))
    before = [hf.AutoConfig.from_pretrained(tiny("gpt2")).bos_token_id, *tokenizer.encode("The chef")]
    expected = math.exp(
        fmean(slow_losses(tiny("gpt2"), before + tokenizer.encode(" cooked soup"), len(before)))
    )
    found, _ = measure(
        comparison_of(["cooked soup"], inputs=["The chef"]), perplexity=str(tiny("gpt2")), given_input=True
    )
    assert found["perplexity"].value == pytest.approx(expected, rel=1e-3)


def test_a_long_text_is_cut_with_a_notice_and_an_unsuitable_model_hides_no_other_metric(tiny):
    judges = Judges(bertscore=str(tiny("bert")), similarity=str(tiny("gpt2")))
    events = list(ExplainRequest(Item("", ("the cat",)), (" ".join(SENTENCES[:20]), ""), judges).run())
    long, empty = last(events, Explained).outputs
    assert list(long.values) == ["bleu", "chrf", "rouge1", "rouge2", "rougeL", "bertscore"]
    assert (len(long.alignment.output), empty.alignment) == (CONTEXT - 2, None)
    assert "only the first 62 tokens" in notices(events)
    assert "Similarity needs an encoder" in notices(events)


@pytest.fixture
def summaries():
    whole = last(open_sample(), Opened).comparison
    outputs = [text for own in whole.outputs.values() for text in own]
    return outputs, [(item.references[0], item.input) for item in whole.items] * 3


@pytest.mark.real_models
def test_bertscore_is_that_of_the_bert_score_package(real, summaries, record_property):
    folder, (outputs, references) = str(real("distilbert-base-uncased")), summaries
    expected = bert_score.score(outputs, list(map(list, references)), model_type=folder, num_layers=5)[
        2
    ].numpy()
    found, _ = measure(comparison_of(outputs, references), bertscore="distilbert-base-uncased")
    record_property("largest difference", np.abs(found["bertscore"].each - expected).max())
    assert found["bertscore"].each == pytest.approx(expected, abs=1e-5)


@pytest.mark.real_models
def test_similarity_is_the_cosine_of_mean_vectors_from_transformers(real, summaries, record_property):
    folder, (outputs, references) = real("all-MiniLM-L6-v2"), summaries
    tokenizer, model = hf.AutoTokenizer.from_pretrained(folder), hf.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        ours, theirs = (
            torch.stack([model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in texts])
            for texts in (outputs, [own[0] for own in references])
        )
    expected = torch.cosine_similarity(ours, theirs).numpy()
    found, _ = measure(comparison_of(outputs, [own[0] for own in references]), similarity="all-MiniLM-L6-v2")
    record_property("largest difference", np.abs(found["similarity"].each - expected).max())
    assert found["similarity"].each == pytest.approx(expected, abs=1e-5)


@pytest.mark.real_models
def test_perplexity_is_that_of_transformers(real, summaries, record_property):
    outputs = summaries[0][::3]
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(real("gpt2")),
        hf.AutoModelForCausalLM.from_pretrained(real("gpt2")),
    )
    rows = [torch.tensor([tokenizer.encode(tokenizer.bos_token + text)]) for text in outputs]
    with torch.no_grad():
        expected = np.exp([float(model(ids, labels=ids).loss) for ids in rows])
    found, _ = measure(comparison_of(outputs), perplexity="gpt2")
    record_property("largest relative difference", np.abs(found["perplexity"].each / expected - 1).max())
    assert found["perplexity"].each == pytest.approx(expected, rel=1e-4)
