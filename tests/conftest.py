import os
import sys
from functools import cache
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = os.environ.get("CLOZELAB_TEST_PLATFORM", "offscreen")
if sys.platform == "win32":
    os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["WINDIR"], "Fonts")))  # for offscreen Qt
    # Most accounts may make no links. Wine reports that it has made one, and makes nothing.
    os.environ["HF_HUB_DISABLE_SYMLINKS"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the references
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from huggingface_hub import constants as hub_constants  # it reads the environment once, on import
from hypothesis import settings

from core.jobs.errors import ClozelabError
from core.jobs.tuning import tune_torch
from core.models.sources.locating import fetch_model, locate
from core.storage.hub import make_downloads_interruptible
from tests.support.hub_server import HubServer

tune_torch()  # as the app does, before anything imports torch
make_downloads_interruptible()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# In a full run real models are downloaded, and only a GPU test may be skipped.
FULL_RUN = os.environ.get("CLOZELAB_FULL_TESTS") == "1"


def pytest_addoption(parser):
    parser.addoption("--pack-everything", action="store_true", help="pack every layer of every model")
    parser.addoption("--on-host", action="store_true", help="the window runs its models through ssh")


@pytest.fixture(autouse=True)
def _packing(request, monkeypatch):
    if request.config.getoption("--pack-everything"):
        from core.models import packing
        from core.models.checkpoints import Checkpoint

        def load(*arguments, plain=Checkpoint.load):
            model = plain(*arguments)  # it keeps its plain weights too, for the tests of gradients
            list(packing.pack(model, "exact", model.get_parameter))
            return model

        monkeypatch.setattr(packing, "FEWEST_WEIGHTS", 0)
        monkeypatch.setattr(Checkpoint, "load", load)


@pytest.fixture(autouse=True)
def _device(request, monkeypatch):
    """Only a GPU test uses a GPU, so the others give the same numbers on every computer."""
    monkeypatch.setenv("CLOZELAB_DEVICE", "auto" if request.node.get_closest_marker("gpu") else "cpu")


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut would show the difference. The processes that tests start still wait."""
    if sys.platform == "linux":  # elsewhere the call can fail, as on a file that is open for reading
        monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture
def pack_all(monkeypatch):
    """Even a tiny model's layers are packed. Loaded models and checks of kernels are the test's own."""
    from core.models import packing, shared
    from core.nn import fast_paths

    monkeypatch.setattr(packing, "FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(shared, "_loaded", type(shared._loaded)())
    monkeypatch.setattr(fast_paths, "_verdicts", {})
    monkeypatch.setattr(fast_paths, "_problems", {})


@pytest.fixture
def needs_float16():
    from core.nn.kernels import half_kernel

    if half_kernel() is None:
        pytest.skip("this build of torch has no product with float16 weights, so fast is exact")


def pytest_ignore_collect(collection_path, config):
    """Without pytest-qt, as on a machine with a GPU and no screen, the engine's tests still run."""
    if collection_path == Path(__file__).parent / "app" and not config.pluginmanager.has_plugin("pytest-qt"):
        return True
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    report.user_properties = [
        (name, str(value)) for name, value in report.user_properties
    ]  # to cross processes
    if FULL_RUN and report.skipped and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"A full run allows no skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def _hub_server():
    server = HubServer()
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def hub(request, _hub_server, tmp_path, monkeypatch):
    """Each test has its own data folder and, unless it needs real models, its own cache and Hub."""
    monkeypatch.setenv("CLOZELAB_HOME", str(tmp_path / "home"))
    if not request.node.get_closest_marker("real_models"):
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_ENDPOINT", _hub_server.url)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)  # this Hub is on the loopback address
        monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", False)
    _hub_server.reset()
    yield _hub_server
    _hub_server.flowing.set()


@pytest.fixture
def token_file(hub, tmp_path, monkeypatch):
    """The stand-in's models are gated, and the Hub's client keeps its token in the test's own folder."""
    from huggingface_hub import constants, hf_api

    hub.token = "hf_OnlyForTheStandIn"
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(hf_api.api, "endpoint", hub.url)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "client/token"))
    monkeypatch.setattr(constants, "HF_STORED_TOKENS_PATH", str(tmp_path / "client/stored_tokens"))
    return tmp_path / "client/token"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of a family. Tests must not change it."""
    from tests.support import tiny_models

    return cache(lambda family: tiny_models.save_tiny(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def learner(tmp_path_factory):
    """A tiny BERT with the usual starting weights, which learns quickly."""
    from tests.support import tiny_models

    return tiny_models.save_tiny("bert", tmp_path_factory.mktemp("learner"), scrambled=False)


@pytest.fixture
def sentence_model(hub, learner, tmp_path):
    """A tiny stand-in for the model that Automatic downloads."""
    from tests.support import tiny_models

    folder = tiny_models.as_sentence_encoder(learner, tmp_path / "sentence-model")
    hub.offer("sentence-transformers/all-MiniLM-L6-v2", folder)
    return folder


@pytest.fixture
def start_host(hub, monkeypatch):
    """Starts an OpenSSH server, which `--host gpu` then reaches. Its Hub is the tests' own."""
    from core.remote.entry import disconnect_all
    from tests.support.ssh_server import SSHD, SshServer

    if sys.platform != "linux" or not SSHD:
        pytest.skip("it needs Linux with OpenSSH's server (openssh-server)")
    servers = []

    def start(environment=None, **more):
        servers.append(SshServer({"HF_ENDPOINT": hub.url} | (environment or {}), **more))
        monkeypatch.setenv("CLOZELAB_SSH", servers[-1].command)
        return servers[-1]

    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")  # ssh must not ask in the terminal of whoever tests
    monkeypatch.setenv("SSH_ASKPASS", "false")
    yield start
    disconnect_all()
    for each in servers:
        each.stop()


@pytest.fixture
def gpu(start_host):
    return start_host()


@pytest.fixture
def real(request):
    """The folder of a real model."""
    assert request.node.get_closest_marker("real_models")

    def folder(name):
        if FULL_RUN:
            list(fetch_model(name))
        try:
            return locate(name)
        except ClozelabError:
            pytest.skip(f"{name} is not downloaded; CLOZELAB_FULL_TESTS=1 fetches it")

    return folder


@pytest.fixture
def datasets(request):
    assert request.node.get_closest_marker("public_data")
    folder = os.environ.get("CLOZELAB_DATASETS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CLOZELAB_DATASETS does not name the folder of public data sets")
    return Path(folder).absolute()


@pytest.fixture
def colours(tmp_path):
    """A file sorted by label, whose classes one word tells apart."""
    from tests.support import tiny_models

    rows = [
        f"{' '.join(sentence.split()[:3])} {word}\t{label}"
        for word, label in (("the the", "<b>common</b>"), ("zzz zzz", "rare"))
        for sentence in tiny_models.SENTENCES[:40]
    ]
    path = tmp_path / "colours.tsv"
    path.write_text("text\tlabel\n" + "\n".join(rows) + "\n", encoding="utf-8")
    return path


def pytest_terminal_summary(terminalreporter):
    """Print what tests measured with `record_property`."""
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {name} = {value}")
