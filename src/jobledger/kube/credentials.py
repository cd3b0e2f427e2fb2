"""Who we are to the API server, and how long that holds."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jobledger.kube.errors import ClusterError


@dataclass(frozen=True)
class Credential:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    """The chain and its key, in PEM."""
    expires: float = field(default=math.inf, compare=False)
    """In seconds since the epoch. What comes from a file has 0, since files are rotated without notice."""


Source = Callable[[], Credential]


class CredentialCache:
    """Asks its source again only when the credential has expired or was turned down, and from one thread at a time."""

    def __init__(self, source: Source) -> None:
        self._source, self._lock = source, threading.Lock()
        self._credential = Credential(expires=0)
        self._thread = threading.local()

    def current(self) -> Credential:
        with self._lock:
            if time.time() >= self._credential.expires:
                self._credential = self._source()
            self._thread.given = self._credential
            return self._credential

    def renew(self) -> bool:
        """Whether another credential is to be had than the one that this thread was last given."""
        refused: Credential = self._thread.given
        with self._lock:
            if self._credential is refused:  # Or else another thread has asked since.
                self._credential = self._source()
            return self._credential != refused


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
        return Credential(bearer(self._token, f"the token in {self._file}"), expires=0)


def bearer(token: str, origin: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise ClusterError(f"{origin} holds a line break, or another character that no token has; correct it")
    return token and f"Bearer {token}"


def read(file: str, what: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise ClusterError(f"cannot read the {what} {file}: {error.strerror}; check that path") from None
