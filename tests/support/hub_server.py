"""A stand-in for the Hub, on the loopback address."""

import hashlib
import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40
_ADDRESS = re.compile(r"(?:/api/models|/api)?/(.*?)(?:/(?:resolve|revision)/([^/]+)(?:/(.*))?)?")


class HubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reset()
        self.flowing = threading.Event()  # cleared: weights stall half-way
        self.flowing.set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()

    def reset(self):
        self.repos = {}  # name -> {file name: bytes}
        self.requests = []
        self.user_agents = set()
        self.status = None  # answer everything with this
        self.limits = {}  # (method, the end of a path) -> the headers of each 429 that it gets first
        self.token = None  # if set, every repository is gated, and this opens it

    def offer(self, repo, folder):
        """`repo` may be name@revision."""
        paths = (path for path in folder.rglob("*") if path.is_file())
        self.repos[repo] = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def stop(self):
        self.flowing.set()
        self.shutdown()
        self.server_close()
        self._thread.join()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        self.server.user_agents.add(self.headers["User-Agent"])
        repo, revision, name = _ADDRESS.fullmatch(self.path.partition("?")[0]).groups()
        self.commit, self.lacks_revision = COMMIT, False
        if revision not in (None, "main"):
            self.commit = hashlib.sha256(revision.encode()).hexdigest()[:40]
            self.lacks_revision = repo in self.server.repos and f"{repo}@{revision}" not in self.server.repos
            repo += f"@{revision}"
        files = self.server.repos.get(repo)
        signed_in = self.headers["Authorization"] == f"Bearer {self.server.token}"
        limits = (each for (verb, end), each in self.server.limits.items() if self._is(verb, end) and each)
        if limit := next(limits, None):
            self._reply(429, b"{}", limit.pop(0))
        elif self._is("GET", "/whoami-v2"):
            self._reply(200 if signed_in else 401, b'{"name": "ada"}')
        elif self.server.token and name and not signed_in:
            self._reply(401, b"{}", {"X-Error-Code": "GatedRepo"})
        elif self.server.status or files is None or (name and name not in files):
            self._reply(self.server.status or 404, b"{}")
        elif name:
            self._reply(200, files[name], stalls=name.endswith(".safetensors"))
        else:
            listing = {"id": repo, "sha": self.commit, "siblings": [{"rfilename": each} for each in files]}
            self._reply(200, json.dumps(listing).encode())

    do_HEAD = do_GET

    def _is(self, verb, end):
        return self.command == verb and self.path.endswith(end)

    def _reply(self, status, body, headers=None, stalls=False):
        self.send_response(status)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", self.commit)
        if self.lacks_revision:
            self.send_header("X-Error-Code", "RevisionNotFound")
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2])
                if stalls:
                    self.server.flowing.wait(30)
                self.wfile.write(body[len(body) // 2 :])
