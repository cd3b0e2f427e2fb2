"""The command line and the API on a cluster: `status` beside kubectl, and how soon a wait returns.

Its Jobs and pods are objects only. No controller or scheduler takes them up, and their status is written here.
"""

import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import jobledger
from benchmarks.measure import Command, Row, compare, install
from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.ledger import Ledger, codec
from jobledger.core.ledger.outcome import outcome
from jobledger.core.manifest.tree import Tree
from jobledger.kube import connection, kinds

JOBS = 1000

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
    kubeconfig = os.environ["JOBLEDGER_TEST_KUBECONFIG"]
    program, namespace = install(folder / "venv") / "jobledger", f"bench-{secrets.token_hex(3)}"
    where = [f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"]
    client = jobledger.connect(kubeconfig, namespace=namespace)
    subprocess.run(["kubectl", *where, "create", "namespace", namespace], check=True, stdout=subprocess.DEVNULL)
    try:
        yield _wait(client, where, rounds * 3)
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


def _wait(client: jobledger.Client, where: list[str], rounds: int) -> Row:
    def kubectl(name: str) -> None:
        command = ["kubectl", *where, "wait", f"job/{name}", "--for=condition=Complete"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    waiters = (partial(jobledger.wait_for_job, client=client), kubectl, lambda _: None)
    turns = [[_delay(client, waiter) for waiter in waiters] for _ in range(rounds)]
    ours, theirs, floor = (sorted(delay * 1000 for delay in each) for each in zip(*turns, strict=True))
    figures = f"median {median(ours):.0f} ms, worst {ours[-1]:.0f} ms of {rounds}"
    beside = f"kubectl wait {median(theirs):.0f} and {theirs[-1]:.0f}; the write alone {median(floor):.0f}"
    return Row("wait_for_job", f"{figures}; {beside}", "worst within 100 ms", ours[-1] <= 100)


def _delay(client: jobledger.Client, waiter: Callable[[str], object]) -> float:
    """From just before a Job's condition is written until both that write and the waiter have returned."""
    job = _job(client, name := f"awaited-{secrets.token_hex(3)}")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(waiter, name)
        time.sleep(0.3)  # The wait must be under way.
        start = time.perf_counter()
        client.replace(kinds.JOB, job | {"status": _COMPLETE}, "status")
        waiting.result()
        delay = time.perf_counter() - start
    client.delete(kinds.JOB, Job.parse(job).meta)
    return delay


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
    data = codec.data_of(Ledger().record(outcome(Job.parse(job), [Pod.parse(pod)])))
    metadata = place | {"name": f"jobledger.{name}", "labels": {keys.LEDGER: "true"}}
    client.create(kinds.CONFIG_MAP, {"metadata": metadata, "data": data})
