"""Telling a reinstall, which runs again, from a restore, which does not.

Both bring a resource with a new UID to a ledger that remembers an old one. But the operator notes the ledger's
epoch on the resource, so a backup brings that note along and a chart does not.
"""

from dataclasses import replace
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine.rebuild import rebuilt
from jobledger.core.engine.turns import remember_token, withdrawn
from jobledger.core.engine.world import Refusal, World
from jobledger.core.ledger import Ledger
from jobledger.core.runs import Run, State


def missing_memory(world: World) -> Refusal | None:
    """A resource that has run before, with nothing to say how. Its ledger may be next in a restore."""
    resource = world.resource
    if resource and resource.epoch and not world.ledger.epoch and not resource.status.hash:
        return Refusal(
            "LedgerMissing",
            f"it has run before, but ConfigMap {world.ledger_name} does not say so; restore that, "
            f"or remove the annotation {keys.EPOCH} to run afresh",
        )
    return None


def settled(world: World, now: datetime) -> Ledger:
    """The ledger, tied to the resource as it exists now."""
    ledger, resource = world.ledger, world.resource
    if resource is None:
        return replace(withdrawn(ledger, "the resource was deleted", now), owner="") if ledger.owner else ledger
    uid = resource.meta.uid
    if ledger.owner == uid or resource.spec is None:
        return ledger
    if resource.epoch and ledger.epoch:
        return replace(ledger, owner=uid)
    ledger = withdrawn(ledger, "the resource was installed anew", now)
    # Jobs may outlast a ledger, and a turn that was used again would give a name that is taken.
    # So may a record, whose old outcome would then pass for the new run's.
    turns = max([ledger.turns, *(job.turn for job in world.jobs), *(world.record.turns if world.record else ())])
    ledger = replace(ledger, epoch=resource.epoch or uid, owner=uid, turns=turns, current_turn=0)
    done = dict.fromkeys(ledger.adopted, State.COMPLETED)
    ledger = replace(ledger, versions=done, created=bool(done), adopted=(), tokens=(), attached="")
    ledger = remember_token(ledger, resource.spec.rerun)
    if resource.hash in done and not resource.spec.is_endless:  # It is no revert, so `onRevert` has no say.
        adopted = Run(hash=resource.hash, state=State.SKIPPED, reason="Adopted", message="it was marked as done")
        return ledger.take_up(adopted.but(created_at=now, finished_at=now))
    return rebuilt(ledger, resource, world, now) if resource.epoch else ledger
