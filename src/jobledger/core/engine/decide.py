"""The order of decisions: remember first, launch second, and only then tell anyone."""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine import (
    care,
    dependencies,
    epochs,
    equipment,
    launches,
    records,
    reports,
    schedules,
    stand_ins,
    turns,
)
from jobledger.core.engine.status import status_of, troubled_status
from jobledger.core.engine.world import PatchResource, Refusal, Step, WakeAt, World, WriteLedger, WriteStatus
from jobledger.core.resources import Resource
from jobledger.core.status import Status


def decide(world: World, now: datetime) -> list[Step]:
    """The next steps, none of which depends on another. Take them, and decide again until only waking is left."""
    resource = world.resource
    if trouble := world.ledger_refusal or epochs.missing_memory(world):
        return list(_without_a_ledger(world, trouble, now))

    ledger = reports.with_attachment(records.with_observations(epochs.settled(world, now), world, now), world)
    ledger = turns.taken_up(ledger, world, now)
    unknown: list[Step] = [*records.unread_logs(ledger, world), *dependencies.look_ups(ledger, world)]
    if unknown:
        return unknown
    ledger = turns.advanced(ledger, world, now)
    if ledger != world.ledger:
        return [WriteLedger(ledger)]
    if resource and ledger.owner == resource.meta.uid and resource.epoch != ledger.epoch:
        return [PatchResource(resource, {"metadata": {"annotations": {keys.EPOCH: ledger.epoch}}})]

    launch = list(launches.steps(world, now))
    if not all(isinstance(step, WakeAt) for step in launch):
        return launch
    upkeep = [*care.steps(world, now), *schedules.steps(world), *equipment.surplus(world), *_decline(world, now)]
    report = list(_report(resource, status_of(world, now))) if resource else []
    labels = [] if any(isinstance(step, WriteStatus) for step in report) else reports.steps(world)
    # Stand-ins come last: the deployer returns on seeing one end, and should find everything else in place.
    return [*launch, *upkeep, *report, *labels, *stand_ins.steps(world, now)]


def _without_a_ledger(world: World, trouble: Refusal, now: datetime) -> Iterator[Step]:
    """With no memory to rely on, nothing is launched and no outcome is told."""
    if trouble.reason == "NamespaceTerminating":
        yield from care.let_go(world, all_doomed=True)
    elif world.resource:
        yield from _report(world.resource, troubled_status(world.resource, trouble, now))


def _decline(world: World, now: datetime) -> Iterator[Step]:
    if world.resource and world.namesake:
        message = f"{world.resource.kind} {world.resource.meta.name} has this name and its ledger; rename one of them"
        yield from _report(world.namesake, troubled_status(world.namesake, Refusal("NameTaken", message, False), now))


def _report(resource: Resource, status: Status) -> Iterator[Step]:
    if status != resource.status:
        yield WriteStatus(resource, status)
    if status.next_run:
        yield WakeAt(status.next_run)
