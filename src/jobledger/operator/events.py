"""Kubernetes Events for a resource's changes of state."""

from datetime import datetime

from jobledger.core import keys
from jobledger.core.ledger_format import timestamp
from jobledger.core.resources import Resource
from jobledger.core.runs import State
from jobledger.core.status import Status
from jobledger.kube import kinds
from jobledger.kube.client import Client

_WARNINGS = (State.FAILING, State.ERROR, State.FAILED, State.LOST)


def announce(client: Client, resource: Resource, status: Status, now: datetime) -> None:
    if status.state is None or (status.state, status.hash) == (resource.status.state, resource.status.hash):
        return
    meta = resource.meta
    about = {
        "apiVersion": keys.API_VERSION,
        "kind": resource.kind,
        "namespace": meta.namespace,
        "name": meta.name,
        "uid": meta.uid,
    }
    event = {
        "metadata": {"namespace": meta.namespace, "generateName": f"{meta.name}-"},
        "involvedObject": about,
        "type": "Warning" if status.state in _WARNINGS else "Normal",
        "reason": status.state.title(),
        "message": status.message,
        "source": {"component": "jobledger"},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
    client.create(kinds.EVENT, event)
