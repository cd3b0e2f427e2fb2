"""The order of decisions: learn what is asked, remember it, launch, and only then tell anyone."""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine import (
    care,
    dependencies,
    epochs,
    equipment,
    launches,
    rebuild,
    records,
    releases,
    reports,
    requests,
    schedules,
    snapshots,
    stand_ins,
    turns,
)
from jobledger.core.engine.status import status_of, troubled_status
from jobledger.core.engine.world import (
    MirrorOutcome,
    PatchResource,
    Refusal,
    Step,
    WakeAt,
    World,
    WriteLedger,
    WriteStatus,
)
from jobledger.core.resources import Resource
from jobledger.core.status import Status


def decide(world: World, now: datetime) -> list[Step]:
    """The next steps, none of which depends on another. Take them, and decide again until only waking is left."""
    if trouble := world.ledger_refusal or rebuild.missing_memory(world):
        return list(_without_a_ledger(world, trouble, now))
    steps: list[Step] = []
    for stage in (requests.steps, _remember, snapshots.creations, launches.steps, _tell):
        steps += stage(world, now)
        if not all(isinstance(step, WakeAt) for step in steps):
            break
    return steps


def _remember(world: World, now: datetime) -> list[Step]:
    if first := [*rebuild.discards(world), *releases.reads(world)]:
        return first
    ledger = reports.with_attachment(records.with_observations(epochs.settled(world, now), world, now), world)
    ledger = turns.taken_up(ledger, world, now)
    unknown: list[Step] = [
        *records.unread_logs(ledger, world),
        *dependencies.look_ups(ledger, world),
        *snapshots.reads(ledger, world),
    ]
    if unknown:
        return unknown
    ledger, resource = turns.advanced(ledger, world, now), world.resource
    if ledger != world.ledger:
        return [WriteLedger(ledger)]
    if resource and ledger.owner == resource.meta.uid and resource.epoch != ledger.epoch:
        return [PatchResource(resource, {"metadata": {"annotations": {keys.EPOCH: ledger.epoch}}})]
    return []


def _tell(world: World, now: datetime) -> list[Step]:
    upkeep = [*care.steps(world, now), *schedules.steps(world), *equipment.surplus(world), *snapshots.surplus(world)]
    report = list(_report(world.resource, status_of(world, now))) if world.resource else []
    mirrors = list(stand_ins.steps(world, now))
    if any(isinstance(step, WriteStatus) for step in report):
        # The deployer returns on seeing a stand-in end, and must find the status in place.
        later = [step for step in mirrors if not (isinstance(step, MirrorOutcome) and step.is_final)]
    else:
        later = [*reports.steps(world), *sorted(mirrors, key=lambda step: isinstance(step, MirrorOutcome))]
    return [*upkeep, *_decline(world, now), *report, *later]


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
