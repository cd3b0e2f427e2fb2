"""Kubernetes Events for the changes of state of a resource, or of a delegated Job's run."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from jobledger.core.cluster.objects import Job, Meta
from jobledger.core.engine.delegation.turns import has_lost_its_account
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.ledger.codec import timestamp
from jobledger.core.manifest.tree import Tree
from jobledger.core.resources import Resource, Status
from jobledger.core.resources.delegated import DelegatedJob
from jobledger.kube import kinds

_WARNINGS = (State.FAILING, State.ERROR, State.FAILED, State.LOST, State.SUPERSEDED)


class Event(NamedTuple):
    kind: kinds.Kind
    about: Meta
    reason: str
    message: str
    is_warning: bool = False

    def body(self, now: datetime) -> Tree:
        place = {"namespace": self.about.namespace, "name": self.about.name, "uid": self.about.uid}
        return {
            "metadata": {"namespace": self.about.namespace, "generateName": f"{self.about.name}-"},
            "involvedObject": {"apiVersion": self.kind.api_version, "kind": self.kind.kind} | place,
            "type": "Warning" if self.is_warning else "Normal",
            "reason": self.reason,
            "message": self.message,
            "source": {"component": "jobledger"},
            "firstTimestamp": timestamp(now),
            "lastTimestamp": timestamp(now),
            "count": 1,
        }


def of_status(resource: Resource, status: Status) -> Iterator[Event]:
    kind, before, message = kinds.BY_NAME[resource.kind], resource.status, status.message or ""
    if status.state and (status.state, status.hash) != (before.state, before.hash):
        yield Event(kind, resource.meta, status.state.title(), message, status.state in _WARNINGS)
    if (reason := _overtaken(status)) and (reason, status.hash) != (_overtaken(before), before.hash):
        yield Event(kind, resource.meta, reason, message, is_warning=True)


def of_pin(job: Job) -> Event:
    message = f"jobledger runs a copy in its turn, and reports the result here; see: jobledger logs {job.stem}"
    return Event(kinds.JOB, job.meta, "Delegated", message)


def of_request(request: DelegatedJob, old: Ledger, new: Ledger) -> Iterator[Event]:
    before, run, meta = old.run_for(request.uid), new.run_for(request.uid), request.job.meta
    if run is None:
        return
    is_new = before is None or not before.is_same(run)
    if is_new and run.uid:
        yield _joined(request, run)
    elif is_new and run.note:
        yield Event(kinds.JOB, meta, "RunsAgain", run.note, is_warning=True)
    if is_new or (before and before.state is not run.state):
        message = f"Job {run.job}: {run.message}" if run.job else run.message
        yield Event(kinds.JOB, meta, run.state.title(), message, run.state in _WARNINGS)


def _joined(request: DelegatedJob, run: Run) -> Event:
    message = f"Job {run.job} is running this version already"
    if is_harmed := has_lost_its_account(run, request):
        message += ". Its ServiceAccount has been replaced, so the API server refuses it; if it fails, it runs afresh"
    return Event(kinds.JOB, request.job.meta, "Joined", message, is_harmed)


def _overtaken(status: Status) -> str:
    if status.overtaken_run is None:
        return ""
    return "OvertakenRunFailed" if status.overtaken_run.state.is_over else "OvertakenRunUnfinished"
