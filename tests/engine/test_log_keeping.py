"""Which logs are kept, and where each is read from."""

from dataclasses import replace

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.engine.actions import StoreLog, WakeAt
from jobledger.core.engine.history import log_keeping
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.ledger.outcome import outcome
from jobledger.core.ledger.runs import Attempt
from jobledger.core.ledger.stored_logs import LOGS_OF_A_LEDGER, StoredLog
from jobledger.core.manifest.tree import Tree
from jobledger.core.models import updated
from tests.core.live_objects import RUNNING, START, at, exited, job, pod, restarted, waiting
from tests.engine.model import _merged

STAMP = {keys.HASH: "h1"}
FAILED = pod(exited(1))
BACKING_OFF = waiting("CrashLoopBackOff")


def seen(tree: Tree, *pods: Tree, logs: tuple[StoredLog, ...] = (), now=START) -> Observed:
    """With a ledger that names the Job and its pods, whoever wrote that."""
    found, parsed = Job.parse(tree), tuple(map(Pod.parse, pods))
    observed = Observed(jobs=(found,), pods=parsed)
    return replace(observed, ledger=log_keeping.noted(Ledger(logs=logs).record(outcome(found, parsed)), observed, now))


def stores(observed: Observed) -> list[StoreLog]:
    return [step for step in log_keeping.stores(observed, START) if isinstance(step, StoreLog)]


def told(observed: Observed) -> list[str]:
    """Each as its attempt and its containers. A `<` marks the log from before a restart."""
    return [
        " ".join([str(step.log.attempt), *("<" * each.previous + each.container for each in step.sources)])
        for step in stores(observed)
    ]


def in_place(main: Tree, **more) -> Tree:
    return pod(main, policy="OnFailure", **more)


CASES = {
    "a pod that runs": (job(), [pod(RUNNING)], []),
    "a success": (job("Complete"), [pod(exited(0))], []),
    "a failure": (job("BackoffLimitExceeded"), [FAILED], ["1 migrate"]),
    "a failure in a run that goes on": (job(), [FAILED, pod(RUNNING, name="b", created=9)], ["1 migrate"]),
    "the first and the last two": (
        job(),
        [pod(exited(1), name=f"p{n}", created=n) for n in range(5)],
        ["1 migrate", "4 migrate", "5 migrate"],
    ),
    "an init container fails": (job(), [pod(waiting("PodInitializing"), init=exited(1))], ["1 prepare"]),
    "every container but sidecars": (
        job(),
        [pod(exited(1), init=exited(0), sidecar=RUNNING, second=exited(0))],
        ["1 prepare migrate second"],
    ),
    "awaiting a restart": (job(), [in_place(restarted(BACKING_OFF, exited(1), 1), init=exited(0))], ["2 migrate"]),
    "restarted": (job(), [in_place(restarted(RUNNING, exited(1), 1))], ["1 <migrate"]),
    "succeeded after a restart": (job(), [in_place(restarted(exited(0), exited(1), 1))], ["1 <migrate"]),
    "deleted while it runs": (job(), [pod(RUNNING, deleted=True)], ["1 migrate"]),
    "deleted before it started": (job(), [pod(waiting("ErrImagePull"), deleted=True)], []),
    "deleted by a Job that has completed": (job("Complete"), [pod(RUNNING, deleted=True)], []),
    "log-tail: false": (job(meta={"annotations": STAMP | {keys.LOG_TAIL: "false"}}), [FAILED], []),
}
NOT_ITS_OWN = {
    "someone else's Job": (job(meta={"annotations": {}}), FAILED),
    "an adopted pod": (job(), _merged(FAILED, {"metadata": {"labels": {keys.JOB_UID: "another"}}})),
    "log-tail: false": (job(meta={"annotations": STAMP | {keys.LOG_TAIL: "false"}}), FAILED),
}


@pytest.mark.parametrize(("tree", "pods", "expected"), CASES.values(), ids=CASES)
def test_what_is_stored(tree, pods, expected):
    observed = seen(tree, *pods)
    assert told(observed) == expected
    assert log_keeping.noted(observed.ledger, observed, START) == observed.ledger


@pytest.mark.parametrize(("tree", "its_pod"), NOT_ITS_OWN.values(), ids=NOT_ITS_OWN)
def test_a_note_in_the_ledger_gets_no_log_read(tree, its_pod):
    assert told(seen(tree, its_pod)) == []
    assert told(seen(tree, its_pod, logs=seen(job(), FAILED).ledger.logs)) == ["1"]


def test_a_run_that_is_replaced_has_not_failed():
    observed = seen(job(), pod(RUNNING, deleted=True))
    replaced = Ledger().record(updated(observed.ledger.runs[0], state=State.SUPERSEDED))
    assert (len(observed.ledger.logs), log_keeping.noted(replaced, observed, START).logs) == (1, ())


def test_the_restart_that_a_job_cuts_short_is_not_taken_for_the_failure():
    kept = tuple(updated(log, size=5) for log in seen(job(), in_place(exited(1))).ledger.logs)
    doomed = in_place(restarted(RUNNING, exited(1), 1), deleted=True)
    assert told(seen(job(backoffLimit=1), doomed, logs=kept)) == []
    assert told(seen(job(backoffLimit=6), doomed, logs=kept)) == ["2 migrate"]


@pytest.mark.parametrize(("size", "deleted"), [(9, [True]), (2, []), (None, [])])
def test_a_log_read_early_goes_once_a_later_one_has_all_of_it(size, deleted):
    (early,) = seen(job(), pod(RUNNING, deleted=True)).ledger.logs
    (late,) = seen(job(), pod(exited(143), deleted=True)).ledger.logs
    observed = seen(job(), logs=(updated(early, size=5), updated(late, size=size)))
    assert [step.log.partial for step in log_keeping.deletions(observed, START)] == deleted


def with_deadline(seconds: int) -> Tree:
    return job(activeDeadlineSeconds=seconds) | {"status": {"startTime": START.isoformat()}}


@pytest.mark.parametrize(("deadline", "due"), [(600, 590), (20, 10), (6, 3), (2**63 - 1, 2**31 - 10)])
def test_a_running_pod_is_read_ahead_of_its_deadline(deadline, due):
    early = seen(with_deadline(deadline), pod(RUNNING), now=at(due - 1))
    assert list(log_keeping.stores(early, at(due - 1))) == [WakeAt(at(due))]
    assert told(seen(with_deadline(deadline), pod(RUNNING), now=at(due))) == ["1 migrate"]


@pytest.mark.parametrize("main", [waiting("ErrImagePull"), exited(0)])
def test_no_other_pod_is_read_ahead(main):
    assert list(log_keeping.stores(seen(with_deadline(60), pod(main), now=at(55)), START)) == []


def test_a_deadline_that_is_put_off_is_read_ahead_of_again():
    first = tuple(updated(log, size=5) for log in seen(with_deadline(60), pod(RUNNING), now=at(50)).ledger.logs)
    assert told(seen(with_deadline(600), pod(RUNNING), logs=first, now=at(589))) == []
    assert told(seen(with_deadline(600), pod(RUNNING), logs=first, now=at(590))) == ["1 migrate"]


def test_many_pods_near_a_deadline_come_to_rest_with_three_logs():
    observed = seen(with_deadline(60), *(pod(RUNNING, name=f"p{n}", created=n) for n in range(5)), now=at(50))
    assert told(observed) == ["1 migrate", "4 migrate", "5 migrate"]
    assert log_keeping.noted(observed.ledger, observed, at(51)) == observed.ledger


def log_of(attempt: int, size: int | None = 5, run: str = "u", **more) -> StoredLog:
    return StoredLog(
        **{"key": "h0123456789", "run": run, "attempt": attempt, "pod": f"p{attempt}", "size": size} | more
    )


AHEAD = log_of(4, partial=True, ahead_of=60)
FAILURES = [log_of(1), log_of(2), log_of(3)]
GOES_ON, TIMED_OUT = {"state": State.RUNNING}, {"state": State.FAILED, "reason": "DeadlineExceeded"}
RESERVES = {
    "it takes no place while its run goes on": (GOES_ON, [*FAILURES, AHEAD], []),
    "it takes one at the deadline": (TIMED_OUT, [*FAILURES, AHEAD], [FAILURES[1]]),
    "its run completes": ({"state": State.COMPLETED}, [*FAILURES, AHEAD], [AHEAD]),
    "its run fails otherwise": ({"state": State.FAILED, "reason": "BackoffLimitExceeded"}, [AHEAD], [AHEAD]),
    "its pod succeeds": (TIMED_OUT | {"attempts": (Attempt(pod="p4", succeeded=True),)}, [AHEAD], [AHEAD]),
    "it is empty": (TIMED_OUT, [updated(AHEAD, size=0)], [updated(AHEAD, size=0)]),
    "a later reading has all of it": (TIMED_OUT, [AHEAD, log_of(4, partial=True)], [AHEAD]),
    "under another number": (TIMED_OUT, [AHEAD, log_of(6, pod="p4", partial=True)], [AHEAD]),
    "a later reading is shorter": (TIMED_OUT, [AHEAD, log_of(4, 2, partial=True)], []),
    "but has the end": (TIMED_OUT, [AHEAD, log_of(4, 2)], [AHEAD]),
    "a later reading is due": (TIMED_OUT, [AHEAD, log_of(4, None)], []),
    "a later reading has failed": (TIMED_OUT, [AHEAD, log_of(4, None, problem="gone")], []),
}


def deleted(logs: list[StoredLog], *runs: Run) -> list[StoredLog]:
    return [step.log for step in log_keeping.deletions(Observed(ledger=Ledger(runs=runs, logs=tuple(logs))), START)]


@pytest.mark.parametrize(("run", "logs", "expected"), RESERVES.values(), ids=RESERVES)
def test_what_becomes_of_a_log_that_was_read_ahead(run, logs, expected):
    assert deleted(logs, Run(uid="u", **run)) == expected


def test_a_reserve_takes_no_place_in_a_full_ledger():
    runs = [Run(uid=f"u{n}", state=State.FAILED) for n in range(LOGS_OF_A_LEDGER)]
    assert deleted([*(log_of(1, run=run.uid) for run in runs), AHEAD], *runs, Run(uid="u", **GOES_ON)) == []


def test_a_ledger_keeps_the_newest_logs():
    runs = tuple(Run(uid=f"u{n}", state=State.FAILED, created_at=at(n)) for n in range(11))
    logs = [StoredLog(key=f"h{n:09}{k}", run=f"u{n}", attempt=k, pod="a", size=1) for n in range(11) for k in (1, 2)]
    observed = Observed(ledger=Ledger(runs=runs, logs=tuple(logs)))
    assert [step.log for step in log_keeping.deletions(observed, START)] == logs[:-LOGS_OF_A_LEDGER] != []


def test_logs_that_cannot_be_deleted_do_not_pile_up():
    stuck = tuple(StoredLog(key=f"h{n:010}", run="gone", attempt=1, pod="a") for n in range(2 * LOGS_OF_A_LEDGER))
    assert told(seen(job(), FAILED, logs=stuck[1:])) == ["1 migrate"]
    assert told(seen(job(), FAILED, logs=stuck)) == []
