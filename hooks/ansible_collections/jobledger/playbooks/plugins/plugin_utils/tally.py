"""What one ansible-playbook process has done so far. The play's thread adds to it while the writer's reads it."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from .entries import Tree, excused

# Results beyond this many could never be reported, so a long play need not hold them. Failures are always held.
_HELD = 10_000
_FAILURES = ("Failed", "Unreachable")
_COUNTED = {
    "Successful": ("ok",),
    "Ignored": ("ok", "ignored"),
    "Skipped": ("skipped",),
    "Failed": ("failures",),
    "Unreachable": ("unreachable",),
}


@dataclass
class _Host:
    shown_as: str
    counts: Counter[str] = field(default_factory=Counter)
    names: Counter[str] = field(default_factory=Counter)
    tasks: list[Tree] = field(default_factory=list)


class Tally:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._head: Tree = {"id": uuid.uuid4().hex, "started": time.time()}
        self._hosts: dict[str, _Host] = {}
        self._seen: Counter[str] = Counter()

    def count(self, host: str, shown_as: str, status: str, is_changed: bool) -> None:
        with self._lock:
            if host not in self._hosts:
                self._hosts[host] = _Host(shown_as)
            counts = self._hosts[host].counts
            counts.update(_COUNTED[status])
            counts["changed"] += is_changed and "ok" in _COUNTED[status]

    def has_room(self, status: str) -> bool:
        """Whether to `add` a result. If not, it is counted as omitted."""
        with self._lock:
            self._seen[status] += 1
            return status in _FAILURES or self._seen[status] <= _HELD

    def add(self, host: str, name: str, result: Tree) -> None:
        with self._lock:
            known = self._hosts[host]
            known.names[name] += 1
            nth = {"nth": known.names[name]} if known.names[name] > 1 else {}
            known.tasks.append({"name": name, **nth, "result": result})

    def finish(self, recap: Mapping[str, Mapping[str, int]]) -> None:
        """Take Ansible's own counts. Only they tell that failures were rescued: a host's first, as others end it."""
        with self._lock:
            for host, counts in recap.items():
                known = self._hosts.setdefault(host, _Host(host))
                known.counts = Counter(counts)
                failed = [index for index, task in enumerate(known.tasks) if task["result"]["status"] == "Failed"]
                for index in failed[: known.counts["rescued"]]:
                    task = known.tasks[index]
                    known.tasks[index] = task | {"result": excused(task["result"], "Rescued")}
            self._head["finished"] = time.time()

    def as_run(self) -> Tree:
        """As a report holds it. Its tasks are shared with the tally, and nobody may alter them."""
        hosts: Tree = {}
        totals: Counter[str] = Counter()
        with self._lock:
            for known in self._hosts.values():
                host = hosts.setdefault(known.shown_as, {"counts": Counter(), "tasks": []})
                host["counts"] += known.counts
                host["tasks"] += known.tasks
                totals += known.counts
            omitted = sum(max(0, seen - _HELD) for status, seen in self._seen.items() if status not in _FAILURES)
            return self._head | {"totals": totals, "hosts": hosts, "omitted_hosts": 0, "omitted_tasks": omitted}
