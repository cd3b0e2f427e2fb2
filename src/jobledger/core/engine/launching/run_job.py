"""The Job of one run, made from the resource's template."""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.ansible.record import name_of
from jobledger.core.engine.launching import copies
from jobledger.core.engine.launching.owners import owned_by, owned_by_ledger
from jobledger.core.engine.launching.run_resources import with_run_resources
from jobledger.core.engine.launching.snapshots import pointed_at_copies
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.identity.hashing import digest
from jobledger.core.identity.job_template import run_spec
from jobledger.core.ledger import Run
from jobledger.core.manifest import kueue, patch
from jobledger.core.manifest.containers import POD, all_containers
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger.core.models import updated
from jobledger.core.resources import Resource, Spec
from jobledger.core.version import __version__

# Whatever the template says, these are the operator's to set.
_OURS = (keys.EPOCH, keys.ORDINAL, keys.HELD, keys.SEALED, keys.STOPPED, keys.GAVE_WAY)


def held_job(resource: Resource, spec: Spec, run: Run, observed: Observed) -> Tree:
    """Suspended, under a name that only this run has."""
    prefix = text(spec.job_template.metadata, "generateName").rstrip("-.") or resource.stem
    unique = digest([run.epoch, run.ordinal, run.hash])
    name = names.run_name(prefix, unique[1:9], spec.job_template.spec)
    job = job_for(resource, spec, run, name, observed)
    if resource.is_delegated:
        job["spec"] = copies.selecting(job["spec"], resource.meta.name, unique)
    held = {keys.ORDINAL: str(run.ordinal), keys.HELD: "suspend" if job["spec"].get("suspend") else "resume"}
    held |= {keys.RERUN: spec.rerun} if spec.rerun else {}
    metadata = {
        "namespace": resource.meta.namespace,
        "name": name,
        "annotations": job["metadata"]["annotations"] | held | kueue.gated(job),
        "ownerReferences": [owned_by(resource), owned_by_ledger(observed)],
        "finalizers": [keys.FINALIZER],
    }
    return {"metadata": job["metadata"] | metadata, "spec": job["spec"] | {"suspend": True}}


def job_for(resource: Resource, spec: Spec, run: Run, name: str, observed: Observed) -> Tree:
    template, stem = spec.job_template.as_json(), resource.stem
    stem_label = {keys.STEM: names.shorten(stem, names.JOB_NAME_LIMIT)}
    job_spec = pointed_at_copies(run_spec(template, name), resource)
    job_spec = with_run_resources(job_spec, resource, observed, name_of(updated(run, job=name)))
    if isinstance(job_spec.get("template"), dict):
        job_spec = patch.apply(job_spec, patch.merge(job_spec, ("template", "metadata", "labels"), stem_label))
        job_spec = patch.apply(job_spec, () if resource.is_delegated else _tell_event(job_spec, run.event))
    release = {keys.INSTANCE: resource.meta.release} if resource.meta.release else {}
    labels = mapping(template, "metadata", "labels") or mapping(job_spec, "template", "metadata", "labels")
    annotations = {k: v for k, v in mapping(template, "metadata", "annotations").items() if k not in _OURS}
    metadata = {
        "labels": release | labels | stem_label | {keys.VERSION: __version__},
        "annotations": annotations | {keys.HASH: run.hash, keys.STEM: stem, keys.EPOCH: run.epoch},
    }
    return {"metadata": metadata, "spec": job_spec}


def _tell_event(spec: Tree, event: str) -> Iterator[patch.Operation]:
    """It goes first, so that other variables can refer to it."""
    for path, container in all_containers(mapping(spec, *POD)):
        if all(text(entry, "name") != keys.EVENT_VARIABLE for entry in sequence(container, "env")):
            yield from patch.insert(spec, (*POD, *path, "env"), 0, [{"name": keys.EVENT_VARIABLE, "value": event}])
