"""Owner references, which decide what goes when a resource is deleted."""

from jobledger.core import keys
from jobledger.core.engine.observed import Observed
from jobledger.core.manifest.tree import Tree
from jobledger.core.resources import Resource


def owned_by(resource: Resource) -> Tree:
    place = {"apiVersion": keys.API_VERSION, "kind": resource.kind, "name": resource.meta.name}
    return place | {"uid": resource.meta.uid, "controller": True}


def owned_by_ledger(observed: Observed) -> Tree:
    """An object outlives all but the last of its owners. So with this one, deleting the resource stops no Job."""
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": observed.ledger_name, "uid": observed.ledger_uid}
