"""What a Job and its pods amount to, seen from outside and from inside a pod."""

import pytest

from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.ledger import Run
from jobledger.core.ledger.outcome import foreseen_outcome, outcome
from jobledger.core.manifest.tree import Tree
from tests.core.live_objects import RUNNING, at, exited, job, pod, restarted, waiting

BACKOFF = "BackoffLimitExceeded"
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}
STARTING = waiting("PodInitializing")


def seen(owner: Tree, *pods: Tree, earlier: Run | None = None) -> Run:
    return outcome(Job.parse(owner), [Pod.parse(each) for each in pods], earlier)


def foreseen(owner: Tree, *pods: Tree, now: int = 6, leaving: bool = True, earlier: Run | None = None) -> Run:
    """Each pod's recorder has its say, in turn."""
    for each in pods:
        earlier = foreseen_outcome(Job.parse(owner), Pod.parse(each), earlier, at(now), leaving=leaving)
    assert earlier
    return earlier


def gist(run: Run) -> str:
    return f"{run.state} {run.exit_code} {run.reason}"


def in_place(now: Tree, restarts: int, **more: bool) -> Tree:
    return pod(restarted(now, exited(3, "boom"), restarts), policy="OnFailure", **more)


SEEN = {
    "no pod yet": (job(), [], "pending None Starting"),
    "suspended": (job(suspend=True), [], "pending None Suspended"),
    "only the recorder runs": (job(), [pod(STARTING)], "pending None Starting"),
    "running": (job(), [pod(RUNNING)], "running None Running"),
    "image missing": (job(), [pod(waiting("ImagePullBackOff"))], "failing None ImagePullBackOff"),
    "unschedulable": (job(), [pod(STARTING, conditions=[UNSCHEDULABLE])], "failing None Unschedulable"),
    "between attempts": (job(), [pod(exited(3))], "failing 3 Error"),
    "crash loop": (job(), [in_place(waiting("CrashLoopBackOff"), 1)], "failing 3 Error"),
    "a pod's success is not the Job's": (job(), [pod(exited(0), phase="Succeeded")], "running None Running"),
    "about to fail": (job("FailureTarget", backoffLimit=0), [pod(exited(3))], "failing 3 Error"),
    "complete": (job("Complete"), [pod(exited(0))], "completed 0 Completed"),
    "complete, pods gone": (job("Complete"), [], "completed 0 Completed"),
    "complete, then deleted": (job("Complete", deleted=True), [], "completed 0 Completed"),
    "failed": (job(BACKOFF), [pod(exited(3))], "failed 3 Error"),
    "failed, pods gone": (job(BACKOFF), [], f"failed None {BACKOFF}"),
    "out of memory": (job(BACKOFF), [pod(exited(137, reason="OOMKilled"))], "failed 137 OOMKilled"),
    "evicted": (job(BACKOFF), [pod(exited(137), phase="Failed", reason="Evicted", message="x")], "failed 137 Evicted"),
    "init container failed": (job(BACKOFF), [pod(STARTING, init=exited(4))], "failed 4 Error"),
    "second container failed": (job(BACKOFF), [pod(exited(0), second=exited(2))], "failed 2 Error"),
    "the main container comes first": (job(BACKOFF), [pod(exited(3), second=exited(2))], "failed 3 Error"),
    "a sidecar's exit is no cause": (job(BACKOFF), [pod(exited(3), sidecar=exited(143))], "failed 3 Error"),
    "deadline": (job("DeadlineExceeded"), [pod(exited(143))], "failed 143 DeadlineExceeded"),
    "failed though its last restart passed": (job(BACKOFF), [in_place(exited(0), 1)], f"failed None {BACKOFF}"),
    "deleted unfinished": (job(deleted=True), [pod(RUNNING)], "lost None Deleted"),
}


@pytest.mark.parametrize(("owner", "pods", "expected"), SEEN.values(), ids=SEEN)
def test_outcome(owner: Tree, pods: list[Tree], expected: str) -> None:
    run = seen(owner, *pods)
    assert gist(run) == expected
    assert run.final == (run.state in ("completed", "failed"))
    assert seen(owner, *pods, earlier=run) == run


ONCE, TWICE, PAIR = job(backoffLimit=0), job(backoffLimit=1), job(backoffLimit=0, completions=2)
POLICY = job(podFailurePolicy={"rules": []})
FAILS, PASSES, STOPPED = pod(exited(3)), pod(exited(0)), pod(RUNNING, name="b", deleted=True)
LATER_FAILS, LATER_PASSES = (pod(exited(code, when=25), name="c", created=20) for code in (4, 0))

FORESEEN = {
    "success": (ONCE, [PASSES], "completed 0 Completed"),
    "only attempt fails": (ONCE, [FAILS], "failed 3 Error"),
    "attempts remain": (TWICE, [FAILS], "failing 3 Error"),
    "fails twice": (TWICE, [FAILS, LATER_FAILS], "failed 4 Error"),
    "fails, then succeeds": (TWICE, [FAILS, LATER_PASSES], "completed 0 Completed"),
    "a deleted pod used up an attempt": (TWICE, [STOPPED, LATER_FAILS], "failed 4 Error"),
    "init container fails": (ONCE, [pod(STARTING, init=exited(4))], "failed 4 Error"),
    "another container fails": (ONCE, [pod(exited(0), second=exited(2))], "failed 2 Error"),
    "another container still runs": (ONCE, [pod(exited(0), second=RUNNING)], "lost None Deleted"),
    "deleted": (ONCE, [STOPPED], "lost None Deleted"),
    "exits 0 because it is deleted": (ONCE, [pod(exited(0), deleted=True)], "lost None Deleted"),
    "deadline": (job(activeDeadlineSeconds=6), [STOPPED], "failed None DeadlineExceeded"),
    "deadline, first pod late": (job(activeDeadlineSeconds=12), [STOPPED], "failed None DeadlineExceeded"),
    "deleted long before the deadline": (job(activeDeadlineSeconds=60), [STOPPED], "lost None Deleted"),
    "succeeds as the deadline passes": (job(activeDeadlineSeconds=7), [PASSES], "lost None NearDeadline"),
    "succeeds in good time": (job(activeDeadlineSeconds=60), [PASSES], "completed 0 Completed"),
    "no time for another attempt": (job(activeDeadlineSeconds=15), [FAILS], "failed 3 Error"),
    "a policy may end it": (POLICY, [FAILS], "failed 3 Error"),
    "the policy let it go on": (POLICY, [FAILS, LATER_PASSES], "completed 0 Completed"),
    "restarts used up": (job(backoffLimit=2), [in_place(RUNNING, 2, deleted=True)], "failed 3 Error"),
    "recovers in place": (job(backoffLimit=2), [in_place(exited(0), 1)], "completed 0 Completed"),
    "recovers too late": (TWICE, [in_place(exited(0), 1)], f"failed None {BACKOFF}"),
    "one of two": (PAIR, [PASSES], "running None Running"),
    "one of two, said twice": (PAIR, [PASSES, PASSES], "running None Running"),
    "two of two": (PAIR, [PASSES, LATER_PASSES], "completed 0 Completed"),
    "a stopped sibling hides no failure": (PAIR, [FAILS, STOPPED], "failed 3 Error"),
    "a sibling's success hides no failure": (PAIR, [FAILS, pod(exited(0), name="b")], "failed 3 Error"),
    "a replaced pod that stops late undoes nothing": (TWICE, [LATER_PASSES, STOPPED], "completed 0 Completed"),
}


@pytest.mark.parametrize(("owner", "pods", "expected"), FORESEEN.values(), ids=FORESEEN)
def test_foreseen_outcome(owner: Tree, pods: list[Tree], expected: str) -> None:
    run = foreseen(owner, *pods)
    assert (gist(run), run.final) == (expected, False)


def test_only_a_new_pod_disproves_a_foreseen_failure() -> None:
    failed = foreseen(POLICY, FAILS)
    assert foreseen(POLICY, pod(RUNNING, name="b"), leaving=False, earlier=failed).state == "failed"
    assert foreseen(POLICY, pod(RUNNING, name="c", created=20), leaving=False, earlier=failed).state == "running"


def test_a_deletion_is_recorded_before_the_signal_comes() -> None:
    assert foreseen(ONCE, STOPPED, leaving=False).state == "lost"


def test_the_jobs_condition_overrides_foresight_and_nothing_overrides_it() -> None:
    final = seen(job("DeadlineExceeded"), earlier=foreseen(ONCE, PASSES))
    assert gist(final) == "failed None DeadlineExceeded"
    assert foreseen(ONCE, PASSES, earlier=final) == final
    assert seen(job(), pod(RUNNING), earlier=final) == final


def test_a_foreseen_outcome_outlives_its_pods_and_job() -> None:
    failed = foreseen(ONCE, pod(exited(3, "no such table")))
    for owner in (job(BACKOFF), job(deleted=True)):
        run = seen(owner, earlier=failed)
        assert (gist(run), run.log, run.finished_at) == ("failed 3 Error", "no such table", at(5))


def test_a_stale_view_of_a_pod_undoes_nothing() -> None:
    ended = seen(job(), pod(exited(3, "boom")))
    assert seen(job(), pod(RUNNING), earlier=ended).attempts == ended.attempts


def test_totals_outlast_the_attempts_that_are_kept() -> None:
    pods = [pod(exited(3, f"try {n}"), name=f"p{n}", created=n) for n in range(25)]
    run = foreseen(job(backoffLimit=30), *pods, pods[0], pods[-1])
    assert run.failures == 25
    assert [attempt.log for attempt in run.attempts] == [""] * 7 + ["try 22", "try 23", "try 24"]


def test_the_one_failure_among_a_thousand_pods_explains_the_run() -> None:
    ends = [exited(3, "bad shard") if number == 7 else exited(0) for number in range(1000)]
    pods = [pod(end, name=f"p{number}", created=number) for number, end in enumerate(ends)]
    run = seen(job(BACKOFF, completions=1000), *pods)
    assert (gist(run), run.log) == ("failed 3 Error", "bad shard")
    assert (run.failures, run.successes, len(run.attempts)) == (1, 999, 11)
    assert seen(job(BACKOFF, completions=1000), *pods[-20:], earlier=run) == run


@pytest.mark.parametrize(
    ("state", "failures"), [(waiting("CrashLoopBackOff"), 3), (exited(3), 3), (RUNNING, 2), (exited(0), 2)]
)
def test_restarts_in_place_count_as_failures(state: Tree, failures: int) -> None:
    assert seen(job(), in_place(state, 2)).failures == failures


@pytest.mark.parametrize(("setting", "log"), [("true", "token=***"), ("false", ""), ("Off", "")])
def test_the_tail_is_masked_or_left_out(setting: str, log: str) -> None:
    owner = job(BACKOFF, meta={"annotations": {"jobledger.dev/log-tail": setting}})
    assert seen(owner, pod(exited(3, "token=abc\n"))).log == log
