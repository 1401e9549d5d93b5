"""Where the window, the commands and the library hand over a request. With no host, it imports little."""

import sys

from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job
from core.jobs.requests import Request, TrainingRequest
from core.lanes import Lane
from core.remote.returning import with_models_brought_back
from core.storage.hosts import host_named


def job_for(
    request: Request, host: str, control: Control | None, lane: Lane | None, command: str = ""
) -> tuple[Job, bool]:
    """Its events, and whether it runs on a host. `lane` is None for a command or the library."""
    if not host and not isinstance(request, TrainingRequest):
        return with_models_brought_back(lambda: request.events(control)), False
    from core.remote.routing import events_on, is_elsewhere

    try:
        chosen = host_named(host, command) if host else None
        return events_on(chosen, request, control, lane), is_elsewhere(request, chosen)
    except (ClozelabError, OSError) as error:
        return _failing(error), False


def _failing(error: Exception) -> Job:
    yield from ()
    raise error


def disconnect_all() -> None:
    if session := sys.modules.get("core.remote.session"):
        session.disconnect()
