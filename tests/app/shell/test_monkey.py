import gc
import importlib
import os
import shutil
import urllib.error
from statistics import fmean

import psutil
import pytest

from core.jobs.memory import release_freed_memory
from core.storage.crash_log import log_path
from resources import resource_path
from tests.support.corpora import write_corpus
from tests.support.monkey import Monkey

FIRST_PAGE = None  # as at a first launch
# They take 100 MB at their first use, which may come at any time and would pass for growth.
LOADED_LATE = ("sklearn.linear_model", "sklearn.feature_extraction.text", "onnx", "onnxruntime")


@pytest.mark.parametrize("actions", [300, pytest.param(20_000, marks=pytest.mark.acceptance)])
def test_random_use_breaks_nothing(
    user, tiny, learner, colours, tmp_path, monkeypatch, actions, record_property
):
    def no_network(*_, **__):
        raise urllib.error.URLError("no network")

    monkeypatch.setattr("urllib.request.urlopen", no_network)
    for name in LOADED_LATE:
        importlib.import_module(name)
    (tmp_path / "junk.csv").write_bytes(bytes(range(256)))
    (tmp_path / "out").mkdir()
    table = shutil.copy(resource_path("samples/summaries.tsv"), tmp_path)
    files = [
        colours,
        table,
        write_corpus(tmp_path / "corpus.txt"),
        tmp_path / "junk.csv",
        tmp_path / "gone",
        tmp_path / "out",
    ]
    models = [learner, *map(tiny, ("roberta", "gpt2", "llama", "t5"))]
    monkey, memory = (
        Monkey(user, int(os.environ.get("CLOZELAB_MONKEY_SEED", "0")), models, files, tmp_path / "out"),
        [],
    )
    for done in range(1, actions + 1):
        monkey.act()
        assert not log_path().exists(), "\n".join(
            [*monkey.history[-8:], log_path().read_text(encoding="utf-8")]
        )
        if done % 1000 == 0:
            monkey.open_every_page()  # pages are built when first opened, so like is compared with like
            gc.collect()
            release_freed_memory()  # as the engine does when it rests, which it never can here
            used = psutil.Process().memory_info()  # the system may drop the libraries' pages, and hide growth
            memory.append(round((used.rss - getattr(used, "shared", 0)) / 1e6))
            print(done, memory[-1], flush=True)
    record_property("megabytes after each 1,000 actions", memory)
    if memory:  # at first, caches fill
        assert fmean(memory[15:]) < 1.05 * fmean(memory[5:10])
        assert memory[-1] < min(1.2 * memory[len(memory) // 4], 1.1 * memory[len(memory) // 2])
