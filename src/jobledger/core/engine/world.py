"""What is observed of one stem, and what can be done about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job, Notice, Pod
from jobledger.core.resources import ManagedJob, Status
from jobledger.core.tree import Tree


class Refusal(NamedTuple):
    """Why the API server would not do something."""

    reason: str
    message: str
    can_pass: bool = True


class ReadLog(NamedTuple):
    pod: str
    container: str
    previous: bool
    """The container has been restarted since the exit in question."""


@dataclass(frozen=True, kw_only=True)
class World:
    resource: ManagedJob | None = None
    ledger: Ledger = field(default_factory=Ledger)
    ledger_name: str = ""
    ledger_uid: str = ""
    jobs: tuple[Job, ...] = ()
    """Every Job of the stem, stand-ins too."""
    pods: tuple[Pod, ...] = ()
    notices: tuple[Notice, ...] = ()
    gone: frozenset[str] = frozenset()
    """The UIDs of those Jobs and pods that are here only as they were last seen."""

    # What this pass has learnt by acting.
    logs: Mapping[ReadLog, str] = field(default_factory=dict)
    launch_refusal: Refusal | None = None
    ledger_refusal: Refusal | None = None

    @property
    def present_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.meta.uid not in self.gone]

    def pods_of(self, job: Job) -> list[Pod]:
        return [pod for pod in self.pods if pod.job_uid == job.meta.uid]


class WriteLedger(NamedTuple):
    ledger: Ledger


class NoteEpoch(NamedTuple):
    epoch: str


class CreateJob(NamedTuple):
    body: Tree


class PatchJob(NamedTuple):
    purpose: str
    job: Job
    patch: Tree


class DeleteJob(NamedTuple):
    purpose: str
    job: Job


class MirrorOutcome(NamedTuple):
    stand_in: Job
    status: Tree


class WriteStatus(NamedTuple):
    status: Status


Action = ReadLog | WriteLedger | NoteEpoch | CreateJob | PatchJob | DeleteJob | MirrorOutcome | WriteStatus


class WakeAt(NamedTuple):
    """Decide again at this time, even if nothing has changed."""

    at: datetime


Step = Action | WakeAt
