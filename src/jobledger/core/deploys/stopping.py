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

_POD = ("spec", "template", "spec")
_TRUE = ("1", "t", "true")


class Manner(NamedTuple):
    """How Helm was asked to wait, and what to do on a failure."""

    strategy: Literal["none", "legacy", "watcher"] = "none"
    for_jobs: bool = False
    undoes: bool = False
    cleans_up: bool = False

    @property
    def waits(self) -> bool:
        return self.strategy != "none"

    @classmethod
    def parse(cls, flags: Mapping[str, str], major: int) -> "Manner":
        undoes, wait = is_on(flags, "--atomic", "--rollback-on-failure"), flags.get("--wait", "")
        rest = is_on(flags, "--wait-for-jobs"), undoes, is_on(flags, "--cleanup-on-fail")
        if not (undoes or is_on(flags, "--wait") or wait in ("watcher", "legacy")):
            return cls("none", *rest)
        return cls("legacy" if major == 3 or wait == "legacy" else "watcher", *rest)


def is_on(flags: Mapping[str, str], *spellings: str) -> bool:
    return any(flags.get(name, "").lower() in _TRUE for name in spellings)


class Seen(NamedTuple):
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
class Scene:
    manner: Manner
    is_install: bool = False
    objects: Sequence[Seen] = ()
    hooks: Sequence[Seen] = ()
    """Those that this deploy fires."""
    fresh_failures: Sequence[Job] = ()
    """The release's Jobs that have failed since the deploy began, even if they are gone."""
    pods: Sequence[Pod] = ()


class Decision(NamedTuple):
    action: Literal["interrupt", "spare", "leave"]
    failed: Job
    detail: str = ""
    """For `spare`, the work that must end first. For `leave`, the harm that an interruption would do."""


def decide(scene: Scene) -> Decision | None:
    """None while the deploy may pass, or Helm has yet to reach its wait."""
    failures = [job for seen in scene.objects if (job := _failure(seen, scene)) and _is_awaited(job, seen, scene)]
    if not scene.manner.waits or not failures or _is_busy(scene):
        return None
    if harm := _harm(scene):
        return Decision("leave", failures[0], harm)
    if scene.manner.undoes and (spared := next(_at_work(scene, failures), "")):
        return Decision("spare", failures[0], spared)
    return Decision("interrupt", failures[0])


def footprint(scene: Scene) -> tuple[object, ...]:
    """What Helm has written so far. It tells nobody that it has begun to wait, but then this stays the same."""
    return tuple(
        (
            text(seen.live, "metadata", "uid"),
            *(
                text(write, "time")
                for write in sequence(seen.live, "metadata", "managedFields")
                if text(write, "manager") == "helm"
            ),
        )
        for seen in (*scene.objects, *scene.hooks)
    )


def _failure(seen: Seen, scene: Scene) -> Job | None:
    if not seen.is_job:
        return None
    fresh = [job for job in scene.fresh_failures if job.meta.name == seen.name]
    job = seen.job or next(iter(fresh), None)
    if job is None or job.verdict is None or job.verdict.succeeded:
        return None
    # A stand-in that an earlier deploy left says nothing of the run that this one may have asked for.
    is_outdated = job.is_stand_in and all(each.meta.uid != job.meta.uid for each in fresh)
    return None if is_outdated and not _stays_failed(job, scene) else job


def _stays_failed(stand_in: Job, scene: Scene) -> bool:
    resources = (seen for seen in scene.objects if (seen.kind, seen.name) == ("ManagedJob", stand_in.stem))
    found = (readiness(seen.kind, seen.live) for seen in resources)
    return any((each.condition, each.hash) == ("Failed", stand_in.hash) for each in found)


def _is_awaited(job: Job, seen: Seen, scene: Scene) -> bool:
    if scene.manner.strategy == "watcher":  # It fails on any Job that fails before everything is ready.
        return True
    if scene.manner.for_jobs:  # The legacy wait takes a Job with no `completions` for ready at once.
        spec = mapping(seen.live or seen.wanted, "spec")
        return spec.get("completions") is not None or spec.get("parallelism") is None
    return job.is_stand_in and _stays_failed(job, scene) and any(_is_gated(each, job) for each in scene.objects)


def _is_gated(seen: Seen, stand_in: Job) -> bool:
    """Whether the legacy wait needs a pod of this workload that the version's gate holds back."""
    gates = (each for each in sequence(seen.live, *_POD, "initContainers") if each["name"] == sidecar.GATE)
    if not any(f"{stand_in.stem}={stand_in.hash}" in sequence(gate, "command") for gate in gates):
        return False
    return _pods_needed(seen) > 0 and readiness(seen.kind, seen.live).condition != "Ready"


def _pods_needed(seen: Seen) -> int:
    spec = mapping(seen.live, "spec")
    replicas: int = spec.get("replicas", 1)
    if seen.kind == "StatefulSet" and text(spec, "updateStrategy", "type") != "OnDelete":
        return replicas - (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0)
    if seen.kind != "Deployment" or spec.get("paused"):
        return 0
    rolling = mapping(spec, "strategy", "rollingUpdate")
    allowed = rolling.get("maxUnavailable", 0)
    unavailable = replicas * int(allowed.rstrip("%")) // 100 if isinstance(allowed, str) else allowed
    return replicas - max(unavailable, int(rolling.get("maxSurge") in (0, "0%")))


def _is_busy(scene: Scene) -> bool:
    """Whether Helm has an object to create, or a hook to wait for."""
    gone = {job.meta.name for job in scene.fresh_failures}
    is_missing = any(not seen.live and not (seen.is_job and seen.name in gone) for seen in scene.objects)
    return is_missing or any(map(_is_unfinished, scene.hooks))


def _is_unfinished(seen: Seen) -> bool:
    if seen.live and seen.kind == "Pod":
        return not Pod.parse(seen.live).has_stopped
    return (job := seen.job) is not None and job.verdict is None


def _harm(scene: Scene) -> str:
    manner = scene.manner
    if scene.is_install:  # It never cleans up, and an uninstall lets no wait pass.
        return ""
    if not manner.undoes:  # A rollback removes what is new all the same.
        return "skip --cleanup-on-fail" * manner.cleans_up
    # A wait for workloads alone passes once the rollback has restored them.
    events = (hook_events(mapping(each.wanted, "metadata", "annotations"), keys.HELM_HOOK) for each in scene.hooks)
    if manner.strategy == "legacy" and not manner.for_jobs and any("post-upgrade" in each for each in events):
        return "let post-upgrade hooks start during the rollback; pass --wait-for-jobs"
    return ""


def _at_work(scene: Scene, failures: Sequence[Job]) -> Iterator[str]:
    """What a rollback or an uninstall could kill. A managed run outlives both, unless it asks to be replaced."""
    for seen in scene.objects:
        if (job := seen.job) and not (job.verdict or job.is_stand_in or job.suspended):
            pods = [pod for pod in scene.pods if pod.job_uid == job.meta.uid and not pod.has_stopped]
            if not pods or not all(_only_waits(pod, seen, failures) for pod in pods):
                yield job.stem
        is_replaced = seen.kind == "ManagedJob" and text(seen.live, "spec", "onChange") == "Replace"
        if is_replaced and text(seen.live, "status", "state") in ("updating", "pending", "running", "failing"):
            yield seen.name


def _only_waits(pod: Pod, owner: Seen, failures: Sequence[Job]) -> bool:
    """Whether the pod has got no further than an init container that names a failed Job."""
    current = next((each for each in pod.workers if not (each.exit and each.exit.code == 0)), None)
    inits = sequence(owner.wanted, *_POD, "initContainers")
    spelt = "".join(json.dumps(each) for each in inits if current and each["name"] == current.name)
    # Only a name with its hash is sure to mean the Job.
    return any(job.hash and job.hash in job.meta.name and job.meta.name in spelt for job in failures)
