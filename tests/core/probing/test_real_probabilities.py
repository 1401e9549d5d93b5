"""A candidate is the same quantity as a prediction, and a sentence follows the token between documents."""

import math
import re

import pytest
import torch
import transformers as hf
from hypothesis import given, settings
from hypothesis import strategies as st

import clozelab
from tests.support.layouts import jsonl

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "gpt2"])
@settings(max_examples=12)
@given(stem=st.sampled_from(["th", "w", "a", "tra", "i"]), rank=st.integers(0, 20))
def test_the_ending_of_a_word_has_one_probability(tiny, family, stem, rank):
    text = f"She saw {stem}[MASK] home."
    predictions = clozelab.fill_mask(tiny(family), text, top=600, candidates=["s"]).masks[0].predictions
    ending_form = "##[a-z]+" if family == "bert" else "[a-z]+"
    endings = [each for each in predictions if re.fullmatch(ending_form, each.token)]
    ending = endings[rank]
    (candidate,) = (
        clozelab.fill_mask(tiny(family), text, candidates=[ending.token.removeprefix("##")])
        .masks[0]
        .candidates
    )
    assert candidate.log_probability == pytest.approx(math.log(ending.probability), abs=1e-4)


@pytest.mark.real_models
def test_walk_and_ed_in_distilgpt2(real, tmp_path):
    model, text = real("distilgpt2"), "She was walk[MASK] home."
    (mask,) = clozelab.fill_mask(model, text, candidates=["ed"]).masks
    assert mask.candidates[0].log_probability == pytest.approx(-1.617, abs=1e-3)
    rank = [each.token for each in mask.predictions].index("ed") + 1
    (tmp_path / "set.jsonl").write_text(jsonl({"text": text, "answer": "ed"}), encoding="utf-8")
    assert clozelab.probe(model, tmp_path / "set.jsonl").rows[0]["rank"] == rank


@pytest.mark.real_models
def test_a_chat_model_scores_a_sentence_as_the_start_of_a_document(real, tmp_path):
    folder, text = real("SmolLM2-135M-Instruct"), "The baker sold the bread."
    ids = torch.tensor([hf.AutoTokenizer.from_pretrained(folder)(f"<|endoftext|>{text}").input_ids])
    with torch.inference_mode():
        loss = float(
            hf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(ids, labels=ids).loss
        )
    (file := tmp_path / "sentences.txt").write_text(text + "\n", encoding="utf-8")
    score = clozelab.probe(folder, file).rows[0]["log_probability"]
    assert score == pytest.approx(-loss * (ids.shape[1] - 1), abs=1e-3)
    assert -score / math.log(2) == pytest.approx(46, abs=1)
    measured = clozelab.score(outputs=file, perplexity_model=folder).rows[0]
    assert measured["perplexity"] == pytest.approx(math.exp(loss), rel=1e-4)
