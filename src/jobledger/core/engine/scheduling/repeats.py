"""`repeat`: a version as a series of runs. The count lives in the ledger, on the series' latest run."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.models import updated
from jobledger.core.policy.durations import parse_duration
from jobledger.core.resources import Spec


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
    found = Series(run.earlier_successes + run.counts, spec.repeat.total, None)
    if run.state.is_over and not found.is_complete and (ended := run.finished_at or run.created_at):
        return found._replace(next_run=ended + parse_duration(spec.repeat.period))
    return found


def marked(run: Run, spec: Spec) -> Run:
    """The run, with its part in a series. Endless work has no last run: its first success is what reverts go by."""
    decides = spec.repeat is not None and run.earlier_successes + 1 >= (spec.repeat.total or 1)
    return updated(run, repeats=spec.repeat is not None, decides=decides)


def is_surplus(run: Run, spec: Spec) -> bool:
    """Whether it is the next of a series that an edit has ended since."""
    found = series(run, spec)
    return run.is_due and run.continues and (found is None or found.is_complete)


def continued(ledger: Ledger, spec: Spec, now: datetime) -> Ledger:
    """The ledger with the version's outcome set by the whole series, and with the next run if it is due."""
    run = ledger.current
    # A series that has not begun must leave an earlier completion for `onRevert` to see.
    if run is None or not (run.uid or run.continues) or not (run.repeats or spec.repeat):
        return ledger
    ledger = ledger.record(marked(run, spec))
    if (found := series(run, spec)) is None:
        # `repeat` was taken away, so the latest run decides after all.
        return ledger.with_result(run.hash, run.state if run.state.is_over else State.PENDING)
    ledger = ledger.with_result(run.hash, State.COMPLETED if found.done >= (found.total or 1) else State.PENDING)
    if found.next_run and run.cancelled:
        end = updated(Run.due(run.hash, now), cancelled=run.cancelled).moved(Reason.CANCELLED, run.cancelled, now)
        return ledger.enqueue(end).with_result(run.hash, State.FAILED)
    if found.next_run is None or now < found.next_run:
        return ledger
    following = updated(Run.due(run.hash, now), event=run.event, earlier_successes=found.done, continues=True)
    return ledger.enqueue(marked(following, spec))
