"""A local HTTP server that gives scripted answers."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, NamedTuple

SILENCE, HANG_UP = "silence", "hang up"


class Request(NamedTuple):
    line: str
    body: Any


def listing(*items: Any, more: str = "") -> tuple[int, Any]:
    return 200, {"kind": "List", "metadata": {"continue": more}, "items": items or None}


def refusal(code: int, message: str) -> tuple[int, Any]:
    return code, {"kind": "Status", "message": message}


class Server(HTTPServer):
    """A request takes the next of `answers`: a status with JSON or bytes and any headers, `SILENCE` or `HANG_UP`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers: list[Any] = []
        self.requests: list[Request] = []
        self.closing = threading.Event()
        self.kubeconfig = folder / "kubeconfig"
        config = {
            "current-context": "local",
            "contexts": [{"name": "local", "context": {"cluster": "local", "namespace": "shop"}}],
            "clusters": [{"name": "local", "cluster": {"server": self.url}}],
        }
        self.kubeconfig.write_text(json.dumps(config))


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def answer(self) -> None:
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        self.server.requests.append(Request(f"{self.command} {self.path}", sent))
        answer = self.server.answers.pop(0)
        if answer == SILENCE:
            self.server.closing.wait()
        elif answer != HANG_UP:
            self.send_response(answer[0])
            for name, value in answer[2:]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer[1] if isinstance(answer[1], bytes) else json.dumps(answer[1]).encode())

    do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = answer

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
