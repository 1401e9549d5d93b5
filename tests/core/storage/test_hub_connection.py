"""The Hub's limit on requests, proxies and access tokens."""

import os
import socket
import threading
import time

import huggingface_hub
import pytest

from core.jobs.errors import ClozelabError
from core.jobs.events import Progress
from core.storage.hub import download, download_address, list_files, sign_in
from tests.support.jobs import finish, notices, value_of
from tests.support.socks_server import SocksServer

FILES = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 2000}


@pytest.fixture(autouse=True)
def _offered(hub):
    hub.repos["me/model"] = FILES


def fetch():
    folder = yield from download("me/model", (yield from list_files("me/model")), "Downloading")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_limit_is_waited_out_at_every_kind_of_request(hub):
    hub.limits["GET", "models/me/model"] = [{}]
    hub.limits["HEAD", "config.json"] = [{"RateLimit": '"resolvers";r=0;t=0'}]
    hub.limits["GET", "model.safetensors"] = [{"Retry-After": "1"}]
    began, job = time.monotonic(), fetch()
    labels = {event.label for event in job if isinstance(event, Progress)}
    assert time.monotonic() - began > 3
    assert "The Hub limits requests. Seconds waited" in labels
    assert hub.requests.count(("GET", "/me/model/resolve/main/config.json")) == 1
    assert value_of(fetch()) == FILES


def test_cancel_ends_a_wait_at_once(hub):
    hub.limits["GET", "model.safetensors"] = [{"RateLimit": '"resolvers";r=0;t=299'}]
    job, before = fetch(), set(threading.enumerate())
    assert next(event for event in job if "waited" in event.label).total == 300
    job.close()
    assert not [each for each in set(threading.enumerate()) - before if each.name == "clozelab-abandonable"]


def test_a_very_long_wait_is_refused_and_the_callers_own_requests_are_untouched(hub):
    hub.limits["GET", "models/me/model"] = [{"Retry-After": "3600"}] * 2
    with pytest.raises(ClozelabError, match=r"HTTP 429\)\. Try again in 60 min"):
        finish(fetch())
    assert huggingface_hub.get_session().get(f"{hub.url}/api/models/me/model").status_code == 429


@pytest.fixture
def proxy(hub, monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    huggingface_hub.close_session()
    with SocksServer(hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    huggingface_hub.close_session()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_download_goes_through_a_socks_proxy(hub, proxy, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", address := f"{scheme}://{proxy.address}/")
    assert value_of(fetch()) == FILES
    assert proxy.connections == len(hub.requests)
    assert os.environ["ALL_PROXY"] == address


@pytest.mark.parametrize(
    ("address", "greeting", "message"),
    [
        ("socks4://me:secret@{live}", b"", "must be like http://host:8080 or socks5://host:1080"),
        ("http://me:secret@127.0.0.1:port", b"", "must be like http://host:8080"),
        ("socks5://me:secret@{dead}", b"", "through the proxy {dead} failed"),
        ("http://me:secret@{dead}", b"", "through the proxy {dead} failed"),
        ("socks5://{live}", b"\x05\x02", "through the proxy {live} failed .*USERNAME/PASSWORD"),
        ("socks5://{live}", b"HTTP/1.1 400 Bad Request\r\n\r\n", "through the proxy {live} failed"),
    ],
)
def test_a_bad_proxy_is_named_without_its_password(proxy, monkeypatch, address, greeting, message):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        places = {"live": proxy.address, "dead": f"127.0.0.1:{deaf.getsockname()[1]}"}
        proxy.greeting = greeting
        monkeypatch.setenv("ALL_PROXY", address.format(**places))
        with pytest.raises(ClozelabError, match=f"{message.format(**places)}.*ALL_PROXY") as raised:
            finish(fetch())
    assert "secret" not in str(raised.value)


def test_the_token_that_hf_auth_login_stores_opens_a_gated_model(hub, token_file):
    with pytest.raises(ClozelabError, match=r"me/model is gated.*hf auth login"):
        finish(fetch())
    huggingface_hub.login(hub.token)
    assert value_of(fetch()) == FILES


def test_only_a_token_that_works_is_stored_and_no_message_shows_one(hub, token_file, monkeypatch):
    for token, message in (("hf_Secret", "refuses that token"), ("hf_Secret é\nx", "no access token")):
        with pytest.raises(ClozelabError, match=message) as raised:
            finish(sign_in(token))
        assert "Secret" not in str(raised.value)
    assert not token_file.exists()
    assert notices(sign_in(f" {hub.token}\n")) == "Signed in to the Hub as ada."
    assert token_file.read_text(encoding="utf-8") == hub.token
    monkeypatch.setenv("HF_TOKEN", "hf_Another")
    assert notices(sign_in(hub.token)).endswith("HF_TOKEN is set, and overrules it.")


def test_a_public_data_set_comes_through_the_proxy_and_waits_too(hub, proxy, monkeypatch):
    hub.repos["me/data"], hub.limits = {"a.tsv": b"good"}, {("GET", "a.tsv"): [{"Retry-After": "1"}]}
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    assert value_of(download_address(f"{hub.url}/me/data/resolve/main/a.tsv", "a.tsv", 4)) == b"good"
    assert proxy.connections == len(hub.requests) == 2
