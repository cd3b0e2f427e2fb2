"""The order of decisions: learn what is asked, remember it, launch, and only then tell anyone."""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine import (
    ansible_status,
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
from jobledger.core.engine.actions import MirrorOutcome, PatchResource, Step, WakeAt, WriteLedger, WriteStatus
from jobledger.core.engine.status import status_of, troubled_status
from jobledger.core.engine.world import Refusal, World
from jobledger.core.ledger import Ledger
from jobledger.core.resources import Resource
from jobledger.core.states import Reason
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


def advance(world: World, now: datetime) -> tuple[Ledger, list[Step]]:
    """The ledger as it should be, and what must be read before that is sure. `plan` takes this very step."""
    ledger = reports.with_attachment(records.with_observations(epochs.settled(world, now), world, now), world)
    ledger = turns.taken_up(ledger, world, now)
    look_ups = dependencies.look_ups(ledger, world)
    reads: list[Step] = [*records.unread_logs(ledger, world), *look_ups, *snapshots.reads(ledger, world)]
    return ledger if look_ups else turns.advanced(ledger, world, now), reads


def _remember(world: World, now: datetime) -> list[Step]:
    if first := [*rebuild.discards(world), *releases.reads(world)]:
        return first
    (ledger, reads), resource = advance(world, now), world.resource
    if reads:
        return reads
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
        later = [*ansible_status.steps(world), *sorted(mirrors, key=lambda step: isinstance(step, MirrorOutcome))]
    return [*upkeep, *_decline(world, now), *report, *later]


def _without_a_ledger(world: World, trouble: Refusal, now: datetime) -> Iterator[Step]:
    """With no memory to rely on, nothing is launched and no outcome is told."""
    if trouble.reason == Reason.NAMESPACE_TERMINATING:
        yield from care.let_go(world, all_doomed=True)
    elif world.resource:
        yield from _report(world.resource, troubled_status(world.resource, trouble, now))


def _decline(world: World, now: datetime) -> Iterator[Step]:
    if world.resource and world.namesake:
        message = f"{world.resource.kind} {world.resource.meta.name} has this name and its ledger; rename one of them"
        refusal = Refusal(Reason.NAME_TAKEN, message, can_pass=False)
        yield from _report(world.namesake, troubled_status(world.namesake, refusal, now))


def _report(resource: Resource, status: Status) -> Iterator[Step]:
    if status != resource.status:
        yield WriteStatus(resource, status)
    if status.next_run:
        yield WakeAt(status.next_run)
