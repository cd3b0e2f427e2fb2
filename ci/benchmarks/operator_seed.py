"""Finished ManagedJobs, each with its ledger, Job and pod, made by the engine's own functions without running."""

import uuid
from datetime import UTC, datetime

from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Meta, Pod
from jobledger.core.engine.history import observe_jobs
from jobledger.core.engine.launching import protocol
from jobledger.core.engine.observed import Observed
from jobledger.core.engine.reporting.compute_status import status_of
from jobledger.core.identity import names
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.ledger.codec import timestamp
from jobledger.core.ledger.outcome import outcome
from jobledger.core.manifest.tree import Tree
from jobledger.core.resources import Resource
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client

_LOG = "".join(f"applied migration {number:04}_add_an_index_to_orders in 12 ms\n" for number in range(10))


def managed_job(namespace: str, name: str) -> Tree:
    container = {
        "name": "main",
        "image": "localhost/busybox:1",
        "command": ["echo", "migrated"],
        "env": [{"name": f"SETTING_{number}", "value": f"value {number} of {name}"} for number in range(8)],
        "resources": {"limits": {"memory": "64Mi"}},
    }
    template = {"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}}
    metadata = {"namespace": namespace, "name": name, "labels": {keys.INSTANCE: "shop"}}
    return {"metadata": metadata, "spec": {"jobTemplate": template}}


def seed(client: Client, namespace: str, name: str) -> None:
    now, epoch, body = datetime.now(UTC).replace(microsecond=0), str(uuid.uuid4()), managed_job(namespace, name)
    body["metadata"]["annotations"] = {keys.EPOCH: epoch}
    resource = Resource.parse(client.create(kinds.MANAGED_JOB, body))
    run = Run(hash=resource.hash, state=State.PENDING, event="create", created_at=now)
    ledger = Ledger(epoch=epoch, owner=resource.meta.uid).enqueue(run)

    (launch,) = protocol.steps(Observed(resource=resource, ledger=ledger), now)
    created = _finished_job(client, launch.body, timestamp(now))
    job, pod = Job.parse(created), Pod.parse(_finished_pod(client, created, timestamp(now)))
    ledger, observed = ledger.record(outcome(job, [pod], ledger.current)), Observed(jobs=(job,), pods=(pod,))
    observed = Observed(jobs=(job,), pods=(pod,), logs=dict.fromkeys(observe_jobs.unread_logs(ledger, observed), _LOG))
    ledger = observe_jobs.with_observations(ledger, observed, now)

    ledgers.write(client, ledgers.Stored(namespace, names.ledger_name(name), None, Ledger()), ledger, "shop")
    status = status_of(Observed(namespace=namespace, resource=resource, ledger=ledger, jobs=(job,)), now)
    client.patch(kinds.MANAGED_JOB, resource.meta, {"status": status.as_json()}, "status")


def _finished_job(client: Client, body: Tree, now: str) -> Tree:
    """As the operator leaves one, except that the Job controller is told to keep away."""
    metadata = body["metadata"]
    del metadata["finalizers"], metadata["annotations"][keys.HELD], metadata["ownerReferences"][1:]
    metadata["annotations"][keys.SEALED] = "true"
    body["spec"]["managedBy"] = "example.com/benchmark"
    condition = {"status": "True", "reason": "CompletionsReached", "lastTransitionTime": now}
    conditions = [condition | {"type": kind} for kind in ("SuccessCriteriaMet", "Complete")]
    status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
    return client.patch(kinds.JOB, Meta.parse(client.create(kinds.JOB, body)), {"status": status}, "status")


def _finished_pod(client: Client, job: Tree, now: str) -> Tree:
    meta, template = Meta.parse(job), job["spec"]["template"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": meta.name, "uid": meta.uid, "controller": True}
    place = {"namespace": meta.namespace, "generateName": f"{meta.name}-", "ownerReferences": [owner]}
    body = {"metadata": template["metadata"] | place, "spec": template["spec"] | {"schedulerName": "none"}}
    ended = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}}
    containers = [{"name": each["name"], "state": ended} for each in template["spec"]["containers"]]
    status = {"phase": "Succeeded", "startTime": now, "containerStatuses": containers}
    return client.patch(kinds.POD, Meta.parse(client.create(kinds.POD, body)), {"status": status}, "status")
