import json
import socket
import threading

import pytest

import clozelab
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress
from core.models.nearest import nearest_preset
from core.models.sources.catalogue import find_preset
from core.models.sources.listing import ModelsListed, list_models
from core.models.sources.locating import fetch_model, locate
from tests.support.jobs import last
from tests.support.tiny_models import load_reference, save_tiny

TINY = "google/bert_uncased_L-2_H-128_A-2"


def test_a_downloaded_model_needs_no_network(hub, tiny):
    hub.offer(TINY, tiny("bert"))
    hub.repos[TINY]["tf_model.h5"] = b"not wanted"
    assert last(list_models(), ModelsListed).models.on_disk == set()

    list(fetch_model("BERT-tiny"))
    assert not any("tf_model" in path for _, path in hub.requests)
    hub.requests.clear()
    list(fetch_model("BERT-tiny"))

    assert (locate(TINY) / "model.safetensors").read_bytes() == hub.repos[TINY]["model.safetensors"]
    assert last(list_models(), ModelsListed).models.on_disk == {"BERT-tiny"}
    assert hub.requests == []


def test_shards_are_downloaded(hub, tiny, tmp_path):
    load_reference("bert", tiny("bert")).save_pretrained(tmp_path / "sharded", max_shard_size="40KB")
    hub.offer("me/sharded", tmp_path / "sharded")
    hub.repos["me/sharded"]["tokenizer.json"] = (tiny("bert") / "tokenizer.json").read_bytes()
    list(fetch_model("me/sharded"))
    assert {path.name for path in locate("me/sharded").iterdir()} == set(hub.repos["me/sharded"])


def test_progress_cancel_and_retry(hub, tiny, tmp_path):
    hub.offer("me/large", tiny("bert"))
    hub.repos["me/large"]["model.safetensors"] = bytes(4_000_000)
    hub.flowing.clear()
    job = fetch_model("me/large")
    halfway = next(event for event in job if isinstance(event, Progress) and event.done > 1_000_000)
    assert halfway.done < 2_100_000 < 4_000_000 < halfway.total

    job.close()
    hub.flowing.set()
    for thread in threading.enumerate():
        if thread.name == "clozelab-abandonable":
            thread.join(10)
    with pytest.raises(ClozelabError, match="has not been downloaded"):
        locate("me/large")
    assert not list((tmp_path / "hub").rglob("*.incomplete"))

    list(fetch_model("me/large"))
    assert (locate("me/large") / "model.safetensors").stat().st_size == 4_000_000


def test_an_unknown_architecture_is_refused_before_its_weights_are_fetched(hub, tiny):
    hub.offer("me/other", tiny("bert"))
    hub.repos["me/other"]["config.json"] = b'{"model_type": "pegasus", "is_encoder_decoder": true}'
    with pytest.raises(
        ClozelabError, match=r"me/other has the architecture “pegasus”.* works is bart-large-cnn"
    ):
        list(fetch_model("me/other"))
    assert not any("safetensors" in path for _, path in hub.requests)


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("me/absent", None, "offers no such model"),
        ("me/busy", 503, "HTTP 503"),
        ("not a/valid/name", None, "neither a folder nor a Hub name"),
        ("./nowhere", None, "does not exist"),
        (" ", None, "No model is named"),
    ],
)
def test_a_failed_download_says_why(hub, name, status, message):
    hub.status = status
    with pytest.raises(ClozelabError, match=message):
        list(fetch_model(name))


def test_no_connection(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(ClozelabError, match="the connection failed"):
            list(fetch_model("gpt2"))


def test_a_folder_that_is_no_model(tmp_path):
    with pytest.raises(ClozelabError, match=r"no config\.json"):
        locate(str(tmp_path))


def test_a_revision_is_another_model(hub, tiny, tmp_path):
    hub.offer("EleutherAI/pythia-70m", tiny("gpt_neox"))
    hub.offer("EleutherAI/pythia-70m@step8", early := save_tiny("gpt_neox", tmp_path / "8", scrambled=False))

    def written(model):
        return clozelab.generate(model, "Once", strategies=["greedy"], max_new_tokens=6).results[0].ids

    assert written("pythia-70m@step8") == written(early) != written(tiny("gpt_neox")) == written("pythia-70m")
    hub.requests.clear()
    assert written("https://huggingface.co/EleutherAI/pythia-70m/tree/step8") == written(early)
    assert hub.requests == []
    with pytest.raises(ClozelabError, match="EleutherAI/pythia-70m has no revision “step9”"):
        written("pythia-70m@step9")


def test_a_model_is_inspected_without_its_weights(hub, tiny):
    hub.offer("me/neox", tiny("gpt_neox"))
    found = clozelab.inspect_model("me/neox")
    assert (found.family, found.kind, found.fits) == ("gpt_neox", "decoder", True)
    assert found.parameters == load_reference("gpt_neox", tiny("gpt_neox")).num_parameters()
    assert found.download_bytes == sum(len(v) for k, v in hub.repos["me/neox"].items() if k != "config.json")
    assert not any(verb == "GET" and "safetensors" in path for verb, path in hub.requests)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"hidden_size": 2**15, "intermediate_size": 2**22, "num_hidden_layers": 8},
            "GB of memory, and this",
        ),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn"),
    ],
)
def test_what_cannot_run_here_is_refused_before_its_weights_are_fetched(hub, tiny, change, message):
    hub.offer("me/large", tiny("qwen3"))
    files = hub.repos["me/large"]
    files["config.json"] = json.dumps(json.loads(files["config.json"]) | change).encode()
    with pytest.raises(ClozelabError, match=f"{message}.* works is SmolLM2-135M-Instruct"):
        clozelab.load("me/large")
    assert not any(verb == "GET" and "safetensors" in path for verb, path in hub.requests)


@pytest.mark.parametrize(
    ("family", "class_name", "more", "nearest"),
    [
        ("albert", "AlbertForMaskedLM", {}, "bert-base-uncased"),
        ("albert", "AlbertForTokenClassification", {}, "bert-base-NER"),
        ("albert", "AlbertForQuestionAnswering", {}, "distilbert-base-cased-distilled-squad"),
        (
            "deberta",
            "DebertaForSequenceClassification",
            {},
            "distilbert-base-uncased-finetuned-sst-2-english",
        ),
        ("longformer", "LongformerForMaskedLM", {"max_position_embeddings": 4098}, "ModernBERT-base"),
        ("rembert", "RemBertModel", {"vocab_size": 250_300}, "xlm-roberta-base"),
        ("gpt_neo", "GPTNeoForCausalLM", {}, "pythia-70m"),
        ("opt", "OPTForCausalLM", {}, "gpt2"),
        ("gemma2", "Gemma2ForCausalLM", {}, "SmolLM2-135M-Instruct"),
        ("m2m_100", "M2M100ForConditionalGeneration", {"is_encoder_decoder": True}, "flan-t5-small"),
    ],
)
def test_the_nearest_model_is_a_preset_that_does_the_same(family, class_name, more, nearest):
    assert (
        find_preset(nearest_preset({"model_type": family, "architectures": [class_name], **more})).name
        == nearest
    )
