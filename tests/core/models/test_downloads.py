import hashlib
import sys

import pytest
from huggingface_hub import scan_cache_dir
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

from core.models.sources.downloads import DownloadsListed, list_downloads, remove_downloads
from core.models.sources.locating import fetch_model, locate
from tests.support.jobs import last


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


@pytest.mark.skipif(sys.platform == "win32", reason="the cache shares files through links")
def test_shared_files_count_and_go_with_their_last_user(hub, tiny, tmp_path):
    cache, weights = tmp_path / "hub", (tiny("bert") / "model.safetensors").stat().st_size
    for name in ("me/one", "me/two"):
        hub.offer(name, tiny("bert"))
        list(fetch_model(name))
        blob = (locate(name) / "model.safetensors").resolve()
        shared = hashlib.sha256(blob.read_bytes()).hexdigest()
        assert publish_blob_to_shared_store(
            blob_path=str(blob), xet_hash=shared, cache_dir=cache, expected_size=weights
        )

    found = last(list_downloads(()), DownloadsListed).downloads
    assert {each.name: each.size for each in found} == {
        repo.repo_id: repo.size_on_disk for repo in scan_cache_dir(cache).repos
    }
    assert found[0].size > weights
    list(remove_downloads(found[:1]))
    assert (locate(found[1].name) / "model.safetensors").stat().st_size == weights
    list(remove_downloads(found[1:]))
    assert bytes_in(cache) < 1000
