"""Starts a program on a host with the system's ssh, and says in plain words why that failed."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from core.jobs.errors import ClozelabError
from core.jobs.mentions import hint
from core.remote.asking import askpass
from core.remote.connection import Connection, ConnectionLost
from core.remote.frames import GREETING, build
from core.storage.hosts import Host

INSTALLS = ".local/share/clozelab-server"  # in the home folder there, with a folder for each build
# None of these bears on who the host is, or on who we are. That is left to the user's own configuration.
_OPTIONS = (
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
    "ConnectTimeout=20",
)
_FIND = 'for each in "$@" {}; do command -v "$each" >/dev/null && exec "$each" --serve; done; echo {}none'
_SSH_FAILED, _NOT_FOUND = 255, 127
_NO_SSH = "The program ssh was not found on this computer. Install the OpenSSH client."


class NotInstalled(ClozelabError):
    """The host has no Clozelab."""


class OtherVersion(ClozelabError):
    """Its Clozelab is not the same as ours."""


def command_line(host: str, words: Sequence[str]) -> list[str]:
    """`words` reach the program there as they are, whatever they hold."""
    arguments = [*(f"-o{each}" for each in _OPTIONS), "--", host, shlex.join(words)]
    own = os.environ.get("CLOZELAB_SSH", "").strip()
    if sys.platform == "win32":
        return [*(word.strip('"') for word in shlex.split(own or "ssh", posix=False)), *arguments]
    # Ctrl+C must not end ssh, which is still needed to stop the run.
    return ["/bin/sh", "-c", f'trap "" INT; {own or "exec ssh"} "$@"', "ssh", *arguments]


def _start(command: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    flags, pipe = 0, subprocess.PIPE
    if sys.platform == "win32":  # out of the reach of Ctrl+C; and if the window asks, with no console
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW * bool(environment)
    try:
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | environment, creationflags=flags
        )
    except FileNotFoundError:
        raise ClozelabError(_NO_SSH) from None


@contextmanager
def signing_in(host: str, words: Sequence[str], begun: list[Connection]) -> Iterator[Connection]:
    """ssh may ask its questions while the block lasts. It is added to `begun`, for whoever must end it."""
    refusals = list[bool]()

    def refuse() -> None:
        refusals.append(True)
        connection.terminate()

    with askpass(host, refuse) as environment:
        connection = Connection(host, _start(command_line(host, words), environment))
        begun.append(connection)
        try:
            yield connection
        except BaseException as error:
            connection.close()
            if refusals and isinstance(error, ClozelabError):
                raise ClozelabError(f"Signing in to {host} was cancelled.") from None
            raise


def why_it_failed(connection: Connection) -> ClozelabError | None:
    """None if ssh did its part, and the fault is with the program there."""
    connection.close()
    host, said, status = connection.name, connection.complaint(), connection.process.returncode
    last = said.rpartition("\n")[2].strip()
    if "IDENTIFICATION HAS CHANGED" in said and "verification failed" in said:
        return ClozelabError(
            f"The host key of {host} has changed, so Clozelab did not connect: someone may be posing as it. "
            "Ask its administrator. If the new key is right, remove the old one with ssh-keygen -R."
        )
    if "Host key verification failed" in said:
        return ClozelabError(
            f"The host key of {host} is unknown, so Clozelab did not connect. Run “ssh {host}” once in a "
            "terminal, and accept the key if its fingerprint is the right one."
        )
    if status == _SSH_FAILED and ("Permission denied" in said or "authentication failures" in said):
        return ClozelabError(f"{host} refused the user name, the password or the key ({last.rstrip('.')}).")
    if status == _NOT_FOUND and last.startswith("ssh:"):
        own = f"The command in CLOZELAB_SSH was not found ({last})."
        return ClozelabError(own if os.environ.get("CLOZELAB_SSH") else _NO_SSH)
    if status == _SSH_FAILED or (status or 0) < 0:
        return ConnectionLost(f"{host} cannot be reached{f' ({last})' * bool(last)}.")
    return None


def connect(host: Host, begun: list[Connection]) -> Connection:
    """Starts Clozelab's server there. ssh begins in the home folder."""
    usual = [f"{INSTALLS}/{build()}/bin/clozelab", "clozelab", ".local/bin/clozelab"]
    own = host.command.replace("~/", "./", 1) if host.command.startswith("~/") else host.command
    script = _FIND.format("" if own else f"{INSTALLS}/*/bin/clozelab", GREETING.decode())
    programs = ["./" * own.startswith("-") + own] if own else usual
    with signing_in(host.name, ["sh", "-c", script, "sh", *programs], begun) as connection:
        if (version := connection.greeting()) == build():
            return connection
        mend = f"Set it up under Device in Settings, or with “clozelab set-up-host {host.name}”"
        if version == "none" and own:
            raise ClozelabError(
                f"{host.name} has no program {host.command}. Correct it{hint('host_command')}."
            )
        if version == "none":
            raise NotInstalled(f"Clozelab is not installed on {host.name}. {mend}.")
        if version is None and (error := why_it_failed(connection)):
            raise error
        if version is None and "clozelab --help" not in (said := connection.complaint()):
            cause = said.rpartition("\n")[2][:400] or "it gave no reason"
            raise ClozelabError(f"Clozelab did not start on {host.name}: {cause}")
        theirs = f"Clozelab {version[:40]}" if version else "an older Clozelab"
        raise OtherVersion(
            f"{host.name} has {theirs}, and this computer has {build()}. They must be the same. "
            f"{mend}{hint('update')}."
        )
