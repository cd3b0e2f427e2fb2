"""Ways for a request to go wrong. Each gets the request and `serve`, which does what AWX would have done."""

import threading
from collections.abc import Callable

from tests.awx.wire import Request, Response

Serve = Callable[[], Response]
Fault = Callable[[Request, Serve], Response | None]
"""None closes the connection without an answer."""

LAUNCH = r"POST .*/launch/"


def answer(status: int, body: object = b"<h1>Something went wrong</h1>", *, served: bool = False) -> Fault:
    """With `served`, AWX has done its part, and something in front of it has failed."""

    def fault(_: Request, serve: Serve) -> Response:
        if served:
            serve()
        return Response(status, body)

    return fault


def drop(*, served: bool) -> Fault:
    def fault(_: Request, serve: Serve) -> None:
        if served:
            serve()

    return fault


def redirect(origin: str, status: int = 307) -> Fault:
    return lambda request, _: Response(status, headers={"Location": origin + request.target})


def amend(**fields: object) -> Fault:
    """Overwrite fields of the answer, such as `next` or `url`."""

    def fault(_: Request, serve: Serve) -> Response:
        response = serve()
        response.body |= fields
        return response

    return fault


def echo(status: int, *, key: str | None = None) -> Fault:
    """A debugging page that repeats the request, token and all: as HTML, or as JSON under `key`."""

    def fault(request: Request, _: Serve) -> Response:
        text = f"{request.headers.get('authorization')} {request.body.decode()}"
        return Response(status, {key: text} if key else f"<pre>{text}</pre>".encode())

    return fault


class Hold:
    """Keeps the client waiting until `release`: after AWX has done its part if `served`, or else before."""

    def __init__(self, *, served: bool) -> None:
        self.served = served
        self.reached, self._released = threading.Event(), threading.Event()

    def __call__(self, _: Request, serve: Serve) -> Response:
        response = serve() if self.served else None
        self.reached.set()
        self._released.wait(300)
        return response or serve()

    def release(self) -> None:
        self._released.set()


class Late:
    """A gateway's timeout, for a request that AWX is still working on. It takes effect at `commit`."""

    def __init__(self) -> None:
        self._pending: list[Serve] = []

    def __call__(self, _: Request, serve: Serve) -> Response:
        self._pending.append(serve)
        return Response(504, b"<h1>Gateway Time-out</h1>")

    def commit(self) -> None:
        while self._pending:
            self._pending.pop()()
