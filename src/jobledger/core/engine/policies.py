"""The policies that settle a version without running it: `onChange: Ignore`, `onRevert` and `events`."""

from jobledger.core.engine.repeats import series
from jobledger.core.ledger import Ledger
from jobledger.core.resources import Event, Spec
from jobledger.core.runs import SATISFIED, Run, State

_REMEDY = "set a new rerun token to run it"
_IGNORED, _ALREADY_COMPLETED, _REVERTED = "Ignored", "AlreadyCompleted", "Reverted"


def without_running(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    """The run as a policy leaves it, if one applies."""
    if run.forced or run.continues or spec.satisfied_by:
        return None
    # Work with no end must go on, whichever version it is.
    by_history = None if spec.is_endless else _ignored(run, ledger, spec) or _reverted(run, ledger, spec)
    return by_history or _unlisted(run, ledger, spec)


def is_reopened(run: Run, spec: Spec) -> bool:
    """Whether a version that has had its turn needs another, since what settled it no longer holds."""
    if run.state is State.SUPERSEDED or (run.reason == SATISFIED and not spec.satisfied_by):
        return True
    if spec.schedule and run.uid and run.state.is_over:
        return True
    return spec.is_endless and run.reason in (_IGNORED, _ALREADY_COMPLETED, _REVERTED) and run.state.is_over


def event_of(run: Run, ledger: Ledger, spec: Spec) -> Event:
    """`create` lasts until the first success. For work that does not list it, only for the first version."""
    is_first = len(ledger.versions) == 1 and not run.forced
    return "create" if not ledger.created and (is_first or _lists("create", spec)) else "update"


def _lists(event: str, spec: Spec) -> bool:
    return spec.events is None or event in spec.events


def _ignored(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    launched = ledger.last_launched
    if spec.on_change != "Ignore" or not launched or ((found := series(launched, spec)) and not found.is_complete):
        return None
    # An ignored change must not pass for a success while the run that counts is not one.
    state = State.SKIPPED if launched.state is State.COMPLETED else State.FAILED
    message = f"onChange is Ignore, and Job {launched.job} is {launched.state}; {_REMEDY}"
    return run.but(state=state if launched.state.is_over else State.UPDATING, reason=_IGNORED, message=message)


def _reverted(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    if spec.on_revert != "Skip" or not (done := ledger.completed_from(run.hash)):
        return None
    why = "it has completed before" if done == run.hash else f"a later version, {done}, has completed"
    reason = _ALREADY_COMPLETED if done == run.hash else _REVERTED
    return run.but(state=State.SKIPPED, reason=reason, message=f"{why}, and onRevert is Skip; {_REMEDY}")


def _unlisted(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    event = run.event or event_of(run, ledger, spec)
    if _lists(event, spec):
        return None
    message = f"this is the {event} event, which spec.events does not list"
    return run.but(state=State.SKIPPED, reason="EventNotListed", message=message, event=event)
