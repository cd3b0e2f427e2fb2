"""The ledger of one stem: its recent runs, and what became of each of its versions.

Recording is idempotent per Job UID. History is bounded so that the ConfigMap stays far below 1 MiB.
"""

from pydantic import AwareDatetime, Field

from jobledger.core.cluster.objects import LONG_AGO
from jobledger.core.ledger.interventions import KEPT, Intervention
from jobledger.core.ledger.runs import Run
from jobledger.core.ledger.states import Reason, State
from jobledger.core.ledger.stored_logs import StoredLog
from jobledger.core.models import StoredModel, updated

RUNS_KEPT = 20
HISTORY_BYTES = 256 * 1024
VERSIONS_KEPT = 2000


class Ledger(StoredModel):
    runs: tuple[Run, ...] = Field(default=(), exclude=True)
    """Oldest first. They are stored apart from the rest, which outlasts them."""
    versions: dict[str, State] = Field(default_factory=dict)
    """Each hash with its state, oldest first."""
    forgotten_until: AwareDatetime | None = None
    """When the newest run to have left the history was created."""
    logs: tuple[StoredLog, ...] = ()
    """The whole logs beside it. They are noted here, so that one whose run has gone can still be deleted."""

    # The operator's part.
    epoch: str = ""
    """One installation of a resource. Only its runs count in `versions`."""
    owner: str = ""
    """The resource's UID, which a restore changes. Empty once it is deleted."""
    last_ordinal: int = Field(default=0, validation_alias="turns", serialization_alias="turns")
    """How many runs the operator has enqueued, in all epochs."""
    current_ordinal: int = Field(default=0, validation_alias="currentTurn", serialization_alias="currentTurn")
    tokens: tuple[str, ...] = ()
    """Digests of the rerun tokens that have had their run."""
    created: bool = False
    """Whether anything has succeeded in this epoch, which ends the `create` event."""
    adopted: tuple[str, ...] = ()
    """Versions that the operator is to take as completed."""
    attached: str = ""
    """The `tower_job_id` that has had its run, so that the next one launches."""
    release_uids: dict[str, str] = Field(default_factory=dict)
    """The UIDs of a few other objects of the resource's release, by `Kind/name`."""
    release_noted: str = ""
    """A digest of the resource for which those were noted."""
    witnesses: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Such UIDs as the last delegated Job found them, for each release that may be its own."""
    installed_since: AwareDatetime | None = None
    """When that Job came, if its release's objects may have been yet to come."""
    is_looking: bool = False
    """Whether the operator looks out for them, since the Job does not say whose they would be."""

    # People's part.
    interventions: tuple[Intervention, ...] = ()

    @property
    def latest(self) -> Run | None:
        last = self.runs[-1] if self.runs else None
        return self.current or last if last and last.ordinal else last

    @property
    def current(self) -> Run | None:
        """The run of the version that the resource asks for."""
        return self.run_at(self.current_ordinal)

    @property
    def launches(self) -> list[Run]:
        """The runs that the operator has given a Job in this epoch, newest first."""
        launched = (run for run in self.runs if run.ordinal and run.uid and run.epoch == self.epoch)
        return sorted(launched, key=lambda run: -run.ordinal)

    @property
    def last_launched(self) -> Run | None:
        return next(iter(self.launches), None)

    @property
    def in_flight(self) -> Run | None:
        run = self.last_launched
        return run if run and not run.state.is_over else None

    def run_at(self, ordinal: int) -> Run | None:
        return next((run for run in self.runs if ordinal and run.ordinal == ordinal), None)

    def run_of(self, uid: str) -> Run | None:
        return next((run for run in self.runs if run.uid == uid), None)

    def run_for(self, request_uid: str) -> Run | None:
        """The run whose result a delegated Job gets."""
        own = (run for run in self.runs if request_uid in run.requests)
        return max(own, key=lambda run: run.ordinal, default=None)

    def record(self, run: Run) -> "Ledger":
        known = next(filter(run.is_same, self.runs), None)
        if run == known or (known is None and self._was_forgotten(run)):
            return self
        runs = [run if other is known else other for other in self.runs] if known else [*self.runs, run]
        runs.sort(key=lambda each: each.created_at or LONG_AGO)
        succeeded = run.state is State.COMPLETED or run.reason == Reason.SATISFIED
        created = self.created or (succeeded and run.epoch == self.epoch != "")
        # A late detail of an end that is known must not bring back a version that has been forgotten since.
        is_old_news = known is not None and known.final and known.state is run.state
        versions = self.versions if is_old_news else self._versions_after(run)
        return updated(self, runs=tuple(runs), versions=versions, created=created)._trimmed()

    def enqueue(self, run: Run) -> "Ledger":
        """Make a run that has no Job yet the current one."""
        ordinal = self.last_ordinal + 1
        versions = {**self.versions, run.hash: self.versions.get(run.hash, State.PENDING)}
        ledger = updated(self, last_ordinal=ordinal, current_ordinal=ordinal, versions=versions)
        return ledger.record(updated(run, epoch=self.epoch, ordinal=ordinal))

    def with_result(self, version: str, state: State) -> "Ledger":
        """Set a version's result, even withdrawing a completion."""
        return updated(self, versions={**self.versions, version: state})

    def tell(self, intervention: Intervention) -> "Ledger":
        return updated(self, interventions=(*self.interventions, intervention)[-KEPT:])

    def last_intervention(self, command: str, version: str = "") -> Intervention | None:
        found = (each for each in reversed(self.interventions) if each.command == command)
        return next((each for each in found if version in ("", each.hash)), None)

    def _was_forgotten(self, run: Run) -> bool:
        """A Job may outlast its place in the history, and must not come back as news."""
        return bool(not run.ordinal and self.forgotten_until and (run.created_at or LONG_AGO) <= self.forgotten_until)

    def _versions_after(self, run: Run) -> dict[str, State]:
        same = [other for other in self.runs if other.hash == run.hash and other.epoch == run.epoch]
        if not self._speaks_for_version(run, same):
            return self.versions
        completed = [other.uid for other in same if other.state is State.COMPLETED]
        if completed == [run.uid] and run.state is not State.COMPLETED:
            # A success that was only foreseen has been disproved, and must not be remembered.
            if not run.state.is_over:
                return {known: state for known, state in self.versions.items() if known != run.hash}
        elif not run.state.is_over or self.versions.get(run.hash) is State.COMPLETED:
            return self.versions
        return {**self.versions, run.hash: run.state}

    def _speaks_for_version(self, run: Run, same: list[Run]) -> bool:
        """A later run of the same version has the last word once it is launched, or while a token asks for it."""
        is_outranked = any(o.ordinal > run.ordinal and (o.uid or (o.forced and not o.state.is_over)) for o in same)
        is_decisive = not run.repeats or (run.decides and run.counts)
        return bool(run.hash) and run.epoch == self.epoch and is_decisive and not is_outranked

    def _trimmed(self) -> "Ledger":
        """Within its bounds. The oldest runs go first, and those that are over before any that is not."""
        sizes = {place: len(run.model_dump_json(exclude_defaults=True).encode()) for place, run in enumerate(self.runs)}
        size, until, needed = sum(sizes.values()), self.forgotten_until, (self.current, self.last_launched)
        for place, run in sorted(enumerate(self.runs[:-1]), key=lambda each: not each[1].state.is_over):
            if len(sizes) <= RUNS_KEPT and size <= HISTORY_BYTES:
                break
            if run not in needed:
                size -= sizes.pop(place)
                until = max(until or LONG_AGO, run.created_at or LONG_AGO)
        versions = self.versions
        if len(versions) > VERSIONS_KEPT:
            versions = dict([*versions.items()][-VERSIONS_KEPT:])
        return updated(self, runs=tuple(self.runs[place] for place in sizes), versions=versions, forgotten_until=until)
