"""Kubernetes Events for a resource's changes of state."""

from datetime import datetime

from jobledger.core import keys
from jobledger.core.ledger import State
from jobledger.core.ledger.codec import timestamp
from jobledger.core.resources import Resource, Status
from jobledger.kube import kinds
from jobledger.kube.client import Client

_WARNINGS = (State.FAILING, State.ERROR, State.FAILED, State.LOST, State.SUPERSEDED)


def record(client: Client, resource: Resource, status: Status, now: datetime) -> None:
    meta, before = resource.meta, resource.status
    place = {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid}
    event = {
        "metadata": {"namespace": meta.namespace, "generateName": f"{meta.name}-"},
        "involvedObject": {"apiVersion": keys.API_VERSION, "kind": resource.kind} | place,
        "message": status.message,
        "source": {"component": "jobledger"},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
    if status.state and (status.state, status.hash) != (before.state, before.hash):
        kind = "Warning" if status.state in _WARNINGS else "Normal"
        client.create(kinds.EVENT, event | {"type": kind, "reason": status.state.title()})
    if (reason := _overtaken(status)) and (reason, status.hash) != (_overtaken(before), before.hash):
        client.create(kinds.EVENT, event | {"type": "Warning", "reason": reason})


def _overtaken(status: Status) -> str:
    if status.overtaken_run is None:
        return ""
    return "OvertakenRunFailed" if status.overtaken_run.state.is_over else "OvertakenRunUnfinished"
