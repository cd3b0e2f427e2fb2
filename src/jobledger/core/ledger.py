"""The ledger of one stem: its recent runs, and what became of each of its versions.

Recording is idempotent per Job UID. History is bounded so that the ConfigMap stays far below 1 MiB.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import dropwhile

from jobledger.core.attempts import LONG_AGO
from jobledger.core.runs import SATISFIED, Run, State

RUNS_KEPT = 20
HISTORY_BYTES = 256 * 1024
VERSIONS_KEPT = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Ledger:
    runs: tuple[Run, ...] = ()
    """Oldest first."""
    versions: Mapping[str, State] = field(default_factory=dict)
    """Each hash with its state, in the order of their first appearance."""
    forgotten_until: datetime | None = None
    """When the newest run to have left the history was created."""
    unknown: Mapping[str, object] = field(default_factory=dict)
    """What a later release remembers besides. It is carried along, since recorders may lag behind."""

    # The operator's part.
    epoch: str = ""
    """One installation of a resource. Only its runs count in `versions`."""
    owner: str = ""
    """The resource's UID, which a restore changes. Empty once it is deleted."""
    turns: int = 0
    """How many runs the operator has taken up, in all epochs."""
    current_turn: int = 0
    tokens: tuple[str, ...] = ()
    """Digests of the rerun tokens that have had their run."""
    created: bool = False
    """Whether anything has succeeded in this epoch, which ends the `create` event."""
    adopted: tuple[str, ...] = ()
    """Versions that the next epoch is to take as completed."""
    attached: str = ""
    """The `tower_job_id` that has had its run, so that the next one launches."""

    @property
    def latest(self) -> Run | None:
        last = self.runs[-1] if self.runs else None
        return self.current or last if last and last.turn else last

    @property
    def current(self) -> Run | None:
        """The run of the version that the resource asks for."""
        return self.run_in_turn(self.current_turn)

    @property
    def last_launched(self) -> Run | None:
        launched = (run for run in self.runs if run.turn and run.uid and run.epoch == self.epoch)
        return max(launched, key=lambda run: run.turn, default=None)

    @property
    def in_flight(self) -> Run | None:
        run = self.last_launched
        return run if run and not run.state.is_over else None

    def run_in_turn(self, turn: int) -> Run | None:
        return next((run for run in self.runs if turn and run.turn == turn), None)

    def run_of(self, uid: str) -> Run | None:
        return next((run for run in self.runs if run.uid == uid), None)

    def record(self, run: Run) -> "Ledger":
        known = next(filter(run.is_same, self.runs), None)
        if run == known or (known is None and self._was_forgotten(run)):
            return self
        runs = [run if other is known else other for other in self.runs] if known else [*self.runs, run]
        runs.sort(key=lambda each: each.created_at or LONG_AGO)
        succeeded = run.state is State.COMPLETED or run.reason == SATISFIED
        created = self.created or (succeeded and run.epoch == self.epoch != "")
        return replace(self, runs=tuple(runs), versions=self._versions_after(run), created=created)._trimmed()

    def take_up(self, run: Run) -> "Ledger":
        """Make a run that has no Job yet the current one."""
        turn = self.turns + 1
        versions = {**self.versions, run.hash: self.versions.get(run.hash, State.PENDING)}
        ledger = replace(self, turns=turn, current_turn=turn, versions=versions)
        return ledger.record(run.but(epoch=self.epoch, turn=turn))

    def with_outcome(self, version: str, state: State) -> "Ledger":
        """Set a version's outcome, even withdrawing a completion. It keeps its place in the order."""
        return replace(self, versions={**self.versions, version: state})

    def completed_from(self, version: str) -> str | None:
        """This version if it has completed, else the first later one that has."""
        onwards = dropwhile(lambda entry: entry[0] != version, self.versions.items())
        return next((later for later, state in onwards if state is State.COMPLETED), None)

    def _was_forgotten(self, run: Run) -> bool:
        """A Job may outlast its place in the history, and must not come back as news."""
        return bool(not run.turn and self.forgotten_until and (run.created_at or LONG_AGO) <= self.forgotten_until)

    def _versions_after(self, run: Run) -> Mapping[str, State]:
        same = [other for other in self.runs if other.hash == run.hash and other.epoch == run.epoch]
        # A later run of the same version has the last word once it is launched, or while a token asks for it.
        later = (o for o in same if o.turn > run.turn and (o.uid or (o.forced and not o.state.is_over)))
        if not run.hash or run.epoch != self.epoch or any(later):
            return self.versions
        if run.repeats and not (run.decides and run.counts):
            return self.versions
        completed = [other.uid for other in same if other.state is State.COMPLETED]
        if completed == [run.uid] and run.state is not State.COMPLETED:
            # A success that was only foreseen has been disproved, and must not be remembered.
            if not run.state.is_over:
                return {known: state for known, state in self.versions.items() if known != run.hash}
        elif not run.state.is_over or self.versions.get(run.hash) is State.COMPLETED:
            return self.versions
        return dict([*{**self.versions, run.hash: run.state}.items()][-VERSIONS_KEPT:])

    def _trimmed(self) -> "Ledger":
        size = sum(len(run.model_dump_json(exclude_defaults=True).encode()) for run in self.runs)
        if len(self.runs) <= RUNS_KEPT and size <= HISTORY_BYTES:
            return self
        needed = (self.current, self.last_launched)
        if not (spare := [run for run in self.runs[:-1] if run not in needed]):
            return self
        dropped = next((run for run in spare if run.state.is_over), spare[0])
        until = max(self.forgotten_until or LONG_AGO, dropped.created_at or LONG_AGO)
        return replace(self, runs=tuple(r for r in self.runs if r is not dropped), forgotten_until=until)._trimmed()
