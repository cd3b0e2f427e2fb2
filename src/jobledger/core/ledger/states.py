"""The life of a run: its states, and every move between them that jobledger makes.

    due ──> launched ──> ended
     └──> decided without a Job

Released gates and recorders take an unknown state for damage, so `State` never grows. `Reason` may.
"""

from enum import StrEnum
from typing import Self


class State(StrEnum):
    WAITING = "waiting"
    UPDATING = "updating"
    PENDING = "pending"
    RUNNING = "running"
    FAILING = "failing"
    ERROR = "error"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"
    SUPERSEDED = "superseded"
    LOST = "lost"

    @property
    def is_over(self) -> bool:
        return self.is_success or self in (State.FAILED, State.SUPERSEDED, State.LOST)

    @property
    def is_success(self) -> bool:
        """Whether what waits on the run may go on."""
        return self in (State.COMPLETED, State.SKIPPED)

    releases = is_success  # Its name in the public API.


class Reason(StrEnum):
    """Why a run moves, and to which state. A `failing` or `failed` run may bear Kubernetes' or AWX's word instead."""

    state: State

    def __new__(cls, word: str, state: State) -> Self:
        reason = str.__new__(cls, word)
        reason._value_, reason.state = word, state
        return reason

    # Due: it has no Job yet, and moves among these as what holds it back changes.
    RERUN = "Rerun", State.PENDING
    WAITING = "Waiting", State.WAITING
    DEPENDENCY_FAILED = "DependencyFailed", State.WAITING
    DEPENDENCY_CYCLE = "DependencyCycle", State.WAITING
    AWAITING_APPROVAL = "AwaitingApproval", State.WAITING
    INPUT_PENDING = "InputPending", State.WAITING
    QUEUED = "Queued", State.UPDATING
    TEMPLATE_MISMATCH = "TemplateMismatch", State.ERROR
    INVALID_TEMPLATE = "InvalidTemplate", State.ERROR
    QUOTA_EXCEEDED = "QuotaExceeded", State.ERROR
    NAME_TAKEN = "NameTaken", State.ERROR
    REFUSED = "Refused", State.ERROR
    LAUNCHING = "Launching", State.PENDING

    # From due to decided without a Job.
    SCHEDULED = "Scheduled", State.PENDING
    ALREADY_COMPLETED = "AlreadyCompleted", State.SKIPPED
    EVENT_NOT_LISTED = "EventNotListed", State.SKIPPED
    SATISFIED = "Satisfied", State.SKIPPED
    ADOPTED = "Adopted", State.SKIPPED
    RESOLVED = "Resolved", State.SKIPPED
    IGNORED = "Ignored", State.SKIPPED  # Or `updating`, then perhaps `failed`, with the run that it defers to.
    INPUT_GONE = "InputGone", State.SUPERSEDED
    NEVER_LAUNCHED = "NeverLaunched", State.FAILED
    SUPERSEDED = "Superseded", State.SUPERSEDED  # Also from launched, under `onChange: Replace`.

    # Launched: it has claimed a Job, and moves among these and `failing` with that Job's pods.
    STARTING = "Starting", State.PENDING
    SUSPENDED = "Suspended", State.PENDING
    RUNNING = "Running", State.RUNNING

    # From launched to ended. Only the Job's own condition can overrule one of these.
    COMPLETED = "Completed", State.COMPLETED
    START_DEADLINE_EXCEEDED = "StartDeadlineExceeded", State.FAILED
    CANCELLED = "Cancelled", State.FAILED  # Also from due.
    GAVE_WAY = "GaveWay", State.SUPERSEDED
    DELETED = "Deleted", State.LOST
    NEAR_DEADLINE = "NearDeadline", State.LOST

    # Shown in a status, and never written to a ledger.
    REPEATING = "Repeating", State.PENDING
    UNSEEN = "Unseen", State.PENDING
    REVERTED = "Reverted", State.SKIPPED  # Ledgers may hold it, and it is shown as the next.
    NEVER_SUCCEEDED = "NeverSucceeded", State.FAILED
    INVALID_SPEC = "InvalidSpec", State.ERROR
    LEDGER_MISSING = "LedgerMissing", State.ERROR
    UNUSABLE_LEDGER = "UnusableLedger", State.ERROR
    LEDGER_REFUSED = "LedgerRefused", State.ERROR
    NAMESPACE_TERMINATING = "NamespaceTerminating", State.ERROR


def has_come_to_nothing(state: State | None, reason: str | None) -> bool:
    """Whether a version has ended without success, and stays so however often it is deployed."""
    return state in (State.FAILED, State.LOST) or reason == Reason.INPUT_GONE
