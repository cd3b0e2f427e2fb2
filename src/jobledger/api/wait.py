"""Waiting for a stem, whoever runs it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from jobledger.api.errors import JobFailed, JobLost, NotFound, Timeout
from jobledger.api.reading import explained, find, follow, now
from jobledger.core.cluster.objects import LONG_AGO
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Reason, Run, State, result_of
from jobledger.core.ledger.outcome import lost
from jobledger.core.models import updated
from jobledger.core.resources import Status
from jobledger.core.resources.delegated import DelegatedJob
from jobledger.core.views import delegated
from jobledger.core.views.entries import Entry
from jobledger.kube import kinds
from jobledger.kube.client import Client

_RECHECK_SECONDS = 5


def wait_for_stem(
    client: Client, stem: str, version: str | None, timeout: float | None, release: str | None = None
) -> Run:
    """Wait for the current version, or for that one, which need not have been deployed yet."""
    deadline, seen = math.inf if timeout is None else time.monotonic() + timeout, "nothing has asked for it"
    run: Run | None = None
    vigil = _Vigil()
    for entries in follow(client, client.namespace, _RECHECK_SECONDS, until=deadline):
        if entries is None:
            seen = "the cluster does not answer"
            continue
        entry = _entry(client, entries, stem, release, run, may_be_to_come=bool(version))
        if not vigil.trusts(entry):
            continue
        if entry is None or (run := _run_of(entry, stem.rpartition("/")[2], version)) is None:
            continue
        if entry.is_foreseen(run):
            seen = "its Job has no verdict yet"
        elif run.state.is_success:
            return run
        elif run.is_stalled:
            raise JobFailed(entry.stem, explained(client, replace(entry, run=run)).run or run)
        else:
            seen = f"it is {run.state}: {run.message}"
    raise Timeout(f"{stem} has not finished after {timeout:g}s, {seen}; allow more time with --timeout")


class _Vigil:
    """What one look at a delegated Job cannot tell. A loss takes two, since the ledger is listed before the Jobs."""

    def __init__(self) -> None:
        self._untied: DelegatedJob | None = None
        self._has_doubted = False

    def trusts(self, entry: Entry | None) -> bool:
        """Raises if a Job has gone that never got a run. An earlier deploy's would take its place."""
        if entry is None or not (entry.delegated or self._untied):
            return True
        observed, untied = entry.observed, self._untied
        has_vanished = untied is not None and not observed.waiting and not _is_known(untied, observed)
        if (has_vanished or entry.status.state is State.LOST) and not self._has_doubted:
            self._has_doubted = True
            return False
        if untied and has_vanished:
            why = f"Job {untied.job.meta.name} was deleted before the operator had given it a run"
            raise JobLost(entry.stem, lost(Run(state=State.PENDING), now(), why))
        self._untied = next(reversed(observed.waiting), None) if entry.run is None else None
        self._has_doubted = False
        return True


def _is_known(request: DelegatedJob, observed: Observed) -> bool:
    """Whether it is there, or has a run, or the run of a later Job has taken its place."""
    last, created = observed.ledger.current, request.job.meta.created or LONG_AGO
    is_followed = last is not None and (last.created_at or LONG_AGO) > created
    return bool(observed.job_of(request.uid) or observed.ledger.run_for(request.uid) or is_followed)


def _entry(
    client: Client, entries: list[Entry], stem: str, release: str | None, awaited: Run | None, *, may_be_to_come: bool
) -> Entry | None:
    """None while it does not exist. Raises if it is not to come, or if the Job that was `awaited` has vanished."""
    try:
        entry = find(entries, stem, client.namespace, release)
    except NotFound:
        _check_not_lost(stem, awaited, [])
        if may_be_to_come:
            return None
        raise
    if entry.kind == "ManagedJob" and not entry.observed.resource:
        # Its ledger speaks of an installation that is over, unless we may not list its kind. That raises.
        for kind in kinds.RESOURCES:
            client.list_at_once(kind, entry.namespace, fields=f"metadata.name={entry.stem}")
        if may_be_to_come:
            return None
        raise NotFound(f"the resource {entry.stem} was deleted; deploy it again, or see jobledger history")
    _check_not_lost(stem, awaited, entry.observed.ledger.runs)
    return entry


def _check_not_lost(stem: str, run: Run | None, known: Sequence[Run]) -> None:
    """With no operator to record it, an older Job of the stem would take a vanished one's place."""
    if not (run and run.uid) or any(each.uid == run.uid for each in known):
        return
    if all((each.created_at or LONG_AGO) <= (run.created_at or LONG_AGO) for each in known):
        raise JobLost(stem, lost(updated(run, state=State.PENDING), now())) from None


def _run_of(entry: Entry, name: str, version: str | None) -> Run | None:
    status, ledger = entry.status, entry.observed.ledger
    is_deployers = entry.run is None or name in entry.run.requests.values()
    if entry.delegated and (version if name == entry.stem else is_deployers):
        return _delegated_run(entry, name, version)
    if name != entry.stem:  # One Job was asked for, and no other's outcome will do.
        if entry.run and entry.run.job == name:
            return entry.run if version in (None, entry.run.hash) else None
        version = version or (job.hash if (job := entry.observed.job_named(name)) else "")
    if version in (None, status.hash):
        return entry.run or _unlaunched(status)
    return result_of(ledger, version or "").run


def _unlaunched(status: Status) -> Run:
    is_invalid = status.reason in (Reason.INVALID_SPEC, Reason.UNUSABLE_LEDGER)
    return Run(state=State.ERROR if is_invalid else State.PENDING, hash=status.hash or "", message=status.message or "")


def _delegated_run(entry: Entry, name: str, version: str | None) -> Run | None:
    """A Job's own hash counts for its version. One that has no version yet may turn out to ask for any."""
    observed = entry.observed
    if name != entry.stem:
        stamp = job.hash if (job := observed.job_named(name)) else ""
        run = entry.run or _unlaunched(entry.status)
        return run if version in (None, run.hash, stamp) else None
    for request in reversed(observed.requests):
        if version in (request.job.hash, request.pin and request.pin.hash) or not (request.pin or request.job.verdict):
            status, own = delegated.told(request, observed, now())
            return own or Run(state=State.PENDING, message=status.message or "")
    return result_of(observed.ledger, version or "").run
