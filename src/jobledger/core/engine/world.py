"""What is observed of one stem, and what can be done about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from jobledger.core.ansible.record import PodRecord
from jobledger.core.ledger import Ledger
from jobledger.core.objects import CronJob, Job, Notice, Pod, Snapshot
from jobledger.core.readiness import Readiness, Reference
from jobledger.core.resources import Resource
from jobledger.core.specs import Spec
from jobledger.core.states import Reason
from jobledger.core.status import Status
from jobledger.core.tree import Tree


class Refusal(NamedTuple):
    """Why the API server would not do something."""

    reason: Reason
    message: str
    can_pass: bool = True


class ReadLog(NamedTuple):
    pod: str
    container: str
    previous: bool
    """The container has been restarted since the exit in question."""


class Read(NamedTuple):
    """Fetch an object of the stem's namespace."""

    kind: str
    name: str


@dataclass(frozen=True, kw_only=True)
class World:
    namespace: str = ""
    resource: Resource | None = None
    namesake: Resource | None = None
    """A resource of the other kind, which came too late for the name."""
    cron_job: CronJob | None = None
    record: PodRecord | None = None
    image: str = ""
    """Ours, for the AWX runner."""
    ledger: Ledger = field(default_factory=Ledger)
    ledger_name: str = ""
    ledger_uid: str = ""
    jobs: tuple[Job, ...] = ()
    """Every Job of the stem, stand-ins too."""
    pods: tuple[Pod, ...] = ()
    notices: tuple[Notice, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()
    gone: frozenset[str] = frozenset()
    """The UIDs of those Jobs and pods that are here only as they were last seen."""

    # What this pass has learnt by acting.
    logs: Mapping[ReadLog, str] = field(default_factory=dict)
    readiness: Mapping[Reference, Readiness] = field(default_factory=dict)
    objects: Mapping[Read, Tree | None] = field(default_factory=dict)
    is_provided: bool = False
    launch_refusal: Refusal | None = None
    ledger_refusal: Refusal | None = None

    @property
    def spec(self) -> Spec | None:
        return self.resource.spec if self.resource else None

    @property
    def present_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.meta.uid not in self.gone]

    @property
    def stand_ins(self) -> list[Job]:
        return [job for job in self.present_jobs if job.is_stand_in and not job.meta.deleted]

    def pods_of(self, job: Job) -> list[Pod]:
        return self._pods_by_job.get(job.meta.uid, [])

    @cached_property
    def _pods_by_job(self) -> dict[str, list[Pod]]:
        found: dict[str, list[Pod]] = {}
        for pod in self.pods:
            found.setdefault(pod.job_uid, []).append(pod)
        return found


class LookUp(NamedTuple):
    """Find out if an object is ready, and decide again whenever it changes."""

    reference: Reference


class ApplyCronJob(NamedTuple):
    body: Tree


class DeleteCronJob(NamedTuple):
    cron_job: CronJob


class WriteLedger(NamedTuple):
    ledger: Ledger


class PatchResource(NamedTuple):
    resource: Resource
    patch: Tree


class CreateRecord(NamedTuple):
    body: Tree


class PatchRecord(NamedTuple):
    record: PodRecord
    patch: Tree


class DeleteRecord(NamedTuple):
    record: PodRecord


class Provide(NamedTuple):
    """Create those of these objects that do not exist, in order. One that exists with other content is a refusal."""

    objects: tuple[Tree, ...]


class CreateJob(NamedTuple):
    body: Tree


class PatchJob(NamedTuple):
    purpose: str
    job: Job
    patch: Tree


class DeleteJob(NamedTuple):
    purpose: str
    job: Job
    if_unchanged: bool = False


class RestoreResource(NamedTuple):
    """Give a resource its rendered spec and annotations, as the stand-in's deployer meant to. Then acknowledge."""

    resource: Resource
    rendered: Tree
    acknowledgement: PatchJob


class CreateSnapshot(NamedTuple):
    body: Tree


class DeleteSnapshot(NamedTuple):
    snapshot: Snapshot


class MirrorOutcome(NamedTuple):
    stand_in: Job
    status: Tree

    @property
    def is_final(self) -> bool:
        return "conditions" in self.status


class WriteStatus(NamedTuple):
    resource: Resource
    status: Status


Action = (
    ReadLog
    | Read
    | LookUp
    | WriteLedger
    | PatchResource
    | RestoreResource
    | CreateSnapshot
    | DeleteSnapshot
    | CreateRecord
    | PatchRecord
    | DeleteRecord
    | Provide
    | CreateJob
    | PatchJob
    | DeleteJob
    | ApplyCronJob
    | DeleteCronJob
    | MirrorOutcome
    | WriteStatus
)


class WakeAt(NamedTuple):
    """Decide again at this time, even if nothing has changed."""

    at: datetime


Step = Action | WakeAt
