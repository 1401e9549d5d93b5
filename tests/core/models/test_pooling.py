"""Sentence vectors, against the formulas applied to the hidden states of `transformers`."""

import json
import shutil

import pytest
import torch
import transformers as hf
from safetensors.torch import save_file
from torch.nn import functional
from torch.testing import assert_close

import clozelab
from core.jobs.errors import ClozelabError
from tests.support.tiny_models import SENTENCES, tokenizer_for

TEXTS = [SENTENCES[0], "A cat.", SENTENCES[1]]
WEIGHT = torch.linspace(-1, 1, 5 * 32).view(5, 32)


def as_sentence_encoder(source, folder, pooling, later=(), **settings):
    shutil.copytree(source, folder)
    kinds = ["Transformer", "Pooling", *later]
    modules = [
        {
            "name": kind,
            "path": f"{index}_{kind}" if index else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for index, kind in enumerate(kinds)
    ]
    files = {"modules.json": modules, "1_Pooling/config.json": pooling, "sentence_bert_config.json": settings}
    if "Dense" in later:
        files["2_Dense/config.json"] = {"activation_function": "torch.nn.modules.activation.Tanh"}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content), encoding="utf-8")
    if "Dense" in later:
        save_file(
            {"linear.weight": WEIGHT, "linear.bias": torch.ones(5)}, folder / "2_Dense/model.safetensors"
        )
    return folder


@torch.no_grad()
def states_of(family, folder, most=64):
    reference, tokenizer = hf.AutoModel.from_pretrained(folder), tokenizer_for(family)
    tokenizer.enable_truncation(most)
    return [reference(torch.tensor([tokenizer.encode(text).ids]))[0][0] for text in TEXTS]


@pytest.mark.parametrize(
    ("family", "pooling", "later", "formula"),
    [
        (
            "mpnet",
            {"pooling_mode_mean_tokens": True},
            ["Normalize"],
            lambda x: functional.normalize(x.mean(0), dim=0),
        ),
        (
            "modernbert",
            {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
            [],
            lambda x: x[0],
        ),
        ("bert", {"pooling_mode": ["max", "mean"]}, [], lambda x: torch.cat([x.amax(0), x.mean(0)])),
        ("bert", {"pooling_mode": "cls"}, ["Dense"], lambda x: (WEIGHT @ x[0] + 1).tanh()),
        ("qwen3", {"pooling_mode_lasttoken": True}, [], lambda x: x[-1]),
    ],
)
def test_a_downloaded_sentence_encoder_pools_as_its_settings_say(
    hub, tiny, tmp_path, family, pooling, later, formula
):
    hub.offer("me/encoder", as_sentence_encoder(tiny(family), tmp_path / "model", pooling, later))
    expected = torch.stack([formula(states) for states in states_of(family, tiny(family))])
    found = clozelab.sentence_vectors("me/encoder", TEXTS)
    assert_close(torch.from_numpy(found.vectors), expected, atol=5e-5, rtol=1e-4)

    for name, text in (("outputs", TEXTS[0]), ("references", TEXTS[1])):
        (tmp_path / f"{name}.txt").write_text(text + "\n", encoding="utf-8")
    scored = clozelab.score(
        outputs=[tmp_path / "outputs.txt"],
        references=[tmp_path / "references.txt"],
        metrics=["similarity"],
        similarity_model="me/encoder",
    )
    cosine = functional.cosine_similarity(expected[0], expected[1], dim=0)
    assert scored.metrics["similarity"] == pytest.approx(float(cosine), abs=1e-4)


def test_its_own_length_limit_holds_with_a_notice(tiny, tmp_path):
    folder = as_sentence_encoder(tiny("bert"), tmp_path / "model", {"pooling_mode": "mean"}, max_seq_length=9)
    with pytest.warns(clozelab.ClozelabWarning, match="first 7 tokens of 2 long texts"):
        found = clozelab.sentence_vectors(folder, TEXTS)
    expected = torch.stack([states.mean(0) for states in states_of("bert", tiny("bert"), 9)])
    assert_close(torch.from_numpy(found.vectors), expected, atol=5e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("pooling", "later", "message"),
    [
        ({"pooling_mode": "median"}, [], "names no way of pooling"),
        ({"pooling_mode": "cls"}, ["LSTM"], "lists .*LSTM"),
    ],
)
def test_a_step_that_clozelab_lacks_is_refused_by_name(tiny, tmp_path, pooling, later, message):
    with pytest.raises(ClozelabError, match=message):
        clozelab.sentence_vectors(
            as_sentence_encoder(tiny("bert"), tmp_path / "model", pooling, later), TEXTS
        )


def assert_vectors_of_sentence_transformers(name, folder):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(str(folder), device="cpu").float().encode(TEXTS)
    assert_close(clozelab.sentence_vectors(name, TEXTS).vectors, expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("family", ["t5", "mt5"])
def test_t5s_encoder_alone_gives_vectors_and_refuses_the_rest(hub, tiny, tmp_path, colours, pack_all, family):
    source = shutil.copytree(tiny(family), tmp_path / "whole")
    hf.AutoModelForTextEncoding.from_pretrained(tiny(family)).save_pretrained(source)
    (source / "tokenizer_config.json").write_text('{"extra_ids": 0}', encoding="utf-8")
    pooling = {"word_embedding_dimension": 32, "pooling_mode_mean_tokens": True}
    hub.offer("me/t5", folder := as_sentence_encoder(source, tmp_path / "model", pooling))
    assert_vectors_of_sentence_transformers("me/t5", folder)
    for refused in (
        lambda: clozelab.fill_mask("me/t5", "a [MASK]"),
        lambda: clozelab.generate("me/t5", "Once"),
        lambda: clozelab.finetune(model="me/t5", task="classification", train=colours),
    ):
        with pytest.raises(ClozelabError, match=r"me/t5 has no \S+ head"):
            refused()


@pytest.mark.real_models
@pytest.mark.acceptance
def test_sentence_t5(real):
    assert_vectors_of_sentence_transformers(*[real("sentence-transformers/sentence-t5-base")] * 2)
