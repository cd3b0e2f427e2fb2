"""One run of a Job, as a ledger stores it. Field names are part of the ledger's format."""

from enum import StrEnum

from pydantic import AwareDatetime, Field

from jobledger.core.model import StoredModel

# The reasons that the engine itself goes by.
SCHEDULED = "Scheduled"
SATISFIED = "Satisfied"
GAVE_WAY = "GaveWay"
INPUT_PENDING = "InputPending"
INPUT_GONE = "InputGone"
LEDGER_MISSING = "LedgerMissing"
REVERTED = "Reverted"
"""Only read, from ledgers that hold it. It is shown as `NEVER_SUCCEEDED`."""
NEVER_SUCCEEDED = "NeverSucceeded"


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
        return self.releases or self in (State.FAILED, State.SUPERSEDED, State.LOST)

    @property
    def releases(self) -> bool:
        """Whether what waits on the run may go on."""
        return self in (State.COMPLETED, State.SKIPPED)


def has_come_to_nothing(state: State | None, reason: str | None) -> bool:
    """Whether a version has ended without success, and stays so however often it is deployed."""
    return state in (State.FAILED, State.LOST) or reason == INPUT_GONE


class Attempt(StoredModel):
    """What became of one pod. The exit is that of the container that failed, else of the main one."""

    pod: str
    created_at: AwareDatetime | None = None
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None
    succeeded: bool = False
    failures: int = 0
    """More than one where containers restart in place."""
    container: str = ""
    exit_code: int | None = None
    reason: str = ""
    message: str = ""
    never_started: bool = False
    """Its pod came to an end before any of its containers had started."""
    log: str | None = None
    """The container's last lines. None while nobody has read them."""


class Run(StoredModel):
    uid: str = ""
    job: str = ""
    hash: str = ""
    state: State
    final: bool = False
    """The Job's own condition gave the state, so nothing overrides it."""
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    created_at: AwareDatetime | None = None
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None
    failures: int = 0
    successes: int = 0
    attempts: tuple[Attempt, ...] = ()
    hook: bool = False
    release: str = ""
    """Two releases in one namespace may each have a Job of this stem."""
    facets: dict[str, str] = Field(default_factory=dict)
    """Enough of its template to tell how the next run's differs."""

    # A version that the operator takes up is a run from then on, though it may never get a Job.
    epoch: str = ""
    turn: int = 0
    forced: bool = False
    """Asked for by name, so no policy skips it."""
    token: str = ""
    """The digest of the rerun token that asked for it, if one did."""
    event: str = ""
    overtaken: bool = False
    """Another version was asked for while it ran, so no deploy waited for its end."""
    repeats: bool = False
    """It is one of a series, so it does not decide its version's outcome alone."""
    decides: bool = False
    """Its success completes its series, even once another version has been taken up."""
    continues: bool = False
    """It is not the first of its series, so the policies have had their say."""
    earlier_successes: int = 0
    troubled: bool = False
    """Its playbook had a failed, unreachable or rescued host."""
    refused_generation: int | None = None
    retry_at: AwareDatetime | None = None
    """When to try again after a refusal. None if only an edit can help."""

    @property
    def is_due(self) -> bool:
        """Taken up, and neither launched, scheduled nor decided."""
        return not self.uid and not self.state.is_over and self.reason != SCHEDULED

    @property
    def is_stalled(self) -> bool:
        """Whether it has come to nothing, and only a person can change that."""
        return self.retry_at is None if self.state is State.ERROR else self.state.is_over and not self.state.releases

    @property
    def counts(self) -> bool:
        """Whether it is one of the successes that a series asks for."""
        return self.state is State.COMPLETED and not self.troubled

    def is_same(self, other: "Run") -> bool:
        return self.turn == other.turn if self.turn and other.turn else self.uid == other.uid != ""

    @property
    def telling_attempt(self) -> Attempt | None:
        """The attempt that best explains the state: the last to succeed if the run did, else the last to fail."""
        if self.state is State.COMPLETED:
            return next((a for a in reversed(self.attempts) if a.succeeded), None)
        # A pod that succeeded after restarts has failures too, but its exit explains none of them.
        return next((a for a in reversed(self.attempts) if a.failures and not a.succeeded), None)

    @property
    def log(self) -> str:
        return (attempt.log or "") if (attempt := self.telling_attempt) else ""
