"""One run of a Job, as a ledger stores it. Field names are part of the ledger's format."""

from datetime import datetime

from pydantic import AwareDatetime, Field

from jobledger.core.ledger.states import Reason, State
from jobledger.core.models import StoredModel, updated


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

    # A version that the operator enqueues is a run from then on, though it may never get a Job.
    epoch: str = ""
    ordinal: int = Field(default=0, validation_alias="turn", serialization_alias="turn")
    """Its place among the runs that the operator has enqueued. Any other run has none."""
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
    """Its success completes its series, even once another version has been enqueued."""
    continues: bool = False
    """It is not the first of its series, so the policies have had their say."""
    earlier_successes: int = 0
    troubled: bool = False
    """Its playbook had a failed, unreachable or rescued host."""
    refused_generation: int | None = None
    retry_at: AwareDatetime | None = None
    """When to try again after a refusal. None if only an edit can help."""
    requests: dict[str, str] = Field(default_factory=dict)
    """The names of the delegated Jobs that get its result, by UID."""
    account: str = ""
    """The UID of the ServiceAccount that the first of those found."""
    note: str = ""
    """Why it runs, where one would not expect it to."""
    cancelled: str = ""
    """Who has asked the operator to stop it, and why."""
    satisfied_by: str = Field(default="", exclude=True)
    """The Service that stood in for it. It is stored within the message."""

    @classmethod
    def due(cls, version: str, now: datetime) -> "Run":
        return cls(hash=version, state=State.PENDING, created_at=now)

    def moved(self, reason: Reason, message: str, ended_at: datetime | None = None) -> "Run":
        """In the state that `reason` leads to. An earlier refusal no longer holds."""
        run = updated(self, retry_at=None, refused_generation=None, finished_at=ended_at or self.finished_at)
        return updated(run, state=reason.state, reason=reason.value, message=message)

    @property
    def is_due(self) -> bool:
        """Enqueued, and neither launched, scheduled nor decided."""
        return not self.uid and not self.state.is_over and self.reason != Reason.SCHEDULED

    @property
    def is_stalled(self) -> bool:
        """Whether it has come to nothing, and only a person can change that."""
        return self.retry_at is None if self.state is State.ERROR else self.state.is_over and not self.state.is_success

    @property
    def counts(self) -> bool:
        """Whether it is one of the successes that a series asks for."""
        return self.state is State.COMPLETED and not self.troubled

    def is_same(self, other: "Run") -> bool:
        """Whether both are views of one run. Every run is the same as itself, whatever it lacks."""
        if self.ordinal and other.ordinal:
            return self.ordinal == other.ordinal
        if self.uid or other.uid:
            return self.uid == other.uid
        # A note, as of an adoption, has neither an ordinal nor a Job.
        return (self.ordinal, self.hash, self.created_at) == (other.ordinal, other.hash, other.created_at)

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
