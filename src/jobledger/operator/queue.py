"""A work queue: a key is in it once however often it is added, and never with two workers at a time.

Each namespace has a line of its own, and the lines take turns. One that has no worker gets one even past the limit,
so neither a burst nor requests that hang in one namespace hold up another. The backlog is one more line, for keys
that probably need no work. Looking at those takes only the interpreter, so it never has a second worker.
"""

import heapq
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

SPARE_WORKERS = 16
"""How many threads to start beyond the limit."""
BURST = 20
"""With so many keys waiting, no one of them is much the later for giving way."""
_BACKLOG = "(backlog)"
_RIGHT_OF_WAY_SECONDS, _SLOW_SECONDS = 1.0, 0.15


class Key(NamedTuple):
    namespace: str
    ledger: str

    @property
    def stem(self) -> str:
        return self.ledger.partition(".")[2]

    @property
    def is_cron(self) -> bool:
        return not self.ledger.startswith("jobledger.")


class _Taken(NamedTuple):
    line: str
    at: float


class Queue:
    def __init__(self, limit: int = 8) -> None:
        """With `limit` keys being worked on, only a line that has no worker gets one."""
        self._limit, lock = limit, threading.RLock()
        self._changed, self._released = threading.Condition(lock), threading.Condition(lock)
        self._lines: OrderedDict[str, OrderedDict[Key, None]] = OrderedDict()
        """None is empty, and the one whose turn it is comes first."""
        self._busy: dict[Key, _Taken] = {}
        """Oldest first."""
        self._again: set[Key] = set()
        self._due: dict[Key, float] = {}
        self._timers: list[tuple[float, Key]] = []

    def __len__(self) -> int:
        with self._changed:
            return sum(map(len, self._lines.values())) + len(self._busy)

    def add(self, key: Key, *, urgent: bool = True) -> None:
        """Unless it is urgent, or waits already, it goes to the backlog."""
        with self._changed:
            if key in self._busy:
                self._again.add(key)
            elif key not in self._lines.get(key.namespace, ()):
                if urgent and key in self._lines.get(_BACKLOG, ()):
                    self._leave(_BACKLOG, key)
                self._lines.setdefault(line := key.namespace if urgent else _BACKLOG, OrderedDict())[key] = None
                if self._can_serve(line):  # Or else a burst would wake a worker in vain for each key.
                    self._changed.notify()

    def add_after(self, key: Key, seconds: float) -> None:
        """Only a key's earliest timer is kept: the pass that it causes sets the next."""
        due = time.monotonic() + seconds
        with self._changed:
            if due < self._due.get(key, float("inf")):
                self._due[key] = due
                heapq.heappush(self._timers, (due, key))
                self._changed.notify()

    def promote(self, key: Key) -> bool:
        """Whether it was taken from the backlog. If so, it comes again in its namespace's turn."""
        with self._changed:
            if is_from_backlog := key in self._busy and self._busy[key].line == _BACKLOG:
                self.add(key)
            return is_from_backlog

    def let_others_pass(self, key: Key) -> None:
        """Pause a key's worker while a namespace has no more workers than are ahead of it in its own.

        All share one interpreter, so the one launch of a quiet namespace would take as long as eight of a busy one.
        In a burst even the first worker pauses for a pass that is slow, but not for so long that its line stops moving.
        """
        with self._changed:
            while key in self._busy and (seconds := self._others_right_of_way(key)) > 0:
                self._released.wait(seconds)

    @contextmanager
    def take(self) -> Iterator[Key]:
        with self._changed:
            while not (line := self._next_line()):
                self._changed.wait(min(self._timers[0][0] - time.monotonic(), 3600) if self._timers else None)
            self._lines.move_to_end(line)
            self._leave(line, key := next(iter(self._lines[line])))
            self._busy[key] = _Taken(line, time.monotonic())
            if self._next_line() or self._timers:  # This worker may have been the one that was woken for those.
                self._changed.notify()
        try:
            yield key
        finally:
            with self._changed:
                del self._busy[key]
                self._released.notify_all()
                if key in self._again:
                    self._again.remove(key)
                    self.add(key)

    def _next_line(self) -> str | None:
        self._fire_timers()
        return next(filter(self._can_serve, self._lines), None)

    def _can_serve(self, line: str) -> bool:
        has_room = len(self._busy) < self._limit and line != _BACKLOG
        return has_room or all(each.line != line for each in self._busy.values())

    def _others_right_of_way(self, key: Key) -> float:
        """How much longer it lasts. It is brief, since a pass may hang."""
        own, lines = self._busy[key].line, [each.line for each in self._busy.values()]
        ahead = lines[: list(self._busy).index(key)].count(own)
        others = [each for each in self._busy.values() if each.line not in (own, _BACKLOG)]
        since = [each.at for each in others if lines.count(each.line) <= ahead]
        if self._is_in_a_burst(own):
            moved_up = max(each.at for each in self._busy.values() if each.line == own)
            slow = (each for each in others if each.at + _SLOW_SECONDS < time.monotonic())
            since += [min(each.at, moved_up) for each in slow if not self._is_in_a_burst(each.line)]
        return max((at + _RIGHT_OF_WAY_SECONDS - time.monotonic() for at in since), default=0)

    def _is_in_a_burst(self, line: str) -> bool:
        return line != _BACKLOG and len(self._lines.get(line, ())) >= BURST

    def _leave(self, line: str, key: Key) -> None:
        del self._lines[line][key]
        if not self._lines[line]:
            del self._lines[line]

    def _fire_timers(self) -> None:
        while self._timers and self._timers[0][0] <= time.monotonic():
            due, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self.add(key)
