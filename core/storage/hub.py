"""Files from the Hugging Face Hub, kept in its standard cache so that other tools share them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Progress, Steps
from core.jobs.waiting import abandonable
from core.jobs.wording import file_size

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 256 * 1024
_owns_process = threading.Event()


class CachedRepo(NamedTuple):
    kind: str
    name: str
    folder: Path
    size: int  # 0 for one whose download was cut off


class _AbandonedError(Exception):
    """Raised inside the Hub client to end a transfer that nobody waits for."""


def make_downloads_interruptible() -> None:
    """It changes the Hub client's settings for the whole process, so the library never calls it."""
    _owns_process.set()


def _cache() -> str | None:
    return os.environ.get("HF_HUB_CACHE")


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT")


def _split(address: str) -> tuple[str, str | None]:
    """Every repository here may be given as `name@revision`: a branch, a tag or a commit."""
    repo, _, revision = address.partition("@")
    return repo, revision or None


def cached_folder(repo: str) -> Path | None:
    """The folder with what has been downloaded of a model. Makes no network request."""
    from huggingface_hub import try_to_load_from_cache

    name, revision = _split(repo)
    try:
        config = try_to_load_from_cache(name, "config.json", cache_dir=_cache(), revision=revision)
    except ValueError:  # not a possible Hub name
        return None
    return Path(config).parent if isinstance(config, str) else None


def _cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(_cache() or constants.HF_HUB_CACHE).expanduser().resolve()


def cached_repos() -> list[CachedRepo]:
    """Each model and data set in the cache, whichever program put it there."""
    from huggingface_hub import scan_cache_dir

    cache = _cache_folder()
    # Its files may be links into a store that repositories share.
    sizes = (
        {repo.repo_path: repo.size_on_disk for repo in scan_cache_dir(cache).repos} if cache.is_dir() else {}
    )
    return [
        CachedRepo(
            kind, folder.name.removeprefix(f"{prefix}--").replace("--", "/"), folder, sizes.get(folder, 0)
        )
        for prefix, kind in (("models", "model"), ("datasets", "data set"))
        for folder in cache.glob(f"{prefix}--*")
    ]


def remove_cached(folder: Path) -> None:
    """With the shared files that no other repository uses."""
    from huggingface_hub import DeleteCacheStrategy

    # By folder, since `delete_revisions` goes by a commit, which a copy of a repository has too.
    nothing = frozenset[Path]()
    DeleteCacheStrategy(0, nothing, nothing, frozenset([folder]), nothing, cache_dir=folder.parent).execute()


def list_files(repo: str, kind: str = "model") -> Steps[list[str]]:
    def ask(_abandoned: threading.Event) -> list[str]:
        from huggingface_hub import HfApi

        with _asking_hub(repo, kind):
            api, (name, revision) = HfApi(endpoint=_endpoint()), _split(repo)
            look_up = api.model_info if kind == "model" else api.dataset_info
            info = look_up(name, revision=revision, timeout=_TIMEOUT_SECONDS)
        return [file.rfilename for file in info.siblings or ()]

    return (yield from abandonable(ask, lambda: Progress(f"Looking up {repo}")))


def _sizes(repo: str, names: Sequence[str], kind: str) -> list[int]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    own, revision = _split(repo)
    urls = (hf_hub_url(own, name, repo_type=kind, revision=revision, endpoint=_endpoint()) for name in names)
    return [
        get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS, endpoint=_endpoint()).size or 0 for url in urls
    ]


def total_size(repo: str, names: Sequence[str]) -> Steps[int]:
    def ask(_abandoned: threading.Event) -> int:
        with _asking_hub(repo, "model"):
            return sum(_sizes(repo, names, "model"))

    return (yield from abandonable(ask, lambda: Progress(f"Looking up {repo}")))


def download(
    repo: str, names: Sequence[str], label: str, kind: str = "model", most_bytes: int = 0
) -> Steps[Path]:
    """Download the files in the order given, and return their folder."""
    done = total = 0

    def transfer(abandoned: threading.Event) -> Path:
        nonlocal done, total
        from huggingface_hub import constants, hf_hub_download

        if _owns_process.is_set():
            # A Xet transfer cannot be interrupted, and 10 MB chunks make progress and Cancel lag.
            constants.HF_HUB_DISABLE_XET = True
            constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES

        def advance(size: int) -> None:
            nonlocal done
            if abandoned.is_set():
                raise _AbandonedError
            done += size

        with _asking_hub(repo, kind):
            sizes = _sizes(repo, names, kind)
            total = sum(sizes)
            if most_bytes and total > most_bytes:
                raise ClozelabError(f"{repo} holds more than {file_size(most_bytes)}. Use a part of it.")
            for index, name in enumerate(names):
                advance(sum(sizes[:index]) - done)
                path = hf_hub_download(
                    _split(repo)[0],
                    name,
                    revision=_split(repo)[1],
                    repo_type=kind,
                    cache_dir=_cache(),
                    endpoint=_endpoint(),
                    tqdm_class=_reporter(advance),
                )
        return Path(path).parents[name.count("/")]

    return (yield from abandonable(transfer, lambda: Progress(label, done, total, in_bytes=True)))


def _reporter(advance: Callable[[int], None]) -> Any:
    """The Hub client reports bytes only to a progress-bar class."""
    from tqdm import tqdm

    class Reporter(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0

        def __init__(self, **_options: object) -> None:
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            advance(int(n or 0))

    return Reporter


@contextmanager
def _asking_hub(repo: str, kind: str) -> Iterator[None]:
    from huggingface_hub import constants, errors

    # Or the client names the programs around it in each request, and reports on each transfer.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except errors.HFValidationError as error:
        raise ClozelabError(f"“{repo}” is neither a folder nor a Hub name such as owner/model.") from error
    except errors.OfflineModeIsEnabled as error:
        raise ClozelabError(f"{repo} is not downloaded, and HF_HUB_OFFLINE forbids fetching it.") from error
    except errors.GatedRepoError as error:
        raise ClozelabError(
            f"{repo} is gated. Accept its terms on the Hub, and set HF_TOKEN to your access token."
        ) from error
    except errors.RevisionNotFoundError as error:
        name, revision = _split(repo)
        raise ClozelabError(f"{name} has no revision “{revision}”. Check its branches on the Hub.") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status == 404 and _split(repo)[1]:
            raise ClozelabError(
                f"The Hub offers no {repo} (HTTP 404). Check the name and the revision."
            ) from error
        if status in (401, 403, 404):
            raise ClozelabError(
                f"There is no folder named {repo}, and the Hub offers no such {kind} (HTTP {status}). "
                "Check the spelling; a private one needs HF_TOKEN."
            ) from error
        raise ClozelabError(f"The Hub answered HTTP {status} for {repo}. Try again later.") from error
    except (errors.HTTPError, OSError) as error:  # type: ignore[attr-defined]
        cause = str(error.__cause__ or error).partition("\n")[0] or type(error).__name__
        raise ClozelabError(
            expected_message(error)
            or f"{repo} could not be downloaded: the connection failed ({cause}). "
            "Check the network and try again."
        ) from error
