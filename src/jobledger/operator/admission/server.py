"""The HTTPS port, which takes an AdmissionReview and answers with one.

Parsed, JSON takes up to sixty times its size. So large requests take turns, and ordinary ones never wait for them.
Threads share one processor, so a namespace's requests take turns too, or its burst would slow down all the others.
"""

import json
import re
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from jobledger.core.manifest.tree import Tree
from jobledger.kube.client import json_object
from jobledger.operator import listening
from jobledger.operator.admission.pace import Pace
from jobledger.operator.turnstile import Busy, Turnstile

# The API server takes objects of up to 3 MiB, and an update's review holds two.
MOST_BYTES = 7 << 20
MOST_VALUES = 250_000
LARGE_BYTES, LARGE_VALUES = 128 << 10, 2000
# The API server writes the request's before any that an object holds.
_NAMESPACE = re.compile(rb'"namespace": ?"([^"]{0,63})')
_SILENCE_SECONDS = 1.5
# As long as the API server waits for its last try.
_HANDSHAKE_SECONDS = _BODY_SECONDS = 10
# Longer than the API server's 90 s, so that we never close a connection just as it is used.
_IDLE_SECONDS = 120


class Unanswerable(Exception):
    """The caller gets an HTTP error, after which the API server may try another replica."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class HttpsServer(listening.Server):
    def __init__(self, port: int, context: ssl.SSLContext, answer: Callable[[Tree], Tree]) -> None:
        super().__init__(port, _Handler)
        self._context, self.answer, self.keeps_alive = context, answer, True
        self.large, self.namespaces = Turnstile(1, "large Jobs"), Turnstile(2, "Jobs of this namespace")
        self.pace = Pace()

    def get_request(self) -> tuple[socket.socket, Any]:
        plain, address = super().get_request()
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.settimeout(_HANDSHAKE_SECONDS)
        return self._context.wrap_socket(plain, server_side=True, do_handshake_on_connect=False), address

    def finish_request(self, request: Any, client_address: Any) -> None:
        """This runs on the connection's own thread, so a handshake that stalls holds up no other."""
        request.do_handshake()
        super().finish_request(request, client_address)


class _Handler(listening.Handler):
    server: HttpsServer
    protocol_version = "HTTP/1.1"
    timeout = _IDLE_SECONDS
    wbufsize = -1  # Head and body leave together.

    def do_POST(self) -> None:
        try:
            code, media, body = 200, "application/json", self._paced_answer()
        except (Unanswerable, Busy) as error:
            code, media, body = error.code if isinstance(error, Unanswerable) else 503, "text/plain", str(error)
        self.close_connection |= code != 200 or not self.server.keeps_alive
        self.reply(code, media, body.encode())

    def _paced_answer(self) -> str:
        answer, due = self._answer(time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))  # By now it holds no place, and the request's memory is free.
        return json.dumps(answer)

    def _answer(self, arrived: float) -> tuple[Tree, float]:
        length = self._length()
        with ExitStack() as turn:
            if length > LARGE_BYTES:
                turn.enter_context(self.server.large.passing())
            named = _NAMESPACE.search(body := self._read(length))
            turn.enter_context(self.server.namespaces.passing(named[1] if named else b""))
            if (values := count_values(body)) > MOST_VALUES:
                raise Unanswerable(413, f"the request has more than {MOST_VALUES:,} values")
            if values > LARGE_VALUES and length <= LARGE_BYTES:
                turn.enter_context(self.server.large.passing())
            # `json` would take UTF-16 too, in which the count means nothing.
            answer = self.server.answer(review := {} if b"\0" in body[:4] else json_object(body))
            return answer, self.server.pace.due(review, answer, arrived)

    def _length(self) -> int:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise Unanswerable(411, "the request has no Content-Length")
        if len(length) > len(str(MOST_BYTES)) or int(length) > MOST_BYTES:
            raise Unanswerable(413, f"the request is larger than {MOST_BYTES >> 20} MiB")
        return int(length)

    def _read(self, length: int) -> bytes:
        body, deadline = bytearray(), time.monotonic() + _BODY_SECONDS
        self.connection.settimeout(_SILENCE_SECONDS)
        with suppress(TimeoutError):
            while len(body) < length and time.monotonic() < deadline and (part := self.rfile.read1(length - len(body))):
                body += part
        self.connection.settimeout(_IDLE_SECONDS)
        if len(body) < length:
            raise Unanswerable(408, "the rest of the request did not come")
        return bytes(body)


def count_values(body: bytes) -> int:
    """About how many list items and mapping entries it has, without making them."""
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if (least := plain.count(b'"') // 4) > MOST_VALUES:  # An entry has at most four quotes.
        return least
    return sum(map(b"".join(plain.split(b'"')[::2]).count, b",[{"))
