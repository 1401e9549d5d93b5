"""The newer families on their real weights, against `transformers`."""

import random

import pytest
import torch
import transformers as hf
from torch.nn import functional
from torch.testing import assert_close

import clozelab
from app.pages.decoding.menus import ARTICLE
from tests.support.tiny_models import SENTENCES

pytestmark = [pytest.mark.real_models, pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")]


@torch.no_grad()
def test_pythia_has_the_same_top_ten(real):
    folder, model = real("pythia-70m"), clozelab.load("pythia-70m")._loaded
    ids = hf.AutoTokenizer.from_pretrained(folder)(SENTENCES[0], return_tensors="pt").input_ids
    expected = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(ids).logits[0, -1]
    assert model.vocabulary_scores(model.body(ids))[0, -1].topk(10).indices.equal(expected.topk(10).indices)


@torch.no_grad()
def test_mpnet_gives_the_vectors_of_its_model_card(real, record_property):
    folder, texts = real("all-mpnet-base-v2"), [*SENTENCES[:5], " ".join(SENTENCES[:40])]
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=384, return_tensors="pt")
    states = hf.AutoModel.from_pretrained(folder)(**inputs)[0]
    expected = functional.normalize((states * inputs.attention_mask[..., None]).sum(1))
    found = torch.from_numpy(clozelab.sentence_vectors("all-mpnet-base-v2", texts).vectors)
    record_property("largest difference", float((found - expected).abs().max()))
    assert inputs.input_ids.shape[1] == 384
    assert_close(found, expected, atol=1e-5, rtol=0)


@pytest.mark.acceptance
@torch.no_grad()
def test_bart_summarises_as_the_reference_does(real):
    folder, model = real("bart-large-cnn"), clozelab.load("bart-large-cnn")
    reference = hf.AutoModelForSeq2SeqLM.from_pretrained(folder)
    inputs = hf.AutoTokenizer.from_pretrained(folder)(ARTICLE, return_tensors="pt")
    (own,) = clozelab.generate(model, ARTICLE, strategies=["own"], max_new_tokens=141).results
    assert own.ids == reference.generate(**inputs)[0, 1:].tolist()

    reference.generation_config = hf.GenerationConfig(
        decoder_start_token_id=2, eos_token_id=2, pad_token_id=1
    )
    found = clozelab.generate(model, ARTICLE, strategies=["greedy", "beam:width=4"], max_new_tokens=30)
    for result, beams in zip(found.results, (1, 4), strict=True):
        assert result.ids == reference.generate(**inputs, num_beams=beams, max_new_tokens=30)[0, 1:].tolist()
    written, body = torch.tensor([[2, *own.ids[:9]]]), model._loaded.body
    ours = model._loaded.vocabulary_scores(body.decode(written, body.encode(inputs.input_ids)))
    assert ours.topk(10).indices.equal(reference(**inputs, decoder_input_ids=written).logits.topk(10).indices)


@pytest.mark.acceptance
@torch.no_grad()
def test_bart_judges_entailment_as_the_reference_does(real):
    folder, premise = real("facebook/bart-large-mnli"), "The keeper locked the tower and rowed home."
    claims = ["The keeper left the tower.", "The keeper stayed all night.", "The keeper has a small red dog."]
    rows = clozelab.predict(folder, [(premise, claim) for claim in claims]).rows
    inputs = hf.AutoTokenizer.from_pretrained(folder)(
        [premise] * 3, claims, padding=True, return_tensors="pt"
    )
    expected = (
        hf.AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits.softmax(1).amax(1)
    )
    assert [row["prediction"] for row in rows] == ["entailment", "contradiction", "neutral"]
    assert [row["confidence"] for row in rows] == pytest.approx(expected.tolist(), abs=1e-5)


@pytest.mark.acceptance
@torch.no_grad()
def test_modernbert_fills_a_mask_in_8000_tokens(real):
    folder = real("ModernBERT-base")
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    filler = tokenizer.decode(tokenizer(" ".join(SENTENCES * 3)).input_ids[1:7980])
    text = f"The keeper's name is Marlow. {filler}. The keeper's name is [MASK]."
    ids = tokenizer(text, return_tensors="pt").input_ids
    expected = hf.AutoModelForMaskedLM.from_pretrained(folder)(ids).logits[ids == tokenizer.mask_token_id][0]
    (mask,) = clozelab.fill_mask("ModernBERT-base", text, top=10).masks
    assert 7990 < ids.shape[1] < 8192
    assert [each.id for each in mask.predictions] == expected.topk(10).indices.tolist()


@pytest.mark.acceptance
@pytest.mark.public_data
def test_modernbert_learns_sst2_from_5000_examples(real, datasets, tmp_path, record_property):
    real("ModernBERT-base")
    header, *rows = (datasets / "sst2/train.tsv").read_text(encoding="utf-8").splitlines()
    (tmp_path / "train.tsv").write_text(
        "\n".join([header, *random.Random(0).sample(rows, 5000)]), encoding="utf-8"
    )
    run = clozelab.finetune("ModernBERT-base", task="classification", train=tmp_path / "train.tsv", epochs=1)
    found = clozelab.evaluate(run.checkpoint, task="classification", data=datasets / "sst2/dev.tsv")
    record_property("accuracy", found.metrics["accuracy"])
    assert found.metrics["accuracy"] >= 0.9


@pytest.mark.acceptance
def test_bart_fills_the_gap_that_the_reference_writes(real):
    folder, text = real("facebook/bart-base"), "The capital of France is <mask>, on the Seine."
    tokenizer, reference = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForSeq2SeqLM.from_pretrained(folder),
    )
    written = reference.generate(**tokenizer(text, return_tensors="pt"), num_beams=4, max_new_tokens=30)[0]
    (mask,) = clozelab.fill_mask(folder, text).masks
    assert text.replace("<mask>", mask.predictions[0].text) == tokenizer.decode(
        written, skip_special_tokens=True
    )
