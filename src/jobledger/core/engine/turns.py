"""Whose turn it is: taking up the version that the resource asks for, and deciding what becomes of it."""

from dataclasses import replace
from datetime import datetime

from jobledger.core.engine import dependencies, launches, policies, repeats, schedules
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.ledger import Ledger
from jobledger.core.model import updated
from jobledger.core.resources import Resource
from jobledger.core.runs import SATISFIED, SCHEDULED, Run, State
from jobledger.core.specs import Spec

TOKENS_KEPT = 500


def taken_up(ledger: Ledger, world: World, now: datetime) -> Ledger:
    """The ledger, with a current run for what the resource asks."""
    resource, spec = world.resource, world.spec
    if resource is None or spec is None:
        return ledger
    ledger = _version_taken_up(_without_surplus(ledger, spec, now), resource, spec, now)
    ledger = repeats.continued(ledger, spec, now)
    if (run := ledger.current) and run.reason == SCHEDULED:
        run = updated(run, event=policies.event_to_tell(run, ledger, spec))
        return ledger.record(run if schedules.is_in_place(run, world) else updated(run, reason="Launching"))
    return ledger


def advanced(ledger: Ledger, world: World, now: datetime) -> Ledger:
    """The ledger, with the current run as far on as it can be."""
    resource, spec, run = world.resource, world.spec, ledger.current
    if resource is None or spec is None or run is None or not run.is_due:
        return ledger
    # An edit to a schedule that is in force, such as suspending it, waits for nothing.
    is_in_force = schedules.is_in_force(run, world)
    if not is_in_force and (decided := policies.without_running(run, ledger, spec)):
        return ledger.record(_decided(decided, now) if decided.state.is_over else decided)
    # If it is to run now, an earlier completion no longer lets anything through.
    stays_completed = (spec.schedule or spec.satisfied_by) and ledger.versions.get(run.hash) is State.COMPLETED
    if not run.continues and not stays_completed:
        ledger = ledger.with_outcome(run.hash, State.PENDING)
    if unfit := launches.held_back(run, ledger, world, now):
        return ledger.record(_decided(unfit, now) if unfit.state.is_over else unfit)
    if not is_in_force and (held_back := dependencies.waiting(run, world, spec)):
        return ledger.record(held_back)
    if spec.satisfied_by:
        run = updated(run, state=State.SKIPPED, reason=SATISFIED, message=policies.satisfied(spec))
        return ledger.record(_decided(run, now))
    if spec.on_change == "Replace" and (previous := ledger.in_flight):
        ledger = ledger.record(_superseded(previous, f"replaced by {run.hash}", now))
    # The event is fixed only by the launch. Until then, even a Job that is being replaced may still succeed.
    run = updated(repeats.marked(run, spec), event=policies.event_to_tell(run, ledger, spec))
    return ledger.record(launches.progressed(run, world, resource.generation, now))


def withdrawn(ledger: Ledger, why: str, now: datetime) -> Ledger:
    """Give up the current run, if it has no Job yet."""
    run = ledger.current
    if run and not run.uid and not run.state.is_over:
        what = "no longer scheduled" if run.reason == SCHEDULED else "never launched"
        return ledger.record(_superseded(run, f"{what}: {why}", now))
    return ledger


def remember_token(ledger: Ledger, token: str | None) -> Ledger:
    """Tokens are remembered, so that rolling back to an old one forces nothing."""
    if not token or digest(token) in ledger.tokens:
        return ledger
    return replace(ledger, tokens=(*ledger.tokens, digest(token))[-TOKENS_KEPT:])


def _without_surplus(ledger: Ledger, spec: Spec, now: datetime) -> Ledger:
    run, previous = ledger.current, ledger.last_launched
    if run and previous and previous.hash == run.hash and repeats.is_surplus(run, spec):
        return replace(withdrawn(ledger, "repeat no longer asks for it", now), current_turn=previous.turn)
    return ledger


def _version_taken_up(ledger: Ledger, resource: Resource, spec: Spec, now: datetime) -> Ledger:
    remembered = remember_token(ledger, spec.rerun)
    forced, current = remembered is not ledger, ledger.current
    if not forced and current and current.hash == resource.hash and not policies.is_reopened(current, ledger, spec):
        return ledger
    token = digest(spec.rerun) if spec.rerun else ""
    if token and current and current.token == token and current.forced and not current.uid:
        # Unless a policy settled it, the token has not had its run. An edit that keeps the token keeps the request.
        forced = forced or not current.state.releases
    ledger = withdrawn(remembered, f"{resource.hash} came first", now)
    if current and current.repeats and ledger.versions.get(current.hash) is State.PENDING:
        ledger = ledger.with_outcome(current.hash, State.SUPERSEDED)
    if running := ledger.in_flight:
        ledger = ledger.record(updated(running, overtaken=running.hash != resource.hash))
        if not forced and running.hash == resource.hash:
            return replace(ledger, current_turn=running.turn)
    run = Run(hash=resource.hash, state=State.PENDING, created_at=now)
    return ledger.take_up(updated(run, forced=True, token=token) if forced else run)


def _decided(run: Run, now: datetime) -> Run:
    """Settled without a Job. That settles its version too, even if it was to be one of a series."""
    return updated(run, finished_at=now, repeats=False, decides=False, continues=False)


def _superseded(run: Run, message: str, now: datetime) -> Run:
    return updated(run, state=State.SUPERSEDED, reason="Superseded", message=message, finished_at=now, retry_at=None)
