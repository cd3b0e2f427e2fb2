"""Whether a release lived on while its resource was gone, as it does through a revision that lacks the Job.

An uninstall takes the release's other objects too, and a reinstall gives them new UIDs. So the ledger notes the
UIDs of a few that the post-renderer names.
"""

from dataclasses import replace

from jobledger.core import keys
from jobledger.core.engine.actions import Read
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Meta
from jobledger.core.rendering import RELEASE_KINDS
from jobledger.core.resources import Resource


def reads(world: World) -> list[Read]:
    return [each for each in _to_look_at(world).values() if each not in world.objects]


def has_lived_on(world: World) -> bool:
    """By a majority, since an uninstall may miss an object, and a revision may lack more than the Job.

    The Job's own ConfigMaps are expected to have left with it.
    """
    before, rendering = world.ledger.release_uids, world.resource.rendering if world.resource else None
    own = {f"ConfigMap/{each.name}" for each in (rendering.inputs if rendering else ())}
    has_stayed = {each: uid == before[each] for each, uid in _uids(world).items() if each in before}
    return sum(has_stayed.values()) > sum(not stayed for each, stayed in has_stayed.items() if each not in own)


def noted(ledger: Ledger, world: World) -> Ledger:
    if world.resource is None or not _to_look_at(world):
        return ledger
    return replace(ledger, release_uids=_uids(world), release_noted=_occasion(world.resource))


def _to_look_at(world: World) -> dict[str, Read]:
    """They are looked at once for each generation of the resource."""
    resource, ledger = world.resource, world.ledger
    if resource is None or resource.spec is None or ledger.release_noted == _occasion(resource):
        return {}
    if resource.rendering:
        named = resource.rendering.release_objects
    else:  # A rollback may bring back what an earlier post-renderer made.
        named = tuple(ledger.release_uids) if keys.HASH in resource.meta.annotations else ()
    parts = {each: each.partition("/") for each in named}
    return {each: Read(kind, name) for each, (kind, _, name) in parts.items() if kind in RELEASE_KINDS and name}


def _occasion(resource: Resource) -> str:
    return digest([resource.meta.uid, resource.generation, resource.rendering and resource.rendering.release_objects])


def _uids(world: World) -> dict[str, str]:
    release = world.resource.meta.helm_release if world.resource else ""
    found = {each: Meta.parse(tree) for each, read in _to_look_at(world).items() if (tree := world.objects.get(read))}
    return {each: meta.uid for each, meta in found.items() if not meta.deleted and _is_of(meta, release)}


def _is_of(found: Meta, release: str) -> bool:
    """A resource that is only planned does not bear its release yet."""
    return not release or found.helm_release == release
