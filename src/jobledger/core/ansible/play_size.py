"""Choosing the results that a status has room for."""

import json
from collections import Counter
from collections.abc import Iterator

from jobledger.core.ansible.play_report import TROUBLE, Counted, Outcome, TaskStatus

Hosts = dict[str, dict[str, TaskStatus]]

ROOM = 396 * 1024
"""For the hosts' results and counts, in bytes as the API server stores them."""

_URGENCY: dict[Outcome, int] = {
    "Failed": 0,
    "Unreachable": 0,
    "Rescued": 2,
    "Ignored": 3,
    "Successful": 4,
    "Skipped": 5,
}
_TROUBLED_HOST, _OTHER_HOST = -1, 1


def fitted(current: Hosts, counts: dict[str, Counter[Counted]], earlier: Hosts) -> Hosts:
    """Failures first, and at equal urgency this run before earlier ones, a task from each host in turn.

    What does not fit is passed over and affects nothing else, so fitting the outcome again changes nothing.
    """
    hosts, room = current | earlier, ROOM
    kept: dict[str, set[str]] = {}
    for *_, host, task in sorted([*_claims(current, counts, is_earlier=False), *_claims(earlier, {}, is_earlier=True)]):
        cost = _size(task) + _size(hosts[host][task].as_json()) if task else 0
        if host not in kept:
            cost += _size(host) + 3 + sum(_size(host) + _size(n) for n in counts.get(host, Counter()).values() if n)
        if cost <= room:
            room -= cost
            kept.setdefault(host, set()).add(task)
    return {host: {task: each for task, each in hosts[host].items() if task in kept[host]} for host in sorted(kept)}


def _claims(
    hosts: Hosts, counts: dict[str, Counter[Counted]], *, is_earlier: bool
) -> Iterator[tuple[int, bool, int, str, str]]:
    """In the form that they are sorted by. One without a task is for the host's name and counts alone."""
    for host, tasks in hosts.items():
        is_troubled = any(counts.get(host, Counter())[kind] for kind in TROUBLE)
        if not is_earlier or not tasks:
            yield _TROUBLED_HOST if is_troubled else _OTHER_HOST, is_earlier, 0, host, ""
        turns: Counter[int] = Counter()
        for task, result in tasks.items():
            urgency = _URGENCY[result.status]
            # The API server reorders an earlier host's tasks, so their places must not matter.
            turns[urgency] += not is_earlier
            yield urgency, is_earlier, turns[urgency], host, task


def _size(value: object) -> int:
    """With one separator. Go's encoder spends six bytes on each of `<`, `>` and `&`."""
    encoded = json.dumps(value, separators=(",", ":"))
    return len(encoded) + 1 + 5 * sum(map(encoded.count, "<>&"))
