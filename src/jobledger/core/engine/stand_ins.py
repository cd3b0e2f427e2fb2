"""Mirroring a version's outcome onto its stand-in, the Job that deployers wait on.

A stand-in's outcome is final, and deployers create it before they update the resource. So the ledger's word on
a hash counts only once the resource has been seen to ask for that hash: until then it may be about an earlier
installation, or about the failure that a rerun is on its way to mend.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.attempts import LONG_AGO
from jobledger.core.engine.standing import standing
from jobledger.core.engine.world import DeleteJob, MirrorOutcome, Step, WakeAt, World
from jobledger.core.ledger_format import timestamp
from jobledger.core.objects import Job
from jobledger.core.runs import Run, State
from jobledger.core.tree import Tree

# How long a stand-in waits for a resource to ask for its hash.
PATIENCE = timedelta(minutes=5)


def steps(world: World, now: datetime) -> Iterator[Step]:
    stand_ins = [job for job in world.present_jobs if job.is_stand_in and not job.meta.deleted]
    wanted = [job for job in stand_ins if _is_wanted(job, world)]
    current = _current(world, now) if wanted else None
    for job in stand_ins:
        if job.verdict:
            # A failure cannot be withdrawn. The next deploy makes a new stand-in for the run that mends it.
            if not job.verdict.succeeded and job in wanted and current and not current.is_stalled:
                yield DeleteJob("outdated stand-in", job)
            continue
        created = job.meta.created or now
        overtaken = any(created < (other.meta.created or now) for other in wanted)
        is_invalid = world.resource and world.resource.problem and world.resource.hash == job.hash
        if job in wanted or job.started or overtaken or is_invalid or now >= created + PATIENCE:
            run = current if job in wanted else _last_run_for(job, world)
            if status := _status(job, run, now):
                yield MirrorOutcome(job, status)
        else:
            yield WakeAt(created + PATIENCE)


def _current(world: World, now: datetime) -> Run | None:
    found = standing(world, now)
    return (found.last_ended or found.run) if found else None


def _is_wanted(job: Job, world: World) -> bool:
    resource = world.resource
    if resource is None or resource.spec is None:
        return False
    return (job.hash, job.meta.annotations.get(keys.RERUN, "")) == (resource.hash, resource.spec.rerun or "")


def _last_run_for(stand_in: Job, world: World) -> Run:
    ledger, version = world.ledger, stand_in.hash
    if world.resource and world.resource.problem and world.resource.hash == version:
        return Run(state=State.FAILED, reason="InvalidSpec", message=world.resource.problem)
    runs = [run for run in ledger.runs if run.hash == version and run.turn and run.epoch == ledger.epoch]
    if not stand_in.started:  # It was never seen to be asked for, so a run from before it is not its own.
        runs = [run for run in runs if (run.created_at or LONG_AGO) > (stand_in.meta.created or LONG_AGO)]
    if runs and (ledger.owner or not runs[-1].state.releases):
        last = max(runs, key=lambda run: run.turn)
        if not last.repeats or (last.decides and not last.state.is_over):
            return last
        if ledger.owner and ledger.versions.get(version) is State.COMPLETED:
            return Run(state=State.COMPLETED, reason="Completed", message="its series completed")
    return Run(state=State.SUPERSEDED, reason="Superseded", message=f"no ManagedJob asks for version {version}")


def _status(job: Job, run: Run | None, now: datetime) -> Tree | None:
    """The Job API insists on each of these fields and conditions."""
    started = {"startTime": timestamp(job.started or now)}
    if run is None or not (run.state.is_over or run.is_stalled):
        return None if job.started else started
    ended = timestamp(max(now, job.started or now))
    message = f"Job {run.job}: {run.message}" if run.job else run.message
    condition = {"status": "True", "reason": run.reason, "message": message, "lastTransitionTime": ended}
    if run.state.releases:
        kinds, counts = ("SuccessCriteriaMet", "Complete"), {"succeeded": 1, "completionTime": ended}
    else:
        kinds, counts = ("FailureTarget", "Failed"), {"failed": 1}
    return started | counts | {"conditions": [{"type": kind} | condition for kind in kinds]}
