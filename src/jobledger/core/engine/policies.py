"""The policies that settle a version without running it: `onChange: Ignore`, `onRevert` and `events`."""

from jobledger.core.ledger import Ledger
from jobledger.core.model import updated
from jobledger.core.runs import GAVE_WAY, INPUT_GONE, REVERTED, SATISFIED, SCHEDULED, Run, State
from jobledger.core.specs import Event, Spec

_REMEDY = "set a new rerun token to run it"
_IGNORED, _ALREADY_COMPLETED = "Ignored", "AlreadyCompleted"


def without_running(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    """The run as a policy leaves it, if one applies."""
    if run.forced or run.continues or spec.satisfied_by:
        return None
    # Work with no end must go on, whichever version it is.
    by_history = None if spec.is_endless else _by_history(run, ledger, spec)
    return by_history or _unlisted(run, ledger, spec)


def satisfied(spec: Spec) -> str:
    return f"Service {spec.satisfied_by} is ready, and stands in for it"


def is_reopened(run: Run, ledger: Ledger, spec: Spec) -> bool:
    """Whether a version that has had its turn needs another, since what settled it no longer holds."""
    if run.reason == SCHEDULED:
        return bool(spec.satisfied_by or not spec.schedule)
    if run.reason == SATISFIED:  # Only its message says by which Service.
        return not spec.satisfied_by or run.message != satisfied(spec)
    if not run.state.is_over or run.reason == INPUT_GONE:
        return False
    if run.state is State.SUPERSEDED or (spec.schedule and run.uid):
        return True
    if spec.satisfied_by:
        return spec.is_endless or not ledger.versions.get(run.hash, run.state).releases
    return spec.is_endless and run.reason in (_IGNORED, _ALREADY_COMPLETED, REVERTED)


def event_to_tell(run: Run, ledger: Ledger, spec: Spec) -> Event:
    """A series or schedule that began with `create` goes on with `update`, unless it does not list that."""
    event = _event_of(run, ledger, spec)
    return spec.events[0] if spec.events and event not in spec.events and not run.forced else event


def _event_of(run: Run, ledger: Ledger, spec: Spec) -> Event:
    """`create` lasts until the first success. For work that does not list it, only for the first version."""
    is_first = len(ledger.versions) == 1 and not run.forced and run.event != "update"
    return "create" if not ledger.created and (is_first or _lists("create", spec)) else "update"


def _lists(event: str, spec: Spec) -> bool:
    return spec.events is None or event in spec.events


def _by_history(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    """A version that has completed does not inherit another's failure."""
    ignored = _ignored(run, ledger, spec)
    return ignored if ignored and ignored.state.releases else _reverted(run, ledger, spec) or ignored


def _ignored(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    if spec.on_change != "Ignore":
        return None
    launched = next((each for each in ledger.launches if each.reason != GAVE_WAY), None)
    if not launched:  # A version that was adopted has completed without a launch.
        done = next((version for version, state in ledger.versions.items() if state is State.COMPLETED), None)
        message = f"onChange is Ignore, and {done} has completed; {_REMEDY}"
        return updated(run, state=State.SKIPPED, reason=_IGNORED, message=message) if done else None
    is_whole = launched.repeats and ledger.versions.get(launched.hash) is State.COMPLETED
    if launched.repeats and not is_whole:  # The rest of that series can no longer run, so this one must.
        return None
    # An ignored change must not pass for a success while the run that counts is not one.
    state = State.SKIPPED if is_whole or launched.state is State.COMPLETED else State.FAILED
    message = f"onChange is Ignore, and Job {launched.job} is {launched.state}; {_REMEDY}"
    return updated(run, state=state if launched.state.is_over else State.UPDATING, reason=_IGNORED, message=message)


def _reverted(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    if spec.on_revert != "Skip" or ledger.versions.get(run.hash) is not State.COMPLETED:
        return None
    message = f"it has completed before, and onRevert is Skip; {_REMEDY}"
    return updated(run, state=State.SKIPPED, reason=_ALREADY_COMPLETED, message=message)


def _unlisted(run: Run, ledger: Ledger, spec: Spec) -> Run | None:
    event = _event_of(run, ledger, spec)
    if _lists(event, spec):
        return None
    message = f"this is the {event} event, which spec.events does not list"
    return updated(run, state=State.SKIPPED, reason="EventNotListed", message=message, event=event)
