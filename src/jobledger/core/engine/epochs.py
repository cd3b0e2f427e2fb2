"""Telling a reinstall, which runs again, from a restore, which does not.

Both bring a resource with a new UID to a ledger that remembers an old one. But the operator notes the ledger's
epoch on the resource, so a backup brings that note along and a chart does not.
"""

from dataclasses import replace
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine.turns import remember_token, withdrawn
from jobledger.core.engine.world import Refusal, World
from jobledger.core.ledger import Ledger
from jobledger.core.outcome import outcome
from jobledger.core.resources import ManagedJob
from jobledger.core.runs import Run, State


def missing_memory(world: World) -> Refusal | None:
    """A resource that has run before, with nothing to say how. Its ledger may be next in a restore."""
    resource = world.resource
    if resource and resource.epoch and not world.ledger.epoch and not resource.status.hash:
        return Refusal(
            "LedgerMissing",
            f"it has run before, but ConfigMap {world.ledger_name} does not say so; restore that, "
            f"or remove the annotation {keys.EPOCH} to run afresh",
        )
    return None


def settled(world: World, now: datetime) -> Ledger:
    """The ledger, tied to the resource as it exists now."""
    ledger, resource = world.ledger, world.resource
    if resource is None:
        return replace(withdrawn(ledger, "the resource was deleted", now), owner="") if ledger.owner else ledger
    uid = resource.meta.uid
    if ledger.owner == uid:
        return ledger
    if resource.epoch and ledger.epoch:
        return replace(ledger, owner=uid)
    ledger = withdrawn(ledger, "the resource was installed anew", now)
    # Jobs may outlast a ledger, and a turn that was used again would give a name that is taken.
    turns = max([ledger.turns, *(job.turn for job in world.jobs)])
    ledger = replace(
        ledger, epoch=resource.epoch or uid, owner=uid, turns=turns, versions={}, current_turn=0, tokens=()
    )
    if resource.spec:
        ledger = remember_token(ledger, resource.spec.rerun)
    return _rebuilt(ledger, resource, world, now) if resource.epoch else ledger


def _rebuilt(ledger: Ledger, resource: ManagedJob, world: World, now: datetime) -> Ledger:
    """Someone deleted the ledger. The Jobs that are left, and the status, know enough to run nothing again."""
    launched = [job for job in world.jobs if job.epoch == ledger.epoch and job.is_recorded and not job.is_held]
    for each in sorted(launched, key=lambda job: job.turn):
        run = outcome(each, world.pods_of(each), Run(state=State.PENDING, epoch=ledger.epoch, turn=each.turn))
        ledger = replace(ledger, current_turn=each.turn).reopen(run.hash).record(run)
    status, job, turn = resource.status, resource.status.k8s_job, ledger.turns + 1
    state = status.state or State.PENDING
    if not job and not state.is_over:
        token = resource.spec and resource.spec.rerun
        if token and all(each.meta.annotations.get(keys.RERUN) != token for each in launched):
            return ledger.take_up(Run(hash=resource.hash, state=State.PENDING, forced=True, created_at=now))
        return ledger
    is_behind = ledger.current and ledger.current.hash == resource.hash != status.hash
    if is_behind or (job and ledger.run_of(job.uid)):
        return ledger
    run = Run(
        epoch=ledger.epoch,
        turn=turn,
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
    return replace(ledger, turns=turn, current_turn=turn).record(run)
