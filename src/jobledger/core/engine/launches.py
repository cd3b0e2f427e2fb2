"""Launching a run exactly once.

1. The Job is created suspended, under a name derived from its turn. Creating it twice is a conflict.
2. Its UID is claimed in the ledger by compare-and-swap. Only one Job can win a turn.
3. The claimed Job is let go (`care`). One that was never claimed never runs, and is deleted.

If someone else, such as Kueue, starts the Job before step 2, its turn claims it as it is (`records`).
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core.engine import equipment, schedules, snapshots
from jobledger.core.engine.actions import CreateJob, Step, WakeAt
from jobledger.core.engine.jobs import held_job
from jobledger.core.engine.world import World
from jobledger.core.ledger import Ledger
from jobledger.core.model import updated
from jobledger.core.outcome import outcome
from jobledger.core.resources import Resource
from jobledger.core.runs import Run
from jobledger.core.specs import Spec
from jobledger.core.states import Reason, State

_RETRY_SOONEST, _RETRY_LATEST = timedelta(seconds=2), timedelta(seconds=30)
_LEFTOVER_POLL = timedelta(seconds=1)


def held_back(run: Run, ledger: Ledger, world: World, now: datetime) -> Run | None:
    """The run, if what it would run or read is not what was rendered for its hash."""
    resource = world.resource
    if resource is None or resource.rendering is None or (resource.spec and resource.spec.satisfied_by):
        return None
    if resource.is_as_rendered:
        return snapshots.held_back(run, ledger, world, now)
    stand_in = f" and Job {resource.rendering.stand_in}" if resource.rendering.stand_in else ""
    message = (
        f"its template is not the one that was rendered as {run.hash}; let nothing edit it after the post-renderer, "
        f"delete this resource{stand_in}, and deploy again; earlier versions may then run again if you go back to them"
    )
    return run.moved(Reason.TEMPLATE_MISMATCH, message)


def progressed(run: Run, world: World, generation: int, now: datetime) -> Run:
    """A run that is due, moved as near to its launch as it can be."""
    if blocker := _blocker(run, world):
        return run.moved(Reason.QUEUED, f"next, once {blocker} has ended")
    if schedules.is_in_place(run, world):
        # A token is spent here, or it would force a run whenever the schedule is taken away.
        return updated(run.moved(Reason.SCHEDULED, "its CronJob starts the runs"), forced=False)
    launching = run.moved(Reason.LAUNCHING, "its Job is being created")
    for job in world.present_jobs:
        if job.is_held and (job.epoch, job.turn) == (run.epoch, run.turn) and not job.meta.deleted:
            return outcome(job, (), launching)
    if refusal := world.launch_refusal:
        pause = min(max((now - (run.created_at or now)) / 2, _RETRY_SOONEST), _RETRY_LATEST)
        retry_at = (now + pause).replace(microsecond=0) if refusal.can_pass else None
        refused = run.moved(refusal.reason, f"its Job was refused: {refusal.message}")
        return updated(refused, refused_generation=generation, retry_at=retry_at)
    return run if run.refused_generation == generation else launching


def steps(world: World, now: datetime) -> Iterator[Step]:
    resource, spec, run = world.resource, world.spec, world.ledger.current
    if not resource or not spec or not run or not run.is_due:
        return
    if run.state is State.UPDATING and not _unfinished_job(run, world) and _leftover_pod(world):
        yield WakeAt(now + _LEFTOVER_POLL)  # Its Job is gone, so no watch ties the pod to this stem.
    elif run.reason == Reason.INPUT_PENDING:
        yield WakeAt(snapshots.next_look(run, now))
    elif run.retry_at and (now < run.retry_at or world.launch_refusal):
        yield WakeAt(run.retry_at)
    elif run.state is State.PENDING or run.retry_at:
        yield equipment.missing(resource, spec, world) or _launch(resource, spec, run, world)


def _launch(resource: Resource, spec: Spec, run: Run, world: World) -> Step:
    if spec.schedule:
        return schedules.apply(resource, spec, run, world)
    return CreateJob(held_job(resource, spec, run, world))


def _blocker(run: Run, world: World) -> str | None:
    if world.cron_job:  # A CronJob can be changed while its Job runs: it never starts a second.
        return None if world.spec and world.spec.schedule else f"CronJob {world.cron_job.meta.name}"
    return _unfinished_job(run, world) or _leftover_pod(world)


def _unfinished_job(run: Run, world: World) -> str | None:
    for job in world.present_jobs:
        is_unclaimed = job.is_held and not world.ledger.run_of(job.meta.uid) and not job.meta.deleted
        may_start_unasked = job.is_queued and job.turn != run.turn
        if job.is_unfinished and (may_start_unasked or not is_unclaimed):
            return f"Job {job.meta.name}"
    return None


def _leftover_pod(world: World) -> str | None:
    alive = (pod for pod in world.pods if not pod.has_stopped and pod.meta.uid not in world.gone)
    return next((f"pod {pod.meta.name}" for pod in alive), None)
