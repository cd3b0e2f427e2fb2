"""Looking after the operator's own Jobs, from letting them go to cleaning them up. Others' are never touched.

Every step here follows from something that the ledger already holds.
"""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core import keys
from jobledger.core.ansible import record
from jobledger.core.engine import unstarted
from jobledger.core.engine.actions import DeleteJob, PatchJob, PatchRecord, Step
from jobledger.core.engine.owners import owned_by, owned_by_ledger
from jobledger.core.engine.world import World
from jobledger.core.objects import Job, Owner
from jobledger.core.runs import Run
from jobledger.core.states import State
from jobledger.core.tree import Tree


def steps(world: World, now: datetime) -> Iterator[Step]:
    yield from let_go(world)
    own = [job for job in world.present_jobs if job.epoch and not job.meta.deleted and not job.is_stand_in]
    for job in own:
        if not job.is_sealed:
            yield from _unsealed(job, world, now)
    yield from _history([job for job in own if job.is_sealed and not job.meta.owner("CronJob")], world)


def let_go(world: World, *, all_doomed: bool = False) -> Iterator[PatchJob]:
    """Take our finalizer off the Jobs that are being deleted, or are about to be."""
    for job in world.present_jobs:
        if (job.meta.deleted or all_doomed) and keys.FINALIZER in job.meta.finalizers:
            yield PatchJob("release", job, {"metadata": _without_finalizer(job)})


def _without_finalizer(job: Job) -> Tree:
    return {"finalizers": [name for name in job.meta.finalizers if name != keys.FINALIZER]}


def _unsealed(job: Job, world: World, now: datetime) -> Iterator[Step]:
    if job.verdict:
        yield _seal(job, world)
    elif run := world.ledger.run_of(job.meta.uid):
        yield from _claimed(job, run, world, now)
    elif job.is_held and _can_never_be_claimed(job, world):
        yield DeleteJob("discard", job, if_unchanged=True)


def _claimed(job: Job, run: Run, world: World, now: datetime) -> Iterator[Step]:
    if job.is_scheduled and not job.meta.owner("ConfigMap") and (starter := job.meta.owner("CronJob")):
        owners = [_cron_owner(starter), owned_by_ledger(world)]
        yield PatchJob("protect", job, {"metadata": {"ownerReferences": owners}})
    elif _is_unwanted_runner(job, run, world) and (cancel := _cancel(run, world)) is not None:
        yield from cancel
    elif run.state is State.SUPERSEDED:
        yield DeleteJob("replace", job)
    elif job.is_new:
        yield _resume(job)
    else:
        giving_way = [unstarted.step(job, run, world, now)] if unstarted.is_in_the_way(job, world) else []
        yield from giving_way
        if not any(isinstance(step, PatchJob) for step in giving_way):
            yield from unstarted.deadline(job, run, world, now)


def _resume(job: Job) -> Step:
    """A Job that is Kueue's, or that its template suspends, is only handed over."""
    is_ours_to_start = job.is_held and job.meta.annotations[keys.HELD] != "suspend" and not job.is_queued
    metadata = {"annotations": {keys.HELD: None, keys.KUEUE_GATES: job.other_gates or None}}
    return PatchJob("resume", job, {"metadata": metadata} | ({"spec": {"suspend": False}} if is_ours_to_start else {}))


def _is_unwanted_runner(job: Job, run: Run, world: World) -> bool:
    is_orphan = world.resource is None or job.epoch != world.ledger.epoch
    is_unwanted = run.state is State.SUPERSEDED or (is_orphan and keys.CANCEL_ON_DELETE in job.meta.annotations)
    return is_unwanted and keys.RUNNER in job.meta.annotations


def _cancel(run: Run, world: World) -> list[Step] | None:
    """Stopping a runner would leave its AWX job running, so it is asked to cancel that, and left to end.

    None if it has launched nothing. Having been asked, it never will.
    """
    name = record.name_of(run)
    if world.record and not world.record.cancels(name):
        return [PatchRecord(world.record, {"data": {record.CANCEL: name}})]
    return [] if world.record and world.record.progress(name) else None


def _can_never_be_claimed(job: Job, world: World) -> bool:
    """A turn beyond the ledger's means only that this view of the ledger is old."""
    run = world.ledger.run_in_turn(job.turn)
    return job.turn <= world.ledger.turns and (run is None or bool(run.uid) or run.state.is_over)


def _seal(job: Job, world: World) -> Step:
    """Suspend a recorded Job for good, or it would run again if restored without its status."""
    if world.resource is None:
        return DeleteJob("clean up", job)
    starter = job.meta.owner("CronJob") if world.cron_job else None
    owner = _cron_owner(starter) if starter else owned_by(world.resource)
    metadata = {"annotations": {keys.SEALED: "true"}, "ownerReferences": [owner]}
    # Kueue would unsuspend the restored Job, which then has no time to start a pod.
    spec = {"suspend": True} | ({"activeDeadlineSeconds": 0} if job.is_queued else {})
    return PatchJob("seal", job, {"metadata": metadata | _without_finalizer(job), "spec": spec})


def _cron_owner(owner: Owner) -> Tree:
    return {"apiVersion": "batch/v1", "kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": True}


def _history(sealed: list[Job], world: World) -> Iterator[Step]:
    resource = world.resource
    if resource is None or resource.spec is None:
        return
    sealed.sort(key=lambda job: job.turn, reverse=True)
    yield from (DeleteJob("prune", job) for job in sealed[resource.spec.history_limit :])
    for job in sealed[: resource.spec.history_limit]:
        if not job.meta.owners:  # As after a restore.
            yield PatchJob("adopt", job, {"metadata": {"ownerReferences": [owned_by(resource)]}})
