"""Runs the commands of a JSON file, and prints their connections and the paths that they change."""

import io
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

_NETWORK = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname")
_CHANGES = {"os.mkdir": 0, "os.rename": 1, "os.symlink": 1, "os.link": 1, "sqlite3.connect": 0}
connections, changed = [], set()


def watch(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if event in _NETWORK:
        connections.append(f"{event} {arguments}")
    elif (writes or event in _CHANGES) and not isinstance(path := arguments[_CHANGES.get(event, 0)], int):
        name = os.fsdecode(path)
        if name not in (os.devnull, ":memory:") and not (event == "os.mkdir" and Path(name).is_dir()):
            changed.add(str(Path(name).absolute()))


commands = json.loads(Path(sys.argv[1]).read_bytes())
sys.dont_write_bytecode = True
sys.addaudithook(watch)

from app.launch import main  # noqa: E402 - importing is watched too

for words in commands:
    with redirect_stdout(io.StringIO()):
        assert main(words) == 0, words
print(json.dumps([connections, sorted(changed)]))
