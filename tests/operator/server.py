"""A local HTTP server for code that runs on threads of its own."""

import json
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import urllib3

from jobledger.core.manifest.tree import Tree
from jobledger.kube.client import Client
from jobledger.kube.connection import Connection

SILENCE, HANG_UP = "silence", "hang up"


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    body: Any
    at: float
    port: int
    """The caller's, which tells its connections apart."""
    media: str


class Server(ThreadingHTTPServer):
    """`respond` gives a status with an object, a list of events or a text, `SILENCE` or `HANG_UP`.

    It is never closed: watches have no end, and one must not find another test's server on its port.
    """

    request_queue_size = 64

    def __init__(self, respond: Callable[[Request], Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.requests = respond, list[Request]()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def client(self, timeout: float = 60) -> Client:
        url = f"http://127.0.0.1:{self.server_port}"
        return Client(Connection(url, "shop", urllib3.PoolManager(maxsize=8), lambda: ""), timeout)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        path, _, query = self.path.partition("?")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        port, media = self.client_address[1], self.headers.get("Content-Type", "")
        request = Request(self.command, path, dict(parse_qsl(query)), body, time.monotonic(), port, media)
        self.server.requests.append(request)
        if (answer := self.server.respond(request)) in (SILENCE, HANG_UP):
            self.close_connection = True
            self.rfile.read(answer == SILENCE)  # Returns when the caller gives up.
            return
        code, content = answer
        objects = content if isinstance(content, list) else [content]
        data = content if isinstance(content, str) else "".join(json.dumps(each) + "\n" for each in objects)
        self.wfile.write(f"HTTP/1.1 {code} -\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode())

    do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = answer

    def log_message(self, *_: Any) -> None:
        pass


def listing(*items: Tree, version: str = "10", more: str = "") -> tuple[int, Tree]:
    return 200, {"kind": "List", "metadata": {"resourceVersion": version, "continue": more}, "items": items}


def refusal(code: int) -> tuple[int, Tree]:
    return code, {"kind": "Status", "code": code}


def eventually(condition: Callable[[], object]) -> None:
    __tracebackhide__ = True
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
