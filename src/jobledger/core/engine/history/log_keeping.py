"""Which whole logs are kept beside the ledger, and when.

A log is noted in the ledger, then stored, then marked as stored or as given up. It is deleted before its note is.
So an operator that is killed anywhere finds what is left to do in the ledger, and needs no watch on the logs.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Container, Job, Pod
from jobledger.core.engine.actions import DeleteLog, PatchJob, ReadLog, Step, StoreLog, WakeAt, WriteLedger
from jobledger.core.engine.launching import quotas
from jobledger.core.engine.launching.owners import owned_by_ledger
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.identity.hashing import digest
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.ledger.attempts import attempt_of
from jobledger.core.ledger.stored_logs import LOGS_OF_A_LEDGER, LOGS_OF_A_RUN, StoredLog, numbered
from jobledger.core.manifest.tree import text
from jobledger.core.models import updated

# Logs that cannot be deleted must not pile up.
_MOST_NOTES = 2 * LOGS_OF_A_LEDGER
_AHEAD_OF_A_DEADLINE = timedelta(seconds=10)


def noted(ledger: Ledger, observed: Observed, now: datetime, stopping: Sequence[str] = ()) -> Ledger:
    """With what this pass has stored and deleted, and what is to be stored. `stopping` are the UIDs of Jobs."""
    logs = [observed.stored_logs.get(log.key, log) for log in ledger.logs if not observed.deleted_logs.get(log.key)]
    known = set(map(_identity, logs))
    new = [
        log
        for job, run, pod, first in _own_pods(ledger, observed)
        if not job.is_sealed
        for log in _logs_of(job, pod, first, observed)
        if _identity(log) not in known
        if (
            _is_near_its_deadline(job, run, pod, now)
            if log.ahead_of
            else _is_worth_keeping(log, job, run, pod, logs, stopping)
        )
    ]
    wanted = _wanted([*logs, *new], ledger) if new else []
    logs += [log for log in new if log in wanted][: max(_MOST_NOTES - len(logs), 0)]
    return ledger if tuple(logs) == ledger.logs else updated(ledger, logs=tuple(logs))


def stores(observed: Observed, now: datetime) -> Iterator[Step]:
    """The ledger only says that a log is due. Where it is read from is never taken on its word."""
    ledger = observed.ledger
    for log in _wanted(ledger.logs, ledger):
        if log.is_due:
            metadata = {
                "namespace": observed.namespace,
                "name": names.log_name(observed.ledger_name, log.key),
                "labels": {keys.LOG: "true"},
                "ownerReferences": [owned_by_ledger(observed)],
            }
            yield StoreLog(log, metadata, _sources(log, observed))
    times = {_time_to_read_ahead(job, pod) for job, _, pod, _ in _own_pods(ledger, observed)}
    yield from (WakeAt(time) for time in sorted(filter(None, times)) if now < time)


def deletions(observed: Observed, now: datetime) -> Iterator[Step]:
    wanted, in_the_way = _wanted(observed.ledger.logs, observed.ledger), quotas.log_to_give_up(observed)
    for log in observed.ledger.logs:
        if (log not in wanted or log is in_the_way) and log.key not in observed.deleted_logs:
            yield DeleteLog(log, names.log_name(observed.ledger_name, log.key))


def before_stopping(steps: list[Step], observed: Observed, now: datetime) -> list[Step]:
    """A Job that we stop loses its pods, so those steps wait until what the pods have printed is kept."""
    patches = (step for step in steps if isinstance(step, PatchJob))
    stopping = [each.job.meta.uid for each in patches if text(each.patch, "metadata", "annotations", keys.STOPPED)]
    ledger = noted(observed.ledger, observed, now, stopping) if stopping else observed.ledger
    return steps if ledger == observed.ledger else [WriteLedger(ledger)]


def _identity(log: StoredLog) -> tuple[str, str, int, bool, bool, int]:
    """Of one attempt's logs, those that are read later are greater."""
    return log.run, log.pod, log.restart, not log.partial, not log.ahead_of, log.ahead_of


def _own_pods(ledger: Ledger, observed: Observed) -> Iterator[tuple[Job, Run, Pod, int]]:
    """Those whose logs may be copied, each with the number of its first attempt."""
    for job in observed.jobs:
        if job.is_recorded and (run := ledger.run_of(job.meta.uid)):
            firsts = {each.attempt.pod: each.numbers.start for each in numbered(run)}
            for pod in observed.pods_of(job):
                if pod.meta.name in firsts and pod.meta.uid not in observed.gone and job.keeps_log_of(pod):
                    yield job, run, pod, firsts[pod.meta.name]


def _logs_of(job: Job, pod: Pod, first: int, observed: Observed) -> Iterator[StoredLog]:
    """That of its last failure, and those of what still runs."""

    def log(restart: int, *, partial: bool) -> StoredLog:
        key = digest([observed.ledger_uid, pod.meta.uid, pod.meta.name, restart, partial])
        return StoredLog(
            key=key, run=pod.job_uid, attempt=first + restart, pod=pod.meta.name, restart=restart, partial=partial
        )

    failures = attempt_of(pod, keep_log=False).failures
    if failures and _containers(pod, partial=False):
        yield log(failures - 1, partial=False)
    if pod.is_running:
        yield (so_far := log(failures, partial=True))
        if seconds := job.deadline_seconds:
            yield updated(so_far, key=digest([so_far.key, seconds]), ahead_of=seconds)


def _time_to_read_ahead(job: Job, pod: Pod) -> datetime | None:
    """At its deadline a Job deletes its pods, and their logs may be gone within the second."""
    if not (job.started and job.deadline_seconds and pod.is_live and pod.is_running):
        return None
    allowed = timedelta(seconds=min(job.deadline_seconds, 2**31))  # The API takes more than a date can hold.
    return job.started + max(allowed - _AHEAD_OF_A_DEADLINE, allowed / 2)


def _is_near_its_deadline(job: Job, run: Run, pod: Pod, now: datetime) -> bool:
    return not run.state.is_over and (time := _time_to_read_ahead(job, pod)) is not None and time <= now


def _is_worth_keeping(
    log: StoredLog, job: Job, run: Run, pod: Pod, logs: Sequence[StoredLog], stopping: Sequence[str]
) -> bool:
    if not pod.meta.deleted:
        return not log.partial or job.meta.uid in stopping
    # A Job gives up on a pod that restarts in place only once it has restarted, and cuts that attempt short.
    is_one_too_many = log.restart >= max(job.backoff_limit, 1) and any(each.pod == log.pod for each in logs)
    return not is_one_too_many and run.state not in (State.COMPLETED, State.SUPERSEDED)


def _sources(log: StoredLog, observed: Observed) -> tuple[ReadLog, ...]:
    """Empty if the pod has gone, or has restarted too often to have that log still."""
    for job, _, pod, first in _own_pods(observed.ledger, observed):
        if _identity(log) in map(_identity, _logs_of(job, pod, first, observed)):
            return tuple(
                ReadLog(pod.meta.name, each.name, previous=not log.partial and _has_moved_on(each))
                for each in _containers(pod, partial=log.partial)
            )
    return ()


def _containers(pod: Pod, *, partial: bool) -> list[Container]:
    """All that have started. Where they restart in place, a failure is of one alone."""
    if partial or not pod.restarts_on_failure:
        return [each for each in pod.workers if each.running or each.exit or each.last_exit]
    exits = [(ended, each) for each in pod.workers for ended in (each.exit, each.last_exit) if ended and ended.code]
    return [max(exits, key=lambda pair: pair[0].at or LONG_AGO)[1]] if exits else []


def _has_moved_on(container: Container) -> bool:
    """Whether it has been started again since it last failed."""
    return bool(container.last_exit and (container.running or (container.exit and not container.exit.code)))


def _wanted(logs: Sequence[StoredLog], ledger: Ledger) -> list[StoredLog]:
    """Of each run the first attempt, which often did the damage, and the last ones. Of those, the newest.

    One that was read ahead is only a reserve, which takes no other's place until the deadline has ended its run.
    """
    wanted: list[StoredLog] = []
    reserve: list[StoredLog] = []
    for run in ledger.runs if logs else ():
        own = _not_outgrown([log for log in logs if log.run == run.uid])
        if not run.state.is_over:
            reserve += _first_and_last([log for log in own if log.ahead_of])
        wanted += _first_and_last([log for log in own if not log.ahead_of or _was_cut_short(log, run)])
    return [*wanted[-LOGS_OF_A_LEDGER:], *reserve]


def _first_and_last(logs: Sequence[StoredLog]) -> list[StoredLog]:
    in_order = sorted(logs, key=lambda log: (log.attempt, _identity(log)))
    attempts = list(dict.fromkeys(map(_attempt, in_order)))
    kept = {*attempts[:1], *attempts[1 - LOGS_OF_A_RUN :]}
    return [log for log in in_order if _attempt(log) in kept]


def _was_cut_short(log: StoredLog, run: Run) -> bool:
    has_succeeded = any(each.pod == log.pod and each.succeeded for each in run.attempts)
    return run.state.is_over and run.reason == "DeadlineExceeded" and not has_succeeded and log.size != 0


def _not_outgrown(logs: Sequence[StoredLog]) -> list[StoredLog]:
    return [log for log in logs if not any(_replaces(other, log) for other in logs)]


def _replaces(later: StoredLog, log: StoredLog) -> bool:
    """It must have all of it, unless it has the end of an attempt that was read ahead."""
    if later.size is None or _attempt(later) != _attempt(log) or _identity(later) <= _identity(log):
        return False
    return later.size >= (log.size or 0) or bool(later.size and log.ahead_of and not later.partial)


def _attempt(log: StoredLog) -> tuple[str, int]:
    """Its number would not do, since that goes up when an earlier pod restarts."""
    return log.pod, log.restart
