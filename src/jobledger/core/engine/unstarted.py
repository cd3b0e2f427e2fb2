"""A run in which no container has ever started gives way to another version, or it would hold back its own fix.

Kubernetes cannot stop a pod only if it has not started, and tells of a start a moment late. So a run gives way
at once only where no start is near, and the write that stops it fails if its Job has changed since it was read.
"""

from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.engine.world import PatchJob, Step, WakeAt, World
from jobledger.core.model import updated
from jobledger.core.objects import Job
from jobledger.core.runs import GAVE_WAY, Run, State

_NOT_ABOUT_TO_START = (
    *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"),
    *("Unschedulable", "FailedCreate", "Suspended"),
)
# Any other pod may be on its way, or lack something that the new deploy has just brought. The kubelet tries
# again within this time.
TIME_TO_START = timedelta(seconds=20)


def is_in_the_way(job: Job, world: World) -> bool:
    """Whether the operator's own Job is of another version or installation, and has not been seen to start."""
    current, run = world.ledger.current, world.ledger.run_of(job.meta.uid)
    if not (world.spec and current and run and job.epoch) or run.state.is_over:
        return False
    return (run.hash, run.epoch) != (current.hash, current.epoch) and not _may_have_started(job, run, world)


def step(job: Job, run: Run, world: World, now: datetime) -> Step:
    """For a Job that is in the way. Suspending it has the Job controller remove its pods."""
    current = world.ledger.current
    assert current
    due = max(current.created_at or now, job.started or job.meta.created or now) + TIME_TO_START
    if run.reason not in _NOT_ABOUT_TO_START and now < due:
        return WakeAt(due)
    why = f"gave way to {current.hash} before any container had started: {run.message}"
    return PatchJob("give way", job, {"metadata": {"annotations": {keys.GAVE_WAY: why}}, "spec": {"suspend": True}})


def observed(run: Run, job: Job, now: datetime) -> Run:
    """The run, ended if its Job has given way."""
    if job.verdict or not (why := job.meta.annotations.get(keys.GAVE_WAY)):
        return run
    return updated(run, state=State.SUPERSEDED, reason=GAVE_WAY, message=why, finished_at=now)


def _may_have_started(job: Job, run: Run, world: World) -> bool:
    """A pod that has gone counts as started, unless it was seen to go without."""
    pods = world.pods_of(job)
    present = {pod.meta.name for pod in pods if pod.meta.uid not in world.gone}
    harmless = {attempt.pod for attempt in run.attempts if attempt.never_started}
    is_accounted_for = job.failed_pods <= len(harmless) and {each.pod for each in run.attempts} <= present | harmless
    return not is_accounted_for or job.succeeded_pods > 0 or any(pod.has_started for pod in pods)
