"""An export has the weights that were meant, its pooling, and nothing of the user's files."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import clozelab
from app.launch import main
from core.training.library import rename_run
from tests.support.tiny_models import SENTENCES, save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
FORMATS = ("onnx", "transformers")


def train(model, data, **options):
    return clozelab.finetune(model, task="classification", train=data, max_steps=2, **options)


@pytest.mark.parametrize("form", FORMATS)
def test_a_cut_off_checkpoint_is_refused(learner, colours, tmp_path, form):
    weights = train(learner, colours).checkpoint / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(clozelab.ClozelabError, match=r"model\.safetensors is cut off"):
        clozelab.export(weights.parent, out=tmp_path / "shipped", format=form)
    assert not list(tmp_path.glob("*shipped*"))


@pytest.mark.parametrize(
    ("family", "task"), [("bert", "classification"), ("llama", "causal"), ("t5", "seq2seq")]
)
def test_a_loaded_model_is_exported_as_it_was_loaded(tiny, pack_all, colours, tmp_path, family, task):
    def run(seed):
        return clozelab.finetune(
            tiny(family), task=task, train=colours, max_steps=1, seed=seed, out=tmp_path / "run"
        )

    first = run(1)
    expected = {
        name: each.clone()
        for name, each in load_file(first.checkpoint / "model.safetensors", backend="pread").items()
    }
    exact, rounded = clozelab.load(first.run), clozelab.load(first.run, precision="compact")
    shutil.rmtree(first.run)
    assert run(2).checkpoint == first.checkpoint
    exported = clozelab.export(exact, out=tmp_path / "shipped", format="transformers")
    torch.testing.assert_close(load_file(exported.file), expected, rtol=0, atol=1e-12)
    with pytest.raises(clozelab.ClozelabError, match=r"has changed since .* rounded"):
        clozelab.export(rounded, out=tmp_path / "other")
    with pytest.raises(clozelab.ClozelabError, match="has changed since"):
        clozelab.finetune(exact, task=task, train=colours)


def test_sixteen_bits_are_refused_and_not_ignored(tiny, tmp_path, capsys):
    assert (
        main(["export", "--model", str(tiny("bert")), "--precision", "fast", "--out", str(tmp_path / "a")])
        == 2
    )
    assert "cannot be made fast" in capsys.readouterr().err
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("form", FORMATS)
def test_an_export_names_none_of_the_users_files(learner, colours, tmp_path, form):
    def mentions(run, name):
        folder = clozelab.export(run, out=tmp_path / name, format=form).file.parent
        heading = next(
            line for line in (folder / "README.md").read_text("utf-8").splitlines() if line[:2] == "# "
        )
        return heading, [path.name for path in folder.iterdir() if b"patients" in path.read_bytes()]

    (tmp_path / "patients").mkdir()
    data = shutil.copy(colours, tmp_path / "patients/private_patients.tsv")
    base = clozelab.pretrain(
        objective="roberta",
        model=shutil.copytree(learner, tmp_path / "patients_bert"),
        corpus=data,
        max_steps=1,
    )
    run = train(base.run, data, validation=shutil.copy(colours, tmp_path / "more_patients.tsv")).run
    assert mentions(base.run, "base")[1] == []
    assert mentions(run, "first") == ("# Classification", [])
    list(rename_run(run, "Triage"))
    assert mentions(run, "second") == ("# Triage", [])


@pytest.fixture(scope="module")
def sentence_encoder(tmp_path_factory):
    """It pools by the first token, has a dense layer and a prompt, and was saved by sentence-transformers."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    folder = tmp_path_factory.mktemp("sentences")
    body = modules.Transformer(str(save_tiny("bert", folder / "body")), max_seq_length=12)
    steps = [body, modules.Pooling(32, "cls"), modules.Dense(32, 7), modules.Normalize()]
    SentenceTransformer(modules=steps, prompts={"q": "the "}, default_prompt_name="q").save(
        str(folder / "own")
    )
    return folder / "own"


@pytest.mark.parametrize("how", ["mlm", "classification", "pretrain"])
def test_a_trained_sentence_encoder_pools_as_before(sentence_encoder, colours, tmp_path, how):
    from sentence_transformers import SentenceTransformer

    options = {"model": sentence_encoder, "max_steps": 1, "learning_rate": 1e-7}
    if how == "pretrain":
        run = clozelab.pretrain(objective="roberta", corpus=colours, **options)
    else:
        run = clozelab.finetune(task=how, train=colours, **options)
    shipped = clozelab.export(run.run, out=tmp_path / "shipped", format="transformers").file.parent
    before = SentenceTransformer(str(sentence_encoder)).encode(SENTENCES[:4])
    np.testing.assert_allclose(SentenceTransformer(str(shipped)).encode(SENTENCES[:4]), before, atol=1e-3)
    np.testing.assert_allclose(clozelab.sentence_vectors(run.run, SENTENCES[:4]).vectors, before, atol=1e-3)


def test_a_loaded_sentence_encoder_keeps_its_pooling_when_its_folder_is_gone(sentence_encoder, tmp_path):
    model = clozelab.load(shutil.copytree(sentence_encoder, tmp_path / "copy"))
    before = clozelab.sentence_vectors(model, SENTENCES[:2]).vectors
    shutil.rmtree(tmp_path / "copy")
    shipped = clozelab.export(model, out=tmp_path / "shipped", format="transformers").file.parent
    for each in (model, shipped):
        np.testing.assert_allclose(clozelab.sentence_vectors(each, SENTENCES[:2]).vectors, before, atol=1e-6)
