"""Whose turn it is: taking up the version that the resource asks for, and deciding what becomes of it."""

from dataclasses import replace
from datetime import datetime

from jobledger.core.engine import launches
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.ledger import Ledger
from jobledger.core.resources import ManagedJob, Spec
from jobledger.core.runs import Run, State

TOKENS_KEPT = 500


def advanced(ledger: Ledger, world: World, now: datetime) -> Ledger:
    resource = world.resource
    if resource is None or resource.spec is None:
        return ledger
    ledger = _taken_up(ledger, resource, resource.spec, now)
    run = ledger.current
    if run is None or run.uid or run.state.is_over:
        return ledger
    if decided := _without_running(run, ledger, resource.spec):
        return ledger.record(decided.but(finished_at=now) if decided.state.is_over else decided)
    # From here on it will run, so an earlier completion no longer lets anything through.
    ledger = ledger.reopen(run.hash)
    if resource.spec.on_change == "Replace" and (previous := _in_flight(ledger)):
        ledger = ledger.record(_superseded(previous, f"replaced by {run.hash}", now))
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


def _taken_up(ledger: Ledger, resource: ManagedJob, spec: Spec, now: datetime) -> Ledger:
    remembered = remember_token(ledger, spec.rerun)
    forced, current = remembered is not ledger, ledger.current
    if not forced and current and current.hash == resource.hash and current.state is not State.SUPERSEDED:
        return ledger
    if spec.rerun and current and current.forced and not current.uid:
        # The token has not had its run yet. An edit that keeps the token keeps the request.
        forced = forced or digest(spec.rerun) in ledger.tokens[-1:]
    ledger = withdrawn(remembered, f"{resource.hash} came first", now)
    if not forced and (running := _in_flight(ledger)) and running.hash == resource.hash:
        return replace(ledger, current_turn=running.turn)
    return ledger.take_up(Run(hash=resource.hash, state=State.PENDING, forced=forced, created_at=now))


def _in_flight(ledger: Ledger) -> Run | None:
    run = ledger.last_launched
    return run if run and not run.state.is_over else None


def _without_running(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    """The run as a policy settles it, if one does."""
    if run.forced:
        return None
    if spec.on_change == "Ignore" and (launched := ledger.last_launched):
        # An ignored change must not pass for a success while the run that counts is not one.
        state = {State.COMPLETED: State.SKIPPED}.get(launched.state, State.FAILED)
        message = f"onChange is Ignore, and Job {launched.job} is {launched.state}; set a new rerun token to run this"
        return run.but(state=state if launched.state.is_over else State.UPDATING, reason="Ignored", message=message)
    if spec.on_revert == "Skip" and (done := ledger.completed_from(run.hash)):
        why = "it has completed before" if done == run.hash else f"a later version, {done}, has completed"
        message = f"{why}, and onRevert is Skip; set a new rerun token to run it"
        return run.but(
            state=State.SKIPPED, reason="AlreadyCompleted" if done == run.hash else "Reverted", message=message
        )
    return None


def _superseded(run: Run, message: str, now: datetime) -> Run:
    return run.but(state=State.SUPERSEDED, reason="Superseded", message=message, finished_at=now, retry_at=None)
