"""Launching a run exactly once.

1. The Job is created suspended, under a name derived from its ordinal. Creating it twice is a conflict.
2. Its UID is claimed in the ledger by compare-and-swap. Only one Job can win an ordinal.
3. The claimed Job is let go (`job_lifecycle`). One that was never claimed never runs, and is deleted.

If someone else, such as Kueue, starts the Job before step 2, its run claims it as it is (`observe_jobs`).
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core.engine.actions import CreateJob, Step, WakeAt
from jobledger.core.engine.launching import run_resources, schedules, snapshots
from jobledger.core.engine.launching.run_job import held_job
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.ledger.outcome import outcome
from jobledger.core.models import updated
from jobledger.core.resources import Resource, Spec

_RETRY_SOONEST, _RETRY_LATEST = timedelta(seconds=2), timedelta(seconds=30)
_LEFTOVER_POLL = timedelta(seconds=1)


def held_back(run: Run, ledger: Ledger, observed: Observed, now: datetime) -> Run | None:
    """The run, if what it would run or read is not what was rendered for its hash."""
    resource = observed.resource
    if resource is None or resource.rendering is None or (resource.spec and resource.spec.satisfied_by):
        return None
    if resource.is_as_rendered:
        return snapshots.held_back(run, ledger, observed, now)
    stand_in = f" and Job {resource.rendering.stand_in}" if resource.rendering.stand_in else ""
    message = (
        f"its template is not the one that was rendered as {run.hash}; let nothing edit it after the post-renderer, "
        f"delete this resource{stand_in}, and deploy again; earlier versions may then run again if you go back to them"
    )
    return run.moved(Reason.TEMPLATE_MISMATCH, message)


def progressed(run: Run, observed: Observed, generation: int, now: datetime) -> Run:
    """A run that is due, moved as near to its launch as it can be."""
    if blocker := _blocker(run, observed):
        return run.moved(Reason.QUEUED, f"next, once {blocker} has ended")
    if schedules.is_in_place(run, observed):
        # A token is spent here, or it would force a run whenever the schedule is taken away.
        return updated(run.moved(Reason.SCHEDULED, "its CronJob starts the runs"), forced=False)
    launching = run.moved(Reason.LAUNCHING, "its Job is being created")
    for job in observed.present_jobs:
        if job.is_held and (job.epoch, job.ordinal) == (run.epoch, run.ordinal) and not job.meta.deleted:
            return outcome(job, (), launching)
    if refusal := observed.launch_refusal:
        pause = min(max((now - (run.created_at or now)) / 2, _RETRY_SOONEST), _RETRY_LATEST)
        retry_at = (now + pause).replace(microsecond=0) if refusal.retryable else None
        refused = run.moved(refusal.reason, f"its Job was refused: {refusal.message}")
        return updated(refused, refused_generation=generation, retry_at=retry_at)
    return run if run.refused_generation == generation else launching


def steps(observed: Observed, now: datetime) -> Iterator[Step]:
    resource, spec, run = observed.resource, observed.spec, observed.ledger.current
    if not resource or not spec or not run or not run.is_due:
        return
    if run.state is State.UPDATING and not _unfinished_job(run, observed) and _leftover_pod(observed):
        yield WakeAt(now + _LEFTOVER_POLL)  # Its Job is gone, so no watch ties the pod to this stem.
    elif run.reason == Reason.INPUT_PENDING:
        yield WakeAt(snapshots.next_look(run, now))
    elif run.retry_at and (now < run.retry_at or observed.launch_refusal):
        yield WakeAt(run.retry_at)
    elif run.state is State.PENDING or run.retry_at:
        yield run_resources.missing(resource, spec, observed) or _launch(resource, spec, run, observed)


def _launch(resource: Resource, spec: Spec, run: Run, observed: Observed) -> Step:
    if spec.schedule:
        return schedules.apply(resource, spec, run, observed)
    return CreateJob(held_job(resource, spec, run, observed))


def _blocker(run: Run, observed: Observed) -> str | None:
    if observed.cron_job:  # A CronJob can be changed while its Job runs: it never starts a second.
        return None if observed.spec and observed.spec.schedule else f"CronJob {observed.cron_job.meta.name}"
    return _unfinished_job(run, observed) or _leftover_pod(observed)


def _unfinished_job(run: Run, observed: Observed) -> str | None:
    for job in observed.present_jobs:
        is_unclaimed = job.is_held and not observed.ledger.run_of(job.meta.uid) and not job.meta.deleted
        may_start_unasked = job.uses_kueue and job.ordinal != run.ordinal
        if job.is_unfinished and (may_start_unasked or not is_unclaimed):
            return f"Job {job.meta.name}"
    return None


def _leftover_pod(observed: Observed) -> str | None:
    alive = (pod for pod in observed.pods if not pod.has_stopped and pod.meta.uid not in observed.gone)
    return next((f"pod {pod.meta.name}" for pod in alive), None)
