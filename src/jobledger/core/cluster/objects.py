"""Live Jobs and pods, cut down to what decisions need. They are small, since the operator holds thousands."""

import marshal
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

from jobledger.core import keys
from jobledger.core.identity import names
from jobledger.core.identity.differences import facets
from jobledger.core.identity.hashing import digest
from jobledger.core.manifest import kueue, sidecar
from jobledger.core.manifest.containers import DEFAULT_CONTAINER
from jobledger.core.manifest.deployers import is_hook
from jobledger.core.manifest.metadata import default_stem
from jobledger.core.manifest.tree import Tree, dig, mapping, sequence, text

LONG_AGO = datetime.min.replace(tzinfo=UTC)
_DEFAULT_BACKOFF_LIMIT = 6


def moment(value: Any, *path: str) -> datetime | None:
    """The time at `path`. The kubelet writes the epoch for a container that never started."""
    spelling = text(value, *path)
    return datetime.fromisoformat(spelling) if spelling and not spelling.startswith("1970") else None


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str
    name: str
    uid: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Meta:
    namespace: str = ""
    name: str = ""
    uid: str = ""
    version: str = ""
    created: datetime | None = None
    deleted: datetime | None = None
    release: str = ""
    helm_release: str = ""
    """The release that Helm applied it for. Charts put what they like in the label that gives `release`."""
    annotations: Mapping[str, str]
    """Only ours."""
    owners: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        meta = mapping(tree, "metadata")
        annotations = mapping(meta, "annotations")
        return cls(
            namespace=sys.intern(text(meta, "namespace")),
            name=text(meta, "name"),
            uid=text(meta, "uid"),
            version=text(meta, "resourceVersion"),
            created=moment(meta, "creationTimestamp"),
            deleted=moment(meta, "deletionTimestamp"),
            release=text(meta, "labels", keys.INSTANCE) or text(annotations, keys.HELM_RELEASE),
            helm_release=text(annotations, keys.HELM_RELEASE),
            annotations={sys.intern(k): v for k, v in annotations.items() if k.startswith(keys.PREFIX)},
            owners=tuple(Owner(o["kind"], o["name"], o["uid"]) for o in sequence(meta, "ownerReferences")),
            finalizers=tuple(sequence(meta, "finalizers")),
        )

    def owner(self, kind: str) -> Owner | None:
        return next((owner for owner in self.owners if owner.kind == kind), None)


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a Job ended."""

    succeeded: bool
    reason: str
    message: str = ""
    at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    meta: Meta
    stem: str
    is_hook: bool = False
    is_stand_in: bool = False
    manifest: bytes = b""
    """Only of a delegated Job, whose template is what the operator runs."""
    selected_by: str = ""
    """Of a copy, the label by which its delegated Job finds its pods. Then `account` is the one that they name."""
    account: str = ""
    patched_by: str = ""
    """The field manager of a stand-in's deployer, unless that applies server-side."""
    verdict: Verdict | None = None
    """Its `Complete` or `Failed` condition. Nothing else says that a Job has ended."""
    started: datetime | None = None
    suspended: bool = False
    uses_kueue: bool = False
    """Whether it is for Kueue to say when it runs."""
    other_gates: str = ""
    """Who besides the operator keeps Kueue from admitting it."""
    active_pods: int = 0
    failed_pods: int = 0
    succeeded_pods: int = 0
    completions: int = 1
    backoff_limit: int = _DEFAULT_BACKOFF_LIMIT
    deadline_seconds: int | None = None
    has_failure_policy: bool = False
    facets: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        meta, spec, status = Meta.parse(tree), mapping(tree, "spec"), mapping(tree, "status")
        starter, is_ours = meta.owner("CronJob"), spec.get("managedBy") == keys.OPERATOR
        is_delegated = is_ours and meta.annotations.get(keys.ROLE) == keys.DELEGATED
        copied = mapping(spec, "template") if keys.COPY_OF in meta.annotations else {}
        return cls(
            meta=meta,
            stem=meta.annotations.get(keys.STEM) or (starter.name if starter else default_stem(tree)),
            is_hook=is_hook(mapping(tree, "metadata", "annotations"), "argocd"),
            is_stand_in=is_ours and not is_delegated,
            manifest=_kept(tree) if is_delegated else b"",
            selected_by=text(copied, "metadata", "labels", keys.SELECTOR),
            account=text(copied, "spec", "serviceAccountName"),
            patched_by=_client_side_manager(tree) if keys.RENDERED in meta.annotations else "",
            verdict=_verdict(status),
            started=moment(status, "startTime"),
            suspended=bool(spec.get("suspend")),
            uses_kueue=bool(text(tree, "metadata", "labels", keys.KUEUE_QUEUE)),
            other_gates=kueue.other_gates(tree),
            active_pods=status.get("active", 0),
            failed_pods=status.get("failed", 0),
            succeeded_pods=status.get("succeeded", 0),
            completions=spec.get("completions") or spec.get("parallelism") or 1,
            backoff_limit=spec.get("backoffLimit", _DEFAULT_BACKOFF_LIMIT),
            deadline_seconds=spec.get("activeDeadlineSeconds"),
            has_failure_policy="podFailurePolicy" in spec,
            # A sealed Job's are in its ledger already, and most of those that the operator holds are sealed.
            facets=() if keys.SEALED in meta.annotations else tuple(facets(spec, meta.name).items()),
        )

    @property
    def hash(self) -> str:
        return self.meta.annotations.get(keys.HASH, "")

    @property
    def is_delegated(self) -> bool:
        return bool(self.manifest)

    @property
    def is_request(self) -> bool:
        """It starts no pod, and is given the result of a run."""
        return self.is_stand_in or self.is_delegated

    @property
    def copy_of(self) -> dict[str, str]:
        """The name of the delegated Job that it is the copy of, by UID."""
        name, _, uid = self.meta.annotations.get(keys.COPY_OF, "").partition("/")
        return {uid[:64]: name[:253]} if uid and self.epoch else {}

    @property
    def is_recorded(self) -> bool:
        """Hooks and stamped Jobs have ledgers. Other Jobs are none of our business."""
        if self.is_request or (self.is_sealed and not self.verdict):
            return False
        return self.is_hook or bool(self.hash)

    @property
    def is_unfinished(self) -> bool:
        return not (self.verdict or self.is_sealed or self.is_request)

    @property
    def request(self) -> str:
        """The digest of what a stand-in asks for. A deploy that changes only a policy changes this, not its name."""
        return digest(self.meta.annotations.get(keys.RENDERED))

    @property
    def has_new_request(self) -> bool:
        return bool(self.patched_by) and self.meta.annotations.get(keys.HEARD) != self.request

    @property
    def epoch(self) -> str:
        """Set only on the operator's own Jobs."""
        return self.meta.annotations.get(keys.EPOCH, "")

    @property
    def ordinal(self) -> int:
        spelling = self.meta.annotations.get(keys.ORDINAL, "")
        return int(spelling[:9]) if spelling.isdecimal() else 0

    @property
    def is_scheduled(self) -> bool:
        """Started by the CronJob of a ManagedJob."""
        return bool(self.epoch) and not self.ordinal

    @property
    def is_new(self) -> bool:
        """Created suspended by the operator, and not yet let go."""
        return keys.HELD in self.meta.annotations

    @property
    def is_held(self) -> bool:
        """New, and not started by someone else either."""
        return self.is_new and self.suspended and not (self.started or self.verdict)

    @property
    def is_sealed(self) -> bool:
        """Finished, recorded and stopped for good. Restored from a backup, it has nothing else to say so."""
        return keys.SEALED in self.meta.annotations and (self.suspended or self.deadline_seconds == 0)

    @property
    def ledger_name(self) -> str:
        return names.ledger_name(self.stem, cron=self.meta.owner("CronJob") is not None and not self.epoch)

    @property
    def keeps_log(self) -> bool:
        return self.meta.annotations.get(keys.LOG_TAIL, "").lower() not in ("false", "no", "off", "0")

    def keeps_log_of(self, pod: "Pod") -> bool:
        return self.keeps_log and not pod.is_adopted


def _kept(tree: Tree) -> bytes:
    metadata = {field: value for field, value in mapping(tree, "metadata").items() if field != "managedFields"}
    return marshal.dumps({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": tree["spec"]})


def _client_side_manager(tree: Tree) -> str:
    for entry in sequence(tree, "metadata", "managedFields"):
        if f"f:{keys.RENDERED}" in mapping(entry, "fieldsV1", "f:metadata", "f:annotations"):
            return text(entry, "manager") if text(entry, "operation") == "Update" else ""
    return ""


def _verdict(status: Tree) -> Verdict | None:
    for condition in sequence(status, "conditions"):
        if condition["type"] in ("Complete", "Failed") and condition["status"] == "True":
            reason, message = text(condition, "reason"), text(condition, "message")
            at = moment(condition, "lastTransitionTime")
            return Verdict(condition["type"] == "Complete", sys.intern(reason), sys.intern(message), at)
    return None


@dataclass(frozen=True, slots=True, kw_only=True)
class CronJob:
    meta: Meta
    schedule: str
    time_zone: str = ""
    suspended: bool = False
    last_fired: datetime | None = None

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        return cls(
            meta=Meta.parse(tree),
            schedule=text(tree, "spec", "schedule"),
            time_zone=text(tree, "spec", "timeZone"),
            suspended=bool(dig(tree, "spec", "suspend")),
            last_fired=moment(tree, "status", "lastScheduleTime"),
        )

    @property
    def hash(self) -> str:
        return self.meta.annotations.get(keys.HASH, "")

    @property
    def is_ours(self) -> bool:
        return keys.APPLIED in self.meta.annotations and not self.meta.deleted

    def belongs_to(self, stem: str) -> bool:
        """Its name does not tell: a long stem is cut to fit, and the result can be another resource's name."""
        return self.is_ours and self.meta.annotations.get(keys.STEM) == stem

    def next_run(self, now: datetime) -> datetime | None:
        """With no time zone, the controller manager's applies, and is taken to be UTC."""
        from jobledger.core.policy.cron import parse_schedule, parse_zone

        try:
            schedule, zone = parse_schedule(self.schedule), parse_zone(self.time_zone or "Etc/UTC")
        except ValueError:
            return None
        return None if self.suspended else schedule.next_after(now, zone, self.last_fired or self.meta.created or now)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The operator's immutable copy of a ConfigMap that a version was hashed with."""

    meta: Meta

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        return cls(Meta.parse(tree))

    @property
    def hash(self) -> str:
        return self.meta.annotations.get(keys.HASH, "")


@dataclass(frozen=True, slots=True)
class Exit:
    code: int
    reason: str
    message: str = ""
    at: datetime | None = None

    @classmethod
    def parse(cls, state: Tree) -> Self | None:
        # The kubelet makes up an exit, with code 137, for a container that it never started or has lost.
        if not (ended := mapping(state, "terminated")) or ended.get("reason") == "ContainerStatusUnknown":
            return None
        return cls(ended["exitCode"], text(ended, "reason"), text(ended, "message"), moment(ended, "finishedAt"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Container:
    name: str
    is_init: bool = False
    is_sidecar: bool = False
    running: bool = False
    waiting: str = ""
    """The reason, and `detail` the message."""
    detail: str = ""
    restarts: int = 0
    exit: Exit | None = None
    last_exit: Exit | None = None

    @classmethod
    def parse(cls, spec: Tree, status: Tree, *, is_init: bool) -> Self:
        return cls(
            name=spec["name"],
            is_init=is_init,
            is_sidecar=is_init and spec.get("restartPolicy") == "Always",
            running=dig(status, "state", "running") is not None,
            waiting=text(status, "state", "waiting", "reason"),
            detail=text(status, "state", "waiting", "message"),
            restarts=status.get("restartCount", 0),
            exit=Exit.parse(mapping(status, "state")),
            last_exit=Exit.parse(mapping(status, "lastState")),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod:
    meta: Meta
    job_name: str = ""
    job_uid: str = ""
    is_adopted: bool = False
    """Another Job created it. With a selector of its own choosing, any Job can take over such a pod."""
    phase: str = "Pending"
    reason: str = ""
    """Why the pod as a whole failed or cannot be scheduled, and `message` the same at length."""
    message: str = ""
    started: datetime | None = None
    restarts_on_failure: bool = False
    containers: tuple[Container, ...] = ()
    """Init containers first, then the main container, then the others. Never our recorder."""

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        meta, spec, status = Meta.parse(tree), mapping(tree, "spec"), mapping(tree, "status")
        statuses = sequence(status, "initContainerStatuses") + sequence(status, "containerStatuses")
        by_name = {entry["name"]: entry for entry in statuses}
        job = meta.owner("Job")
        main = (text(tree, "metadata", "annotations", DEFAULT_CONTAINER), job and job.name)
        regular = sorted(sequence(spec, "containers"), key=lambda container: container["name"] not in main)
        unscheduled = (
            c for c in sequence(status, "conditions") if (c["type"], c["status"]) == ("PodScheduled", "False")
        )
        cause = next(unscheduled, status)
        return cls(
            meta=meta,
            # The labels outlast the owner reference, which an orphaning delete removes.
            job_name=job.name if job else text(tree, "metadata", "labels", keys.JOB_NAME),
            job_uid=job.uid if job else text(tree, "metadata", "labels", keys.JOB_UID),
            is_adopted=job is not None and text(tree, "metadata", "labels", keys.JOB_UID) not in ("", job.uid),
            phase=sys.intern(status.get("phase", "Pending")),
            reason=text(cause, "reason"),
            message=text(cause, "message"),
            started=moment(status, "startTime"),
            restarts_on_failure=spec.get("restartPolicy") == "OnFailure",
            containers=tuple(
                Container.parse(container, by_name.get(container["name"], {}), is_init=is_init)
                for is_init, containers in ((True, sequence(spec, "initContainers")), (False, regular))
                for container in containers
                if container["name"] != sidecar.NAME
            ),
        )

    @property
    def workers(self) -> list[Container]:
        """The containers whose exit codes count."""
        return [container for container in self.containers if not container.is_sidecar]

    @property
    def has_started(self) -> bool:
        """Whether any of its containers has ever run."""
        return any(each.running or each.exit or each.last_exit or each.restarts for each in self.containers)

    @property
    def is_live(self) -> bool:
        return not (self.has_ended or self.meta.deleted)

    @property
    def is_running(self) -> bool:
        return any(container.running for container in self.workers)

    @property
    def has_stopped(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def has_ended(self) -> bool:
        """Whether its work is over. Its phase says so only once its sidecars have stopped too."""
        codes = [(c.is_init, c.exit.code if c.exit else None) for c in self.workers]
        if self.has_stopped or all(code == 0 for _, code in codes):
            return True
        init_failed = any(is_init and code for is_init, code in codes)
        all_exited = all(code is not None for is_init, code in codes if not is_init)
        return not self.restarts_on_failure and (init_failed or all_exited)


@dataclass(frozen=True, slots=True)
class WarningEvent:
    """A warning Event. Some obstacles, such as a missing volume or a refused pod, show nowhere else."""

    REASONS: ClassVar = ("FailedCreate", "FailedMount")

    meta: Meta
    about: Owner
    reason: str
    message: str
    at: datetime | None

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        about = Owner(*(text(tree, "involvedObject", field) for field in ("kind", "name", "uid")))
        meta = Meta.parse(tree)
        return cls(
            meta, about, text(tree, "reason"), text(tree, "message"), moment(tree, "lastTimestamp") or meta.created
        )
