"""The strategy `own` against `transformers` with the same generation_config.json."""

import json
import shutil

import pytest
import torch

import clozelab
from core.decoding.strategies import OWN, parse_strategy
from core.jobs.errors import ClozelabError
from tests.support.tiny_models import SENTENCES, edit_json, load_reference

SUMMARIES = {"num_beams": 4, "length_penalty": 2.0, "no_repeat_ngram_size": 3, "early_stopping": True}
SUMMARIES |= {"min_length": 6, "forced_bos_token_id": 0, "forced_eos_token_id": 2}
ENDS = {"eos_token_id": list(range(2, 600, 7))}  # so that beams end at many lengths


def with_settings(folder, tmp_path, settings):
    edit_json(shutil.copytree(folder, tmp_path / "model") / "generation_config.json", **settings)
    edit_json(tmp_path / "model/generation_config.json", _from_model_config=None)
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bart", SUMMARIES),
        ("bart", SUMMARIES | ENDS),
        ("bart", SUMMARIES | ENDS | {"early_stopping": "never", "min_length": 0}),
        ("bart", ENDS | {"forced_bos_token_id": 9, "begin_suppress_tokens": list(range(10, 590))}),
        (
            "marian",
            ENDS
            | {"num_beams": 3, "renormalize_logits": True, "bad_words_ids": [[n] for n in range(300, 600)]},
        ),
        ("gpt2", ENDS | {"min_length": 30, "repetition_penalty": 1.4, "forced_bos_token_id": 9}),
        ("gpt2", ENDS | {"min_new_tokens": 5, "suppress_tokens": list(range(100, 500))}),
        ("gpt2", {"bad_words_ids": [[n, n] for n in range(600)]}),
    ],
)
def test_the_ids_are_those_of_transformers(tiny, tmp_path, family, settings):
    folder = with_settings(tiny(family), tmp_path, settings)
    reference, model = load_reference(family, folder), clozelab.load(folder)
    tokenizer, differs = model._loaded.tokenizer, False
    for text in SENTENCES[:4]:
        ids = torch.tensor([tokenizer.template.wrap(tokenizer.ids(text[:60]))[0]])
        written = reference.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=14)[0].tolist()
        own, plain = clozelab.generate(
            model, text[:60], strategies=["own", "greedy"], max_new_tokens=14
        ).results
        assert own.ids == written[ids.shape[1] if family == "gpt2" else 1 :]
        differs |= own.ids != plain.ids
    assert differs


def test_sampling_has_the_top_k_that_transformers_assumes(tiny, tmp_path):
    folder = with_settings(
        tiny("gpt2"), tmp_path, {"do_sample": True, "temperature": 0.6, "max_new_tokens": 99}
    )
    strategies = ["own", "sample:temperature=0.6,top-k=50", "sample:temperature=0.6"]
    found = clozelab.generate(folder, "Once", strategies=strategies, max_new_tokens=20)
    assert found.results[0].ids == found.results[1].ids != found.results[2].ids
    assert "writes up to 99 tokens. Here the limit is 20" in found.notices[0]


def test_the_rules_go_with_any_strategy_and_older_checkpoints_have_them_in_the_config(tiny, tmp_path):
    folder = shutil.copytree(tiny("bart"), tmp_path / "model")
    (folder / "generation_config.json").unlink()
    edit_json(folder / "config.json", **SUMMARIES)
    (found,) = clozelab.generate(folder, "Once", strategies=["sample:rules=own"], max_new_tokens=5).results
    assert (found.ids[0], found.ids[-1], found.ending) == (0, 2, "token limit")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guidance_scale": 2}, "include guidance_scale = 2"),
        ({"do_sample": True, "num_beams": 2}, "do_sample with num_beams"),
        ({"do_sample": True, "top_h": 0.2}, "include top_h"),
        ({"num_beams": 4, "num_beam_groups": 2}, "include num_beam_groups"),
        ({"num_beams": "many"}, "wrong kind of value"),
        ({"suppress_tokens": [600]}, "name a token that it does not have"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tiny, tmp_path, settings, message):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps(settings), encoding="utf-8")
    with pytest.raises(ClozelabError, match=message):
        clozelab.generate(folder, "Once", strategies=["own"], max_new_tokens=5)


@pytest.mark.parametrize("text", ["own", "own:model=gpt2", "beam:width=2,rules=own"])
def test_the_text_form_comes_back(text):
    assert str(parse_strategy(text)) == text
    assert (parse_strategy(text) == OWN) == (text == "own")
