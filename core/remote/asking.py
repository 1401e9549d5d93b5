"""Questions for the user: whether files may be sent, and whatever ssh asks. No answer is stored.

With no terminal, ssh starts the program in SSH_ASKPASS. That is Clozelab again, which passes the question to
the window through a private pipe.
"""

import os
import secrets
import shutil
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from typing import Literal

ASKPASS_VARIABLE = "CLOZELAB_ASKPASS"


@dataclass(frozen=True)
class Question:
    host: str
    text: str
    kind: Literal["secret", "yes or no", "files"]


class Asking:
    """The window sets `ask`, which waits for the answer, and gives None for a refusal."""

    ask: Callable[[Question], str | None] | None = None


@contextmanager
def askpass(host: str, on_refusal: Callable[[], None]) -> Iterator[dict[str, str]]:
    """The variables that make ssh ask the window. Without one, ssh asks in the terminal as it always does."""
    ask, program = Asking.ask, shutil.which("clozelab", path=sysconfig.get_path("scripts"))
    if not (ask and (program := program or shutil.which("clozelab"))):
        yield {}
        return
    key, is_over = secrets.token_hex(16), threading.Event()

    def answer(listener: Listener) -> None:
        with listener:
            while not is_over.is_set():
                with suppress(OSError, EOFError, AuthenticationError), listener.accept() as pipe:
                    kind, _, text = pipe.recv_bytes().decode(errors="replace").partition("\n")
                    is_secret = kind != "confirm" and "(yes/no" not in text
                    if (given := ask(Question(host, text, "secret" if is_secret else "yes or no"))) is None:
                        on_refusal()  # or ssh would try an empty password, which the server counts
                    else:
                        pipe.send_bytes(given.encode())

    listener = Listener(authkey=key.encode())
    address = str(listener.address)
    threading.Thread(target=answer, args=[listener], name="askpass", daemon=True).start()
    try:
        yield {"SSH_ASKPASS": program, "SSH_ASKPASS_REQUIRE": "force", ASKPASS_VARIABLE: f"{key} {address}"}
    finally:
        is_over.set()
        with suppress(OSError):
            Client(address).close()  # wakes the listener


def pass_question_on(text: str) -> int:
    """What Clozelab does when ssh starts it."""
    key, _, address = os.environ[ASKPASS_VARIABLE].partition(" ")
    if (kind := os.environ.get("SSH_ASKPASS_PROMPT", "")) == "none":  # a reminder to touch a security key
        return 0
    try:
        with Client(address, authkey=key.encode()) as pipe:
            pipe.send_bytes(f"{kind}\n{text}".encode(errors="replace"))
            sys.stdout.buffer.write(pipe.recv_bytes() + b"\n")
    except (OSError, EOFError):
        return 1
    return 0
