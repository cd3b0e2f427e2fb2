"""The operator as Helm installs it, and ManagedJobs as a user writes and reads them."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.live.direct import path_of
from tests.live.harness import IMAGE, ROOT, Cluster, Executions, Helm, Namespace, Object, job, run, wait_for
from tests.live.operator.plans import PlannedNamespace

CHART = ROOT / "chart"
CRD = "managedjobs.jobledger.dev"
CRDS = (
    f"crd/{CRD}",
    "crd/ansiblejobs.jobledger.dev",
    "crd/jobpolicies.jobledger.dev",
    "crd/jobapprovals.jobledger.dev",
)
OPERATOR_PODS = "app.kubernetes.io/component=operator"
CLUSTER_KINDS = ("mutatingwebhookconfiguration", "validatingadmissionpolicy", "validatingadmissionpolicybinding")
# With these, an operator that serves listed namespaces delegates too, and stops as quickly as one that does not.
DELEGATION = {"enabled": True, "shutdownSeconds": 0}


def install_crds(cluster: Cluster) -> None:
    """A server-side apply, so any number of test processes may do this at once."""
    crds = run("helm4", "template", CHART, "--show-only", "templates/crds.yaml").stdout
    wait_for(lambda: cluster.kubectl("apply", "--server-side", "--force-conflicts", "--filename", "-", stdin=crds))
    wait_for(
        lambda: cluster.kubectl("get", "managedjobs,ansiblejobs,jobpolicies,jobapprovals", "--namespace", "default")
    )


def delegate(ns: Namespace) -> None:
    """Label the namespace, and return once admission heeds that."""
    ns.label("jobledger.dev/delegate", "true")
    wait_for(lambda: admitted(ns, job("probe", "true"))["spec"]["managedBy"])


def admitted(ns: Namespace, manifest: Object) -> Object:
    """What the API server would store."""
    created = ns.cluster.direct.send("POST", f"{path_of(ns.name, 'jobs')}?dryRun=All&fieldValidation=Strict", manifest)
    assert created, f"there is no namespace {ns.name}"
    return json.loads(created)


def free_jobs(ns: Namespace) -> None:
    """Take off the finalizers of an operator that has gone."""
    for each in ns.items("jobs", "jobledger.dev/stem"):
        if "finalizers" in (metadata := each["metadata"]):
            with suppress(AssertionError):  # As when a test has left a webhook that refuses it.
                path = path_of(ns.name, "jobs", metadata["name"])
                ns.cluster.direct.send("PATCH", path, {"metadata": {"finalizers": None}})


def create_namespaces(cluster: Cluster, names: Sequence[str]) -> list[Namespace]:
    namespaces = list(map(cluster.create_namespace, names))
    namespaces[-1].wait_until_ready_for_pods()
    return namespaces


@dataclass(frozen=True)
class Operator:
    """The release `jobledger` in the namespace `home`. Its Deployment, Lease and ServiceAccount share that name."""

    home: Namespace
    helm: Helm

    @classmethod
    def serving(cls, namespaces: Sequence[Namespace], helm_home: Path, **values: Any) -> "Operator":
        """Install one in a new namespace, so that nothing a test does to its own can reach it."""
        (home,) = create_namespaces(namespaces[0].cluster, [f"operator-{secrets.token_hex(3)}"])
        operator = cls(home, Helm(4, helm_home, home.name))
        values = {"replicaCount": 1, "crds": {"install": False}} | values
        operator.install(watchNamespaces=[each.name for each in namespaces], **values)
        return operator

    @property
    def global_name(self) -> str:
        return f"jobledger-{self.home.name}"

    def remove(self) -> None:
        """Delete what it has outside its namespaces, and then its own. That is quicker than an uninstall."""
        self.home.kubectl("delete", ",".join(CLUSTER_KINDS), self.global_name, "--ignore-not-found", "--wait=false")
        self.home.kubectl(
            "delete", "clusterrole,clusterrolebinding", f"{self.global_name}.webhook", "--ignore-not-found"
        )
        self.home.discard()

    def install(self, *flags: str, chart: Path = CHART, **values: Any) -> None:
        """Install or upgrade, and wait until it is ready."""
        repository, _, tag = IMAGE.rpartition(":")
        values = {"image": {"repository": repository, "tag": tag}} | values
        settings = [f"--set-json={name}={json.dumps(value)}" for name, value in values.items()]
        self.helm("upgrade", "--install", "jobledger", chart, "--wait", *settings, *flags)

    def pods(self) -> list[str]:
        return self.home.names("pods", OPERATOR_PODS)

    def leader(self) -> str:
        pods = self.pods()
        return pods[0] if len(pods) == 1 else self.home.get("lease", "jobledger")["spec"]["holderIdentity"]

    def stop(self) -> None:
        self.home.kubectl("scale", "deployment/jobledger", "--replicas=0")
        wait_for(self.pods, until=lambda pods: not pods)

    def start(self) -> None:
        """Does nothing if it is running."""
        if not self.home.get("deployment", "jobledger")["status"].get("readyReplicas"):
            self.home.kubectl("scale", "deployment/jobledger", "--replicas=1")
            wait_for(lambda: self.home.get("deployment", "jobledger")["status"]["readyReplicas"])

    def restart(self) -> None:
        self.stop()
        self.start()

    def logs(self, pod: str = "deployment/jobledger") -> list[Object]:
        return [json.loads(line) for line in self.home.logs(pod).splitlines()]

    def metrics(self, pod: str = "") -> dict[str, float]:
        """Each series as it is spelt, labels included."""
        path = f"/api/v1/namespaces/{self.home.name}/pods/{pod or self.leader()}:8080/proxy/metrics"
        lines = (self.home.cluster.direct.send("GET", path) or b"").decode().splitlines()
        assert lines, f"nothing answers at {path}"
        return {series: float(value) for series, _, value in (x.rpartition(" ") for x in lines if x[0] != "#")}

    def catch_up(self, ns: Namespace) -> None:
        """Return once it has dealt with all that has happened in `ns`, for showing that something did not run.

        A hook that is recorded, and a ManagedJob that is answered, prove that its watches have come this far.
        Neither starts a pod.
        """
        name = f"marker-{secrets.token_hex(3)}"
        hook = job(f"{name}-hook", "true")
        hook["metadata"]["annotations"] = {"helm.sh/hook": "test"}
        hook["spec"]["suspend"] = True
        ns.apply(hook, managed_job(name, "true") | {"spec": {"jobTemplate": {"spec": {}}}})
        wait_for_state(ns, name, "error")
        wait_for(lambda: ledger(ns, f"{name}-hook"))
        ns.kubectl("delete", f"job/{name}-hook", f"managedjob/{name}", "--wait=false")
        wait_for(lambda: self.metrics()["jobledger_queue_depth"], until=lambda depth: depth == 0)


def managed_job(name: str, script: str, *, executions: Executions | None = None, **spec: Any) -> Object:
    """A ManagedJob that runs `script` once in busybox. Keywords set fields of its spec."""
    template = {"spec": job(name, script, executions=executions)["spec"]}
    return {
        "apiVersion": "jobledger.dev/v1alpha1",
        "kind": "ManagedJob",
        "metadata": {"name": name},
        "spec": {"jobTemplate": template, **spec},
    }


def job_policy(**rule: Any) -> Object:
    spec = {"rules": [rule]}
    return {"apiVersion": "jobledger.dev/v1alpha1", "kind": "JobPolicy", "metadata": {"name": "jobs"}, "spec": spec}


def pod_spec(resource: Object) -> Object:
    """The pod spec inside a ManagedJob, to edit in place."""
    return resource["spec"]["jobTemplate"]["spec"]["template"]["spec"]


def edit(ns: Namespace, name: str, **spec: Any) -> None:
    """Set fields of a ManagedJob's spec. None removes one."""
    ns.kubectl("patch", "managedjob", name, "--type=merge", f"--patch={json.dumps({'spec': spec})}")


def external_service(name: str) -> Object:
    """A Service that counts as ready without any pod. Nothing resolves the name it stands for."""
    spec = {"type": "ExternalName", "externalName": "database.invalid"}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def held_until(gate: str) -> str:
    """A command that waits for `release`, so that a test decides when a run ends."""
    return f"until test -e /executions/{gate}; do sleep 0.2; done"


def release(ns: Namespace, executions: Executions, gate: str) -> None:
    if ns.cluster.state:
        Path(executions.host_path, gate).touch()
    else:
        Namespace(ns.cluster, f"{ns.name}-reader").kubectl("exec", "job/reader", "--", "touch", f"/executions/{gate}")


def wait_for_state(ns: Namespace, name: str, state: str, timeout: float = 90, **fields: Any) -> Object:
    """The status of a ManagedJob, once it describes the current spec and has this state and these fields."""
    __tracebackhide__ = True

    def status() -> Object:
        resource = ns.get("managedjob", name)
        assert resource["status"]["observedGeneration"] == resource["metadata"]["generation"], resource["status"]
        return resource["status"]

    wanted = {"state": state, **fields}
    reached = wait_for(status, timeout, until=lambda found: all(found.get(key) == wanted[key] for key in wanted))
    if isinstance(ns, PlannedNamespace):
        ns.check_plan(name, reached)
    return reached


def job_of(status: Object) -> str:
    return status["k8sJob"]["namespacedName"].partition("/")[2]


def ledger(ns: Namespace, stem: str, *, cron: bool = False) -> Object:
    """A ledger's flat keys, with its history parsed under `runs`."""
    data = ns.get("configmap", f"jobledger{'-cron' * cron}.{stem}")["data"]
    return data | {"runs": json.loads(data["runs.json"])}


def wait_for_runs(ns: Namespace, stem: str, *states: str, cron: bool = False) -> Object:
    """The ledger, once its runs have exactly these states, oldest first."""
    __tracebackhide__ = True
    return wait_for(
        lambda: ledger(ns, stem, cron=cron), until=lambda found: tuple(run["state"] for run in found["runs"]) == states
    )
