"""Owner references, which decide what goes when a resource is deleted."""

from jobledger.core import keys
from jobledger.core.engine.world import World
from jobledger.core.resources import Resource
from jobledger.core.tree import Tree


def owned_by(resource: Resource) -> Tree:
    place = {"apiVersion": keys.API_VERSION, "kind": resource.kind, "name": resource.meta.name}
    return place | {"uid": resource.meta.uid, "controller": True}


def owned_by_ledger(world: World) -> Tree:
    """An object outlives all but the last of its owners. So with this one, deleting the resource stops no Job."""
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": world.ledger_name, "uid": world.ledger_uid}
