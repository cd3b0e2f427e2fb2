"""The order of decisions: remember first, launch second, and only then tell anyone."""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core.engine import care, epochs, launches, records, stand_ins, turns
from jobledger.core.engine.status import status_of, troubled_status
from jobledger.core.engine.world import CreateJob, NoteEpoch, Refusal, Step, World, WriteLedger, WriteStatus
from jobledger.core.resources import Status


def decide(world: World, now: datetime) -> list[Step]:
    """The next steps, none of which depends on another. Take them, and decide again until only waking is left."""
    resource = world.resource
    if trouble := world.ledger_refusal or epochs.missing_memory(world):
        return list(_without_a_ledger(world, trouble, now))

    ledger = records.with_observations(epochs.settled(world, now), world, now)
    if unread := records.unread_logs(ledger, world):
        return [*unread]
    ledger = turns.advanced(ledger, world, now)
    if ledger != world.ledger:
        return [WriteLedger(ledger)]
    if resource and resource.epoch != ledger.epoch:
        return [NoteEpoch(ledger.epoch)]

    launch = list(launches.steps(world, now))
    if any(isinstance(step, CreateJob) for step in launch):
        return launch
    # Stand-ins come last: the deployer returns on seeing one end, and should find everything else in place.
    status = _write(world, status_of(resource, ledger, now)) if resource else ()
    return [*launch, *care.steps(world, now), *status, *stand_ins.steps(world, now)]


def _without_a_ledger(world: World, trouble: Refusal, now: datetime) -> Iterator[Step]:
    """With no memory to rely on, nothing is launched and no outcome is told."""
    if trouble.reason == "NamespaceTerminating":
        yield from care.let_go(world, all_doomed=True)
    elif world.resource:
        yield from _write(world, troubled_status(world.resource, trouble, now))


def _write(world: World, status: Status) -> Iterator[WriteStatus]:
    if world.resource and status != world.resource.status:
        yield WriteStatus(status)
