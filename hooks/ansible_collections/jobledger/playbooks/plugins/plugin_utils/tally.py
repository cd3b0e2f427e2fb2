"""What one ansible-playbook process has done so far. One thread adds to it while another reads it."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from .entries import Tree, entry, excused, task_name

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
    guarded: set[int] = field(default_factory=set)
    """The places in `tasks` of the failures that had a rescue around them."""


class Tally:
    def __init__(self, started: float) -> None:
        self._lock = threading.Lock()
        self._head: Tree = {"id": uuid.uuid4().hex, "started": started}
        self._hosts: dict[str, _Host] = {}
        self._seen: Counter[str] = Counter()

    def add(self, host: str, shown_as: str, status: str, is_changed: bool, task: Tree | None) -> None:
        """Count a result. One that is to be listed too comes with what the callback picked of its `task`."""
        with self._lock:
            if host not in self._hosts:
                self._hosts[host] = _Host(shown_as)
            # A process may run several playbooks, and each has its recap.
            self._head.pop("finished", None)
            known = self._hosts[host]
            known.counts.update(_COUNTED[status])
            known.counts["changed"] += is_changed and "ok" in _COUNTED[status]
            if not task:
                return
            self._seen[status] += 1
            if status in _FAILURES or self._seen[status] <= _HELD:
                name = task_name(task["name"])
                known.names[name] += 1
                nth = {"nth": known.names[name]} if known.names[name] > 1 else {}
                if task.get("is_guarded"):
                    known.guarded.add(len(known.tasks))
                known.tasks.append({"name": name, **nth, "result": entry(task)})

    def finish(self, recap: Mapping[str, Mapping[str, int]]) -> None:
        """Take Ansible's own counts. Only they tell how many failures were rescued: the guarded, then the earliest."""
        with self._lock:
            for host, counts in recap.items():
                known = self._hosts.setdefault(host, _Host(host))
                known.counts = Counter(counts)
                statuses = (task["result"]["status"] for task in known.tasks)
                failed = [index for index, status in enumerate(statuses) if status in ("Failed", "Rescued")]
                failed.sort(key=known.guarded.__contains__, reverse=True)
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
