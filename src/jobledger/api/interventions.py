"""Cancelling, resolving, forgetting and approving, for managed and delegated Jobs and AnsibleJobs.

Each returns a line that says what has come of it, and raises JobledgerError if it is refused. `confirm` is given a
sentence that says what will be done, and nothing is done unless it returns True.
"""

import math
import re
import time
from collections.abc import Callable

from jobledger.api.commands import carry_out, decision_on
from jobledger.api.errors import NotFound, Timeout
from jobledger.api.reading import connect, follow, look_up
from jobledger.core.engine.commands import Decision
from jobledger.core.engine.interventions import Approve, Asker, Cancel, Forget, Resolve
from jobledger.core.errors import JobledgerError
from jobledger.core.fields import NAME
from jobledger.core.ledger import Run
from jobledger.core.ledger.interventions import LONGEST_REASON, Intervention
from jobledger.core.resources.spec import HASH
from jobledger.core.views.entries import Entry, blank
from jobledger.kube.client import Client

Confirm = Callable[[str], bool]
_RECHECK_SECONDS = 5


def cancel(
    stem: str,
    namespace: str | None = None,
    *,
    hash: str = "",
    reason: str = "",
    release: str | None = None,
    confirm: Confirm | None = None,
    timeout: float | None = 300,
    client: Client | None = None,
) -> str:
    """Stop the run, and return once it has stopped. Raises Timeout, and JobledgerError if it completes first."""
    client = client or connect()
    entry = look_up(client, stem, namespace, release)
    decision = _intervene(client, entry, Cancel, hash, reason, confirm)
    if decision.awaited and _has_completed(_await_end(client, entry, decision.awaited, timeout), entry):
        raise JobledgerError(f"{entry.stem} completed before it could be stopped; see jobledger history {entry.stem}")
    return decision.message


def resolve(
    stem: str,
    namespace: str | None = None,
    *,
    hash: str = "",
    reason: str = "",
    release: str | None = None,
    confirm: Confirm | None = None,
    client: Client | None = None,
) -> str:
    """Mark a failed or lost version as done, by default the current one."""
    client = client or connect()
    return _intervene(client, look_up(client, stem, namespace, release), Resolve, hash, reason, confirm).message


def forget(
    stem: str,
    namespace: str | None = None,
    *,
    hash: str,
    reason: str = "",
    release: str | None = None,
    confirm: Confirm | None = None,
    client: Client | None = None,
) -> str:
    """Let a completed version run again."""
    client = client or connect()
    return _intervene(client, look_up(client, stem, namespace, release), Forget, hash, reason, confirm).message


def approve(
    stem: str,
    namespace: str | None = None,
    *,
    hash: str = "",
    reason: str = "",
    release: str | None = None,
    confirm: Confirm | None = None,
    client: Client | None = None,
) -> str:
    """Let one version run, by default the one that awaits approval."""
    client = client or connect()
    try:
        entry = look_up(client, stem, namespace, release)
    except NotFound:
        if not hash or release or not re.fullmatch(NAME, stem):
            raise
        entry = blank(namespace or client.namespace, stem)  # Ahead of its first deploy.
    return _intervene(client, entry, Approve, hash, reason, confirm).message


def interventions(
    stem: str, namespace: str | None = None, *, release: str | None = None, client: Client | None = None
) -> list[Intervention]:
    """Who has cancelled, resolved, forgotten or approved what, and why, oldest first."""
    return list(look_up(client or connect(), stem, namespace, release).observed.ledger.interventions)


def _intervene(
    client: Client,
    entry: Entry,
    command: type[Cancel | Resolve | Forget | Approve],
    version: str,
    reason: str,
    confirm: Confirm | None,
) -> Decision:
    if len(reason) > LONGEST_REASON:
        raise JobledgerError(f"the reason has {len(reason)} characters; shorten it to {LONGEST_REASON}")
    if version and not (re.fullmatch(HASH, version) and len(version) <= 63):
        raise JobledgerError(f"{version[:70]!r} cannot be a hash; take it from jobledger history {entry.stem}")
    decision = decision_on(client, entry, command(Asker(client.username(), reason), version))
    if decision.preview and confirm and not confirm(decision.preview):
        raise JobledgerError("nothing was done; answer yes, or pass --yes")
    carry_out(client, entry, decision)
    return decision


def _has_completed(run: Run, entry: Entry) -> bool:
    """One run of a series completes nothing, unless it was the last."""
    is_last = run.decides and run.counts and not (entry.observed.spec and entry.observed.spec.is_endless)
    return bool(is_last) if run.repeats else run.state.is_success


def _await_end(client: Client, entry: Entry, cancelled: Run, timeout: float | None) -> Run:
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    for entries in follow(client, entry.namespace, _RECHECK_SECONDS, until=deadline):
        runs = [run for each in entries or () if each.ledger == entry.ledger for run in each.observed.ledger.runs]
        if (run := next(filter(cancelled.is_same, runs), None)) and run.state.is_over:
            return run
    remedy = f"; check that the operator runs, or: kubectl delete job {cancelled.job}" if cancelled.job else ""
    raise Timeout(f"{entry.stem} is cancelled, but has not stopped after {timeout:g}s{remedy}")
