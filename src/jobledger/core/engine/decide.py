"""The order of decisions: remember first, launch second, and only then tell anyone."""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core.engine import care, dependencies, epochs, launches, records, schedules, stand_ins, turns
from jobledger.core.engine.status import status_of, troubled_status
from jobledger.core.engine.world import (
    ApplyCronJob,
    CreateJob,
    NoteEpoch,
    Refusal,
    Step,
    WakeAt,
    World,
    WriteLedger,
    WriteStatus,
)
from jobledger.core.status import Status


def decide(world: World, now: datetime) -> list[Step]:
    """The next steps, none of which depends on another. Take them, and decide again until only waking is left."""
    resource = world.resource
    if trouble := world.ledger_refusal or epochs.missing_memory(world):
        return list(_without_a_ledger(world, trouble, now))

    ledger = turns.taken_up(records.with_observations(epochs.settled(world, now), world, now), world, now)
    unknown: list[Step] = [*records.unread_logs(ledger, world), *dependencies.look_ups(ledger, world)]
    if unknown:
        return unknown
    ledger = turns.advanced(ledger, world, now)
    if ledger != world.ledger:
        return [WriteLedger(ledger)]
    if resource and ledger.owner == resource.meta.uid and resource.epoch != ledger.epoch:
        return [NoteEpoch(ledger.epoch)]

    launch = list(launches.steps(world, now))
    if any(isinstance(step, CreateJob | ApplyCronJob) for step in launch):
        return launch
    # Stand-ins come last: the deployer returns on seeing one end, and should find everything else in place.
    report = _report(world, status_of(world, now)) if resource else ()
    return [*launch, *care.steps(world, now), *schedules.steps(world), *report, *stand_ins.steps(world, now)]


def _without_a_ledger(world: World, trouble: Refusal, now: datetime) -> Iterator[Step]:
    """With no memory to rely on, nothing is launched and no outcome is told."""
    if trouble.reason == "NamespaceTerminating":
        yield from care.let_go(world, all_doomed=True)
    elif world.resource:
        yield from _report(world, troubled_status(world.resource, trouble, now))


def _report(world: World, status: Status) -> Iterator[Step]:
    if world.resource and status != world.resource.status:
        yield WriteStatus(status)
    if status.next_run:
        yield WakeAt(status.next_run)
