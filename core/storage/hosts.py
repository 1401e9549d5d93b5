"""The other computers that the user has set up, each with how work is submitted there."""

import re
import uuid
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

from filelock import FileLock

from core.jobs.errors import ClozelabError
from core.jobs.options import HasOptions, Option
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, write_json
from core.storage.paths import data_folder

FORMAT = 1
# ssh may hand the name to a shell, in a ProxyCommand, so it has nothing that a shell would act on.
_NAME = re.compile(r"\w[\w.@:/+-]*")
_COMMAND = "The path of clozelab there. By default, it is looked for."


@dataclass(frozen=True)
class Host(HasOptions):
    name: Annotated[
        str,
        Option(
            "As you give it to ssh: a name from your SSH configuration, or user@server.",
            caption="Computer",
            name="host",
            is_argument=True,
        ),
    ]
    command: Annotated[str, Option(_COMMAND, caption="Program", name="host_command", unset="look for it")] = (
        ""
    )
    gpus: Annotated[
        int | None, Option("On each node. With several, training uses torchrun.", 0, 64, "GPUs", unset="one")
    ] = None
    slurm: Annotated[
        bool, Option("Where there is Slurm, all work goes through its queue.", caption="Use Slurm")
    ] = True
    partition: Annotated[
        str, Option("Slurm's partition. By default, one that has GPUs.", unset="automatic")
    ] = ""
    nodes: Annotated[int, Option("For training under Slurm.", 1, 256)] = 1
    time_limit: Annotated[
        int,
        Option("Minutes in one Slurm job. A run that needs more is queued again.", 2, 10**6, "Minutes a job"),
    ] = 60
    idle_limit: Annotated[
        float,
        Option("Minutes after which an unused interactive allocation ends.", 0.01, 10**4, "Idle minutes"),
    ] = 5.0
    slurm_options: Annotated[
        str, Option("More options for sbatch and srun, such as --account=nlp --mem=32G.", unset="none")
    ] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _NAME.fullmatch(self.name):
            raise ClozelabError(
                f"“{self.name}” is no name of a computer. Give it as you do to ssh, such as ann@server."
            )


class Where:
    """The options that every command has."""

    host: Annotated[str | None, Option("Work on this computer, through ssh.")] = None
    host_command: Annotated[str | None, Option(_COMMAND)] = None


@dataclass(frozen=True)
class _Stored:
    client: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    hosts: tuple[Host, ...] = ()


def _path() -> Path:
    return data_folder() / "hosts.json"


def _read() -> _Stored:
    if not _path().is_file():
        return _Stored()
    return from_json(read_versioned_json(_path(), FORMAT), _Stored, f"{_path()} is damaged")


def _change(name: str = "", host: Host | None = None) -> _Stored:
    data_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(_path().with_suffix(".lock")):
        stored = _read()
        others = (each for each in stored.hosts if each.name != name)
        stored = replace(stored, hosts=(*others, *filter(None, [host])))
        write_json(_path(), {"format": FORMAT, **asdict(stored)})
    return stored


def client_id() -> str:
    """Names this computer's folder on a host. It is random, and says nothing of the computer."""
    return (_read() if _path().is_file() else _change()).client


def known_hosts() -> tuple[Host, ...]:
    return _read().hosts


def save_host(host: Host) -> None:
    _change(host.name, host)


def forget_host(name: str) -> None:
    _change(name)


def host_named(name: str, command: str | None = None) -> Host:
    """With its settings, if it has been set up."""
    host = next((each for each in known_hosts() if each.name == name), None) or Host(name)
    return replace(host, command=command) if command else host
