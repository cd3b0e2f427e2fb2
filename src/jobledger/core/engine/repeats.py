"""`repeat`: a version as a series of runs. The count lives in the ledger, on the series' latest run."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.durations import parse_duration
from jobledger.core.ledger import Ledger
from jobledger.core.resources import Spec
from jobledger.core.runs import Run, State


class Series(NamedTuple):
    done: int
    total: int | None
    """None if it never ends."""
    next_run: datetime | None

    @property
    def is_complete(self) -> bool:
        return self.total is not None and self.done >= self.total


def series(run: Run, spec: Spec) -> Series | None:
    """Where the series stands that `run` is the latest of."""
    if spec.repeat is None or run.state is State.SKIPPED or (run.state.is_over and not run.uid):
        return None
    found = Series(run.earlier_successes + (run.state is State.COMPLETED), spec.repeat.total, None)
    if run.state.is_over and not found.is_complete and (ended := run.finished_at or run.created_at):
        return found._replace(next_run=ended + parse_duration(spec.repeat.period))
    return found


def continued(ledger: Ledger, spec: Spec, now: datetime) -> Ledger:
    """The ledger with the version's outcome set by the whole series, and with the next run if it is due."""
    if (run := ledger.current) is None:
        return ledger
    if (found := series(run, spec)) is None:
        # `repeat` was taken away, so the latest run decides after all.
        return ledger.with_outcome(run.hash, run.state) if run.repeats and run.uid and run.state.is_over else ledger
    # Endless work has no last run. Its first success is what gates and reverts go by.
    ledger = ledger.with_outcome(run.hash, State.COMPLETED if found.done >= (found.total or 1) else State.PENDING)
    if found.next_run is None or now < found.next_run:
        return ledger
    following = Run(hash=run.hash, state=State.PENDING, event=run.event, earlier_successes=found.done, created_at=now)
    return ledger.take_up(following.but(repeats=True, continues=True))
