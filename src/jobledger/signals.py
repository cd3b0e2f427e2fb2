"""Finishing a step that must not be cut short, though the process is told to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
