"""Debian's OpenSSH server on the loopback address, with a home folder of its own, and a line to it to cut."""

import getpass
import os
import queue
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
PROGRAM = Path(sys.executable).with_name("clozelab")
# The host sees only these programs, so it is no cluster even on a computer that has Slurm.
_TOOLS = ["sh", "mkdir", "tar", "uname", "awk", "dirname", "env", "realpath"]
_SHARED = ("OMP_NUM", "OPENBLAS_", "MKL_", "PYTHONPATH")  # or the two sides might round differently


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def new_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Line:
    """Passes connections on. It can delay them, cut them, or cut one after so many bytes in a direction."""

    def __init__(self, port):
        self._port, self._listener, self._sockets = port, socket.create_server(("127.0.0.1", 0)), []
        self.port = self._listener.getsockname()[1]
        self.delay, self.is_down, self.connections = 0.0, False, 0
        self.passed, self.cut_at = {"up": 0, "down": 0}, {}
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with suppress(OSError, IndexError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if self.is_down:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self.connections += 1
                self._sockets += [near, far]
                for source, target, way in ((near, far, "up"), (far, near, "down")):
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    pieces = queue.Queue(256)
                    threading.Thread(target=self._take, args=[source, pieces], daemon=True).start()
                    threading.Thread(target=self._give, args=[pieces, target, way], daemon=True).start()

    def _take(self, source, pieces):
        with suppress(OSError):
            while piece := source.recv(65_536):
                pieces.put((time.monotonic() + self.delay, piece))
        pieces.put((0, b""))

    def _give(self, pieces, target, way):
        while (piece := pieces.get())[1]:
            time.sleep(max(0, piece[0] - time.monotonic()))
            self.passed[way] += len(piece[1])
            if self.passed[way] > self.cut_at.get(way, float("inf")):
                del self.cut_at[way]
                self.cut()
            with suppress(OSError):
                target.sendall(piece[1])
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        target.close()


class SshServer:
    """Its name is `gpu`, for the ssh in `command`. `environment` is added to that of its sessions."""

    def __init__(self, environment, programs=(), settings=""):
        self.folder = folder = Path(tempfile.mkdtemp(prefix="sshd-"))
        self.home, tools, port = folder / "home", folder / "bin", free_port()
        self.home.mkdir(), tools.mkdir()
        for each in (*_TOOLS, *programs):
            (tools / Path(each).name).symlink_to(shutil.which(each))
        (tools / "clozelab").symlink_to(PROGRAM)
        (self.home / ".profile").write_text(f"PATH={tools}\n")
        self.key, self.tools = new_key(folder / "host_key"), tools
        (folder / "authorized_keys").write_text(new_key(folder / "key"))
        # It takes the place of a login: the session's variables are these, whatever the account's own are.
        own = {"HOME": self.home, "PATH": tools, "SHELL": "/bin/sh", "CLOZELAB_DEVICE": "cpu"}
        own |= {name: value for name, value in os.environ.items() if name.startswith(_SHARED)}
        variables = shlex.join(f"{name}={value}" for name, value in (own | environment).items())
        (folder / "login").write_text(
            f"cd {self.home} && echo Welcome\n"
            f'exec /usr/bin/env -i {variables} /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        (folder / "sshd_config").write_text(
            f"{settings}\nListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/authorized_keys\nStrictModes no\nPasswordAuthentication no\n"
            f"KbdInteractiveAuthentication no\nPermitUserRC no\nForceCommand /bin/sh {folder}/login\n"
            f"UsePAM no\nSetEnv HOME={self.home}\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        words = [SSHD, "-D", "-e", "-f", folder / "sshd_config"]
        self._process = subprocess.Popen(words, stderr=subprocess.PIPE)
        assert b"listening" in (said := self._process.stderr.readline()), said
        self.log = []
        threading.Thread(target=self.log.extend, args=[self._process.stderr], daemon=True).start()
        self.line = Line(port)
        self.known_hosts, self.command = folder / "known_hosts", f"ssh -F {folder}/ssh_config"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.line.port} {self.key}")
        self.configure()

    def configure(self, settings=""):
        """ssh keeps the first value that it reads, so these come before the usual ones."""
        (self.folder / "ssh_config").write_text(
            f"{settings}\nHostName 127.0.0.1\nPort {self.line.port}\nUser {getpass.getuser()}\n"
            f"IdentityFile {self.folder}/key\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
        )

    def script(self, name, text):
        """A program in the home folder."""
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o700)
        return name

    def copy_of(self, path):
        (root,) = self.home.glob(".local/share/clozelab/clients/*/files")
        return root / path.relative_to(path.anchor)

    def processes(self):
        """Those of its sessions, and whatever they have started."""
        found = []
        for each in psutil.process_iter():
            with suppress(psutil.Error):
                found += [each] if each.environ().get("HOME") == str(self.home) else []
        return found

    def stop(self):
        self.line.close()
        self._process.terminate()
        self._process.wait()
        for each in self.processes():
            with suppress(psutil.Error):
                each.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
