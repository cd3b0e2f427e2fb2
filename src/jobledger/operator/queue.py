"""A work queue: a key is in it once however often it is added, and never with two workers at a time."""

import heapq
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Key(NamedTuple):
    namespace: str
    ledger: str

    @property
    def stem(self) -> str:
        return self.ledger.partition(".")[2]

    @property
    def is_cron(self) -> bool:
        return not self.ledger.startswith("jobledger.")


class Queue:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._ready: OrderedDict[Key, None] = OrderedDict()
        self._backlog: OrderedDict[Key, None] = OrderedDict()
        self._is_backlogs_turn = False
        self._busy: dict[Key, bool] = {}
        """Whether each key that is being worked on was added again meanwhile."""
        self._due: dict[Key, float] = {}
        self._timers: list[tuple[float, Key]] = []

    def __len__(self) -> int:
        return len(self._ready) + len(self._backlog) + len(self._busy)

    def add(self, key: Key, *, urgent: bool = True) -> None:
        """Urgent keys overtake the others, such as all those of a start-up, but take turns so that neither starves."""
        with self._changed:
            if key in self._busy:
                self._busy[key] = True
            elif urgent or key not in self._ready:
                self._backlog.pop(key, None)
                (self._ready if urgent else self._backlog)[key] = None
                self._changed.notify()

    def add_after(self, key: Key, seconds: float) -> None:
        """Only a key's earliest timer is kept: the pass that it causes sets the next."""
        due = time.monotonic() + seconds
        with self._changed:
            if due < self._due.get(key, float("inf")):
                self._due[key] = due
                heapq.heappush(self._timers, (due, key))
                self._changed.notify()

    @contextmanager
    def take(self) -> Iterator[Key]:
        with self._changed:
            while not (self._fire_timers() or self._backlog):
                self._changed.wait(min(self._timers[0][0] - time.monotonic(), 3600) if self._timers else None)
            line = self._backlog if self._backlog and (self._is_backlogs_turn or not self._ready) else self._ready
            self._is_backlogs_turn = line is self._ready and bool(self._backlog)
            key, _ = line.popitem(last=False)
            self._busy[key] = False
            if self._timers:  # This worker may have been the one that was waiting for them.
                self._changed.notify()
        try:
            yield key
        finally:
            with self._changed:
                if self._busy.pop(key):
                    self.add(key)

    def _fire_timers(self) -> bool:
        while self._timers and self._timers[0][0] <= time.monotonic():
            due, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self.add(key)
        return bool(self._ready)
