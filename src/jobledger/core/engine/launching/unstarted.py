"""A run that has not started fails at its `startDeadline`, and gives way to another version, which may be its fix.

Kubernetes cannot stop a pod only if it has not started, and tells of a start a moment late. So a run gives way
at once only where no start is near, and the write that stops it fails if its Job has changed since it was read.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.engine.actions import PatchJob, Step, WakeAt
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Reason, Run, State

_NOT_ABOUT_TO_START = (
    *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"),
    *("Unschedulable", "FailedCreate", Reason.SUSPENDED),
)
# Any other pod may be on its way, or lack something that the new deploy has just brought. The kubelet tries
# again within this time.
TIME_TO_START = timedelta(seconds=20)


def is_in_the_way(job: Job, observed: Observed) -> bool:
    """Whether the operator's own Job is of another version or installation, and has not been seen to start."""
    current, run = observed.ledger.current, observed.ledger.run_of(job.meta.uid)
    if not (observed.spec and current and run and job.epoch) or run.state.is_over:
        return False
    if run.state is not State.FAILING and any(each.uid in run.requests for each in observed.waiting):
        return False  # It is merely slow, and its own Job still asks for it.
    return (run.hash, run.epoch) != (current.hash, current.epoch) and not _may_have_started(job, run, observed)


def step(job: Job, run: Run, observed: Observed, now: datetime) -> Step:
    """For a Job that is in the way. Suspending it has the Job controller remove its pods."""
    current = observed.ledger.current
    assert current
    due = max(current.created_at or now, job.started or job.meta.created or now) + TIME_TO_START
    if run.reason not in _NOT_ABOUT_TO_START and now < due:
        return WakeAt(due)
    why = f"gave way to {current.hash} before any container had started: {run.message}"
    return PatchJob("give way", job, {"metadata": {"annotations": {keys.GAVE_WAY: why}}, "spec": {"suspend": True}})


def given_way(run: Run, job: Job, now: datetime) -> Run:
    """The run, ended if its Job has given way."""
    why = job.meta.annotations.get(keys.GAVE_WAY)
    return run.moved(Reason.GAVE_WAY, why, now) if why and not job.verdict else run


def deadline(job: Job, run: Run, observed: Observed, now: datetime) -> Iterator[Step]:
    spec = observed.spec
    if not (spec and spec.longest_start) or job.suspended or keys.STOPPED in job.meta.annotations:
        return
    pods = [pod for pod in observed.pods_of(job) if not pod.has_ended and pod.meta.uid not in observed.gone]
    waits = list(map(_unstarted_since, pods)) or [None if run.attempts else job.started]
    if not all(waits):  # Something runs, or has run and is between attempts.
        return
    due = max(filter(None, waits)) + spec.longest_start
    yield WakeAt(due) if now < due else stop(job, f"no pod started within {spec.start_deadline}: {run.message}")


def stop(job: Job, why: str) -> PatchJob:
    """The Job is made to fail by its own deadline, so that its condition and the ledger agree."""
    return PatchJob(
        "stop", job, {"metadata": {"annotations": {keys.STOPPED: why}}, "spec": {"activeDeadlineSeconds": 1}}
    )


def _unstarted_since(pod: Pod) -> datetime | None:
    if any(c.running or c.last_exit or (c.exit and not c.is_init) for c in pod.workers):
        return None
    return max(filter(None, (pod.meta.created, *(c.exit.at for c in pod.workers if c.exit))), default=None)


def _may_have_started(job: Job, run: Run, observed: Observed) -> bool:
    """A pod that has gone counts as started, unless it was seen to go without."""
    pods = observed.pods_of(job)
    present = {pod.meta.name for pod in pods if pod.meta.uid not in observed.gone}
    harmless = {attempt.pod for attempt in run.attempts if attempt.never_started}
    is_accounted_for = job.failed_pods <= len(harmless) and {each.pod for each in run.attempts} <= present | harmless
    return not is_accounted_for or job.succeeded_pods > 0 or any(pod.has_started for pod in pods)
