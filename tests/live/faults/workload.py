"""The resources that fault tests deploy, and a kubelet for those that need no real pod."""

import heapq
import random
import threading
import time
from datetime import UTC, datetime

from tests.live.faults.api import Api
from tests.live.faults.judge import CHANGE
from tests.live.harness import Executions, Object, job
from tests.live.operator.harness import managed_job

_STOPPING = "example.com/stopping"


def resource(change: str, version: str, script: str, executions: Executions | None = None, **spec: object) -> Object:
    """A ManagedJob whose Job and pods say which change they come from."""
    made = managed_job(change.partition("/")[0], script, executions=executions, hash=version, historyLimit=1, **spec)
    template = made["spec"]["jobTemplate"]
    template["metadata"] = {"annotations": {CHANGE: change}}
    template["spec"]["template"]["metadata"] = {"annotations": {CHANGE: change}}
    return made


def simulated(change: str, version: str, exit_code: int | None = 0, **spec: object) -> Object:
    """One for `Kubelet`, which no scheduler takes. With no exit code it runs until it is stopped."""
    made = resource(change, version, f"exit {exit_code}", **spec)
    pod = made["spec"]["jobTemplate"]["spec"]["template"]
    pod["spec"]["schedulerName"] = "none"
    if spec.get("onChange") == "Replace":  # An unscheduled pod would vanish at once, and a real one takes its time.
        pod["metadata"]["finalizers"] = [_STOPPING]
    return made


def stand_in(stem: str, version: str, rerun: str | None = None) -> Object:
    made = job(f"{stem}-stand-in-{version}", "false")
    made["metadata"]["annotations"] = {"jobledger.dev/hash": version, "jobledger.dev/stem": stem}
    made["metadata"]["annotations"] |= {"jobledger.dev/rerun": rerun} if rerun else {}
    made["spec"] |= {"managedBy": "jobledger.dev/operator", "completions": 1}
    return made


def deploy(api: Api, made: Object) -> None:
    if not api.patch(f"managedjobs/{made['metadata']['name']}", {"spec": made["spec"]}):
        api.create("managedjobs", made)


class Kubelet:
    """Plays unscheduled pods by setting their status. The real Job controller does the rest."""

    def __init__(self, api: Api) -> None:
        self._api, self._random = api, random.Random(1)
        self._changed, self._is_closed = threading.Condition(), False
        self._agenda: list[tuple[float, str, str, Object]] = []
        self._planned: set[tuple[str, str]] = set()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        api.follow("pods", self._see)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _see(self, _: str, pod: Object) -> None:
        if pod["metadata"].get("deletionTimestamp"):
            self._plan("stop", pod, self._random.uniform(2, 6))
        elif pod["status"]["phase"] == "Pending":
            self._plan("start", pod, 0)
        elif pod["status"]["phase"] == "Running":
            self._plan("end", pod, self._random.uniform(0, 1.5))

    def _plan(self, step: str, pod: Object, seconds: float) -> None:
        with self._changed:
            if (step, uid := pod["metadata"]["uid"]) not in self._planned:
                self._planned.add((step, uid))
                heapq.heappush(self._agenda, (time.monotonic() + seconds, step, uid, pod))
                self._changed.notify()

    def _work(self) -> None:
        while True:
            with self._changed:
                while not (self._is_closed or (self._agenda and self._agenda[0][0] <= time.monotonic())):
                    self._changed.wait(self._agenda[0][0] - time.monotonic() if self._agenda else None)
                if self._is_closed:
                    return
                _, step, _, pod = heapq.heappop(self._agenda)
            {"start": self._start, "end": self._end, "stop": self._stop}[step](pod)

    def _start(self, pod: Object) -> None:
        if _STOPPING in pod["metadata"].get("finalizers", ()):
            # The Job controller may create a pod just after its Job has gone. No operator can foresee that one.
            owner = self._api.get(f"jobs/{pod['metadata']['ownerReferences'][0]['name']}")
            if not owner or owner["metadata"].get("deletionTimestamp"):
                return
        self._report(pod, "Running", {"running": {"startedAt": _now()}})

    def _end(self, pod: Object) -> None:
        code = pod["spec"]["containers"][0]["command"][-1].removeprefix("exit ")
        if code.isdecimal() and ("stop", pod["metadata"]["uid"]) not in self._planned:
            ended = {"exitCode": int(code), "reason": "Error" if int(code) else "Completed", "finishedAt": _now()}
            self._report(pod, "Failed" if int(code) else "Succeeded", {"terminated": ended})

    def _stop(self, pod: Object) -> None:
        if _STOPPING in pod["metadata"].get("finalizers", ()):
            self._api.patch(f"pods/{pod['metadata']['name']}", {"metadata": {"finalizers": None}})

    def _report(self, pod: Object, phase: str, state: Object) -> None:
        container = {"name": pod["spec"]["containers"][0]["name"], "state": state}
        status = {"phase": phase, "startTime": pod["metadata"]["creationTimestamp"], "containerStatuses": [container]}
        self._api.patch(f"pods/{pod['metadata']['name']}/status", {"status": status})


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
