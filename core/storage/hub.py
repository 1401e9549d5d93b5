"""Files from the Hugging Face Hub, kept in its standard cache so that other tools share them."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Job, Notice, Progress, Steps, T
from core.jobs.requests import request_for
from core.jobs.waiting import abandonable
from core.jobs.wording import file_size
from core.storage.hub_connection import PROXY_ADVICE, TOKEN_ADVICE, AbandonedError, Connection, proxy_for

_Ask: TypeAlias = Callable[[Callable[[], Any]], Any]
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 256 * 1024
_owns_process = threading.Event()


class CachedRepo(NamedTuple):
    kind: str
    name: str
    folder: Path
    size: int  # 0 for one whose download was cut off


def make_downloads_interruptible() -> None:
    """It changes the Hub client's settings for the whole process, so the library never calls it."""
    _owns_process.set()


def _cache() -> str | None:
    return os.environ.get("HF_HUB_CACHE")


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT")


def _split(address: str) -> tuple[str, str | None]:
    """The repository and the revision of `name@revision`, which is a branch, a tag or a commit."""
    repo, _, revision = address.partition("@")
    return repo, revision or None


def cached_folder(repo: str, file: str = "config.json") -> Path | None:
    """The folder with what has been downloaded of a model, if that file has. Makes no network request."""
    from huggingface_hub import try_to_load_from_cache

    name, revision = _split(repo)
    try:
        config = try_to_load_from_cache(name, file, cache_dir=_cache(), revision=revision)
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
    """Deletes a repository from the cache, with the shared files that no other one uses."""
    from huggingface_hub import DeleteCacheStrategy

    # By folder, since `delete_revisions` goes by a commit, which a copy of a repository has too.
    nothing = frozenset[Path]()
    DeleteCacheStrategy(0, nothing, nothing, frozenset([folder]), nothing, cache_dir=folder.parent).execute()


def _on_thread(
    repo: str, kind: str, work: Callable[[_Ask, threading.Event], T], report: Callable[[], Progress]
) -> Steps[T]:
    """Runs `work` on a thread. It gets a function to send requests with, and a flag for cancelling."""
    connection = Connection()

    def run(abandoned: threading.Event) -> T:
        with _asking_hub(repo, kind):
            return work(lambda request: connection.ask(request, abandoned), abandoned)

    return (yield from abandonable(run, lambda: connection.waiting or report()))


def sign_in(token: str) -> Job:
    """Check an access token, and store it where `hf auth login` does."""
    token = token.strip()
    if not re.fullmatch(r"hf_[\w.-]+", token, re.ASCII):
        raise ClozelabError(
            f"That is no access token: one begins with hf_. Copy it again, and {TOKEN_ADVICE}."
        )

    def work(ask: _Ask, _abandoned: threading.Event) -> str:
        from huggingface_hub import HfApi, errors, get_token, login

        try:
            account = ask(lambda: HfApi(endpoint=_endpoint()).whoami(token))["name"]
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 401:
                raise
            raise ClozelabError(f"The Hub refuses that token. Make a new one, and {TOKEN_ADVICE}.") from None
        ask(lambda: login(token))
        return f"Signed in to the Hub as {account}." + " But HF_TOKEN is set, and overrules it." * (
            get_token() != token
        )

    yield Notice(
        (yield from _on_thread("Your account", "", work, lambda: Progress("Signing in"))), warning=False
    )


def list_files(repo: str, kind: str = "model") -> Steps[list[str]]:
    def work(ask: _Ask, _abandoned: threading.Event) -> list[str]:
        from huggingface_hub import HfApi

        api, (name, revision) = HfApi(endpoint=_endpoint()), _split(repo)
        look_up = api.model_info if kind == "model" else api.dataset_info
        info = ask(lambda: look_up(name, revision=revision, timeout=_TIMEOUT_SECONDS))
        return [file.rfilename for file in info.siblings or ()]

    return (yield from _on_thread(repo, kind, work, lambda: Progress(f"Looking up {repo}")))


def _sizes(ask: _Ask, repo: str, names: Sequence[str], kind: str) -> list[int]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    own, revision = _split(repo)
    urls = (hf_hub_url(own, name, repo_type=kind, revision=revision, endpoint=_endpoint()) for name in names)
    metadata = partial(get_hf_file_metadata, timeout=_TIMEOUT_SECONDS, endpoint=_endpoint())
    return [ask(partial(metadata, url)).size or 0 for url in urls]


def total_size(repo: str, names: Sequence[str]) -> Steps[int]:
    def work(ask: _Ask, _abandoned: threading.Event) -> int:
        return sum(_sizes(ask, repo, names, "model"))

    return (yield from _on_thread(repo, "model", work, lambda: Progress(f"Looking up {repo}")))


def download(
    repo: str, names: Sequence[str], label: str, kind: str = "model", most_bytes: int = 0
) -> Steps[Path]:
    """Download the files in the order given, and return their folder."""
    done = total = 0

    def transfer(ask: _Ask, abandoned: threading.Event) -> Path:
        nonlocal total
        from huggingface_hub import constants, hf_hub_download

        if _owns_process.is_set():
            # A Xet transfer cannot be interrupted, and 10 MB chunks make progress and Cancel lag.
            constants.HF_HUB_DISABLE_XET = True
            constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES

        def advance(size: int) -> None:
            nonlocal done
            if abandoned.is_set():
                raise AbandonedError
            done += size

        def fetch(index: int) -> str:
            advance(sum(sizes[:index]) - done)
            return hf_hub_download(
                _split(repo)[0],
                names[index],
                revision=_split(repo)[1],
                repo_type=kind,
                cache_dir=_cache(),
                endpoint=_endpoint(),
                tqdm_class=_reporter(advance),
            )

        sizes = _sizes(ask, repo, names, kind)
        total = sum(sizes)
        if most_bytes and total > most_bytes:
            raise ClozelabError(f"{repo} holds more than {file_size(most_bytes)}. Use a part of it.")
        paths = [ask(partial(fetch, index)) for index in range(len(names))]
        return Path(paths[-1]).parents[names[-1].count("/")]

    return (yield from _on_thread(repo, kind, transfer, lambda: Progress(label, done, total, in_bytes=True)))


def download_address(url: str, name: str, size: int) -> Steps[bytes]:
    """A file from another site, through the same proxy and with the same patience. No token is sent."""
    received = bytearray()

    def transfer(ask: _Ask, abandoned: threading.Event) -> bytes:
        from huggingface_hub import get_session

        def fetch() -> bytes:
            with get_session().stream("GET", url, timeout=_TIMEOUT_SECONDS, follow_redirects=True) as reply:
                if reply.is_error:
                    raise ClozelabError(
                        f"{name} could not be downloaded (HTTP {reply.status_code}). Try again later."
                    )
                for chunk in reply.iter_bytes():
                    received.extend(chunk)
                    if len(received) > size or abandoned.is_set():
                        break
            return bytes(received)

        content: bytes = ask(fetch)
        return content

    return (
        yield from _on_thread(
            name, "file", transfer, lambda: Progress(f"Downloading {name}", len(received), size, True)
        )
    )


def _reporter(advance: Callable[[int], None]) -> Any:
    """A progress-bar class, which is the only way that the Hub client reports bytes."""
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
    from socksio import SOCKSError

    # Or the client names the programs around it in each request, and reports on each transfer.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except errors.HFValidationError as error:
        raise ClozelabError(f"“{repo}” is neither a folder nor a Hub name such as owner/model.") from error
    except errors.OfflineModeIsEnabled as error:
        raise ClozelabError(f"{repo} is not downloaded, and HF_HUB_OFFLINE forbids fetching it.") from error
    except errors.GatedRepoError as error:
        raise ClozelabError(f"{repo} is gated. Accept its terms on the Hub, and {TOKEN_ADVICE}.") from error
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
                f"Check the spelling. For a private one, {TOKEN_ADVICE}."
            ) from error
        raise ClozelabError(f"The Hub answered HTTP {status} for {repo}. Try again later.") from error
    except (errors.HTTPError, OSError, SOCKSError) as error:  # type: ignore[attr-defined]
        cause = str(error.__cause__ or error).partition("\n")[0] or type(error).__name__
        verb = "downloaded" if kind else "checked"
        failure = (
            f"the connection through the proxy {proxy} failed ({cause}). {PROXY_ADVICE}"
            if (proxy := proxy_for(_endpoint() or constants.ENDPOINT))
            else f"the connection failed ({cause}). Check the network and try again."
        )
        raise ClozelabError(expected_message(error) or f"{repo} could not be {verb}: {failure}") from error


SignInRequest = request_for(sign_in)
