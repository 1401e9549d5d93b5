"""`host.json` marks a run or an experiment that is training on another computer, or has files only there."""

from dataclasses import asdict, dataclass
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, write_json
from core.storage.hosts import Host, known_hosts

FORMAT = 1
MARK = "host.json"


@dataclass(frozen=True)
class Away:
    host: str
    command: str
    folder: str  # where it was on this computer when it was sent, which is how the host knows it
    job: str = ""  # while it trains: its own folder, or its experiment's
    title: str = ""
    is_cancelled: bool = False  # and the host may not have heard that yet
    lacking: tuple[str, ...] = ()  # files, within its folder
    places: tuple[str, ...] = ()  # the only files and folders here that its record may name


class AwayError(ClozelabError):
    """Whoever runs the job fetches that part of the run, and begins the job again."""

    def __init__(self, run: Path, part: str, host: str) -> None:
        super().__init__(f"The model in {run / part} is still on {host}.")
        self.run, self.part = run, part


def away_of(folder: Path) -> Away | None:
    try:
        stored = read_versioned_json(folder / MARK, FORMAT)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return from_json(stored, Away, f"{folder / MARK} is damaged")


def host_of(away: Away) -> Host:
    """Its settings may have changed since."""
    known = (each for each in known_hosts() if each.name == away.host)
    return next(known, None) or Host(away.host, away.command)


def mark_away(folder: Path, away: Away) -> None:
    """One that is whole here, and not training, needs no mark."""
    if away.job or away.lacking:
        write_json(folder / MARK, {"format": FORMAT, **asdict(away)})
    else:
        (folder / MARK).unlink(missing_ok=True)


def check_is_here(checkpoint: Path) -> None:
    """A checkpoint's folder is `RUN/checkpoints/step-N`, or a task's folder inside that."""
    for step in (checkpoint, checkpoint.parent):
        if step.parent.name == "checkpoints" and (away := away_of(step.parent.parent)):
            part = f"checkpoints/{step.name}"
            if any(name.startswith(f"{part}/") for name in away.lacking):
                raise AwayError(step.parent.parent.absolute(), part, away.host)
