"""The ledger of one stem: its recent runs, and what became of each of its versions.

Recording is idempotent per Job UID. History is bounded so that the ConfigMap stays far below 1 MiB.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from jobledger.core.attempts import LONG_AGO
from jobledger.core.runs import Run, State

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

    @property
    def latest(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    def run_of(self, uid: str) -> Run | None:
        return next((run for run in self.runs if run.uid == uid), None)

    def record(self, run: Run) -> "Ledger":
        known = self.run_of(run.uid)
        if run == known or (known is None and self._was_forgotten(run)):
            return self
        runs = [run if other is known else other for other in self.runs] if known else [*self.runs, run]
        runs.sort(key=lambda each: each.created_at or LONG_AGO)
        return replace(self, runs=tuple(runs), versions=self._versions_after(run))._trimmed()

    def _was_forgotten(self, run: Run) -> bool:
        """A Job may outlast its place in the history, and must not come back as news."""
        return bool(self.forgotten_until and (run.created_at or LONG_AGO) <= self.forgotten_until)

    def _versions_after(self, run: Run) -> Mapping[str, State]:
        completed = [each.uid for each in self.runs if each.hash == run.hash and each.state is State.COMPLETED]
        if run.hash and completed == [run.uid] and run.state is not State.COMPLETED:
            # A success that was only foreseen has been disproved, and must not be remembered.
            if not run.state.is_over:
                return {known: state for known, state in self.versions.items() if known != run.hash}
        elif not run.hash or not run.state.is_over or self.versions.get(run.hash) is State.COMPLETED:
            return self.versions
        return dict([*{**self.versions, run.hash: run.state}.items()][-VERSIONS_KEPT:])

    def _trimmed(self) -> "Ledger":
        size = sum(len(run.model_dump_json(exclude_defaults=True).encode()) for run in self.runs)
        if len(self.runs) <= (RUNS_KEPT if size <= HISTORY_BYTES else 1):
            return self
        dropped = next((run for run in self.runs[:-1] if run.state.is_over), self.runs[0])
        until = max(self.forgotten_until or LONG_AGO, dropped.created_at or LONG_AGO)
        return replace(self, runs=tuple(r for r in self.runs if r is not dropped), forgotten_until=until)._trimmed()
