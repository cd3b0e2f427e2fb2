"""The HTTPS port, which takes a JSON object and answers with one."""

import json
import socket
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from jobledger.core.manifest.tree import Tree
from jobledger.kube.client import json_object
from jobledger.operator.endpoints import Server

# The API server takes objects of up to 3 MiB, and an update's review holds two.
MOST_BYTES = 7 << 20
_HANDSHAKE_SECONDS = 10
# Longer than the API server's 90 s, so that we never close a connection just as it is used.
_IDLE_SECONDS = 120


class Unanswerable(Exception):
    """The caller gets an HTTP error, after which the API server may try another replica."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class HttpsServer(Server):
    request_queue_size = 128

    def __init__(self, port: int, context: ssl.SSLContext, answer: Callable[[Tree], Tree]) -> None:
        super().__init__(("", port), _Handler)
        self._context, self.answer, self.keeps_alive = context, answer, True

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="https", daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """This runs on the connection's own thread, so a handshake that stalls holds up no other."""
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request.settimeout(_HANDSHAKE_SECONDS)
        with self._context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: HttpsServer
    protocol_version = "HTTP/1.1"
    timeout = _IDLE_SECONDS
    wbufsize = -1  # Head and body leave together.

    def do_POST(self) -> None:
        try:
            code, media, body = 200, "application/json", json.dumps(self.server.answer(self._read()))
        except Unanswerable as error:
            code, media, body = error.code, "text/plain", str(error)
        self.send_response(code)
        self.send_header("Content-Type", media)
        self.send_header("Content-Length", str(len(data := body.encode())))
        if code != 200 or not self.server.keeps_alive:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)

    def _read(self) -> Tree:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise Unanswerable(411, "the request has no Content-Length")
        if len(length) > len(str(MOST_BYTES)) or int(length) > MOST_BYTES:
            raise Unanswerable(413, f"the request is larger than {MOST_BYTES >> 20} MiB")
        return json_object(self.rfile.read(int(length)))

    def log_message(self, *_: object) -> None:
        pass
