"""A verdict on the operator from watches of its own, which see every Job and pod that there ever was.

It trusts none of the operator's marks. The test annotates each template with the change that made it, and events
are replayed in the order of their versions, which in one etcd is the order in which they happened.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tests.live.faults.api import Api
from tests.live.harness import Object, wait_for

CHANGE = "example.com/change"
"""`<resource>/<anything unique>`"""

_KINDS = ("managedjobs", "configmaps", "jobs", "pods")


class Event(NamedTuple):
    version: int
    plural: str
    is_gone: bool
    object: Object


@dataclass
class Run:
    """A Job that was let go."""

    name: str
    change: str
    hash: str
    verdict: str = ""
    is_gone: bool = False
    exit_code: int | None = None
    running_pods: set[str] = field(default_factory=set)

    @property
    def stem(self) -> str:
        return self.change.partition("/")[0]

    @property
    def is_alive(self) -> bool:
        return bool(self.running_pods) or not (self.verdict or self.is_gone)


def verdict_of(job: Object) -> str:
    true = {each["type"] for each in job.get("status", {}).get("conditions", ()) if each["status"] == "True"}
    return "completed" if "Complete" in true else "failed" if "Failed" in true else ""


def change_of(found: Object) -> str:
    return found["metadata"].get("annotations", {}).get(CHANGE, "")


class Judge:
    def __init__(self, api: Api) -> None:
        self._api, self._events = api, list[Event]()
        self.now: dict[str, dict[str, Object]] = {plural: {} for plural in _KINDS}
        """What exists, by name."""
        self.stages: dict[str, set[str]] = defaultdict(set)
        """How far each change has come: `created`, `running`, `ended`."""
        self.verdicts: dict[str, str] = {}
        """How each Job ended, by name, even if it has been deleted since."""
        for plural in _KINDS:
            api.follow(plural, partial(self._see, plural))

    def _see(self, plural: str, kind: str, found: Object) -> None:
        meta = found["metadata"]
        meta.pop("managedFields", None)
        self._events.append(Event(int(meta["resourceVersion"]), plural, kind == "DELETED", found))
        if kind == "DELETED":
            del self.now[plural][meta["name"]]
        else:
            self.now[plural][meta["name"]] = found
        if plural == "jobs":
            self.verdicts[meta["name"]] = verdict_of(found)
            self.stages[change_of(found)] |= {"created", "ended"} if verdict_of(found) else {"created"}
        elif plural == "pods" and found["status"]["phase"] != "Pending":
            self.stages[change_of(found)].add("running")

    def status(self, name: str) -> Object:
        """A resource's status, if it describes the current spec."""
        resource = self.now["managedjobs"][name]
        assert resource["status"]["observedGeneration"] == resource["metadata"]["generation"], resource["status"]
        return resource["status"]

    def runs(self, *, replaceable: set[str]) -> list[Run]:
        """Every run so far, once each has been recorded. Fails on any duplicate, overlap or lost outcome.

        Only the resources that are `replaceable` may have had a Job cut short.
        """
        wait_for(self._is_up_to_date)
        runs, offences = self._replay()
        offences += [
            f"{change} ran {n} times" for change, n in Counter(r.change for r in runs.values()).items() if n > 1
        ]
        offences += [f"{r.name} was cut short" for r in runs.values() if not r.verdict and r.stem not in replaceable]
        assert not offences, offences
        wait_for(lambda: list(self._misrecorded(runs)), 30, until=lambda wrong: not wrong)
        return list(runs.values())

    def _is_up_to_date(self) -> bool:
        def versions(objects: list[Object]) -> set[str]:
            return {each["metadata"]["resourceVersion"] for each in objects}

        return all(versions(self._api.get(kind)["items"]) == versions([*self.now[kind].values()]) for kind in _KINDS)

    def _replay(self) -> tuple[dict[str, Run], list[str]]:
        runs: dict[str, Run] = {}
        by_stem: dict[str, list[Run]] = defaultdict(list)
        offences: list[str] = []
        for _, plural, is_gone, found in sorted(self._events, key=lambda event: event.version):
            meta, run = found["metadata"], None
            if plural == "jobs" and found["spec"].get("managedBy"):
                offences += _false_report(found, by_stem[meta["annotations"]["jobledger.dev/stem"]])
            elif plural == "jobs":
                if meta["uid"] not in runs and not found["spec"]["suspend"]:
                    runs[meta["uid"]] = Run(meta["name"], change_of(found), meta["annotations"]["jobledger.dev/hash"])
                    by_stem[runs[meta["uid"]].stem].append(runs[meta["uid"]])
                if run := runs.get(meta["uid"]):
                    run.verdict, run.is_gone = verdict_of(found), is_gone
            elif plural == "pods":
                run = runs[meta["labels"]["batch.kubernetes.io/controller-uid"]]
                _follow_pod(run, found, is_gone)
            if run and len(alive := [each.name for each in by_stem[run.stem] if each.is_alive]) > 1:
                offences.append(f"{' and '.join(alive)} overlapped")
        return runs, list(dict.fromkeys(offences))

    def _misrecorded(self, runs: dict[str, Run]) -> Iterator[str]:
        """A ledger's history is bounded, so this takes the last word that any of its versions had on each Job."""
        ledgers = (event.object.get("data", {}) for event in list(self._events) if event.plural == "configmaps")
        records = {each.get("uid"): each for data in ledgers for each in json.loads(data.get("runs.json", "[]"))}
        for uid, run in runs.items():
            record = records.get(uid, {})
            if record.get("state") != (run.verdict or "superseded"):
                yield f"{run.name} {run.verdict or 'was cut short'}, and its record is {record}"
            elif run.verdict and run.exit_code is not None and record.get("exitCode") != run.exit_code:
                yield f"{run.name} exited with {run.exit_code}, and its record is {record}"


def _follow_pod(run: Run, pod: Object, is_gone: bool) -> None:
    if pod["status"]["phase"] == "Running" and not is_gone:
        run.running_pods.add(pod["metadata"]["uid"])
    else:
        run.running_pods.discard(pod["metadata"]["uid"])
    for container in pod["status"].get("containerStatuses", ()):
        if not pod["metadata"].get("deletionTimestamp") and "terminated" in container["state"]:
            run.exit_code = container["state"]["terminated"]["exitCode"]


def _false_report(stand_in: Object, runs: list[Run]) -> Iterator[str]:
    version = stand_in["metadata"]["annotations"]["jobledger.dev/hash"]
    if verdict_of(stand_in) == "completed" and not any((r.hash, r.verdict) == (version, "completed") for r in runs):
        yield f"{stand_in['metadata']['name']} completed before any run of {version} had"
