"""The report: the runs of ansible-playbook in one pod, cut to a size that a ConfigMap and a status can hold."""

import json
from collections.abc import Iterator
from typing import Any

from .entries import Tree

FORMAT = 1

_BRIEF_LENGTH = 120
_URGENCY = {"Failed": 0, "Unreachable": 0, "Rescued": 1, "Ignored": 2, "Successful": 3, "Skipped": 4}
# In bytes. A status spells both more briefly, and has room for nearly all of it.
_HOSTS_ROOM, _TASKS_ROOM = 160 * 1024, 340 * 1024

_Place = tuple[int, str, int]
"""A run, a host and a task."""


def updated(stored: str, run: Tree, *, job: str, pod: str) -> str:
    """The report with this run brought up to date. One that another pod left is replaced."""
    head = {"format": FORMAT, "job": job, "pod": pod}
    try:
        report = json.loads(stored)
        runs = {each["id"]: each for each in report["runs"]} if head.items() <= report.items() else {}
        return _encoded(head | {"runs": _fitted(list((runs | {run["id"]: run}).values()))})
    except (ValueError, LookupError, TypeError, AttributeError):
        return _encoded(head | {"runs": _fitted([run])})


def _fitted(runs: list[Tree]) -> list[Tree]:
    hosts = _choose_hosts(runs)
    tasks = _choose_tasks(runs, hosts)
    fitted = []
    for number, run in enumerate(runs):
        kept = {
            name: {
                "counts": host["counts"],
                "tasks": [task for _, task in sorted(tasks.get((number, name), {}).items())],
            }
            for name, host in run["hosts"].items()
            if name in hosts
        }
        omissions = {
            "omitted_hosts": run["omitted_hosts"] + len(run["hosts"]) - len(kept),
            "omitted_tasks": run["omitted_tasks"] + _count_tasks(run["hosts"]) - _count_tasks(kept),
        }
        fitted.append(run | {"hosts": kept} | omissions)
    return fitted


def _choose_hosts(runs: list[Tree]) -> set[str]:
    """Those with failures first. A host is in all its runs or in none, or its counts would not add up."""
    costs: dict[str, int] = {}
    failed = set()
    for run in runs:
        for name, host in run["hosts"].items():
            costs[name] = costs.get(name, 0) + len(_encoded({name: {"counts": host["counts"], "tasks": []}}))
            if any(host["counts"].get(kind) for kind in ("failures", "unreachable", "rescued")):
                failed.add(name)
    room, chosen = _HOSTS_ROOM, set()
    for name in sorted(costs, key=lambda name: name not in failed):
        if (room := room - costs[name]) < 0:
            break
        chosen.add(name)
    return chosen


def _choose_tasks(runs: list[Tree], hosts: set[str]) -> dict[tuple[int, str], dict[int, Tree]]:
    """By urgency, a task from each host in turn. Every failure gets a line before any gets its whole output."""
    ranked = sorted(_ranked(runs, hosts))
    failures = [(place, task) for urgency, _, place, task in ranked if not urgency]
    offers = [(place, _brief(task)) for place, task in failures] + [(place, task) for *_, place, task in ranked]
    room = _TASKS_ROOM
    costs: dict[_Place, int] = {}
    chosen: dict[tuple[int, str], dict[int, Tree]] = {}
    for place, task in offers:
        cost = len(_encoded(task)) + 1
        if (room := room - cost + costs.get(place, 0)) < 0:
            break
        costs[place] = cost
        chosen.setdefault(place[:2], {})[place[2]] = task
    return chosen


def _ranked(runs: list[Tree], hosts: set[str]) -> Iterator[tuple[int, int, _Place, Tree]]:
    for number, run in enumerate(runs):
        for name in hosts.intersection(run["hosts"]):
            turns = [0] * len(_URGENCY)
            for index, task in enumerate(run["hosts"][name]["tasks"]):
                urgency = _URGENCY[task["result"]["status"]]
                turns[urgency] += 1
                yield urgency, turns[urgency], (number, name, index), task


def _brief(task: Tree) -> Tree:
    result = task["result"]
    brief = {"status": result["status"], "msg": result.get("msg", "")[:_BRIEF_LENGTH], "truncated": True}
    return min(task, task | {"result": brief}, key=lambda each: len(_encoded(each)))


def _count_tasks(hosts: Tree) -> int:
    return sum(len(host["tasks"]) for host in hosts.values())


def _encoded(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
