"""The HTTP port: `/healthz`, `/readyz` and `/metrics`."""

import logging
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest

log = logging.getLogger(__name__)


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET

    def server_bind(self) -> None:
        # The base class looks its own name up, which takes long where DNS is down.
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def handle_error(self, *_: object) -> None:
        """The base class prints plain text among our JSON, as whenever a probe hangs up before its answer."""
        log.log(logging.DEBUG if isinstance(sys.exception(), OSError) else logging.ERROR, "no answer", exc_info=True)


def serve(port: int, probes: Mapping[str, Callable[[], bool]]) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, _, query = self.path.partition("?")
            if path == "/metrics":
                wanted = parse_qs(query).get("name[]")
                self._answer(200, generate_latest(REGISTRY.restricted_registry(wanted) if wanted else REGISTRY))
            elif path in probes:
                self._answer(*((200, b"ok\n") if probes[path]() else (503, b"not yet\n")))
            else:
                self._answer(404, b"not found\n")

        def _answer(self, code: int, body: bytes) -> None:
            self.send_response(code)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    threading.Thread(target=Server(("", port), Handler).serve_forever, name="http", daemon=True).start()
