"""How a program ends: the one path from an error to its words and exit code, and holding back a signal to end."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from jobledger.core.errors import JobledgerError


def readable(error: Exception) -> JobledgerError:
    """The text of an error that was not foreseen could quote a Secret, so it is shown only on request."""
    if isinstance(error, JobledgerError):
        return error
    if os.environ.get("JOBLEDGER_DEBUG"):
        raise error
    return JobledgerError(f"internal error ({type(error).__name__}); report it, with JOBLEDGER_DEBUG=1 set")


def fail(error: Exception) -> int:
    print(f"jobledger: {(found := readable(error))}", file=sys.stderr, flush=True)
    return found.exit_status


@contextmanager
def undisturbed(*signals: signal.Signals) -> Iterator[None]:
    """These signals wait until the block has ended."""
    heard: list[int] = []
    numbers = signals if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: heard.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in heard:
            signal.raise_signal(each)
