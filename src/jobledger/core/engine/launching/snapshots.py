"""A run reads the ConfigMaps that it was hashed with, from immutable copies.

They are made as soon as a version is enqueued, since the next deploy overwrites the originals. They stay while
the resource asks for that version, or any of its Jobs is unfinished.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.engine.actions import CreateSnapshot, DeleteSnapshot, Read, Step
from jobledger.core.engine.launching.owners import owned_by, owned_by_ledger
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.identity.hashing import digest
from jobledger.core.identity.rendering import HashedInput
from jobledger.core.ledger import Ledger, Reason, Run
from jobledger.core.manifest import patch
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.pod_refs import CONFIG_MAP_FIELDS
from jobledger.core.manifest.tree import Tree, mapping, text, walk
from jobledger.core.resources import Resource

# How long a ConfigMap may lag behind the resource, as when a deployer applies it later.
PATIENCE = timedelta(seconds=60)
_POLL = timedelta(seconds=1)


def reads(ledger: Ledger, observed: Observed) -> list[Read]:
    return [source for each in _uncopied(ledger, observed) if (source := _source(each)) not in observed.objects]


def held_back(run: Run, ledger: Ledger, observed: Observed, now: datetime) -> Run | None:
    """The run, if a ConfigMap is not as it was hashed."""
    read = (each for each in _uncopied(ledger, observed) if _source(each) in observed.objects)
    if not (wrong := next((each for each in read if each.copied_from(observed.objects[_source(each)]) is None), None)):
        return None
    how = "is not as it was rendered" if observed.objects[_source(wrong)] else "does not exist"
    problem = f"ConfigMap {wrong.name} {how} for version {run.hash}"
    is_scheduled_already = observed.cron_job and observed.cron_job.hash == run.hash  # Giving up would end its schedule.
    if is_scheduled_already or _is_recent(run, now):
        return run.moved(Reason.INPUT_PENDING, problem)
    remedy = f"restore it and use jobledger rerun, or set {keys.PREFIX}inputs: none if it is meant to change"
    return run.moved(Reason.INPUT_GONE, f"never launched: {problem}; {remedy}")


def next_look(run: Run, now: datetime) -> datetime:
    """Nothing watches the originals."""
    return now + (_POLL if _is_recent(run, now) else PATIENCE)


def _is_recent(run: Run, now: datetime) -> bool:
    return now < (run.created_at or now) + PATIENCE


def creations(observed: Observed, now: datetime) -> Iterator[Step]:
    """Also for a run that is launched, in case someone has deleted one."""
    resource, run = observed.resource, observed.ledger.current
    if resource is None or run is None or observed.launch_refusal or (run.retry_at and now < run.retry_at):
        return
    for each in _uncopied(observed.ledger, observed):
        if (data := each.copied_from(observed.objects.get(_source(each)))) is not None:
            metadata = {
                "namespace": observed.namespace,
                "name": _name(each, resource),
                "labels": {keys.SNAPSHOT: "true"},
                "annotations": {keys.STEM: resource.stem, keys.HASH: resource.hash},
                "ownerReferences": [owned_by(resource), owned_by_ledger(observed)],
            }
            yield CreateSnapshot({"metadata": metadata, "immutable": True} | data)


def surplus(observed: Observed) -> Iterator[Step]:
    unfinished = (job for job in observed.present_jobs if job.is_unfinished)
    unended = (run for run in observed.ledger.runs if not run.state.is_over)
    in_use = {each.hash for each in (observed.resource, observed.cron_job, *unfinished, *unended) if each}
    yield from (DeleteSnapshot(each) for each in observed.snapshots if each.hash not in in_use)


def pointed_at_copies(job_spec: Tree, resource: Resource) -> Tree:
    copies = {each.name: _name(each, resource) for each in _inputs(resource)}
    edits = [
        patch.Operation("replace", (*POD, *path, "name"), copies[name])
        for path, value in (walk(mapping(job_spec, *POD)) if copies else ())
        if path and path[-1] in CONFIG_MAP_FIELDS and (name := text(value, "name")) in copies
    ]
    return patch.apply(job_spec, edits)


def _inputs(resource: Resource) -> list[HashedInput]:
    """The renderer cannot always tell which namespace is the resource's. A pod reads only its own."""
    found = resource.rendering.inputs if resource.rendering else ()
    return [each for each in found if each.namespace in ("", resource.meta.namespace)]


def _uncopied(ledger: Ledger, observed: Observed) -> list[HashedInput]:
    resource, spec, run = observed.resource, observed.spec, ledger.current
    if not (resource and spec and run) or run.state.is_over or spec.satisfied_by:
        return []
    present = {each.meta.name for each in observed.snapshots}
    return [each for each in _inputs(resource) if _name(each, resource) not in present]


def _source(found: HashedInput) -> Read:
    return Read("ConfigMap", found.name)


def _name(found: HashedInput, resource: Resource) -> str:
    return names.snapshot_name(found.name, digest([resource.stem, resource.hash, found.digest]))
