"""Waiting for a stem, whoever runs it."""

import math
import time

from jobledger.api.errors import JobFailed, NotFound, Timeout
from jobledger.api.reading import find, follow, with_logs
from jobledger.core.report import Entry
from jobledger.core.runs import Run, State
from jobledger.kube.client import Client


def wait_for_stem(client: Client, stem: str, version: str | None, timeout: float | None) -> Run:
    """Wait for the current version, or for that one, which need not have been deployed yet."""
    deadline, seen = math.inf if timeout is None else time.monotonic() + timeout, "nothing has asked for it"
    for entries in follow(client, client.namespace, min(timeout or math.inf, 5)):
        try:
            entry = None if entries is None else find(entries, stem, client.namespace)
        except NotFound:
            if not version:
                raise
            entry = None
        if entry and (run := _run_of(entry, version)):
            if run.state.releases:
                return run
            if run.is_stalled:
                explained = with_logs(client, entry.world).ledger.run_of(run.uid) if run.uid else None
                raise JobFailed(entry.stem, explained or run)
            seen = f"it is {run.state}: {run.message}"
        if time.monotonic() >= deadline:
            break
    raise Timeout(f"{stem} has not finished after {timeout:g}s, {seen}; allow more time with --timeout")


def _run_of(entry: Entry, version: str | None) -> Run | None:
    status, ledger = entry.status, entry.world.ledger
    if version in (None, status.hash) and (entry.world.resource or entry.kind != "ManagedJob" or not version):
        unlaunched = Run(state=State.PENDING, hash=status.hash or "", message=status.message or "")
        is_invalid = status.reason in ("InvalidSpec", "UnusableLedger")
        return entry.run or (unlaunched.but(state=State.ERROR) if is_invalid else unlaunched)
    # The ledger of a resource that was deleted speaks of an installation that is over.
    if entry.kind == "ManagedJob" and not entry.world.resource:
        return None
    runs = [run for run in ledger.runs if run.hash == version and (run.epoch == ledger.epoch or not ledger.owner)]
    state = ledger.versions.get(version or "")
    if state and state.releases and not (runs and not runs[-1].state.is_over):
        return Run(state=state, hash=version or "", message=state)
    return runs[-1].but(state=state or runs[-1].state) if runs and runs[-1].repeats else next(reversed(runs), None)
