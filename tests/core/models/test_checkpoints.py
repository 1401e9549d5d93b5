import gc
import os
import shutil
import weakref

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from core.jobs.errors import ClozelabError
from core.models import shared
from core.models.checkpoints import Checkpoint, save_checkpoint
from core.models.config import Head
from core.storage.compute import Compute
from tests.support.jobs import value_of
from tests.support.tiny_models import (
    ENCODERS,
    GENERATORS,
    edit_json,
    load_reference,
    reference_class,
    save_tiny,
)

CPU = torch.device("cpu")


@pytest.fixture
def copy_of(tiny, tmp_path):
    return lambda family: shutil.copytree(tiny(family), tmp_path / family)


def load(folder):
    return Checkpoint(folder, "the model").load(CPU)


def rewrite(folder, change):
    path = folder / "model.safetensors"
    save_file(change({name: tensor.clone() for name, tensor in load_file(path).items()}), path)


def assert_same_weights(first, second):
    torch.testing.assert_close(load(first).state_dict(), load(second).state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("family", ENCODERS + GENERATORS)
def test_what_we_save_is_the_same_model_for_transformers(tiny, tmp_path, family):
    save_checkpoint(load(tiny(family)), tmp_path)

    saved, report = reference_class(family).from_pretrained(tmp_path, output_loading_info=True)
    assert not report["missing_keys"]
    assert not report["unexpected_keys"]
    ids = torch.tensor([[20, 30, 40]])
    inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if "t5" in family else {})
    expected = load_reference(family, tiny(family))(**inputs)[0]
    torch.testing.assert_close(saved(**inputs)[0], expected, atol=1e-4, rtol=1e-4)
    assert_same_weights(tmp_path, tiny(family))


def test_old_norm_names_and_no_architectures(tiny, copy_of):
    folder = copy_of("bert")
    old = lambda name: name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")  # noqa: E731
    rewrite(folder, lambda tensors: {old(name): tensor for name, tensor in tensors.items()})
    edit_json(folder / "config.json", architectures=None)
    assert_same_weights(folder, tiny("bert"))


def test_no_prefix(tiny, copy_of):
    folder = copy_of("gpt2")
    rewrite(
        folder, lambda tensors: {name.removeprefix("transformer."): each for name, each in tensors.items()}
    )
    assert_same_weights(folder, tiny("gpt2"))


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_pytorch_bin(tiny, copy_of, family):
    folder = copy_of(family)
    torch.save(load_reference(family, tiny(family)).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert_same_weights(folder, tiny(family))


def test_shards_and_a_missing_one(tiny, tmp_path):
    load_reference("bert", tiny("bert")).save_pretrained(tmp_path, max_shard_size="40KB")
    shutil.copy(tiny("bert") / "tokenizer.json", tmp_path)
    assert_same_weights(tmp_path, tiny("bert"))

    shard = sorted(tmp_path.glob("model-*.safetensors"))[1]
    shard.unlink()
    with pytest.raises(ClozelabError, match=f"{shard.name} is missing"):
        load(tmp_path)


def test_code_in_a_pickle_is_not_run(copy_of, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    folder = copy_of("bert")
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(ClozelabError, match=r"pytorch_model\.bin"):
        load(folder)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_cut_off_file_is_named(copy_of, name):
    path = copy_of("bert") / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ClozelabError, match=f"{name} is (cut off|damaged)"):
        load(path.parent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mamba"}, "architecture “mamba”"),
        ({"hidden_size": None}, "lacks the setting 'hidden_size'"),
        ({"intermediate_size": 50}, "intermediate.dense.weight has the shape"),
        ({"num_hidden_layers": 3}, "lack bert.encoder.layer.2"),
        ({"num_hidden_layers": 1}, "hold bert.encoder.layer.1"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"hidden_act": "mish"}, "activation 'mish'"),
    ],
)
def test_a_config_that_does_not_fit(copy_of, change, message):
    folder = copy_of("bert")
    edit_json(folder / "config.json", **change)
    with pytest.raises(ClozelabError, match=message):
        load(folder)


@pytest.mark.parametrize("auto_class", [hf.AutoModel, hf.AutoModelForTokenClassification])
def test_a_missing_head_is_reported(tmp_path, auto_class):
    model = load(save_tiny("bert", tmp_path, auto_class))
    for head in set(Head) - ({Head.TAGGER} if auto_class is hf.AutoModelForTokenClassification else set()):
        with pytest.raises(ClozelabError, match=r"has no .* head"):
            model.head(head)


def test_loading_leaves_the_global_generator_alone(tiny):
    folder, before = tiny("bert"), torch.get_rng_state()
    load(folder)
    Checkpoint(folder, "m").load_for_training(CPU, Head.CLASSIFIER, "ab", 0, keep="body")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_new_head_follows_the_seed_and_inherits_the_pooler(tiny):
    checkpoint = Checkpoint(tiny("bert"), "m")
    first, again, other = (
        checkpoint.load_for_training(CPU, Head.CLASSIFIER, "abc", seed, keep="body").head(Head.CLASSIFIER)
        for seed in (1, 1, 2)
    )
    assert torch.equal(first.output.weight, again.output.weight)
    assert not torch.equal(first.output.weight, other.output.weight)
    assert torch.equal(first.dense.weight, load_reference("bert", tiny("bert")).bert.pooler.dense.weight)


def test_models_are_shared_until_the_budget_evicts_them(tiny, copy_of, monkeypatch):
    def get(folder):
        return value_of(shared.shared_model(str(folder), Compute("cpu")))

    first = get(tiny("bert"))
    get(tiny("gpt2"))
    assert get(tiny("bert")) is first

    monkeypatch.setattr(shared, "memory_budget", lambda device: 1)
    get(copy_of("gpt2"))
    assert get(tiny("bert")) is not first


def test_a_model_is_freed_when_its_files_change_or_twelve_others_are_used(tiny, tmp_path):
    def get(name):
        if not (tmp_path / name).exists():
            shutil.copytree(tiny("bert"), tmp_path / name)
        return weakref.ref(value_of(shared.shared_model(str(tmp_path / name), Compute("cpu"))))

    kept, saved_over, removed = map(get, ("kept", "saved over", "removed"))
    os.utime(tmp_path / "saved over/model.safetensors", (1, 1))
    shutil.rmtree(tmp_path / "removed")
    others = [get("another")]
    gc.collect()
    assert (saved_over(), removed()) == (None, None)
    others += [get(str(number)) for number in range(10)]
    gc.collect()
    assert kept() is not None
    others.append(get("one more"))
    gc.collect()
    assert kept() is None
    assert all(each() for each in others)


@pytest.mark.parametrize("call", ["tokenizers.Tokenizer", "core.models.weights.safe_open"])
def test_a_library_with_another_interface_is_not_blamed_on_the_files(tiny, monkeypatch, call):
    folder = tiny("bert")
    monkeypatch.setattr(call, None)
    monkeypatch.setattr("core.text.backend.loading._in_use", {})  # another test's model may hold this one
    with pytest.raises((AttributeError, TypeError)):
        load(folder)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_cut_off_anywhere_is_named(copy_of, zipped):
    folder = copy_of("bert")
    path = folder / "pytorch_model.bin"
    torch.save(load_file(folder / "model.safetensors"), path, _use_new_zipfile_serialization=zipped)
    (folder / "model.safetensors").unlink()
    whole = path.read_bytes()
    for length in (*range(0, 400, 7), *range(400, len(whole), 9001)):
        path.write_bytes(whole[:length])
        with pytest.raises(ClozelabError, match=r"pytorch_model\.bin is cut off"):
            load(folder)
