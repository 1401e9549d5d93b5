import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from seqeval.metrics import f1_score
from torchmetrics.functional.text import squad

from core.evaluation.metrics.rouge import rouge
from core.evaluation.metrics.scores import answer_scores, entity_scores

TAGS = st.sampled_from(["O", "B-A", "I-A", "E-A", "S-A", "B-B", "I-B"])
TEXTS = st.lists(
    st.sampled_from(["the", "A", "cat", "Cat,", "sat", "it's", "1.5", "on"]), min_size=1, max_size=8
).map(" ".join)


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=3))
def test_entity_f1_is_seqevals(sentences):
    truth, predicted = ([[pair[side] for pair in each] for each in sentences] for side in (0, 1))
    assert entity_scores(truth, predicted)["f1"] == pytest.approx(f1_score(truth, predicted, zero_division=0))


@given(TEXTS, TEXTS.map("cat {}".format))
def test_answers_are_scored_as_squad_scores_them(answer, accepted):
    expected = squad(
        {"id": "1", "prediction_text": answer},
        {"id": "1", "answers": {"text": [accepted], "answer_start": [0]}},
    )
    assert answer_scores(answer, [accepted]) == pytest.approx(
        (float(expected["exact_match"]) / 100, float(expected["f1"]) / 100), abs=1e-6
    )


def test_only_no_answer_is_right_where_there_is_none():
    assert (answer_scores("", []), answer_scores("cat", []), answer_scores("", ["cat"])) == (
        (1, 1),
        (0, 0),
        (0, 0),
    )


@given(TEXTS, TEXTS)
def test_rouge_is_rouge_scores_on_english(output, reference):
    expected = RougeScorer(["rouge1", "rouge2", "rougeL"]).score(reference, output)
    assert rouge(output, reference) == pytest.approx(
        {name: score.fmeasure for name, score in expected.items()}
    )


@pytest.mark.parametrize("text", ["बिल्ली चटाई पर बैठी", "猫坐在垫子上"])
def test_rouge_reads_any_script(text):
    assert set(rouge(text, text).values()) == {1}
