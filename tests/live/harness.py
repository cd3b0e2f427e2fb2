"""What live tests drive the cluster with. It goes through kubectl and Helm, never through the product."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from tests.live.direct import Direct, path_of

IMAGE = os.environ.get("JOBLEDGER_TEST_IMAGE") or "localhost/jobledger:dev"
BUSYBOX = "localhost/busybox:1"
OTHER_BUSYBOX = "localhost/busybox:2"
NOSHELL = "localhost/noshell:1"

_WORKLOADS = ("managedjobs", "ansiblejobs", "cronjobs", "deployments", "statefulsets", "jobs", "pods")

ROOT = Path(__file__).parents[2]

Object = dict[str, Any]
Result = subprocess.CompletedProcess[str]
T = TypeVar("T")


class CommandError(AssertionError):
    """A command exited non-zero. The message holds all that it printed."""


def run(
    *command: str | Path,
    stdin: str = "",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
) -> Result:
    """Run a command and capture its output. `env` replaces the environment."""
    __tracebackhide__ = True
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, text=True, env=env, timeout=timeout)
    if check and result.returncode:
        raise CommandError(f"{shlex.join(words)} exited {result.returncode}\n{result.stdout}{result.stderr}")
    return result


def wait_for(condition: Callable[[], T], timeout: float = 90, *, until: Callable[[T], object] = bool) -> T:
    """Poll `condition` until its value is true, or satisfies `until`, and return that value.

    A failed assertion or command, or a missing key or index, means "not yet". A timeout reports the last
    value or error, so `wait_for(state, until=lambda s: s == "failed")` explains itself better than a
    condition that only returns False.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = condition()
            if until(value):
                return value
            seen = repr(value)
        except (AssertionError, LookupError) as error:
            seen = f"{type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            raise AssertionError(f"still waiting after {timeout:g} s; last saw {seen}")
        time.sleep(0.2)


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path
    state: Path | None
    """The embedded cluster's folder, or None for any other cluster."""

    def kubectl(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> Result:
        return run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin, check=check)

    @cached_property
    def direct(self) -> Direct:
        return Direct(self.kubeconfig)

    def create_namespace(self, name: str) -> "Namespace":
        self.direct.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return Namespace(self, name)

    def requests(self, namespace: str, service_account: str) -> list[Object]:
        """The audit event of each request a service account has made, oldest first. Embedded only."""
        assert self.state, "only the embedded cluster has an audit log"
        user = f"system:serviceaccount:{namespace}:{service_account}"
        with (self.state / "audit.jsonl").open() as log:
            events = [json.loads(line) for line in log if f'"{user}"' in line and line.endswith("}\n")]
        # A watch is logged twice, as it starts and as it ends.
        return list({event["auditID"]: event for event in events}.values())


@dataclass(frozen=True)
class Namespace:
    cluster: Cluster
    name: str

    def kubectl(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> Result:
        return self.cluster.kubectl("--namespace", self.name, *arguments, stdin=stdin, check=check)

    def apply(self, *manifests: str | Object, check: bool = True) -> Result:
        """Apply YAML text or objects."""
        texts = [each if isinstance(each, str) else json.dumps(each) for each in manifests]
        stream = "".join(f"---\n{text}\n" for text in texts)
        return self.kubectl("apply", "--filename", "-", stdin=stream, check=check)

    def get(self, kind: str, name: str) -> Object:
        found = self.find(kind, name)
        assert found, f"namespace {self.name} has no {kind} {name}"
        return found

    def find(self, kind: str, name: str) -> Object | None:
        if self.cluster.direct.knows(kind):
            return self.cluster.direct.read(self.name, kind, name)
        found = self.kubectl("get", kind, name, "--output", "json", "--ignore-not-found").stdout
        return json.loads(found) if found else None

    def items(self, kind: str, selector: str = "") -> list[Object]:
        if self.cluster.direct.knows(kind):
            return self.cluster.direct.read(self.name, kind, selector=selector)["items"]
        listing = self.kubectl("get", kind, "--selector", selector, "--output", "json").stdout
        return json.loads(listing)["items"]

    def names(self, kind: str, selector: str = "") -> list[str]:
        return sorted(item["metadata"]["name"] for item in self.items(kind, selector))

    def logs(self, target: str, *options: str) -> str:
        """`target` is a pod's name, or `job/NAME`."""
        return self.kubectl("logs", target, *options).stdout

    def wait_for_job(self, name: str, timeout: float = 90) -> str:
        """Wait for a Job to finish, and return "Complete" or "Failed"."""

        def outcome() -> str:
            status = self.get("job", name)["status"]
            true = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
            final = true & {"Complete", "Failed"}
            assert final, f"Job {name} has status {status}"
            return final.pop()

        return wait_for(outcome, timeout)

    def wait_until_ready_for_pods(self) -> None:
        wait_for(lambda: self.find("serviceaccount", "default") and self.find("configmap", "kube-root-ca.crt"))

    def discard(self) -> None:
        """A cluster that is about to go only needs its pods stopped, which takes far fewer requests."""
        is_throwaway = os.environ.get("JOBLEDGER_TEST_THROWAWAY")
        for path in [path_of(self.name, kind) for kind in _WORKLOADS] if is_throwaway else [self._path]:
            self.cluster.direct.send("DELETE", path, {"propagationPolicy": "Background"})

    def label(self, key: str, value: str) -> None:
        assert self.cluster.direct.send("PATCH", self._path, {"metadata": {"labels": {key: value}}})

    @property
    def _path(self) -> str:
        return f"/api/v1/namespaces/{self.name}"

    def describe(self) -> str:
        """What a person would look at first after a failure."""
        views = [("get", "jobs,pods,configmaps"), ("events",)]
        return "\n".join(self.kubectl(*view, check=False).stdout for view in views)


@dataclass(frozen=True)
class Executions:
    """Counts the times that pods really ran: each appends a line to a file on the node.

    Give the pod `volume`, the container `mount`, and run `command()` in its shell. A chart can take
    `host_path` as a value and append to the file `log` in it.
    """

    host_path: str
    read: Callable[[], str]

    @property
    def volume(self) -> Object:
        return {"name": "executions", "hostPath": {"path": self.host_path, "type": "Directory"}}

    @property
    def mount(self) -> Object:
        return {"name": "executions", "mountPath": "/executions"}

    def command(self, line: str = "ran") -> str:
        return f"echo {shlex.quote(line)} >>/executions/log"

    def lines(self) -> list[str]:
        return self.read().splitlines()

    def count(self, line: str | None = None) -> int:
        """How many lines there are, or how many equal `line`."""
        return sum(line in (None, each) for each in self.lines())


@dataclass(frozen=True)
class Helm:
    """Helm 3 or 4, with plugins, cache and configuration of its own under `home`."""

    major: int
    home: Path
    namespace: str = "default"

    @property
    def env(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        homes = {f"HELM_{kind.upper()}_HOME": str(self.home / kind) for kind in ("cache", "config", "data")}
        return inherited | homes | {"HELM_NAMESPACE": self.namespace}

    def __call__(self, *arguments: str | Path, check: bool = True, env: Mapping[str, str] | None = None) -> Result:
        """Run Helm. `env` adds to its environment."""
        return run(f"helm{self.major}", *arguments, check=check, env=self.env | dict(env or {}))


def job(name: str, script: str, *, executions: Executions | None = None, **container: Any) -> Object:
    """A Job that runs `script` once in busybox. Keywords set fields of its container."""
    main = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], **container}
    pod = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [main]}
    if executions:
        pod["volumes"] = [executions.volume]
        main["volumeMounts"] = [executions.mount]
    spec = {"backoffLimit": 0, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}
