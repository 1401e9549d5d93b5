"""PEFT's LoRA adapters, against `peft`."""

import shutil
from dataclasses import replace

import peft
import pytest
import torch
import transformers as hf
from torch.testing import assert_close

import clozelab
from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint
from core.models.config import Head, Kind
from core.models.sources.locating import locate
from core.models.sources.packs import install_pack, make_pack
from core.storage.lessons import built_in_lessons
from core.tokenizing.encoding import shared_tokenizer
from tests.support.tiny_models import edit_json, load_reference, save_tiny, tokenizer_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")
IDS = torch.tensor([[5, 60, 7, 81, 9, 10]])


@torch.no_grad()
def adapted(base, folder, **settings):
    """Saves an adapter whose every trained tensor has moved, and gives it as `peft` runs it."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(3)
        model = peft.get_peft_model(base, peft.LoraConfig(r=4, lora_alpha=10, **settings))
        for parameter in (each for each in model.parameters() if each.requires_grad):
            parameter += torch.randn_like(parameter) * 0.1
    model.save_pretrained(folder)
    return model.eval()


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gpt2", {"target_modules": "all-linear"}),
        ("gpt2", {"target_modules": ["c_proj", "wte"]}),
        ("gpt2", {"target_modules": ["lm_head"]}),
        ("gpt_neox", {"target_modules": ["query_key_value", "embed_in"], "bias": "all"}),
        (
            "llama",
            {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {"1.self_attn.q_proj": 20}},
        ),
        ("llama", {"target_modules": ["up_proj", "lm_head"]}),
        ("qwen3", {"modules_to_save": ["embed_tokens", "input_layernorm"]}),
        ("qwen2", {"modules_to_save": ["lm_head"], "layers_to_transform": [1]}),
        ("bert", {"target_modules": ["query", "dense"], "bias": "all"}),
        ("modernbert", {"target_modules": ["Wqkv", "Wi"]}),
        ("t5", {}),
        ("bart", {}),
    ],
)
@torch.no_grad()
def test_the_scores_are_those_of_peft(tiny, tmp_path, family, settings):
    reference = adapted(load_reference(family, tiny(family)), tmp_path, **settings)
    model = Checkpoint(locate(str(tmp_path)), "adapter").load(torch.device("cpu"))
    hidden, given = model.body(IDS), {}
    if model.config.kind is Kind.ENCODER_DECODER:
        hidden, given = model.body.decode(IDS, hidden), {"decoder_input_ids": IDS}
    assert_close(model.vocabulary_scores(hidden), reference(input_ids=IDS, **given)[0], atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "gpt2"])
@torch.no_grad()
def test_a_classifier_that_was_trained_with_it(tiny, tmp_path, pack_all, family):
    base = hf.AutoModelForSequenceClassification.from_pretrained(tiny(family), num_labels=3)
    targets = ["q_lin"] if family == "distilbert" else None
    reference = adapted(base, tmp_path / "adapter", task_type="SEQ_CLS", target_modules=targets)
    ids = shared_tokenizer(str(tmp_path / "adapter")).ids("the train was late")
    expected = reference(torch.tensor([shared_tokenizer(str(tiny(family))).template.wrap(ids)[0]])).logits[0]
    (predicted,) = clozelab.predict(tmp_path / "adapter", ["the train was late"]).rows
    assert predicted["prediction"] == f"LABEL_{expected.argmax()}"
    assert predicted["confidence"] == pytest.approx(float(expected.softmax(0).max()), abs=1e-4)
    base.config.id2label = dict(enumerate("abc"))
    base.config.save_pretrained(tmp_path / "adapter")
    assert Checkpoint(tmp_path / "adapter", "adapter").config.labels == ("a", "b", "c")


@torch.no_grad()
def test_a_tagger_and_the_body_alone(tiny, tmp_path):
    tagger = hf.AutoModelForTokenClassification.from_pretrained(tiny("bert"), num_labels=5)
    expected = adapted(tagger, tmp_path / "tagger", task_type="TOKEN_CLS")(IDS).logits
    model = Checkpoint(tmp_path / "tagger", "tagger").load(torch.device("cpu"))
    assert_close(model.head(Head.TAGGER)(model.body(IDS)), expected, atol=1e-4, rtol=1e-4)

    body = hf.AutoModel.from_pretrained(tiny("roberta"))
    expected = adapted(body, tmp_path / "body", target_modules="all-linear")(IDS)[0]
    model = Checkpoint(tmp_path / "body", "body").load(torch.device("cpu"))
    assert_close(model.body(IDS), expected, atol=1e-4, rtol=1e-4)


@pytest.fixture
def adapter(tiny, tmp_path):
    """A folder, and the tokens that `peft` writes with it."""
    reference = adapted(
        load_reference("gpt2", tiny("gpt2")), tmp_path / "adapter", target_modules="all-linear"
    )
    prompt = torch.tensor([tokenizer_for("gpt2").encode("The train").ids])
    ids = reference.generate(prompt, max_new_tokens=8, do_sample=False)[0, prompt.shape[1] :]
    return tmp_path / "adapter", ids.tolist()


def written(model):
    return list(clozelab.generate(model, "The train", strategies=["greedy"], max_new_tokens=8).results[0].ids)


@pytest.mark.parametrize("on_the_hub", [True, False])
def test_its_base_model_is_downloaded_with_it(hub, tiny, adapter, on_the_hub):
    folder, expected = adapter
    edit_json(folder / "adapter_config.json", base_model_name_or_path="me/base", revision="v2")
    hub.offer("me/base@v2", tiny("gpt2"))
    hub.offer("me/adapter", folder)
    name = "me/adapter" if on_the_hub else folder
    assert clozelab.inspect_model(name).download_bytes > (tiny("gpt2") / "model.safetensors").stat().st_size
    assert not any(verb == "GET" and "safetensors" in path for verb, path in hub.requests)
    assert written(name) == expected != written(tiny("gpt2"))
    hub.requests.clear()
    assert written(name) == expected
    assert hub.requests == []


def test_a_class_pack_holds_its_base_model(hub, tiny, adapter, tmp_path):
    edit_json(adapter[0] / "adapter_config.json", base_model_name_or_path="me/base")
    hub.offer("me/base", tiny("gpt2"))
    hub.offer("me/adapter", adapter[0])
    lesson = replace(built_in_lessons()[0], models=("me/adapter",), datasets=())
    list(make_pack([lesson], tmp_path / "pack"))
    shutil.rmtree(tmp_path / "hub")
    hub.reset()
    list(install_pack(tmp_path / "pack"))
    assert written("me/adapter") == adapter[1]


@pytest.mark.filterwarnings("ignore:This run ends below")
def test_it_can_be_fine_tuned_further(adapter, colours):
    run = clozelab.finetune(model=adapter[0], task="classification", train=colours, max_steps=2)
    assert len(clozelab.predict(run.run, ["a", "b"]).rows) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "peft_type = PREFIX_TUNING is not supported. Merge"),
        ({"use_dora": True}, "use_dora = True is not supported"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights = pissa is not supported"),
        ({"layer_replication": [[0, 2]]}, "layer_replication"),
        ({"lora_alpha": "much"}, "wrong kind of value.*lora_alpha"),
        ({"alpha_pattern": {"(": 1}}, "alpha_pattern"),
        ({"task_type": "QUESTION_ANS"}, "the task QUESTION_ANS is not supported for gpt2"),
        ({"base_model_name_or_path": None}, "names no base_model_name_or_path"),
        (
            {"base_model_name_or_path": "./gone"},
            "needs the base model ./gone. The folder gone does not exist",
        ),
        ({"base_model_name_or_path": "me/gone"}, "needs the base model me/gone.*offers no such model"),
        ({"base_model_name_or_path": "itself"}, "an adapter too"),
        ({"base_model_name_or_path": "llama"}, r"the base model has no transformer\.h\.0\.attn\.c_attn"),
        ({"base_model_name_or_path": "wider"}, "c_attn has another shape in the base model"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tiny, adapter, tmp_path, changes, message):
    bases = {"itself": lambda: adapter[0], "llama": lambda: tiny("llama")}
    bases["wider"] = lambda: save_tiny("gpt2", tmp_path / "wider", n_embd=48)
    if base := bases.get(changes.get("base_model_name_or_path")):
        changes = {"base_model_name_or_path": str(base())}
    edit_json(adapter[0] / "adapter_config.json", **changes)
    with pytest.raises(ClozelabError, match=message):
        written(adapter[0])


def test_a_resized_vocabulary_is_refused(tiny, tmp_path):
    base = load_reference("llama", tiny("llama"))
    base.resize_token_embeddings(608, mean_resizing=False)
    adapted(base, tmp_path / "adapter")
    with pytest.raises(ClozelabError, match="resizes the vocabulary to 608 entries"):
        written(tmp_path / "adapter")
