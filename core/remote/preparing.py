"""All that comes before a job on a host: a folder for its run, its files, its models and its labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from core.audit.decided import Decided
from core.data.catalogue import fetch_source
from core.data.files.sources import absolute_name, source_checksum
from core.experiments.requests import ExperimentRequest
from core.exploring.reading import read_texts
from core.exploring.requests import LabelRequest
from core.exploring.settings import Exploring
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, ModelNeeded, Steps, quietly
from core.jobs.requests import Request, Result, TrainingRequest
from core.models.sources.catalogue import model_title
from core.models.sources.locating import downloaded
from core.remote.needs import Needs, makes_a_run
from core.remote.sending import copies_of, provide, send
from core.remote.session import Session
from core.storage.away import Away
from core.storage.decisions import DecisionStore
from core.storage.runs import check_run_target, new_run_folder
from core.training.requests import KeepFrozenRequest


def with_run_folder(request: Request) -> tuple[Request, Path | None]:
    """We name the folder of a new run, so that the host's reply cannot choose where to write."""
    if isinstance(request, KeepFrozenRequest):
        inner, folder = with_run_folder(replace(request.of, keeps_frozen=True))
        return replace(request, of=inner), folder  # type: ignore[arg-type]
    if not makes_a_run(request):
        return request, None
    if out := vars(request)["out"]:
        check_run_target(out)
        return request, out.absolute()
    folder = new_run_folder(request.title)  # type: ignore[attr-defined]
    return replace(request, out=folder), folder  # type: ignore[type-var]


def do_own_part(request: Request) -> Steps[Request]:
    """Labels and public data are kept on this computer, so that part of a job is done here."""
    if isinstance(request, ExperimentRequest):
        for source in request.design.sources:
            yield from fetch_source(source)
    elif isinstance(request, LabelRequest) and request.labels:
        yield from (event for event in replace(request, out=None).run() if not isinstance(event, Result))
        return replace(request, labels=())
    elif isinstance(request, Exploring) and not request.checksum:  # a file that has moved finds its labels
        Decided((yield from quietly(read_texts(request))), source_checksum(request.file))
    return request


def prepare(session: Session, request: Request, *, downloads: bool) -> Steps[Needs]:
    """With `downloads`, training gets every model that it names, since nobody may be there to ask later."""
    needs = Needs(session.mirror, request)
    for needed in sorted(needs.from_hub - session.models, key=lambda each: each.name):
        if is_here(needed) or (downloads and isinstance(request, TrainingRequest)):
            yield from provide(session, needed)
    yield from send(session, (yield from copies_of(needs, session)), outputs=needs.outputs)
    if isinstance(request, Exploring):
        yield from _send_labels(session, request)
    return needs


def is_here(needed: ModelNeeded) -> bool:
    return downloaded(needed.name, tokenizer_only=needed.tokenizer_only) is not None


def provide_lacking(
    session: Session, needed: ModelNeeded, tried: list[ModelNeeded], *, downloads: bool
) -> Job:
    """The window downloads only on a click, which a model that is on this computer has had."""
    if needed in tried or not (downloads or is_here(needed)):
        raise ClozelabError(
            f"{model_title(needed.name)} has not been downloaded on {session.host.name}. "
            "Download it from the model list."
        )
    tried.append(needed)
    session.models.discard(needed)
    yield from provide(session, needed)


def _send_labels(session: Session, request: Exploring) -> Job:
    checksum = request.checksum or source_checksum(request.file)
    decided = DecisionStore("\n".join(map(absolute_name, request.file)), checksum, request.task).read()
    if session.sent.get(key := (checksum, request.task)) != list(decided.items()):
        path = "\n".join(session.mirror.as_given(Path(absolute_name(each))) for each in request.file)
        yield from session.call("decide", path, checksum, request.task, decided)
        session.sent[key] = list(decided.items())


def mark_for(session: Session, folder: Path, places: Sequence[Path]) -> Away:
    host = session.host
    return Away(host.name, host.command, str(folder), places=tuple(sorted(map(str, places))))
