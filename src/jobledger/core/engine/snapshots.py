"""A run reads the ConfigMaps that it was hashed with, from immutable copies.

They are made as soon as a version is taken up, since the next deploy overwrites the originals. They stay while
the resource asks for that version, or any of its Jobs is unfinished.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys, names, patch
from jobledger.core.containers import POD
from jobledger.core.engine.actions import CreateSnapshot, DeleteSnapshot, Read, Step
from jobledger.core.engine.owners import owned_by, owned_by_ledger
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.ledger import Ledger
from jobledger.core.rendering import CONFIG_MAP_FIELDS, HashedInput
from jobledger.core.resources import Resource
from jobledger.core.runs import Run
from jobledger.core.states import Reason
from jobledger.core.tree import Tree, mapping, text, walk

# How long a ConfigMap may lag behind the resource, as when a deployer applies it later.
PATIENCE = timedelta(seconds=60)
_POLL = timedelta(seconds=1)


def reads(ledger: Ledger, world: World) -> list[Read]:
    return [source for each in _uncopied(ledger, world) if (source := _source(each)) not in world.objects]


def held_back(run: Run, ledger: Ledger, world: World, now: datetime) -> Run | None:
    """The run, if a ConfigMap is not as it was hashed."""
    read = (each for each in _uncopied(ledger, world) if _source(each) in world.objects)
    if not (wrong := next((each for each in read if each.copied_from(world.objects[_source(each)]) is None), None)):
        return None
    how = "is not as it was rendered" if world.objects[_source(wrong)] else "does not exist"
    problem = f"ConfigMap {wrong.name} {how} for version {run.hash}"
    is_scheduled_already = world.cron_job and world.cron_job.hash == run.hash  # Giving up would end its schedule.
    if is_scheduled_already or _is_recent(run, now):
        return run.moved(Reason.INPUT_PENDING, problem)
    remedy = f"restore it and use jobledger rerun, or set {keys.PREFIX}inputs: none if it is meant to change"
    return run.moved(Reason.INPUT_GONE, f"never launched: {problem}; {remedy}")


def next_look(run: Run, now: datetime) -> datetime:
    """Nothing watches the originals."""
    return now + (_POLL if _is_recent(run, now) else PATIENCE)


def _is_recent(run: Run, now: datetime) -> bool:
    return now < (run.created_at or now) + PATIENCE


def creations(world: World, now: datetime) -> Iterator[Step]:
    """Also for a run that is launched, in case someone has deleted one."""
    resource, run = world.resource, world.ledger.current
    if resource is None or run is None or world.launch_refusal or (run.retry_at and now < run.retry_at):
        return
    for each in _uncopied(world.ledger, world):
        if (data := each.copied_from(world.objects.get(_source(each)))) is not None:
            metadata = {
                "namespace": world.namespace,
                "name": _name(each, resource),
                "labels": {keys.SNAPSHOT: "true"},
                "annotations": {keys.STEM: resource.meta.name, keys.HASH: resource.hash},
                "ownerReferences": [owned_by(resource), owned_by_ledger(world)],
            }
            yield CreateSnapshot({"metadata": metadata, "immutable": True} | data)


def surplus(world: World) -> Iterator[Step]:
    unfinished = (job for job in world.present_jobs if job.is_unfinished)
    unended = (run for run in world.ledger.runs if not run.state.is_over)
    in_use = {each.hash for each in (world.resource, world.cron_job, *unfinished, *unended) if each}
    yield from (DeleteSnapshot(each) for each in world.snapshots if each.hash not in in_use)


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


def _uncopied(ledger: Ledger, world: World) -> list[HashedInput]:
    resource, spec, run = world.resource, world.spec, ledger.current
    if not (resource and spec and run) or run.state.is_over or spec.satisfied_by:
        return []
    present = {each.meta.name for each in world.snapshots}
    return [each for each in _inputs(resource) if _name(each, resource) not in present]


def _source(found: HashedInput) -> Read:
    return Read("ConfigMap", found.name)


def _name(found: HashedInput, resource: Resource) -> str:
    return names.snapshot_name(found.name, digest([resource.meta.name, resource.hash, found.digest]))
