"""Reaching the Hub: through a proxy, and under its limit on requests."""

import math
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from core.jobs.errors import ClozelabError
from core.jobs.events import Progress, T

if TYPE_CHECKING:
    from httpx2 import Response

TOKEN_ADVICE = "paste your access token under Settings, or run `hf auth login`"
PROXY_ADVICE = "Check HTTPS_PROXY and ALL_PROXY, or the system's proxy settings."
_LONGEST_WAIT = 900  # seconds for one request. The Hub counts requests over five minutes.
_opening = threading.Lock()
_ours = threading.local()


class AbandonedError(Exception):
    """Raised inside the Hub client to end a transfer that nobody waits for."""


class _LimitedError(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds  # 0 if the Hub does not say


class Connection:
    """One job's requests. They run on a thread of their own, and `waiting` is read from the job's."""

    def __init__(self) -> None:
        self.waiting: Progress | None = None

    def ask(self, request: Callable[[], T], abandoned: threading.Event) -> T:
        """Repeats it while the Hub answers 429. The client's own waits cannot be seen or cancelled."""
        waited = 0
        while True:
            _open_session()
            _ours.asking = True
            try:
                return request()
            except _LimitedError as limited:
                seconds = limited.seconds or min(60, waited + 1)
            waited += seconds
            if waited > _LONGEST_WAIT:
                raise ClozelabError(
                    "The Hub limits the requests from this network (HTTP 429). Try again in "
                    f"{math.ceil(seconds / 60)} min. For a limit of your own, {TOKEN_ADVICE}."
                )
            self._wait(seconds, abandoned)

    def _wait(self, seconds: int, abandoned: threading.Event) -> None:
        began = time.monotonic()
        while (passed := time.monotonic() - began) < seconds:
            self.waiting = Progress("The Hub limits requests. Seconds waited", int(passed), seconds)
            if abandoned.wait(0.2):
                raise AbandonedError
        self.waiting = None


def _stop_at_limit(response: "Response") -> None:
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    if response.status_code == 429 and getattr(_ours, "asking", False):  # the library's caller shares it
        limit, after = parse_ratelimit_headers(response.headers), response.headers.get("Retry-After", "")
        if limit and not limit.remaining:
            raise _LimitedError(limit.reset_in_seconds + 1)
        raise _LimitedError(int(after) if after.isdecimal() else 0)


def _open_session() -> None:
    from httpx2 import InvalidURL
    from huggingface_hub import get_session

    with _opening:
        # GNOME writes socks://, which the client knows only as socks5://. It reads these once.
        spelt = {
            name: value
            for name, value in os.environ.items()
            if name.lower().endswith("_proxy") and value.startswith("socks://")
        }
        os.environ.update({name: value.replace("socks", "socks5", 1) for name, value in spelt.items()})
        try:
            hooks = get_session().event_hooks["response"]
        except (ValueError, InvalidURL):
            raise ClozelabError(  # without the cause, which may show a password
                "The proxy's address cannot be used: it must be like http://host:8080 or socks5://host:1080. "
                + PROXY_ADVICE
            ) from None
        finally:
            os.environ.update(spelt)
        if _stop_at_limit not in hooks:
            hooks.append(_stop_at_limit)


def proxy_for(url: str) -> str | None:
    """The proxy's host and port, without any password."""
    target, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(target.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(target.netloc):
        return None
    return proxy.rpartition("@")[2].rpartition("://")[2].rstrip("/")
