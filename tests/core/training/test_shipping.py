"""Exports to ONNX, run by their own example with torch and Clozelab out of reach."""

import json
import subprocess
import sys
from ast import literal_eval

import numpy as np
import pytest

import clozelab
from core.jobs.errors import ClozelabError
from core.models.bodies import Inputs
from core.shipping import graphs
from tests.support.task_files import task_file
from tests.support.tiny_models import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
_RUNNER = """
import json, runpy, sys
sys.modules.update(dict.fromkeys(("torch", "clozelab", "core", "transformers")))
found = runpy.run_path(sys.argv[1])
print(json.dumps([found["texts"], found[sys.argv[2]].tolist()]))
"""


def run_example(exported, output):
    words = [sys.executable, "-I", "-c", _RUNNER, exported.file.with_name("example.py"), output]
    *printed, last = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    return printed, *json.loads(last)


def exported_run(model, task, tmp_path):
    run = clozelab.finetune(model, task=task, train=task_file(tmp_path, task), max_steps=2)
    return run.checkpoint, clozelab.export(run.run, out=tmp_path / "shipped")


@pytest.mark.parametrize(
    "family", ["bert", "distilbert", "xlm-roberta", "modernbert", "deberta-v2", "gpt2", "llama", "bart"]
)
def test_a_classifier_gives_our_probabilities(tiny, tmp_path, family):
    model, exported = exported_run(tiny(family), "classification", tmp_path)
    printed, texts, chances = run_example(exported, "probabilities")
    rows = clozelab.predict(model, texts).rows
    assert np.max(chances, 1) == pytest.approx([row["confidence"] for row in rows], abs=1e-4)
    assert f" {rows[0]['prediction']} " in printed[0]
    assert exported.largest_difference < 1e-4
    card = exported.file.with_name("README.md").read_text(encoding="utf-8")
    assert all(part in card for part in ("train: 80 examples", "Accuracy", "Bag of words", "onnxruntime"))


def test_spaces_around_a_text_change_no_answer(tiny, tmp_path):
    model, exported = exported_run(tiny("gpt2"), "classification", tmp_path)
    example = exported.file.with_name("example.py")
    example.write_text(example.read_text().replace("arrived.", "arrived.\\n"))
    _, texts, chances = run_example(exported, "probabilities")
    assert texts[0].endswith("\n")
    for text in (texts[0], texts[0].strip()):
        assert clozelab.predict(model, [text]).rows[0]["confidence"] == pytest.approx(
            max(chances[0]), abs=1e-5
        )


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_tagger_gives_our_tags(tiny, tmp_path, family):
    model, exported = exported_run(tiny(family), "tagging", tmp_path)
    printed, (words,), _ = run_example(exported, "probabilities")
    tags = clozelab.predict(model, [" ".join(words)]).rows[0]["prediction"].split()
    assert [tag[-1] for _, tag in literal_eval(printed[0])] == [tag[-1] for tag in tags]


@pytest.mark.parametrize(
    ("task", "output"), [("multilabel", "probabilities"), ("regression", "logits"), ("qa", "end_logits")]
)
def test_the_other_heads_pass_the_check_and_their_examples_run(tiny, tmp_path, task, output):
    _, exported = exported_run(tiny("bert"), task, tmp_path)
    assert exported.largest_difference < 1e-4
    assert np.isfinite(run_example(exported, output)[2]).all()


@pytest.mark.parametrize("family", ["bert", "mpnet"])
def test_a_sentence_encoder_gives_our_vectors(tiny, tmp_path, family):
    _, texts, vectors = run_example(clozelab.export(tiny(family), out=tmp_path / "shipped"), "embedding")
    np.testing.assert_allclose(vectors, clozelab.sentence_vectors(tiny(family), texts).vectors, atol=1e-4)


def test_a_graph_that_is_wrong_only_with_padding_is_not_saved(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "Inputs", lambda ids, _, segments: Inputs(ids, None, segments))
    with pytest.raises(ClozelabError, match="differs from its own answers"):
        clozelab.export(tiny("bert"), out=tmp_path / "shipped")
    assert not list(tmp_path.glob("*shipped*"))


def test_refusals_name_their_cause(tiny, tmp_path):
    with pytest.raises(ClozelabError, match="writes text"):
        clozelab.export(tiny("gpt2"), out=tmp_path / "shipped")
    with pytest.raises(ClozelabError, match="already exists"):
        clozelab.export(tiny("bert"), out=tiny("gpt2"))


@pytest.mark.acceptance
def test_a_model_of_over_two_gigabytes_keeps_its_weights_in_one_file(tmp_path):
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 11}
    model = save_tiny("bert", tmp_path / "large", scrambled=False, **sizes)
    exported = clozelab.export(model, out=tmp_path / "shipped")
    files = {row["file"]: row["bytes"] for row in exported.rows}
    assert files.keys() == {"README.md", "example.py", "model.onnx", "model.onnx.data", "tokenizer.json"}
    assert files["model.onnx.data"] > 2**31
    _, texts, vectors = run_example(exported, "embedding")
    np.testing.assert_allclose(vectors, clozelab.sentence_vectors(model, texts).vectors, atol=1e-4)
