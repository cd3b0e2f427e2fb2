"""The operator as its chart installs it, with two replicas and delegation, and what can be told of it from outside."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

from tests.live.harness import Cluster, Helm, Namespace, Object, wait_for
from tests.live.operator.harness import OPERATOR_PODS, Operator, create_namespaces

_USER = "system:serviceaccount:jobledger:jobledger"
_PASSES = "jobledger_reconcile_seconds_count"
_PATIENCE = 900


def embedded_cluster() -> Cluster:
    state = Path(os.environ["JOBLEDGER_CLUSTER_DIR"])
    return Cluster(state / "kubeconfig", state)


def load() -> str:
    return f"load {os.getloadavg()[0]:.1f}"


class Replica:
    def __init__(self, home: Namespace, pod: Object) -> None:
        self._home, self._name, self._address = home, pod["metadata"]["name"], pod["status"]["podIP"]

    def metric(self, name: str) -> float:
        """It is asked many times a second, so for that one alone: every stem's series would outweigh the work."""
        page = urllib3.request("GET", f"http://{self._address}:8080/metrics?name[]={name}", timeout=60).data.decode()
        return float(re.findall(rf"(?m)^{name} (\S+)$", page)[0])

    def depth(self) -> float:
        return self.metric("jobledger_queue_depth")

    def peak_mebibytes(self) -> float:
        status = self._home.kubectl("exec", self._name, "--", "cat", "/proc/1/status").stdout
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


class Replicas:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        (self._home,) = create_namespaces(cluster, ["jobledger"])
        self._operator = Operator(self._home, Helm(4, folder / "helm", self._home.name))
        self._operator.install(resources={"limits": {"memory": "2Gi"}})

    def stop(self) -> None:
        self._operator.stop()

    def scale(self, count: int) -> None:
        self._home.kubectl("scale", "deployment/jobledger", f"--replicas={count}")
        self._await_rollout()

    def roll(self) -> None:
        """Replace each replica in turn, as an upgrade does."""
        count = len(self._operator.pods())
        self._home.kubectl("rollout", "restart", "deployment/jobledger")
        self._await_rollout()
        wait_for(self._operator.pods, until=lambda pods: len(pods) == count)

    def leader(self) -> Replica:
        replicas = [Replica(self._home, pod) for pod in self._home.items("pods", OPERATOR_PODS)]
        return wait_for(lambda: next((each for each in replicas if each.metric("jobledger_leader")), None))

    def await_rest(self, passes: int = 0) -> Replica:
        """The leader, once it has made that many passes and has nothing more to do."""
        leader = self.leader()
        wait_for(lambda: leader.metric(_PASSES) >= passes and not leader.depth(), _PATIENCE)
        return leader

    @contextmanager
    def audited(self) -> Iterator[list[Object]]:
        """Fills a list, on leaving, with their requests meanwhile."""
        requests: list[Object] = []
        with (self._home.cluster.state / "audit.jsonl").open() as log:
            log.seek(0, os.SEEK_END)
            yield requests
            lines = (line for line in log if _USER in line and line.startswith("{") and line.endswith("}\n"))
            requests += {event["auditID"]: event for event in map(json.loads, lines)}.values()

    def _await_rollout(self) -> None:
        def is_over() -> bool:
            found = self._home.get("deployment", "jobledger")
            status, counts = found["status"], ("replicas", "updatedReplicas", "readyReplicas")
            is_seen = status["observedGeneration"] == found["metadata"]["generation"]
            return is_seen and all(status[each] == found["spec"]["replicas"] for each in counts)

        wait_for(is_over, _PATIENCE)
