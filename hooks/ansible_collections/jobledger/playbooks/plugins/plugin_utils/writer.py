"""The process that tallies a play's events, one JSON object to a line of its input, and writes at a bounded rate."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable

from . import report, stores
from .tally import Tally

INTERVAL = 2.0
PATIENCE = 4.0
"""How long the last write may take."""

_RETRY = 0.5
# A large report is written less often, to leave the processor to the play.
_REST_PER_WORK = 100
_LONGEST_REST = 30.0


class Pacer:
    """Calls `write` on a thread of its own: soon after each `touch`, and again after a failure."""

    def __init__(self, write: Callable[[], None]) -> None:
        self._write = write
        self._is_stale = threading.Event()
        self._is_closing = threading.Event()
        self._problem = "no answer in time"
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def touch(self) -> None:
        self._is_stale.set()

    def close(self) -> str | None:
        """Write for the last time. Returns what kept that from happening."""
        self._is_closing.set()
        self._is_stale.set()
        self._thread.join(PATIENCE)
        return self._problem if self._thread.is_alive() else None

    def _run(self) -> None:
        while self._is_stale.wait():
            self._is_stale.clear()
            if self._is_closing.is_set():
                break
            began = time.thread_time()
            if not self._attempt():
                self._is_stale.set()
            self._is_closing.wait(max(INTERVAL, min(_LONGEST_REST, (time.thread_time() - began) * _REST_PER_WORK)))
        while not self._attempt():
            time.sleep(_RETRY)

    def _attempt(self) -> bool:
        try:
            self._write()
        except Exception as error:
            self._problem = str(error) or type(error).__name__
            return False
        return True


def main(file: str | None, record: str, credentials: str, job: str, pod: str, started: float) -> str | None:
    store: stores.Store = stores.File(file) if file else stores.Record(record, credentials)
    tally = Tally(started)
    pacer = Pacer(lambda: store.update(lambda stored: report.updated(stored, tally.as_run(), job=job, pod=pod)))
    pacer.touch()
    for line in sys.stdin.buffer:
        # A play that is killed may leave half a line.
        if not line.endswith(b"\n") or not (event := json.loads(line)):
            break
        if "recap" in event:
            tally.finish(event["recap"])
        else:
            tally.add(**event)
        pacer.touch()
    problem = pacer.close()
    return problem and f"{store}: {problem}"


if __name__ == "__main__":
    if problem := main(**json.loads(sys.argv[1])):
        print(problem, file=sys.stderr, flush=True)
    # The pacer's thread may still be waiting for an answer.
    os._exit(bool(problem))
