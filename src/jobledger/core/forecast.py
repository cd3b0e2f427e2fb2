"""What deploying a Job would do. For a ManagedJob, the engine itself is asked."""

from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from jobledger.core.engine import dependencies, epochs, turns
from jobledger.core.engine.world import World
from jobledger.core.objects import Job
from jobledger.core.readiness import Readiness
from jobledger.core.resources import ManagedJob
from jobledger.core.runs import State

Action = Literal["run", "queue", "replace", "schedule", "skip", "fail"]


class Forecast(NamedTuple):
    action: Action
    why: str
    stays_failed: bool = False
    """It is skipped, but as a failure, and a deploy that waits will fail with it."""


def of_resource(wanted: ManagedJob, world: World, now: datetime) -> Forecast:
    spec, live = wanted.spec, world.resource
    if spec is None:
        return Forecast("fail", wanted.problem)
    meta = live.meta if live else replace(wanted.meta, uid="new")
    world = replace(world, resource=replace(wanted, meta=meta, status=live.status if live else wanted.status))
    if trouble := epochs.missing_memory(world):
        return Forecast("fail", trouble.message)
    before = world.ledger.current if live else None
    ledger = turns.taken_up(epochs.settled(world, now), world, now)
    assumed = {look_up.reference: Readiness("Ready") for look_up in dependencies.look_ups(ledger, world)}
    ledger = turns.advanced(ledger, replace(world, readiness=assumed), now)
    run = ledger.current
    assert run, "a valid resource always has a current run"
    after = f", after {', '.join(f'{each.kind} {each.name}' for each in spec.after)}" if spec.after else ""
    if run.state is State.ERROR:
        return Forecast("fail", run.message)
    if run.uid or (run.state.is_over and before and before.turn == run.turn):
        return _unchanged(run.state)
    if run.state.is_over:
        return Forecast("skip", run.message, stays_failed=not run.state.releases)
    if run.reason == "Ignored":
        return Forecast("skip", run.message)
    if spec.schedule:
        return Forecast("schedule", spec.schedule + after)
    if world.ledger.in_flight and not ledger.in_flight:
        return Forecast("replace", f"stops Job {world.ledger.in_flight.job}{after}")
    if run.state is State.UPDATING:
        return Forecast("queue", run.message + after)
    is_changed = before and before.hash != run.hash
    return Forecast("run", ("changed" if is_changed else "rerun" if run.forced else "new") + after)


def of_job(existing: Job | None, earlier: Job | None, *, conflicts: bool, prunes: bool) -> Forecast:
    """`existing` has the name already. `earlier` is the newest other Job of the stem, which Helm `prunes`."""
    if existing and conflicts:
        return Forecast("fail", "field is immutable; render it with jobledger")
    if existing:
        verdict = existing.verdict
        return _unchanged(State.RUNNING if not verdict else State.COMPLETED if verdict.succeeded else State.FAILED)
    if earlier and not earlier.verdict:
        fate = "which the deployer will delete" if prunes else "which goes on beside it"
        return Forecast("replace" if prunes else "run", f"Job {earlier.meta.name} is unfinished, {fate}; see --managed")
    return Forecast("run", "changed" if earlier else "new")


def _unchanged(state: State) -> Forecast:
    has_failed = state.is_over and not state.releases
    return Forecast("skip", f"unchanged, and {state}", stays_failed=has_failed)
