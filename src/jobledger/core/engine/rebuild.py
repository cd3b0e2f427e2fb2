"""Someone deleted the ledger. The Jobs that are left, and the status, know enough to run nothing again."""

from dataclasses import replace
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine.world import World
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job
from jobledger.core.outcome import outcome
from jobledger.core.resources import ManagedJob
from jobledger.core.runs import Run, State
from jobledger.core.status import Status


def rebuilt(ledger: Ledger, resource: ManagedJob, world: World, now: datetime) -> Ledger:
    status = resource.status
    ledger = replace(ledger, created=bool(status.create_event_succeeded))
    launched = [j for j in world.jobs if j.epoch == ledger.epoch and j.turn and j.is_recorded and not j.is_held]
    for job in sorted(launched, key=lambda job: job.turn):
        run = outcome(job, world.pods_of(job), Run(state=State.PENDING, epoch=ledger.epoch, turn=job.turn))
        ledger = replace(ledger, current_turn=job.turn).with_outcome(run.hash, State.PENDING).record(run)
    if not status.schedule:
        ledger = _with_status(ledger, resource, launched, now)
    last, count = ledger.current, status.reconcile_status
    if last and count and last.hash == status.hash:
        is_counted = last.state is State.COMPLETED and (status.next_run or status.state is State.COMPLETED)
        return ledger.record(last.but(repeats=True, earlier_successes=count.completed_iterations - bool(is_counted)))
    return ledger


def _with_status(ledger: Ledger, resource: ManagedJob, launched: list[Job], now: datetime) -> Ledger:
    status, job, state = resource.status, resource.status.k8s_job, _state_of_run(resource.status)
    if not job and not state.is_over:
        token = resource.spec and resource.spec.rerun
        if token and all(each.meta.annotations.get(keys.RERUN) != token for each in launched):
            return ledger.take_up(Run(hash=resource.hash, state=State.PENDING, forced=True, created_at=now))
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


def _state_of_run(status: Status) -> State:
    """Between the runs of a series, the status gives the state of the series."""
    if status.reconcile_status and status.next_run:
        return State.COMPLETED if status.state in (State.PENDING, State.COMPLETED) else State.FAILED
    return status.state or State.PENDING
