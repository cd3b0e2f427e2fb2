"""The command line and the API on a cluster: `status` beside kubectl, and how soon a wait returns.

Its Jobs and pods are objects only. No controller or scheduler takes them up, and their status is written here.
"""

import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import jobledger
from benchmarks.measure import Command, Row, compare, install
from jobledger.core import keys, ledger_format
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job, Pod
from jobledger.core.outcome import outcome
from jobledger.core.tree import Tree
from jobledger.kube import connection, kinds

JOBS = 1000
ROOK_POLL_SECONDS = 5

_AT = "2024-01-01T00:00:00Z"
_POD = {
    "restartPolicy": "Never",
    "schedulerName": "none",
    "automountServiceAccountToken": False,
    "containers": [{"name": "main", "image": "localhost/busybox:1", "command": ["true"]}],
}
_COMPLETE = {
    "startTime": _AT,
    "completionTime": _AT,
    "succeeded": 1,
    "conditions": [
        {"type": t, "status": "True", "lastTransitionTime": _AT} for t in ("SuccessCriteriaMet", "Complete")
    ],
}
_EXIT = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": _AT, "finishedAt": _AT}}
_SUCCEEDED = {"phase": "Succeeded", "startTime": _AT, "containerStatuses": [{"name": "main", "state": _EXIT}]}


def run(folder: Path, rounds: int) -> Iterator[Row]:
    if not (kubeconfig := os.environ.get("JOBLEDGER_TEST_KUBECONFIG")):
        yield Row("no cluster", "the embedded one cannot run here", "measured", met=False)
        return
    program, namespace = install(folder / "venv") / "jobledger", f"bench-{secrets.token_hex(3)}"
    where = [f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"]
    client = jobledger.connect(kubeconfig, namespace=namespace)
    subprocess.run(["kubectl", *where, "create", "namespace", namespace], check=True, stdout=subprocess.DEVNULL)
    try:
        yield _wait(client, rounds * 3)
        few = _requests(kubeconfig, namespace)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda index: _finished_run(client, f"job-{index}"), range(JOBS)))
        many = _requests(kubeconfig, namespace)
        yield Row("status, requests", f"{few} for no Jobs, {many} for {JOBS:,}", "constant", few == many)
        kubectl = Command(["kubectl", *where, "get", "jobs,pods,configmaps", "-o", "json"])
        ours = [Command([program, "status", *where, "-o", output]) for output in ("table", "json")]
        theirs, *costs = compare([kubectl, *ours], rounds)
        for command, cost in zip(ours, costs, strict=True):
            wall, cpu = cost.seconds / theirs.seconds, cost.cpu_seconds / theirs.cpu_seconds
            figures = f"{cost}; kubectl {theirs}; {wall:.2f}x the time ({cpu:.2f}x CPU)"
            yield Row(f"status -o {command.words[-1]}, {JOBS:,} Jobs", figures, "at most 2x", max(wall, cpu) <= 2)
    finally:
        subprocess.run(
            ["kubectl", where[0], "delete", "namespace", namespace, "--wait=false"], stdout=subprocess.DEVNULL
        )


def _wait(client: jobledger.Client, rounds: int) -> Row:
    """The clock starts before the condition is written, so each figure includes that write."""

    def returns_at(name: str) -> float:
        jobledger.wait_for_job(name, client=client)
        return time.perf_counter()

    delays = []
    with ThreadPoolExecutor(1) as pool:
        for index in range(rounds):
            job = _job(client, f"awaited-{index}")
            waiting = pool.submit(returns_at, f"awaited-{index}")
            time.sleep(0.3)  # The wait must be under way.
            start = time.perf_counter()
            client.replace(kinds.JOB, job | {"status": _COMPLETE}, "status")
            delays.append(waiting.result() - start)
            client.delete(kinds.JOB, Job.parse(job).meta)
    middle, worst = median(delays), max(delays)
    figures = f"median {middle * 1000:.0f} ms, worst {worst * 1000:.0f} ms of {rounds}"
    ratio = f"{ROOK_POLL_SECONDS / 2 / middle:.0f}x sooner than the mean of a {ROOK_POLL_SECONDS} s poll"
    return Row("wait_for_job", f"{figures}; {ratio}", "worst within 100 ms", worst <= 0.1)


def _requests(kubeconfig: str, namespace: str) -> int:
    own = connection.connect(kubeconfig)
    jobledger.status(namespace, client=jobledger.Client(own))
    return own.pool.connection_from_url(own.url).num_requests


def _job(client: jobledger.Client, name: str) -> Tree:
    metadata = {"namespace": client.namespace, "name": name, "annotations": {keys.HASH: "h0123456789"}}
    spec = {"managedBy": "example.com/none", "template": {"spec": _POD}}
    return client.create(kinds.JOB, {"metadata": metadata, "spec": spec})


def _finished_run(client: jobledger.Client, name: str) -> None:
    """A completed Job, its pod and its ledger."""
    job = client.replace(kinds.JOB, _job(client, name) | {"status": _COMPLETE}, "status")
    place = {"namespace": client.namespace, "name": name}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"]}
    metadata = place | {"labels": job["spec"]["template"]["metadata"]["labels"], "ownerReferences": [owner]}
    pod = client.create(kinds.POD, {"metadata": metadata, "spec": _POD})
    pod = client.replace(kinds.POD, pod | {"status": pod["status"] | _SUCCEEDED}, "status")
    data = ledger_format.data_of(Ledger().record(outcome(Job.parse(job), [Pod.parse(pod)])))
    metadata = place | {"name": f"jobledger.{name}", "labels": {keys.LEDGER: "true"}}
    client.create(kinds.CONFIG_MAP, {"metadata": metadata, "data": data})
