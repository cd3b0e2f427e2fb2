"""Which of a Job's pods were taken from it, as against those that it removed by itself.

Kubernetes counts both kinds as failed, and does not say who deleted a pod. So a deletion is put down to someone else
only if the Job had no cause of its own, and in doubt nothing is said.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal

from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Job, Pod
from jobledger.core.ledger.attempts import KEPT, POD_DELETED, POD_VANISHED, TERMINATING, as_deleted
from jobledger.core.ledger.runs import Attempt
from jobledger.core.models import updated

Sight = Literal["all", "own", "none"]
"""Which pods an observer can see. The recorder sees its own, and nothing of the Job's status."""

BACKOFF = "BackoffLimitExceeded"
_SIGNALLED = (137, 143)
# Times are cut to whole seconds. The recorder knows only when the first pod came, which may have been late.
_MARGINS = {"all": timedelta(seconds=1), "own": timedelta(seconds=10)}


def with_deletions(attempts: Sequence[Attempt], job: Job, pods: Sequence[Pod], sight: Sight) -> tuple[Attempt, ...]:
    """The attempts, with those that a deletion cut short marked as failed for that reason."""
    if sight == "none" or (sight == "all" and not job.failed_pods) or _clears_up(job, pods):
        return tuple(attempts)
    by_name = {pod.meta.name: pod for pod in pods}
    suspects = [
        attempt
        for attempt in attempts
        if _is_suspect(attempt, by_name.get(attempt.pod), sight, is_whole=len(attempts) < KEPT)
        if not _may_be_overdue(attempt, attempts, job, by_name.get(attempt.pod), sight)
    ]
    # The first to go may have used up the Job's attempts, and the Job then removed the rest.
    suspects.sort(key=lambda each: (each.pod in by_name and by_name[each.pod].meta.deleted) or LONG_AGO)
    failed = sum(_is_counted(attempt, by_name) for attempt in attempts if attempt not in suspects)
    taken = suspects[: max(_room(job, failed, len(suspects), sight), 0)]
    return tuple(_marked(attempt, attempt.pod in by_name) if attempt in taken else attempt for attempt in attempts)


def has_lost_its_pods(job: Job, pods: Sequence[Pod], sight: Sight) -> bool:
    """Whether the Job failed by its count of failed pods, and none that is left shows a failure."""
    is_over_limit = job.verdict is not None and job.verdict.reason == BACKOFF and job.failed_pods > job.backoff_limit
    return sight == "all" and is_over_limit and not _clears_up(job, pods)


def _clears_up(job: Job, pods: Sequence[Pod]) -> bool:
    """Whether the Job has a cause of its own to remove whatever pods it has."""
    if job.meta.deleted or (job.suspended and not job.verdict) or keys.STOPPED in job.meta.annotations:
        return True
    restarts = sum(container.restarts for pod in pods if pod.restarts_on_failure for container in pod.containers)
    if restarts >= max(job.backoff_limit, 1):
        return True
    if job.verdict is None or job.verdict.succeeded:
        return False
    if job.verdict.reason == BACKOFF:  # Within the limit, it can only have been restarts in place.
        return job.failed_pods <= job.backoff_limit
    return job.verdict.reason != "PodFailurePolicy"


def _is_suspect(attempt: Attempt, pod: Pod | None, sight: Sight, *, is_whole: bool) -> bool:
    if attempt.reason == POD_DELETED:
        return False
    if pod:
        # An exit with code 0 is a success, unless the Job is seen to count it otherwise.
        return _was_cut_short(pod, attempt) and (sight == "all" or not attempt.succeeded)
    is_open = not (attempt.succeeded or attempt.failures)
    return is_open and (attempt.reason == TERMINATING or (sight == "all" and is_whole))


def _was_cut_short(pod: Pod, attempt: Attempt) -> bool:
    """A pod that had ended before it was deleted has an explanation of its own, and so has one that its node evicts."""
    if not pod.meta.deleted or (pod.phase == "Failed" and pod.reason not in ("", "Unschedulable")):
        return False
    if not pod.has_ended or attempt.finished_at is None or pod.meta.deleted < attempt.finished_at:
        return True
    return pod.meta.deleted == attempt.finished_at and attempt.exit_code in (0, *_SIGNALLED)


def _may_be_overdue(attempt: Attempt, attempts: Sequence[Attempt], job: Job, pod: Pod | None, sight: Sight) -> bool:
    """Whether the Job's deadline may be why the pod went. A deletion's time can be late by the grace period."""
    is_replaced = job.completions == 1 and attempt is not attempts[-1]
    if job.deadline_seconds is None or job.verdict or is_replaced:
        return False
    start, deleted = job.started or attempts[0].created_at, pod and pod.meta.deleted
    return not (start and deleted) or deleted >= start + timedelta(seconds=job.deadline_seconds) - _MARGINS[sight]


def _is_counted(attempt: Attempt, pods: Mapping[str, Pod]) -> bool:
    """Whether it is among the Job's failed pods. One that restarts in place is not."""
    pod = pods.get(attempt.pod)
    is_over = pod is None or pod.has_ended or attempt.reason in (POD_DELETED, POD_VANISHED)
    return bool(attempt.failures) and not attempt.succeeded and is_over


def _room(job: Job, failed: int, suspects: int, sight: Sight) -> int:
    """How many more pods can have been lost before the Job gave up, given that `failed` others have failed."""
    unexplained = job.failed_pods - failed if sight == "all" else suspects
    failed = max(failed, job.failed_pods - suspects)
    if failed and job.has_failure_policy and job.completions > 1:  # Any one failure may have ended it.
        return 0
    return min(unexplained, job.backoff_limit + 1 - failed)


def _marked(attempt: Attempt, is_in_view: bool) -> Attempt:
    if is_in_view or attempt.reason == TERMINATING:
        return as_deleted(attempt)
    message = f"pod {attempt.pod} was deleted before it was seen to finish"
    return updated(attempt, reason=POD_VANISHED, message=message, failures=1)
