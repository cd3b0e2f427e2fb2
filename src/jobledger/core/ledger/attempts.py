"""A pod as an attempt, and the attempts of a run as several observers saw them."""

from collections.abc import Iterable

from jobledger.core.cluster.objects import LONG_AGO, Container, Exit, Pod
from jobledger.core.ledger.runs import Attempt
from jobledger.core.models import updated
from jobledger.core.text.excerpts import one_line, tail

KEPT = 10
KEPT_WITH_LOGS = 3

# The reasons of an attempt whose pod was taken away: seen to go, found gone, and going for a cause not yet known.
POD_DELETED = "PodDeleted"
POD_VANISHED = "PodVanished"
TERMINATING = "Terminating"


def attempt_of(pod: Pod, *, keep_log: bool) -> Attempt:
    exits = [(c, ended) for c in pod.workers if (ended := c.exit or c.last_exit)]
    succeeded = pod.has_ended and pod.phase != "Failed" and not any(ended.code for _, ended in exits)
    attempt = Attempt(
        pod=pod.meta.name,
        created_at=pod.meta.created,
        started_at=pod.started,
        succeeded=succeeded,
        failures=_restarts(exits) if pod.restarts_on_failure else int(pod.has_ended and not succeeded),
        never_started=bool(pod.meta.deleted or pod.phase == "Failed") and not pod.has_started,
    )
    return _with_fate(_with_exit(attempt, exits, keep_log=keep_log), pod)


def _with_fate(attempt: Attempt, pod: Pod) -> Attempt:
    if pod.phase == "Failed" and pod.reason:  # Evicted, say: the exit code is then only a symptom.
        return updated(attempt, reason=pod.reason, message=one_line(pod.message), failures=max(attempt.failures, 1))
    is_cut_short = pod.meta.deleted and not (attempt.failures or attempt.succeeded)
    return updated(attempt, reason=TERMINATING) if is_cut_short else attempt


def _restarts(exits: list[tuple[Container, Exit]]) -> int:
    """A restart counts only once it has begun, so a failure that awaits one is added."""
    return sum(c.restarts + bool(ended.code and (c.exit or c.waiting)) for c, ended in exits)


def _with_exit(attempt: Attempt, exits: list[tuple[Container, Exit]], *, keep_log: bool) -> Attempt:
    telling = [(c, ended) for c, ended in exits if (not c.is_init if attempt.succeeded else ended.code)]
    if not telling:
        return attempt
    container, ended = telling[0]
    return updated(
        attempt,
        container=container.name,
        exit_code=ended.code,
        reason=ended.reason,
        message=f"{'init ' * container.is_init}container {container.name} exited with code {ended.code}",
        finished_at=max((e.at for _, e in exits if e.at), default=None),
        log=(tail(ended.message) or None) if keep_log else "",
    )


def as_deleted(attempt: Attempt) -> Attempt:
    """Its exit, if it has one, is only a symptom."""
    message = f"pod {attempt.pod} was deleted before it {'started' if attempt.never_started else 'finished'}"
    failed = updated(attempt, succeeded=False, failures=max(attempt.failures, 1), exit_code=attempt.exit_code or None)
    return updated(failed, reason=POD_DELETED, message=message)


def as_started(attempt: Attempt) -> Attempt:
    started = updated(attempt, never_started=False) if attempt.never_started else attempt
    return as_deleted(started) if started.reason == POD_DELETED else started


def merged(earlier: Iterable[Attempt], seen: Iterable[Attempt]) -> tuple[Attempt, ...]:
    """The newest attempts, and the last to fail, which in a Job of many pods may be far older.

    Of two views of one pod the more advanced wins, so a stale observer undoes nothing.
    """
    by_pod = {attempt.pod: attempt for attempt in earlier}
    for attempt in seen:
        known = by_pod.get(attempt.pod)
        by_pod[attempt.pod] = _combined(known, attempt) if known else attempt
    ordered = sorted(by_pod.values(), key=lambda attempt: (attempt.created_at or LONG_AGO, attempt.pod))
    last_to_fail = [attempt.pod for attempt in ordered if attempt.failures and not attempt.succeeded][-1:]
    kept = [attempt for attempt in ordered[:-KEPT] if attempt.pod in last_to_fail] + ordered[-KEPT:]
    with_logs = [attempt.pod for attempt in kept if attempt.container][-KEPT_WITH_LOGS:] + last_to_fail
    return tuple(a if a.pod in with_logs or not a.container else updated(a, log="") for a in kept)


def _combined(known: Attempt, seen: Attempt) -> Attempt:
    if known.reason == POD_VANISHED:  # That was inferred, so any sight of its end is better.
        if seen.reason == TERMINATING:
            return as_deleted(seen)
        return seen if _tells_an_end(seen) else known
    if known.reason == POD_DELETED:
        seen = as_deleted(seen) if _tells_an_end(seen) else known
    best = seen if _progress(seen) > _progress(known) else known
    return as_started(best) if any(_tells_an_end(each) and not each.never_started for each in (known, seen)) else best


def _tells_an_end(attempt: Attempt) -> bool:
    """Only such a view says whether the pod ever started."""
    return bool(attempt.failures or attempt.succeeded or attempt.reason)


def _progress(attempt: Attempt) -> tuple[int, ...]:
    return (
        attempt.failures,
        attempt.succeeded,
        bool(attempt.container),
        bool(attempt.reason),
        bool(attempt.started_at),
        attempt.log is not None,
    )
