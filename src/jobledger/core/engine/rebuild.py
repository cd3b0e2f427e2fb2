"""Someone deleted the ledger. The Jobs that are left, and the status, know enough to run nothing again."""

from dataclasses import replace
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine.reports import explained
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job
from jobledger.core.outcome import outcome
from jobledger.core.resources import Resource
from jobledger.core.runs import Run, State
from jobledger.core.status import Status


def rebuilt(ledger: Ledger, resource: Resource, world: World, now: datetime) -> Ledger:
    status = resource.status
    ledger = replace(ledger, created=bool(status.create_event_succeeded))
    own = [job for job in world.jobs if job.epoch == ledger.epoch and job.is_recorded and not job.is_held]
    for job in own:
        if job.is_scheduled:
            ledger = ledger.record(outcome(job, world.pods_of(job)).but(epoch=ledger.epoch))
    launched = [job for job in own if job.turn]
    for job in sorted(launched, key=lambda job: job.turn):
        run = outcome(job, world.pods_of(job), Run(state=State.PENDING, epoch=ledger.epoch, turn=job.turn))
        ledger = replace(ledger, current_turn=job.turn).with_outcome(run.hash, State.PENDING)
        ledger = ledger.record(explained(run, world))
    if not status.schedule:
        ledger = _with_status(ledger, resource, launched, now)
    if resource.spec and "create" not in (resource.spec.events or ("create",)):
        ledger = _past_creation(ledger, resource, now)
    last, count = ledger.current, status.reconcile_status
    if last and count and last.hash == status.hash:
        is_shown = status.k8s_job and status.k8s_job.uid == last.uid
        is_counted = is_shown and last.counts and (status.next_run or status.state is last.state)
        earlier = count.completed_iterations - bool(is_counted)
        last = last.but(repeats=True, continues=earlier > 0, earlier_successes=earlier)
        is_whole = earlier + last.counts >= (count.total_iterations or 1)
        return ledger.record(last).with_outcome(last.hash, State.COMPLETED if is_whole else State.PENDING)
    return ledger


def _with_status(ledger: Ledger, resource: Resource, launched: list[Job], now: datetime) -> Ledger:
    status, job, state = resource.status, resource.status.k8s_job, _state_of_run(resource.status)
    if not job and not state.is_over:
        token = resource.spec and resource.spec.rerun
        if token and all(each.meta.annotations.get(keys.RERUN) != token for each in launched):
            asked = Run(hash=resource.hash, state=State.PENDING, forced=True, token=digest(token), created_at=now)
            return ledger.take_up(asked)
        if not status.reconcile_status:
            return ledger
    is_behind = ledger.current and ledger.current.hash == resource.hash != status.hash
    if is_behind or (job and ledger.run_of(job.uid)):
        return ledger
    run = Run(
        hash=status.hash or "",
        state=state,
        reason=status.reason or "",
        message="the ledger was rebuilt from the resource's status",
        exit_code=status.exit_code,
        uid=job.uid if job else "",
        job=job.namespaced_name.partition("/")[2] if job else "",
        created_at=now,
        started_at=status.last_run,
        finished_at=status.completion_time,
    )
    return ledger.take_up(run)


def _past_creation(ledger: Ledger, resource: Resource, now: datetime) -> Ledger:
    """Work that does not list `create` skips the first version that a ledger sees. This one is not the first."""
    if (run := ledger.current) is None:
        return ledger.take_up(Run(hash=resource.hash, state=State.PENDING, event="update", created_at=now))
    return ledger.record(run.but(event="update"))


def _state_of_run(status: Status) -> State:
    """Between the runs of a series, the status gives the state of the series."""
    if status.reconcile_status and status.next_run:
        return State.COMPLETED if status.state in (State.PENDING, State.COMPLETED) else State.FAILED
    return status.state or State.PENDING
