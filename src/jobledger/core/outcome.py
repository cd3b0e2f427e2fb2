"""The one function that turns a Job and its pods into an outcome. Sidecar, operator and CLI all call it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from jobledger.core.attempts import attempt_of, merged
from jobledger.core.excerpts import one_line
from jobledger.core.objects import Job, Pod, Verdict
from jobledger.core.runs import Run, State

_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing", "CrashLoopBackOff")
# From a pod's last word to the Job's condition. A deadline that passes meanwhile still fails the Job.
_TIME_TO_COMPLETE = timedelta(seconds=3)


def outcome(job: Job, pods: Sequence[Pod], earlier: Run | None = None) -> Run:
    """The run as it stands. `earlier` is its record so far, which remembers pods that are gone."""
    if earlier and earlier.final:
        return earlier
    run = _with_attempts(earlier or Run(state=State.PENDING), job, pods)
    if job.verdict:
        return _ended(run, job.verdict).model_copy(update={"final": True})
    if job.meta.deleted:
        return lost(run, job.meta.deleted)
    state, reason, message = _progress(run, job, pods)
    attempt = run.telling_attempt
    exit_code = attempt.exit_code if attempt else None
    update = {
        "state": state,
        "reason": reason,
        "message": message,
        "exit_code": exit_code,
        "finished_at": None,
    }
    return run.model_copy(update=update)


def lost(run: Run, at: datetime, message: str = "the Job was deleted before it was seen to finish") -> Run:
    """The run of a Job that is gone. An outcome that was recorded first stands."""
    if run.state.is_over:
        return run
    return run.model_copy(update={"state": State.LOST, "reason": "Deleted", "message": message, "finished_at": at})


def foreseen_outcome(job: Job, pod: Pod, earlier: Run | None, now: datetime, *, leaving: bool) -> Run:
    """The outcome as told from inside a pod, where the Job's condition can never be seen: it comes afterwards.

    `leaving` is set once the pod is being stopped, which is the last chance to say anything.
    """
    run = outcome(job, [pod], earlier)
    if run.final:
        return run
    stopping = leaving or pod.has_ended or pod.meta.deleted is not None
    own, standing = _likely_verdict(job, pod, run, now) if stopping else None, _standing_verdict(earlier, pod)
    if verdict := (own or standing) if _has_succeeded(run, pod) else (standing or own):
        return outcome(replace(job, verdict=verdict), [pod], earlier).model_copy(update={"final": False})
    if stopping and (pod.meta.deleted or not pod.has_ended):
        return lost(run, now, f"pod {pod.meta.name} was stopped before it was seen to finish")
    if _has_succeeded(run, pod) and run.successes >= job.completions:
        doubt = lost(run, now, "its pod succeeded so near the deadline that the Job may have failed")
        return doubt.model_copy(update={"reason": "NearDeadline"})
    return run


def _has_succeeded(run: Run, pod: Pod) -> bool:
    return any(attempt.pod == pod.meta.name and attempt.succeeded for attempt in run.attempts)


def _standing_verdict(earlier: Run | None, pod: Pod) -> Verdict | None:
    """What was foreseen before. A pod created since disproves it; one that is merely slow to stop does not."""
    if not earlier or earlier.state not in (State.COMPLETED, State.FAILED):
        return None
    if pod.meta.created and earlier.finished_at and pod.meta.created > earlier.finished_at:
        return None
    return Verdict(earlier.state is State.COMPLETED, earlier.reason, earlier.message, earlier.finished_at)


def _likely_verdict(job: Job, pod: Pod, run: Run, now: datetime) -> Verdict | None:
    """What the Job controller is about to conclude. In doubt, a failure: the next attempt would correct it."""
    left = timedelta.max
    if job.deadline_seconds is not None:
        # The Job started a moment before its first pod, and times are cut to whole seconds.
        left = (run.created_at or now) + timedelta(seconds=job.deadline_seconds - 2) - now
    restarts = sum(container.restarts for container in pod.containers) if pod.restarts_on_failure else 0
    if restarts >= max(job.backoff_limit, 1):
        return Verdict(False, "BackoffLimitExceeded", "Job has reached the specified backoff limit", now)
    if pod.meta.deleted or not pod.has_ended:
        # The first pod may have come late. And no replacement could start in so short a time anyway.
        if left <= timedelta(seconds=8):
            return Verdict(False, "DeadlineExceeded", "Job was active longer than specified deadline", now)
        return None
    if _has_succeeded(run, pod):
        done = run.successes >= job.completions and left > _TIME_TO_COMPLETE
        return Verdict(True, "Completed", at=now) if done else None
    # The Job also counts pods that were deleted, whose failures nobody saw.
    unseen = sum(not (a.succeeded or a.failures) for a in run.attempts) if job.completions == 1 else 0
    next_attempt = timedelta(seconds=min(10 * 2 ** min(run.failures, 6), 360))
    if run.failures + unseen > job.backoff_limit or job.has_failure_policy or left < next_attempt:
        return Verdict(False, "BackoffLimitExceeded", at=now)
    return None


def _with_attempts(run: Run, job: Job, pods: Sequence[Pod]) -> Run:
    before = {attempt.pod: attempt for attempt in run.attempts}
    attempts = merged(run.attempts, (attempt_of(pod, keep_log=job.keeps_log) for pod in pods))
    # Old attempts are dropped from the record, so totals are carried forward, not recounted.
    failures, successes = run.failures, run.successes
    for attempt in attempts:
        known = before.get(attempt.pod)
        failures += attempt.failures - (known.failures if known else 0)
        successes += attempt.succeeded - (known.succeeded if known else 0)
    starts = [at for at in (run.started_at, *(attempt.started_at for attempt in attempts)) if at]
    return run.model_copy(
        update={
            "uid": job.meta.uid,
            "job": job.meta.name,
            "hash": run.hash or one_line(job.hash)[:64],
            "created_at": run.created_at or job.meta.created or next((a.created_at for a in attempts), None),
            "started_at": min(starts, default=None),
            "attempts": attempts,
            "failures": max(failures, job.failed_pods),
            "successes": successes,
        }
    )


def _ended(run: Run, verdict: Verdict) -> Run:
    run = run.model_copy(update={"state": State.COMPLETED if verdict.succeeded else State.FAILED})
    attempt = run.telling_attempt
    reason, message, at = verdict.reason, one_line(verdict.message), verdict.at
    if verdict.succeeded:
        reason, message = (
            "Completed",
            "completed" + (f" after {_failed_attempts(run)}" if run.failures else ""),
        )
        at = (attempt and attempt.finished_at) or at
    elif attempt and attempt.message and verdict.reason != "DeadlineExceeded":
        # "BackoffLimitExceeded" says only that it failed. The container says why.
        reason, message, at = (
            attempt.reason,
            f"{attempt.message} ({_failed_attempts(run)})",
            attempt.finished_at or at,
        )
    exit_code = 0 if verdict.succeeded else attempt and attempt.exit_code
    return run.model_copy(update={"reason": reason, "message": message, "exit_code": exit_code, "finished_at": at})


def _progress(run: Run, job: Job, pods: Sequence[Pod]) -> tuple[State, str, str]:
    live = [pod for pod in pods if not pod.has_ended and not pod.meta.deleted]
    for pod in live:
        if stuck := _stuck(pod):
            return State.FAILING, *stuck
    after = f" after {_failed_attempts(run)}" if run.failures else ""
    if any(container.running for pod in live for container in pod.workers):
        return State.RUNNING, "Running", f"running{after}"
    last = run.attempts[-1] if run.attempts else None
    if last and last.succeeded:
        return State.RUNNING, "Running", f"running{after}"
    if run.failures:
        attempt = run.telling_attempt
        reason, cause = (attempt.reason, attempt.message) if attempt else ("", "")
        return State.FAILING, reason or "Error", f"{cause or 'a pod failed'} ({_failed_attempts(run)} so far)"
    if job.suspended:
        return State.PENDING, "Suspended", "the Job is suspended"
    return State.PENDING, "Starting", "waiting for its pod to start"


def _stuck(pod: Pod) -> tuple[str, str] | None:
    if pod.reason == "Unschedulable":
        return pod.reason, one_line(f"its pod cannot be scheduled: {pod.message}")
    for container in pod.containers:
        if container.waiting not in _ORDINARY_WAITS:
            why = container.detail or container.waiting
            return container.waiting, one_line(f"container {container.name} cannot start: {why}")
    return None


def _failed_attempts(run: Run) -> str:
    count = max(run.failures, 1)
    return f"{count} failed attempt{'s' * (count != 1)}"
