"""Giving a secret to what reads only from a path, without writing it to a disk."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def piped(content: bytes, *, inheritable: bool = False) -> Iterator[str]:
    """A path that can be read once, by this process or, if `inheritable`, by a child."""
    reading, writing = os.pipe()
    os.set_inheritable(reading, inheritable)

    def feed() -> None:
        with open(writing, "wb") as pipe:
            pipe.write(content)

    threading.Thread(target=feed, daemon=True).start()
    with open(reading, "rb") as rest:
        try:
            yield f"/dev/fd/{reading}"
        finally:
            rest.read()
