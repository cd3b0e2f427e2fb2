"""Enqueuing the version that the resource asks for, and deciding what becomes of it."""

from datetime import datetime

from jobledger.core.engine.launching import protocol, schedules
from jobledger.core.engine.observed import Observed
from jobledger.core.engine.scheduling import approvals, dependencies, policies, repeats
from jobledger.core.identity.hashing import digest
from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.ledger.codec import satisfied
from jobledger.core.models import updated
from jobledger.core.resources import Resource, Spec

TOKENS_KEPT = 500


def enqueued(ledger: Ledger, observed: Observed, now: datetime) -> Ledger:
    """The ledger, with a current run for what the resource asks."""
    resource, spec = observed.resource, observed.spec
    if resource is None or spec is None:
        return ledger
    ledger = _version_enqueued(_without_surplus(ledger, spec, now), resource, spec, now)
    ledger = repeats.continued(ledger, spec, now)
    if (run := ledger.current) and run.reason == Reason.SCHEDULED:
        run = updated(run, event=policies.event_to_tell(run, ledger, spec))
        return ledger.record(run if schedules.is_in_place(run, observed) else run.moved(Reason.LAUNCHING, run.message))
    return ledger


def advanced(ledger: Ledger, observed: Observed, now: datetime) -> Ledger:
    """The ledger, with the current run as far on as it can be."""
    resource, spec, run = observed.resource, observed.spec, ledger.current
    if resource is None or spec is None or run is None or not run.is_due:
        return ledger
    if run.cancelled:
        return ledger.record(_without_a_job(run.moved(Reason.CANCELLED, run.cancelled), now))
    # An edit to a schedule that is in force, such as suspending it, waits for nothing.
    is_in_force = schedules.is_in_force(run, observed)
    if not is_in_force and (decided := policies.without_running(run, ledger, spec)):
        return ledger.record(_without_a_job(decided, now))
    ledger = _with_completion_withdrawn(ledger, run, spec)
    ledger = approvals.noted(ledger, run, resource, observed, now)
    held_back = protocol.held_back(run, ledger, observed, now)
    if held_back := held_back or (None if is_in_force else _waiting(run, resource, spec, observed)):
        return ledger.record(_without_a_job(held_back, now))
    if spec.satisfied_by:
        return ledger.record(_without_a_job(satisfied(run, spec.satisfied_by), now))
    if spec.on_change == "Replace" and (previous := _to_replace(run, ledger)):
        ledger = ledger.record(previous.moved(Reason.SUPERSEDED, f"replaced by {run.hash}", now))
    # The event is fixed only by the launch. Until then, even a Job that is being replaced may still succeed.
    run = updated(repeats.marked(run, spec), event=policies.event_to_tell(run, ledger, spec))
    return ledger.record(protocol.progressed(run, observed, resource.generation, now))


def withdrawn(ledger: Ledger, why: str, now: datetime) -> Ledger:
    """Give up the current run, if it has no Job yet."""
    run = ledger.current
    if run and not run.uid and not run.state.is_over:
        what = "no longer scheduled" if run.reason == Reason.SCHEDULED else "never launched"
        return ledger.record(run.moved(Reason.SUPERSEDED, f"{what}: {why}", now))
    return ledger


def remember_token(ledger: Ledger, token: str | None) -> Ledger:
    """Tokens are remembered, so that rolling back to an old one forces nothing."""
    if not token or digest(token) in ledger.tokens:
        return ledger
    return updated(ledger, tokens=(*ledger.tokens, digest(token))[-TOKENS_KEPT:])


def _to_replace(run: Run, ledger: Ledger) -> Run | None:
    """A delegated Job that may not join a run of its own version waits for it."""
    previous = ledger.in_flight
    return None if previous and run.requests and previous.hash == run.hash else previous


def _waiting(run: Run, resource: Resource, spec: Spec, observed: Observed) -> Run | None:
    """A person is asked first, so that they can answer while the rest gets ready."""
    return approvals.awaited(run, resource, observed) or dependencies.waiting(run, observed, spec)


def _without_surplus(ledger: Ledger, spec: Spec, now: datetime) -> Ledger:
    run, previous = ledger.current, ledger.last_launched
    if run and previous and previous.hash == run.hash and repeats.is_surplus(run, spec):
        return updated(withdrawn(ledger, "repeat no longer asks for it", now), current_ordinal=previous.ordinal)
    return ledger


def _version_enqueued(ledger: Ledger, resource: Resource, spec: Spec, now: datetime) -> Ledger:
    remembered = remember_token(ledger, spec.rerun)
    forced, current = remembered is not ledger, ledger.current
    if not forced and current and current.hash == resource.hash and not policies.is_reopened(current, ledger, spec):
        return ledger
    token = digest(spec.rerun) if spec.rerun else ""
    forced = forced or bool(current and _is_owed(token, current))
    ledger = withdrawn(remembered, f"{resource.hash} came first", now)
    if current and current.repeats and ledger.versions.get(current.hash) is State.PENDING:
        ledger = ledger.with_result(current.hash, State.SUPERSEDED)
    return _after_the_running(
        ledger, updated(Run.due(resource.hash, now), forced=forced, token=token if forced else "")
    )


def _after_the_running(ledger: Ledger, run: Run) -> Ledger:
    """Going back to the version that is running needs no other run."""
    if running := ledger.in_flight:
        ledger = ledger.record(updated(running, overtaken=running.hash != run.hash))
        if not (run.forced or running.cancelled) and running.hash == run.hash:
            return updated(ledger, current_ordinal=running.ordinal)
    return ledger.enqueue(run)


def _is_owed(token: str, run: Run) -> bool:
    """Unless a policy settled it, the token has not had its run. An edit that keeps the token keeps the request."""
    return run.token == token != "" and run.forced and not (run.uid or run.state.is_success)


def _with_completion_withdrawn(ledger: Ledger, run: Run, spec: Spec) -> Ledger:
    """If it is to run now, an earlier completion no longer lets anything through."""
    stays_completed = (spec.schedule or spec.satisfied_by) and ledger.versions.get(run.hash) is State.COMPLETED
    return ledger if run.continues or stays_completed else ledger.with_result(run.hash, State.PENDING)


def _without_a_job(run: Run, now: datetime) -> Run:
    """If it is over, that settles its version too, even if it was to be one of a series."""
    return updated(run, finished_at=now, repeats=False, decides=False, continues=False) if run.state.is_over else run
