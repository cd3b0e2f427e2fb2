"""What the engine can ask the operator to do."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.ansible.record import PodRecord
from jobledger.core.cluster.objects import CronJob, Job, Snapshot
from jobledger.core.cluster.readiness import Reference
from jobledger.core.ledger import Ledger
from jobledger.core.ledger.stored_logs import StoredLog
from jobledger.core.manifest.tree import Tree
from jobledger.core.resources import Resource, Status


class ReadLog(NamedTuple):
    pod: str
    container: str
    previous: bool
    """The container has been restarted since the exit in question."""


class Read(NamedTuple):
    """Fetch an object of the stem's namespace. After a JobApproval, decide again when it changes."""

    kind: str
    name: str


class ListAll(NamedTuple):
    """Fetch all of a kind in the stem's namespace: JobPolicies whole, and of others the metadata."""

    kind: str


class FindVerdict(NamedTuple):
    """Search the Events of a Job that is gone."""

    job_uid: str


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


class PinVersion(NamedTuple):
    job: Job
    pin: str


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


class StoreLog(NamedTuple):
    """Make a ConfigMap of these containers' logs, unless it exists. A failure is a result too."""

    log: StoredLog
    metadata: Tree
    sources: tuple[ReadLog, ...]


class DeleteLog(NamedTuple):
    log: StoredLog
    name: str


class MirrorResult(NamedTuple):
    request: Job
    status: Tree

    @property
    def is_final(self) -> bool:
        return "conditions" in self.status


class WriteStatus(NamedTuple):
    resource: Resource
    status: Status


Query = ReadLog | Read | ListAll | FindVerdict | LookUp
StateWrite = WriteLedger | PatchResource | RestoreResource | WriteStatus
JobWrite = CreateJob | PatchJob | PinVersion | DeleteJob | MirrorResult | ApplyCronJob | DeleteCronJob
RunResourceWrite = CreateSnapshot | DeleteSnapshot | CreateRecord | PatchRecord | DeleteRecord | Provide
LogWrite = StoreLog | DeleteLog
Action = Query | StateWrite | JobWrite | RunResourceWrite | LogWrite


class WakeAt(NamedTuple):
    """Decide again at this time, even if nothing has changed."""

    at: datetime


Step = Action | WakeAt
