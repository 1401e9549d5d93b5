import socket
import threading

import pytest

from core.jobs.errors import ClozelabError
from core.jobs.events import Progress
from core.models.sources.listing import ModelsListed, list_models
from core.models.sources.locating import fetch_model, locate
from tests.support.jobs import last
from tests.support.tiny_models import load_reference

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
    hub.repos["me/other"]["config.json"] = b'{"model_type": "bart"}'
    with pytest.raises(ClozelabError, match="me/other has the architecture “bart”"):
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
