"""Kubernetes Events for a resource's changes of state."""

from datetime import datetime

from jobledger.core import keys
from jobledger.core.ledger_format import timestamp
from jobledger.core.resources import Resource
from jobledger.core.runs import State
from jobledger.core.status import Status
from jobledger.kube import kinds
from jobledger.kube.client import Client

_WARNINGS = (State.FAILING, State.ERROR, State.FAILED, State.LOST, State.SUPERSEDED)


def announce(client: Client, resource: Resource, status: Status, now: datetime) -> None:
    before = resource.status
    if status.state and (status.state, status.hash) != (before.state, before.hash):
        _create(client, resource, status.state.title(), status.message, now, warns=status.state in _WARNINGS)
    if (reason := _overtaken(status)) and (reason, status.hash) != (_overtaken(before), before.hash):
        _create(client, resource, reason, status.message, now, warns=True)


def _overtaken(status: Status) -> str:
    if status.overtaken_run is None:
        return ""
    return "OvertakenRunFailed" if status.overtaken_run.state.is_over else "OvertakenRunUnfinished"


def _create(
    client: Client, resource: Resource, reason: str, message: str | None, now: datetime, *, warns: bool
) -> None:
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
        "type": "Warning" if warns else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": "jobledger"},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
    client.create(kinds.EVENT, event)
