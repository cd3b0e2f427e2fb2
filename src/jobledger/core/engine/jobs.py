"""The Job of one run, made from the resource's template."""

from collections.abc import Iterator

from jobledger.core import keys, kueue, names, patch
from jobledger.core.ansible.record import name_of
from jobledger.core.containers import POD, all_containers
from jobledger.core.engine.equipment import equipped
from jobledger.core.engine.owners import owned_by, owned_by_ledger
from jobledger.core.engine.snapshots import pointed_at_copies
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.model import updated
from jobledger.core.resources import Resource
from jobledger.core.runs import Run
from jobledger.core.specs import Spec
from jobledger.core.tree import Tree, mapping, sequence, text
from jobledger.core.version import __version__
from jobledger.core.versions import run_spec

# Whatever the template says, these are the operator's to set.
_OURS = (keys.EPOCH, keys.TURN, keys.HELD, keys.SEALED, keys.STOPPED, keys.GAVE_WAY)


def held_job(resource: Resource, spec: Spec, run: Run, world: World) -> Tree:
    """Suspended, under a name that only this turn has."""
    prefix = text(spec.job_template.metadata, "generateName").rstrip("-.") or resource.meta.name
    name = names.run_name(prefix, digest([run.epoch, run.turn, run.hash])[1:9], spec.job_template.spec)
    job = job_for(resource, spec, run, name, world)
    held = {keys.TURN: str(run.turn), keys.HELD: "suspend" if job["spec"].get("suspend") else "resume"}
    held |= {keys.RERUN: spec.rerun} if spec.rerun else {}
    metadata = {
        "namespace": resource.meta.namespace,
        "name": name,
        "annotations": job["metadata"]["annotations"] | held | kueue.gated(job),
        "ownerReferences": [owned_by(resource), owned_by_ledger(world)],
        "finalizers": [keys.FINALIZER],
    }
    return {"metadata": job["metadata"] | metadata, "spec": job["spec"] | {"suspend": True}}


def job_for(resource: Resource, spec: Spec, run: Run, name: str, world: World) -> Tree:
    template, stem = spec.job_template.as_json(), resource.meta.name
    job_spec = pointed_at_copies(run_spec(template, name), resource)
    job_spec = equipped(job_spec, resource, world, name_of(updated(run, job=name)))
    if isinstance(job_spec.get("template"), dict):
        job_spec = patch.apply(job_spec, patch.merge(job_spec, ("template", "metadata", "labels"), {keys.STEM: stem}))
        job_spec = patch.apply(job_spec, _tell_event(job_spec, run.event))
    release = {keys.INSTANCE: resource.meta.release} if resource.meta.release else {}
    labels = mapping(template, "metadata", "labels") or mapping(job_spec, "template", "metadata", "labels")
    annotations = {k: v for k, v in mapping(template, "metadata", "annotations").items() if k not in _OURS}
    metadata = {
        "labels": release | labels | {keys.STEM: stem, keys.VERSION: __version__},
        "annotations": annotations | {keys.HASH: run.hash, keys.STEM: stem, keys.EPOCH: run.epoch},
    }
    return {"metadata": metadata, "spec": job_spec}


def _tell_event(spec: Tree, event: str) -> Iterator[patch.Operation]:
    """It goes first, so that other variables can refer to it."""
    for path, container in all_containers(mapping(spec, *POD)):
        if all(text(entry, "name") != keys.EVENT_VARIABLE for entry in sequence(container, "env")):
            yield from patch.insert(spec, (*POD, *path, "env"), 0, [{"name": keys.EVENT_VARIABLE, "value": event}])
