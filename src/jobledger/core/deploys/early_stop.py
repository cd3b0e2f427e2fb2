"""Whether to interrupt a Helm that waits for a Job which has failed for good.

What a signal does to `helm install` and `helm upgrade`, in Helm 3.19 and 4.2:

- Before the revision is stored, it may kill Helm, or be heard only once the apply has begun.
- From then on Helm marks the revision as failed, and rolls back or uninstalls if it was asked to. No further signal
  stops that. But the deploy is not stopped either: its apply, wait and hooks go on beside the rollback.
- `--cleanup-on-fail` is skipped: the code that hears the signal does not know what was created.

So Helm is interrupted only in its wait, only if that wait cannot pass, and only if no work is lost by it.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.cluster.readiness import readiness
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.deployers import hook_events
from jobledger.core.manifest.tree import Tree, dig, mapping, sequence, text
from jobledger.core.resources.delegated import DelegatedJob

_POD = ("spec", "template", "spec")
_TRUE = ("1", "t", "true")


class WaitFlags(NamedTuple):
    """How Helm was asked to wait, and what to do on a failure."""

    strategy: Literal["none", "legacy", "watcher"] = "none"
    for_jobs: bool = False
    undoes: bool = False
    cleans_up: bool = False

    @property
    def waits(self) -> bool:
        return self.strategy != "none"

    @classmethod
    def parse(cls, flags: Mapping[str, str], major: int) -> "WaitFlags":
        undoes, wait = is_on(flags, "--atomic", "--rollback-on-failure"), flags.get("--wait", "")
        rest = is_on(flags, "--wait-for-jobs"), undoes, is_on(flags, "--cleanup-on-fail")
        if not (undoes or is_on(flags, "--wait") or wait in ("watcher", "legacy")):
            return cls("none", *rest)
        return cls("legacy" if major == 3 or wait == "legacy" else "watcher", *rest)


def is_on(flags: Mapping[str, str], *spellings: str) -> bool:
    return any(flags.get(name, "").lower() in _TRUE for name in spellings)


class ReleaseObject(NamedTuple):
    """An object of the revision, as it was rendered and as it is now."""

    wanted: Tree
    live: Tree | None

    @property
    def kind(self) -> str:
        return text(self.wanted, "kind")

    @property
    def name(self) -> str:
        return text(self.wanted, "metadata", "name")

    @property
    def is_job(self) -> bool:
        return (text(self.wanted, "apiVersion"), self.kind) == ("batch/v1", "Job")

    @property
    def job(self) -> Job | None:
        return Job.parse(self.live) if self.is_job and self.live else None


@dataclass(frozen=True, kw_only=True)
class ReleaseState:
    wait_flags: WaitFlags
    is_install: bool = False
    objects: Sequence[ReleaseObject] = ()
    hooks: Sequence[ReleaseObject] = ()
    """Those that this deploy fires."""
    fresh_failures: Sequence[Job] = ()
    """The release's Jobs that have failed since the deploy began, even if they are gone."""
    pods: Sequence[Pod] = ()


class Decision(NamedTuple):
    action: Literal["interrupt", "spare", "leave"]
    failed: Job
    detail: str = ""
    """For `spare`, the work that must end first. For `leave`, the harm that an interruption would do."""


def decide(state: ReleaseState) -> Decision | None:
    """None while the deploy may pass, or Helm has yet to reach its wait."""
    failures = [job for item in state.objects if (job := _failure(item, state)) and _is_awaited(job, item, state)]
    if not state.wait_flags.waits or not failures or _is_busy(state):
        return None
    if harm := _harm(state):
        return Decision("leave", failures[0], harm)
    if state.wait_flags.undoes and (spared := next(_at_work(state, failures), "")):
        return Decision("spare", failures[0], spared)
    return Decision("interrupt", failures[0])


def helm_writes(state: ReleaseState) -> tuple[object, ...]:
    """What Helm has written so far. It tells nobody that it has begun to wait, but then this stays the same."""
    return tuple(tuple(_writes(item.live)) for item in (*state.objects, *state.hooks))


def _writes(live: Tree | None) -> Iterator[str]:
    yield text(live, "metadata", "uid")
    yield from (text(e, "time") for e in sequence(live, "metadata", "managedFields") if text(e, "manager") == "helm")


def _failure(item: ReleaseObject, state: ReleaseState) -> Job | None:
    if not item.is_job:
        return None
    fresh = [job for job in state.fresh_failures if job.meta.name == item.name]
    job = item.job or next(iter(fresh), None)
    if job is None or job.verdict is None or job.verdict.succeeded:
        return None
    # A stand-in that an earlier deploy left says nothing of the run that this one may have asked for.
    is_outdated = job.is_stand_in and all(each.meta.uid != job.meta.uid for each in fresh)
    return None if is_outdated and not _stays_failed(job, state) else job


def _stays_failed(stand_in: Job, state: ReleaseState) -> bool:
    resources = (item for item in state.objects if (item.kind, item.name) == ("ManagedJob", stand_in.stem))
    found = (readiness(item.kind, item.live) for item in resources)
    return any((each.condition, each.hash) == ("Failed", stand_in.hash) for each in found)


def _is_awaited(job: Job, item: ReleaseObject, state: ReleaseState) -> bool:
    if state.wait_flags.strategy == "watcher":  # It fails on any Job that fails before everything is ready.
        return True
    if state.wait_flags.for_jobs:  # The legacy wait takes a Job with no `completions` for ready at once.
        spec = mapping(item.live or item.wanted, "spec")
        return spec.get("completions") is not None or spec.get("parallelism") is None
    return job.is_stand_in and _stays_failed(job, state) and any(_is_gated(each, job) for each in state.objects)


def _is_gated(item: ReleaseObject, stand_in: Job) -> bool:
    """Whether the legacy wait needs a pod of this workload that the version's gate holds back."""
    gates = (each for each in sequence(item.live, *_POD, "initContainers") if each["name"] == sidecar.GATE)
    if not any(f"{stand_in.stem}={stand_in.hash}" in sequence(gate, "command") for gate in gates):
        return False
    return _pods_needed(item) > 0 and readiness(item.kind, item.live).condition != "Ready"


def _pods_needed(item: ReleaseObject) -> int:
    spec = mapping(item.live, "spec")
    replicas: int = spec.get("replicas", 1)
    if item.kind == "StatefulSet" and text(spec, "updateStrategy", "type") != "OnDelete":
        return replicas - (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0)
    if item.kind != "Deployment" or spec.get("paused"):
        return 0
    rolling = mapping(spec, "strategy", "rollingUpdate")
    allowed = rolling.get("maxUnavailable", 0)
    unavailable = replicas * int(allowed.rstrip("%")) // 100 if isinstance(allowed, str) else allowed
    return replicas - max(unavailable, int(rolling.get("maxSurge") in (0, "0%")))


def _is_busy(state: ReleaseState) -> bool:
    """Whether Helm has an object to create, or a hook to wait for."""
    gone = {job.meta.name for job in state.fresh_failures}
    is_missing = any(not item.live and not (item.is_job and item.name in gone) for item in state.objects)
    return is_missing or any(map(_is_unfinished, state.hooks))


def _is_unfinished(item: ReleaseObject) -> bool:
    if item.live and item.kind == "Pod":
        return not Pod.parse(item.live).has_stopped
    return (job := item.job) is not None and job.verdict is None


def _harm(state: ReleaseState) -> str:
    flags = state.wait_flags
    if state.is_install:  # It never cleans up, and an uninstall lets no wait pass.
        return ""
    if not flags.undoes:  # A rollback removes what is new all the same.
        return "skip --cleanup-on-fail" * flags.cleans_up
    # A wait for workloads alone passes once the rollback has restored them.
    events = (hook_events(mapping(each.wanted, "metadata", "annotations"), keys.HELM_HOOK) for each in state.hooks)
    if flags.strategy == "legacy" and not flags.for_jobs and any("post-upgrade" in each for each in events):
        return "let post-upgrade hooks start during the rollback; pass --wait-for-jobs"
    return ""


def _at_work(state: ReleaseState, failures: Sequence[Job]) -> Iterator[str]:
    """What a rollback or an uninstall could kill. The operator's run outlives both, unless it is to be replaced."""
    for item in state.objects:
        if (job := item.job) and not (job.verdict or job.suspended or _outlives_its_job(job)):
            pods = [pod for pod in state.pods if pod.job_uid == job.meta.uid and not pod.has_stopped]
            if not pods or not all(_only_waits(pod, item, failures) for pod in pods):
                yield job.stem
        is_replaced = item.kind == "ManagedJob" and text(item.live, "spec", "onChange") == "Replace"
        if is_replaced and text(item.live, "status", "state") in ("updating", "pending", "running", "failing"):
            yield item.name


def _outlives_its_job(job: Job) -> bool:
    return job.is_stand_in or (job.is_delegated and DelegatedJob(job).options.on_change != "Replace")


def _only_waits(pod: Pod, owner: ReleaseObject, failures: Sequence[Job]) -> bool:
    """Whether the pod has got no further than an init container that names a failed Job."""
    current = next((each for each in pod.workers if not (each.exit and each.exit.code == 0)), None)
    inits = sequence(owner.wanted, *_POD, "initContainers")
    spelt = "".join(json.dumps(each) for each in inits if current and each["name"] == current.name)
    # Only a name with its hash is sure to mean the Job.
    return any(job.hash and job.hash in job.meta.name and job.meta.name in spelt for job in failures)
