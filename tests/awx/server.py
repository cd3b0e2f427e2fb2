"""A stand-in for AWX, over HTTP or TLS, that records every request and fails on cue."""

import json
import re
import shutil
import socketserver
import ssl
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, TypeVar

import pytest

from tests.awx.api import Api
from tests.awx.faults import Fault
from tests.awx.wire import Request, Response


@dataclass(frozen=True)
class Certificate:
    """Signed by itself, so `path` is also the CA bundle that trusts it."""

    path: Path
    key: Path

    @classmethod
    def issue(cls, folder: Path, address: str) -> "Certificate":
        if not shutil.which("openssl"):
            pytest.skip("needs openssl, to make a certificate")
        made = cls(folder / f"{address}.crt", folder / f"{address}.key")
        extensions = [
            "basicConstraints=critical,CA:true",
            "keyUsage=critical,digitalSignature,keyCertSign",
            "subjectKeyIdentifier=hash",
            f"subjectAltName=IP:{address}",
        ]
        request = "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=awx"
        files = ["-keyout", made.key, "-out", made.path]
        added = [word for each in extensions for word in ("-addext", each)]
        subprocess.run(["openssl", *request.split(), *files, *added], check=True, capture_output=True)
        return made


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, *arguments: Any) -> None:
        """Clients are killed, and refuse certificates, on purpose."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*arguments)


class Server(Listener):
    def __init__(self, address: str = "127.0.0.1", *, tls: Certificate | None = None, gateway: bool = False) -> None:
        super().__init__((address, 0), _Handler)
        self.url = f"{'https' if tls else 'http'}://{address}:{self.server_address[1]}"
        self.api = Api(gateway=gateway)
        self.requests: list[Request] = []
        self._faults: list[tuple[str, Fault]] = []
        self._lock = threading.Lock()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.path, tls.key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def on(self, pattern: str, *faults: Fault) -> None:
        """Give each fault, in turn, one of the next requests whose `METHOD /path?query` starts as `pattern` says."""
        self._faults += [(pattern, fault) for fault in faults]

    def received(self, pattern: str) -> list[Request]:
        return [request for request in self.requests if _matches(pattern, request)]

    def respond(self, request: Request) -> Response | None:
        def serve() -> Response:
            with self._lock:
                return self.api.answer(request)

        with self._lock:
            self.requests.append(request)
            due = next((index for index, each in enumerate(self._faults) if _matches(each[0], request)), None)
            fault = None if due is None else self._faults.pop(due)[1]
        return fault(request, serve) if fault else serve()


def _matches(pattern: str, request: Request) -> bool:
    return bool(re.match(pattern, f"{request.method} {request.target}"))


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        response = self.server.respond(Request(self.command, self.path, headers, sent))
        if not response:
            self.close_connection = True
            return
        raw = isinstance(response.body, bytes)
        body = response.body if raw else json.dumps(response.body).encode()
        self.send_response(response.status)
        usual = {"Content-Type": "text/html" if raw else "application/json", "Content-Length": str(len(body))}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_: Any) -> None:
        pass


L = TypeVar("L", bound=Listener)


@contextmanager
def serving(listener: L) -> Iterator[L]:
    with listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()
