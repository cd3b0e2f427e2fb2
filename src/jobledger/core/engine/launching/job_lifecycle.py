"""Looking after the operator's own Jobs, from letting them go to cleaning them up. Others' are never touched.

Every step here follows from something that the ledger already holds.
"""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core import keys
from jobledger.core.ansible import record
from jobledger.core.cluster.objects import Job, Owner
from jobledger.core.engine.actions import DeleteJob, PatchJob, PatchRecord, Step
from jobledger.core.engine.launching import cancellation, copies, unstarted
from jobledger.core.engine.launching.owners import owned_by, owned_by_ledger
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Run, State
from jobledger.core.manifest.tree import Tree


def steps(observed: Observed, now: datetime) -> Iterator[Step]:
    yield from let_go(observed)
    for job in (own := _own(observed)):
        if not job.is_sealed:
            yield from _unsealed(job, observed, now)
    kept = (job for job in own if job.is_sealed and not (job.meta.owner("CronJob") or job.copy_of))
    yield from _history(list(kept), observed)
    yield from copies.surplus(observed)


def let_go(observed: Observed, *, all_doomed: bool = False) -> Iterator[PatchJob]:
    """Take our finalizer off the Jobs that are being deleted, or are about to be."""
    for job in observed.present_jobs:
        if (job.meta.deleted or all_doomed) and keys.FINALIZER in job.meta.finalizers:
            yield PatchJob("release", job, {"metadata": _without_finalizer(job)})


def overdue(observed: Observed, now: datetime) -> Iterator[str]:
    """The UIDs of the Jobs that have not started, and are in the way or past a deadline."""
    for job in _own(observed):
        if job.is_unfinished and (run := observed.ledger.run_of(job.meta.uid)):
            is_stopped = any(isinstance(step, PatchJob) for step in _if_unstarted(job, run, observed, now))
            if is_stopped or unstarted.is_in_the_way(job, observed):
                yield job.meta.uid


def _own(observed: Observed) -> list[Job]:
    return [job for job in observed.present_jobs if job.epoch and not job.meta.deleted and not job.is_request]


def _without_finalizer(job: Job) -> Tree:
    return {"finalizers": [name for name in job.meta.finalizers if name != keys.FINALIZER]}


def _unsealed(job: Job, observed: Observed, now: datetime) -> Iterator[Step]:
    if job.verdict:
        yield _seal(job, observed)
    elif run := observed.ledger.run_of(job.meta.uid):
        yield from _claimed(job, run, observed, now)
    elif job.is_held and _can_never_be_claimed(job, observed):
        yield DeleteJob("discard", job, if_unchanged=True)


def _claimed(job: Job, run: Run, observed: Observed, now: datetime) -> Iterator[Step]:
    if owners := _owners_to_give(job, observed):
        yield PatchJob("protect", job, {"metadata": {"ownerReferences": owners}})
    elif _is_unwanted_runner(job, run, observed) and (cancel := _cancel(run, observed)) is not None:
        yield from cancel
    elif run.state is State.SUPERSEDED:
        yield DeleteJob("replace", job)
    elif run.cancelled:
        yield from cancellation.steps(job, run)
    elif job.is_new:
        yield _resume(job)
    else:
        yield from _if_unstarted(job, run, observed, now)


def _owners_to_give(job: Job, observed: Observed) -> list[Tree]:
    """All that it should have, if it lacks any. Without the ledger, it would go with its CronJob or delegated Job."""
    if job.copy_of:
        wanted = [*copies.owners(job, observed), owned_by_ledger(observed)]
        return wanted if {each["uid"] for each in wanted} - {each.uid for each in job.meta.owners} else []
    starter = job.meta.owner("CronJob") if job.is_scheduled and not job.meta.owner("ConfigMap") else None
    return [_cron_owner(starter), owned_by_ledger(observed)] if starter else []


def _if_unstarted(job: Job, run: Run, observed: Observed, now: datetime) -> Iterator[Step]:
    """The first cause to stop it is enough."""
    giving_way = [unstarted.step(job, run, observed, now)] if unstarted.is_in_the_way(job, observed) else []
    deadlines = [*unstarted.deadline(job, run, observed, now), *copies.without_account(job, run, observed, now)]
    for step in (*giving_way, *deadlines):
        yield step
        if isinstance(step, PatchJob):
            return


def _resume(job: Job) -> Step:
    """A Job that is Kueue's, or that its template suspends, is only handed over."""
    is_ours_to_start = job.is_held and job.meta.annotations[keys.HELD] != "suspend" and not job.uses_kueue
    metadata = {"annotations": {keys.HELD: None, keys.KUEUE_GATES: job.other_gates or None}}
    spec = {"suspend": False} | (copies.uid_labels(job) if job.copy_of else {})
    return PatchJob("resume", job, {"metadata": metadata} | ({"spec": spec} if is_ours_to_start else {}))


def _is_unwanted_runner(job: Job, run: Run, observed: Observed) -> bool:
    is_orphan = observed.resource is None or job.epoch != observed.ledger.epoch
    is_unwanted = run.state is State.SUPERSEDED or (is_orphan and keys.CANCEL_ON_DELETE in job.meta.annotations)
    return (is_unwanted or bool(run.cancelled)) and keys.RUNNER in job.meta.annotations


def _cancel(run: Run, observed: Observed) -> list[Step] | None:
    """Stopping a runner would leave its AWX job running, so it is asked to cancel that, and left to end.

    None if it has launched nothing. Having been asked, it never will.
    """
    name = record.name_of(run)
    if observed.record and not observed.record.cancels(name):
        return [PatchRecord(observed.record, {"data": {record.CANCEL: name}})]
    return [] if observed.record and observed.record.progress(name) else None


def _can_never_be_claimed(job: Job, observed: Observed) -> bool:
    """An ordinal beyond the ledger's means only that this view of the ledger is old."""
    run = observed.ledger.run_at(job.ordinal)
    return job.ordinal <= observed.ledger.last_ordinal and (run is None or bool(run.uid) or run.state.is_over)


def _seal(job: Job, observed: Observed) -> Step:
    """Suspend a recorded Job for good, or it would run again if restored without its status."""
    if not (owners := _last_owners(job, observed)):
        return DeleteJob("clean up", job)
    metadata = {"annotations": {keys.SEALED: "true"}, "ownerReferences": owners}
    # Kueue would unsuspend the restored Job, which then has no time to start a pod.
    spec = {"suspend": True} | ({"activeDeadlineSeconds": 0} if job.uses_kueue else {})
    return PatchJob("seal", job, {"metadata": metadata | _without_finalizer(job), "spec": spec})


def _last_owners(job: Job, observed: Observed) -> list[Tree]:
    if job.copy_of:
        return copies.owners(job, observed)
    if observed.resource is None:
        return []
    starter = job.meta.owner("CronJob") if observed.cron_job else None
    return [_cron_owner(starter) if starter else owned_by(observed.resource)]


def _cron_owner(owner: Owner) -> Tree:
    return {"apiVersion": "batch/v1", "kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": True}


def _history(sealed: list[Job], observed: Observed) -> Iterator[Step]:
    resource = observed.resource
    if resource is None or resource.spec is None:
        return
    sealed.sort(key=lambda job: job.ordinal, reverse=True)
    yield from (DeleteJob("prune", job) for job in sealed[resource.spec.history_limit :])
    for job in sealed[: resource.spec.history_limit]:
        if not job.meta.owners:  # As after a restore.
            yield PatchJob("adopt", job, {"metadata": {"ownerReferences": [owned_by(resource)]}})
