"""Whose turn it is: taking up the version that the resource asks for, and deciding what becomes of it."""

from dataclasses import replace
from datetime import datetime

from jobledger.core.engine import dependencies, launches, policies, repeats, schedules
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.ledger import Ledger
from jobledger.core.resources import ManagedJob, Spec
from jobledger.core.runs import SATISFIED, SCHEDULED, Run, State

TOKENS_KEPT = 500


def taken_up(ledger: Ledger, world: World, now: datetime) -> Ledger:
    """The ledger, with a current run for what the resource asks."""
    resource, spec = world.resource, world.spec
    if resource is None or spec is None:
        return ledger
    ledger = repeats.continued(_version_taken_up(ledger, resource, spec, now), spec, now)
    run = ledger.current
    if run and run.reason == SCHEDULED and (spec.satisfied_by or not schedules.is_in_place(run, world)):
        return ledger.record(run.but(reason="Launching"))
    return ledger


def advanced(ledger: Ledger, world: World, now: datetime) -> Ledger:
    """The ledger, with the current run as far on as it can be."""
    resource, spec, run = world.resource, world.spec, ledger.current
    if resource is None or spec is None or run is None or not run.is_due:
        return ledger
    if decided := policies.without_running(run, ledger, spec):
        return ledger.record(decided.but(finished_at=now) if decided.state.is_over else decided)
    if not run.continues:  # It is to run, so an earlier completion no longer lets anything through.
        ledger = ledger.with_outcome(run.hash, State.PENDING)
    if held_back := dependencies.waiting(run, world, spec):
        return ledger.record(held_back)
    if spec.satisfied_by:
        message = f"Service {spec.satisfied_by} is ready, and stands in for it"
        return ledger.record(run.but(state=State.SKIPPED, reason=SATISFIED, message=message, finished_at=now))
    if spec.on_change == "Replace" and (previous := ledger.in_flight):
        ledger = ledger.record(_superseded(previous, f"replaced by {run.hash}", now))
    # The event is fixed only once nothing is running whose success could change it.
    event = run.event or ("" if ledger.in_flight else policies.event_of(run, ledger, spec))
    run = run.but(event=event, repeats=spec.repeat is not None)
    return ledger.record(launches.progressed(run, world, resource.generation, now))


def withdrawn(ledger: Ledger, why: str, now: datetime) -> Ledger:
    """Give up the current run, if it has no Job yet."""
    run = ledger.current
    if run and not run.uid and not run.state.is_over:
        return ledger.record(_superseded(run, f"never launched: {why}", now))
    return ledger


def remember_token(ledger: Ledger, token: str | None) -> Ledger:
    """Tokens are remembered, so that rolling back to an old one forces nothing."""
    if not token or digest(token) in ledger.tokens:
        return ledger
    return replace(ledger, tokens=(*ledger.tokens, digest(token))[-TOKENS_KEPT:])


def _version_taken_up(ledger: Ledger, resource: ManagedJob, spec: Spec, now: datetime) -> Ledger:
    remembered = remember_token(ledger, spec.rerun)
    forced, current = remembered is not ledger, ledger.current
    if not forced and current and current.hash == resource.hash and not policies.is_reopened(current, spec):
        return ledger
    if spec.rerun and current and current.forced and not current.uid:
        # The token has not had its run yet. An edit that keeps the token keeps the request.
        forced = forced or digest(spec.rerun) in ledger.tokens[-1:]
    ledger = withdrawn(remembered, f"{resource.hash} came first", now)
    if current and current.repeats and ledger.versions.get(current.hash) is State.PENDING:
        ledger = ledger.with_outcome(current.hash, State.SUPERSEDED)
    if not forced and (running := ledger.in_flight) and running.hash == resource.hash:
        return replace(ledger, current_turn=running.turn)
    return ledger.take_up(Run(hash=resource.hash, state=State.PENDING, forced=forced, created_at=now))


def _superseded(run: Run, message: str, now: datetime) -> Run:
    return run.but(state=State.SUPERSEDED, reason="Superseded", message=message, finished_at=now, retry_at=None)
