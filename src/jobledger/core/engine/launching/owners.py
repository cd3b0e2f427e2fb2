"""Owner references, which decide what goes when a resource is deleted."""

from jobledger.core import keys
from jobledger.core.cluster.objects import Meta
from jobledger.core.engine.observed import Observed
from jobledger.core.manifest.tree import Tree
from jobledger.core.resources import Resource


def owned_by(resource: Resource) -> Tree:
    if resource.is_delegated:
        return owned_by_job(resource.meta)
    place = {"apiVersion": keys.API_VERSION, "kind": resource.kind, "name": resource.meta.name}
    return place | {"uid": resource.meta.uid, "controller": True}


def owned_by_job(job: Meta) -> Tree:
    return {"apiVersion": "batch/v1", "kind": "Job", "name": job.name, "uid": job.uid}


def owned_by_ledger(observed: Observed) -> Tree:
    """An object outlives all but the last of its owners. So with this one, deleting the resource stops no Job."""
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": observed.ledger_name, "uid": observed.ledger_uid}
