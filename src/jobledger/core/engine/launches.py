"""Launching a run exactly once.

1. The Job is created suspended, under a name derived from its turn. Creating it twice is a conflict.
2. Its UID is claimed in the ledger by compare-and-swap. Only one Job can win a turn.
3. The claimed Job is let go (`care`). One that was never claimed never runs, and is deleted.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys, names, patch
from jobledger.core.engine.world import CreateJob, Step, WakeAt, World
from jobledger.core.hashing import digest
from jobledger.core.objects import Job, Meta
from jobledger.core.outcome import outcome
from jobledger.core.resources import KIND, ManagedJob, Spec
from jobledger.core.runs import Run, State
from jobledger.core.tree import Tree, mapping, text
from jobledger.core.version import __version__
from jobledger.core.versions import run_spec

_RETRY_SOONEST, _RETRY_LATEST = timedelta(seconds=2), timedelta(seconds=30)
_LEFTOVER_POLL = timedelta(seconds=1)

# Whatever the template says, these are the operator's to set.
_OURS = (keys.EPOCH, keys.TURN, keys.HELD, keys.SEALED, keys.STOPPED)


def progressed(run: Run, world: World, generation: int, now: datetime) -> Run:
    """A run that is due, moved as near to its launch as it can be."""
    settled = run.but(retry_at=None, refused_generation=None)
    if blocker := _unfinished_job(world) or _leftover_pod(world):
        return settled.but(state=State.UPDATING, reason="Queued", message=f"next, once {blocker} has ended")
    for job in world.present_jobs:
        if job.is_held and (job.epoch, job.turn) == (run.epoch, run.turn) and not job.meta.deleted:
            return outcome(job, (), settled)
    if refusal := world.launch_refusal:
        pause = min(max((now - (run.created_at or now)) / 2, _RETRY_SOONEST), _RETRY_LATEST)
        return run.but(
            state=State.ERROR,
            reason=refusal.reason,
            message=f"its Job was refused: {refusal.message}",
            refused_generation=generation,
            retry_at=(now + pause).replace(microsecond=0) if refusal.can_pass else None,
        )
    if run.refused_generation == generation:
        return run
    return settled.but(state=State.PENDING, reason="Launching", message="its Job is being created")


def steps(world: World, now: datetime) -> Iterator[Step]:
    resource, run = world.resource, world.ledger.current
    if not resource or not resource.spec or not run or run.uid:
        return
    if run.state is State.UPDATING and not _unfinished_job(world) and _leftover_pod(world):
        yield WakeAt(now + _LEFTOVER_POLL)  # Its Job is gone, so no watch ties the pod to this stem.
    elif run.retry_at and (now < run.retry_at or world.launch_refusal):
        yield WakeAt(run.retry_at)
    elif run.state is State.PENDING or run.retry_at:
        yield CreateJob(_job(resource, resource.spec, run, world))


def is_unfinished(job: Job) -> bool:
    return not (job.verdict or job.is_sealed or job.is_stand_in)


def _unfinished_job(world: World) -> str | None:
    for job in world.present_jobs:
        is_unclaimed = job.is_held and not world.ledger.run_of(job.meta.uid)
        if is_unfinished(job) and not (is_unclaimed and not job.meta.deleted):
            return f"Job {job.meta.name}"
    return None


def _leftover_pod(world: World) -> str | None:
    alive = (pod for pod in world.pods if not pod.has_stopped and pod.meta.uid not in world.gone)
    return next((f"pod {pod.meta.name}" for pod in alive), None)


def owned_by(resource: Meta) -> Tree:
    return {
        "apiVersion": keys.API_VERSION,
        "kind": KIND,
        "name": resource.name,
        "uid": resource.uid,
        "controller": True,
    }


def _job(resource: ManagedJob, spec: Spec, run: Run, world: World) -> Tree:
    template, stem = spec.job_template.as_json(), resource.meta.name
    prefix = text(template, "metadata", "generateName").rstrip("-.") or stem
    name = names.run_name(prefix, digest([run.epoch, run.turn, run.hash])[1:9], spec.job_template.spec)
    job_spec = run_spec(template, name)
    if isinstance(job_spec.get("template"), dict):
        job_spec = patch.apply(job_spec, patch.merge(job_spec, ("template", "metadata", "labels"), {keys.STEM: stem}))
    release = {keys.INSTANCE: resource.meta.release} if resource.meta.release else {}
    labels = mapping(template, "metadata", "labels") or mapping(job_spec, "template", "metadata", "labels")
    annotations = {
        key: value for key, value in mapping(template, "metadata", "annotations").items() if key not in _OURS
    }
    stamp = {keys.HASH: run.hash, keys.STEM: stem, keys.EPOCH: run.epoch, keys.TURN: str(run.turn)}
    stamp |= {keys.RERUN: spec.rerun} if spec.rerun else {}
    # An object outlives all but the last of its owners. So while the Job runs, the ledger is a second one, and
    # deleting the resource does not take the Job along.
    ledger = {"apiVersion": "v1", "kind": "ConfigMap", "name": world.ledger_name, "uid": world.ledger_uid}
    return {
        "metadata": {
            "namespace": resource.meta.namespace,
            "name": name,
            "labels": release | labels | {keys.STEM: stem, keys.VERSION: __version__},
            "annotations": annotations | stamp | {keys.HELD: "suspend" if job_spec.get("suspend") else "resume"},
            "ownerReferences": [owned_by(resource.meta), ledger],
            "finalizers": [keys.FINALIZER],
        },
        "spec": job_spec | {"suspend": True},
    }
