"""Writing off the play's thread, at a bounded rate. Nothing that goes wrong here reaches the play."""

import threading
import time
from collections.abc import Callable

INTERVAL = 2.0
PATIENCE = 5.0
"""How long the last write may hold up the process."""

_RETRY = 0.5
# A large report is written less often, to leave the interpreter to the play for all but a hundredth of the time.
_REST_PER_WORK = 100


class Writer:
    def __init__(self, write: Callable[[], None]) -> None:
        self._write = write
        self._is_stale = threading.Event()
        self._is_closing = threading.Event()
        self._deadline = 0.0
        self._problem = "no answer in time"
        self._thread = threading.Thread(target=self._run, name="jobledger", daemon=True)
        self._thread.start()

    def touch(self) -> None:
        """Ask for a write, when the next is due."""
        if not self._is_stale.is_set():
            self._is_stale.set()

    def close(self) -> str | None:
        """Write for the last time. Returns what kept that from happening."""
        self._deadline = time.monotonic() + PATIENCE
        self._is_closing.set()
        self._is_stale.set()
        self._thread.join(PATIENCE)
        return self._problem or None

    def _run(self) -> None:
        while self._is_stale.wait():
            self._is_stale.clear()
            if self._is_closing.is_set():
                break
            began = time.thread_time()
            if not self._attempt():
                self._is_stale.set()
            self._is_closing.wait(max(INTERVAL, (time.thread_time() - began) * _REST_PER_WORK))
        while not self._attempt():
            if time.monotonic() + _RETRY > self._deadline:
                return
            time.sleep(_RETRY)
        self._problem = ""

    def _attempt(self) -> bool:
        try:
            self._write()
        except Exception as error:
            self._problem = str(error) or type(error).__name__
            return False
        return True
