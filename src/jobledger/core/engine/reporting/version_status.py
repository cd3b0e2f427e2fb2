"""Where a version stands, be it one run, a series of them or a schedule."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.engine.observed import Observed
from jobledger.core.engine.scheduling.repeats import Series, series
from jobledger.core.ledger import Ledger, Reason, Run, State, result_of
from jobledger.core.ledger.codec import timestamp
from jobledger.core.models import updated


class VersionStatus(NamedTuple):
    run: Run
    """The run that speaks for the version, with the version's state."""
    series: Series | None = None
    next_run: datetime | None = None
    is_endless: bool = False
    last_ended: Run | None = None
    """For endless work, the version's latest run to have ended."""
    overtaken: Run | None = None
    """Another version's run, which this one's success would otherwise hide."""


def version_status(observed: Observed, now: datetime) -> VersionStatus | None:
    ledger, spec, cron_job = observed.ledger, observed.spec, observed.cron_job
    run = ledger.current if observed.resource else ledger.latest
    if cron_job and (observed.resource is None or (run and run.reason == Reason.SCHEDULED)):
        runs = _launched(ledger, cron_job.hash, ledger.epoch)
        idle = Run(hash=cron_job.hash, state=State.PENDING).moved(Reason.SCHEDULED, "no run yet")
        return VersionStatus(runs[-1] if runs else idle, None, cron_job.next_run(now), True, _last_ended(runs))
    if run is None or spec is None:
        return VersionStatus(run) if run else None
    if (found := series(run, spec)) is None:
        return _of_single_run(result_of(ledger, run.hash).run or run, ledger)
    if found.total is None:
        return VersionStatus(run, found, found.next_run, True, _last_ended(_launched(ledger, run.hash, run.epoch)))
    return VersionStatus(_of_series(run, found), found, found.next_run)


def _of_series(run: Run, found: Series) -> Run:
    done = f"{found.done} of {found.total} runs done"
    if found.next_run:
        message = f"{done}, the next at {timestamp(found.next_run)}; {run.message}"
        if run.state is not State.COMPLETED:
            return updated(run, state=State.FAILING, message=message)
        but = "" if run.counts else ", but does not count: a host failed, was unreachable or was rescued"
        return run.moved(Reason.REPEATING, message + but)
    if found.is_complete and run.is_stalled and run.uid:  # The count was lowered after a failure.
        return updated(run.moved(Reason.COMPLETED, f"{done}, though this last one is {run.state}"), exit_code=None)
    return run


def _of_single_run(run: Run, ledger: Ledger) -> VersionStatus:
    other = ledger.last_launched
    if not run.state.is_success or other is None or other.hash == run.hash:
        return VersionStatus(run)
    is_resolved = ledger.versions.get(other.hash) is State.COMPLETED
    if other.state.is_over and (is_resolved or not (other.overtaken and other.state in (State.FAILED, State.LOST))):
        return VersionStatus(run)
    how = {State.FAILED: "has failed since", State.LOST: "has been lost since"}.get(other.state, "is unfinished")
    message = f"Job {other.job} of version {other.hash} {how} ({other.message}). As for this version, {run.message}"
    return VersionStatus(updated(run, message=message), overtaken=other)


def _launched(ledger: Ledger, version: str, epoch: str) -> list[Run]:
    return [run for run in ledger.runs if run.uid and (run.hash, run.epoch) == (version, epoch)]


def _last_ended(runs: list[Run]) -> Run | None:
    return next((run for run in reversed(runs) if run.state.is_over), None)
