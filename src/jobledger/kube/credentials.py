"""Who we are to the API server, and how long that holds."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jobledger.kube.errors import ClusterError

_FILE_SECONDS = 1


@dataclass(frozen=True)
class Credential:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    """The chain and its key, in PEM."""
    expires: float = field(default=math.inf, compare=False)
    """In seconds since the epoch."""


Source = Callable[[], Credential]


def next_reading() -> float:
    """When what has just come from a file expires, since files are rotated without notice.

    Reading them for every request would more than double how often a thread must wait for the interpreter.
    """
    return time.time() + _FILE_SECONDS


class Token:
    """A bearer token. Its file comes first, and while that is missing or empty the last token holds."""

    def __init__(self, token: str = "", file: str = "") -> None:
        self._token, self._file = token, file

    def __call__(self) -> Credential:
        if not self._file:
            return Credential(bearer(self._token, "the token"))
        try:
            self._token = read(self._file, "token file").decode(errors="replace").strip() or self._token
        except ClusterError:
            if not self._token:
                raise
        if not self._token:
            raise ClusterError(f"the token file {self._file} is empty; log in again")
        return Credential(bearer(self._token, f"the token in {self._file}"), expires=next_reading())


def bearer(token: str, origin: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise ClusterError(f"{origin} holds a line break, or another character that no token has; correct it")
    return token and f"Bearer {token}"


def read(file: str, what: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise ClusterError(f"cannot read the {what} {file}: {error.strerror}; check that path") from None
