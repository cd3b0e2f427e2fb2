"""Waiting for a stem, whoever runs it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from jobledger.api.errors import JobFailed, JobLost, NotFound, Timeout
from jobledger.api.reading import explained, find, follow, now
from jobledger.core.cluster.objects import LONG_AGO
from jobledger.core.ledger import Reason, Run, State, result_of
from jobledger.core.ledger.outcome import lost
from jobledger.core.models import updated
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
    for entries in follow(client, client.namespace, _RECHECK_SECONDS, until=deadline):
        if entries is None:
            seen = "the cluster does not answer"
            continue
        entry = _entry(client, entries, stem, release, run, may_be_to_come=bool(version))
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
    if name != entry.stem:  # One Job was asked for, and no other's outcome will do.
        if entry.run and entry.run.job == name:
            return entry.run if version in (None, entry.run.hash) else None
        version = version or (job.hash if (job := entry.observed.job_named(name)) else "")
    if version in (None, status.hash):
        unlaunched = Run(state=State.PENDING, hash=status.hash or "", message=status.message or "")
        is_invalid = status.reason in (Reason.INVALID_SPEC, Reason.UNUSABLE_LEDGER)
        return entry.run or (updated(unlaunched, state=State.ERROR) if is_invalid else unlaunched)
    return result_of(ledger, version or "").run
