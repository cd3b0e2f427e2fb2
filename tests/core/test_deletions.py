"""Pods that are taken from a Job, and pods that it removes by itself."""

import pytest

from jobledger.cli.output import attempts
from jobledger.core.ledger import Run
from jobledger.core.manifest.tree import Tree
from tests.core.live_objects import RUNNING, at, exited, job, pod, restarted, waiting
from tests.core.test_outcome import BACKOFF, UNSCHEDULABLE, foreseen, seen


def counted(failed: int, ended: str = "", limit: int = 0, **spec: object) -> Tree:
    made = job(ended, backoffLimit=limit, **spec)
    made["status"] |= {"failed": failed, "startTime": at(0).isoformat()}
    return made


def deleted(main: Tree, when: int = 4, **more: object) -> Tree:
    made = pod(main, **more)
    made["metadata"]["deletionTimestamp"] = at(when).isoformat()
    return made


def told(*views: tuple[Tree, ...]) -> Run:
    """Each view is the Job, then the pods in sight."""
    run = None
    for view in views:
        run = seen(*view, earlier=run)
    assert run
    return run


ALIVE, OVER = (counted(0), pod(RUNNING)), counted(1, BACKOFF)
GOING, KILLED = deleted(RUNNING), deleted(exited(137), phase="Failed")
PULLING = waiting("ImagePullBackOff")
SIBLING = deleted(RUNNING, 6, name="b")
RESTARTING = deleted(restarted(RUNNING, exited(3), 2), policy="OnFailure")
EVICTED = deleted(exited(137), phase="Failed", reason="Evicted", message="low on memory")

STORIES = {
    "forced": ([ALIVE, (OVER, GOING)], "failed PodDeleted 1"),
    "forced, gone before it is counted": ([ALIVE, (counted(0), GOING), (OVER,)], "failed PodDeleted 1"),
    "graceful": ([ALIVE, (counted(1), deleted(RUNNING, 34)), (OVER, KILLED)], "failed PodDeleted 1"),
    "seen only once killed": ([(OVER, KILLED)], "failed PodDeleted 1"),
    "killed within the second": ([(OVER, deleted(exited(143), 5))], "failed PodDeleted 1"),
    "exits 0 on the signal": ([(counted(0), deleted(exited(0))), (OVER, deleted(exited(0)))], "failed PodDeleted 1"),
    "never scheduled": ([(OVER, deleted(PULLING, phase="Failed", conditions=[UNSCHEDULABLE]))], "failed PodDeleted 1"),
    "evicted by its node": ([ALIVE, (OVER, EVICTED)], "failed Evicted 1"),
    "retries left": ([ALIVE, (counted(1, limit=2), GOING)], "failing PodDeleted 1"),
    "its replacement runs": (
        [ALIVE, (counted(1, limit=2), pod(RUNNING, name="b", created=20))],
        "running Running 2",
    ),
    "its replacement fails": (
        [ALIVE, (counted(2, BACKOFF, 1), pod(exited(3), name="b", created=20))],
        "failed Error 2",
    ),
    "long before the deadline": ([(counted(1, limit=2, activeDeadlineSeconds=600), GOING)], "failing PodDeleted 1"),
    "vanished": ([ALIVE, (OVER,)], "failed PodVanished 1"),
    "never seen": ([(OVER,)], "failed PodVanished 1"),
    "vanished, then seen to go": ([ALIVE, (OVER,), (OVER, GOING)], "failed PodDeleted 1"),
    "out of sight, then seen to fail": ([ALIVE, (OVER,), (OVER, pod(exited(3)))], "failed Error 1"),
    "out of sight, and not counted": ([ALIVE, (counted(0),)], "running Running 1"),
    "cleared away after it failed": ([(OVER, deleted(exited(3), 60, phase="Failed"))], "failed Error 1"),
    "one of two, and the Job removes the other": ([(counted(2, BACKOFF), GOING, SIBLING)], "failed PodDeleted 2"),
}


@pytest.mark.parametrize(("views", "expected"), STORIES.values(), ids=STORIES)
def test_what_is_said(views: list[tuple[Tree, ...]], expected: str) -> None:
    run = told(*views)
    assert f"{run.state} {run.reason} {attempts(run)}" == expected
    assert told(*views, views[-1]) == run
    assert told(*views, *views).attempts == run.attempts, "a stale observer undoes nothing"


DEADLINE = {"activeDeadlineSeconds": 4}
BY_THE_JOB = {
    "deadline": ([(counted(1, **DEADLINE), GOING), (counted(1, "DeadlineExceeded", **DEADLINE),)], 1),
    "deadline, unseen": ([ALIVE, (counted(1, **DEADLINE),), (counted(1, "DeadlineExceeded", **DEADLINE),)], 1),
    "restarts used up": ([(counted(1, limit=2), RESTARTING), (counted(1, BACKOFF, 2),)], 2),
    "restarts used up, unseen": ([ALIVE, (counted(1, BACKOFF, 2),)], 1),
    "a sibling failed": ([(counted(2), pod(exited(3)), SIBLING), (counted(2, BACKOFF), pod(exited(3)))], 2),
    "a policy ends it": ([(counted(2, limit=6, completions=2, podFailurePolicy={}), pod(exited(3)), SIBLING)], None),
    "suspended": ([(counted(1, limit=2, suspend=True), GOING)], None),
    "the Job is deleted": ([(counted(1, deleted=True), GOING)], 1),
}


@pytest.mark.parametrize(("views", "count"), BY_THE_JOB.values(), ids=BY_THE_JOB)
def test_what_the_job_removes_is_not_put_down_to_anyone(views: list[tuple[Tree, ...]], count: int | None) -> None:
    run = told(*views)
    assert not {run.reason, *(attempt.reason for attempt in run.attempts)} & {"PodDeleted", "PodVanished"}
    assert count in (None, attempts(run))


def test_the_recorder_leaves_word_for_whoever_sees_the_verdict() -> None:
    left = foreseen(job(backoffLimit=0), GOING)
    assert (left.state, left.message, attempts(left)) == ("lost", "pod a was deleted before it was seen to finish", 1)
    run = seen(OVER, earlier=left)
    assert (run.reason, run.message) == ("PodDeleted", "pod a was deleted before it finished (1 failed attempt)")
    assert foreseen(job(activeDeadlineSeconds=6), GOING).attempts[0].reason == "Terminating"


UNSTARTED = deleted(PULLING, phase="Pending")
STARTS = {
    "still waiting": ([pod(PULLING)], False),
    "deleted while waiting": ([pod(PULLING), UNSTARTED], True),
    "refused by its node": ([pod(PULLING, phase="Failed", reason="OutOfcpu")], True),
    "deleted while running": ([GOING], False),
    "an init container ran": ([deleted(PULLING, init=exited(0))], False),
    "a stale view of it waiting": ([UNSTARTED, pod(PULLING)], True),
    "it had started after all": ([UNSTARTED, GOING], False),
    "seen to start, by a view with no deletion": ([UNSTARTED, pod(RUNNING)], False),
    "a stale view of it unstarted": ([UNSTARTED, GOING, UNSTARTED], False),
    "a stale view that looks further on": ([GOING, deleted(PULLING, phase="Failed")], False),
}


@pytest.mark.parametrize("owner", [counted(0), OVER], ids=["uncounted", "counted"])
@pytest.mark.parametrize(("pods", "expected"), STARTS.values(), ids=STARTS)
def test_never_started(owner: Tree, pods: list[Tree], expected: bool) -> None:
    (attempt,) = told(*((owner, each) for each in pods)).attempts
    assert attempt.never_started == expected
    assert expected or "before it started" not in attempt.message
