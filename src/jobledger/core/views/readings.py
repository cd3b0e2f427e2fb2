"""A stem in numbers, for monitoring. They are taken from its entry, so they say what `jobledger status` says."""

import sys
from collections.abc import Collection
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from jobledger.core.cluster.objects import LONG_AGO
from jobledger.core.engine.reporting.version_status import version_status
from jobledger.core.ledger import Reason, Run, State
from jobledger.core.ledger.states import has_come_to_nothing
from jobledger.core.views.entries import Entry

_LONGEST_LABEL = 63
_RECENT_SECONDS = 24 * 3600
_LATE_SECONDS = 60
# Pending for as long as it likes, by its owner's wish.
_IDLE = (Reason.SCHEDULED, Reason.REPEATING)


class Failure(NamedTuple):
    state: State
    reason: str
    at: float


class Reading(NamedTuple):
    """The operator holds one for each stem, so it refers to nothing large. Times are seconds since 1970."""

    namespace: str
    stem: str
    kind: str
    release: str
    state: State
    reason: str
    is_installed: bool
    """Whether something is left that an uninstall would remove. A hook never tells."""
    failure: Failure | None = None
    """The one that nothing has made good since."""
    run_since: float | None = None
    last_success: float | None = None
    last_duration: float | None = None
    next_run: float | None = None


class Urgency(IntEnum):
    TROUBLED = 0
    UNFINISHED = 1
    """It may be stuck or await approval, which only the alerts' thresholds can tell."""
    FAILED_LONG_AGO = 2
    AT_REST = 3


def reading_of(entry: Entry, now: datetime) -> Reading | None:
    """None for a stem that has no state, or is known to have been removed."""
    state, runs = entry.status.state, entry.observed.ledger.runs
    is_installed, since = _is_installed(entry), _run_since(entry)
    if state is None or (entry.kind in ("ManagedJob", "CronJob") and not (is_installed or since)):
        return None
    completions = (run.finished_at for run in runs if run.state is State.COMPLETED)
    return Reading(
        namespace=sys.intern(entry.namespace),
        stem=entry.stem,
        kind=entry.kind,
        release=_label(entry.release),
        state=state,
        reason=_label(entry.status.reason),
        is_installed=is_installed,
        failure=_failure(entry, now),
        run_since=_seconds(since),
        last_success=_seconds(max(filter(None, completions), default=None)),
        last_duration=_last_duration(runs),
        next_run=_seconds(_next_run(entry)),
    )


def urgency(reading: Reading, now: float) -> Urgency:
    failure = reading.failure if reading.failure and reading.failure.reason != Reason.CANCELLED else None
    is_late = reading.next_run is not None and reading.next_run < now - _LATE_SECONDS
    if is_late or reading.state in (State.FAILING, State.ERROR):
        return Urgency.TROUBLED
    if failure and (reading.is_installed or failure.at > now - _RECENT_SECONDS):
        return Urgency.TROUBLED
    if reading.run_since or not (reading.state.is_over or reading.reason in _IDLE):
        return Urgency.UNFINISHED
    return Urgency.FAILED_LONG_AGO if failure else Urgency.AT_REST


def by_urgency(readings: Collection[Reading], now: float) -> list[Reading]:
    """Equals go by name, so that the same ones are kept from one scrape, and one leader, to the next."""
    return sorted(readings, key=lambda each: (urgency(each, now), each.namespace, each.stem, each.kind, each.release))


def _is_installed(entry: Entry) -> bool:
    """Helm leaves a hook's Job behind, and the operator's own Jobs may outlast what they ran for."""
    observed = entry.observed
    plain = (job for job in observed.present_jobs if not (job.is_hook or job.epoch or job.meta.deleted))
    return bool(observed.resource or observed.cron_job) or (entry.kind == "Job" and any(plain))


def _run_since(entry: Entry) -> datetime | None:
    """A run that has started comes first, though a newer version may speak for the stem."""
    unfinished = [run for run in entry.observed.ledger.runs if not run.state.is_over and run.reason not in _IDLE]
    started = min(filter(None, (run.started_at for run in unfinished)), default=None)
    return started or min(filter(None, (run.created_at for run in unfinished)), default=None)


def _failure(entry: Entry, now: datetime) -> Failure | None:
    status, run = entry.status, entry.run
    if status.state and has_come_to_nothing(status.state, status.reason):
        at = (run.finished_at or run.created_at) if run else (status.last_run or status.creation_time)
        return Failure(status.state, _label(status.reason), _seconds(at) or 0)
    # Endless work is soon running again, perhaps before anyone has looked.
    found = None if status.ready else version_status(entry.observed, now)
    if found and (last := found.last_ended) and has_come_to_nothing(last.state, last.reason):
        return Failure(last.state, _label(last.reason), _seconds(last.finished_at) or 0)
    return None


def _last_duration(runs: Collection[Run]) -> float | None:
    spans = [(run.finished_at, run.started_at) for run in runs if run.finished_at and run.started_at]
    end, start = max(spans, default=(LONG_AGO, LONG_AGO))
    return (end - start).total_seconds() if spans else None


def _next_run(entry: Entry) -> datetime | None:
    """A status looks ahead from now, and so would never show that a schedule has been missed."""
    if (cron_job := entry.observed.cron_job) and (last := cron_job.last_fired or cron_job.meta.created):
        return cron_job.next_run(last)
    return entry.status.next_run


def _label(word: str | None) -> str:
    """A pod that can write its ledger chooses these words."""
    return sys.intern(str(word or "")[:_LONGEST_LABEL])


def _seconds(at: datetime | None) -> float | None:
    return at.timestamp() if at else None
