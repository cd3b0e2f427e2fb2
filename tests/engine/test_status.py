"""One status for a ManagedJob, a plain Job and a CronJob, without the faults of Acorn's and Rook's."""

from dataclasses import replace

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import CronJob, Job, Pod
from jobledger.core.engine.history.observe_jobs import with_observations
from jobledger.core.engine.observed import Observed
from jobledger.core.engine.reporting.compute_status import status_of
from jobledger.core.ledger import Ledger, State
from jobledger.core.resources import Status
from tests.core.live_objects import RUNNING, at, exited, job, pod, waiting
from tests.engine.model import Model
from tests.engine.test_decide import REPLACE, play
from tests.render.support import table

NO_IMAGE = waiting("ImagePullBackOff", "no such image")
NO_KEY = waiting("CreateContainerConfigError", "couldn't find key url in Secret shop/db")

STATES = {
    # State: (story, the condition that holds, ready, upToDate, defined)
    State.WAITING: ("a:after", "Reconciling", False, False, False),
    State.UPDATING: ("a b", "Reconciling", False, False, True),
    State.PENDING: ("a:x2 ok", "Reconciling", False, True, True),
    State.RUNNING: ("a", "Reconciling", False, True, True),
    State.FAILING: ("a:x2 fail", "Reconciling", False, True, True),
    State.ERROR: ("quota a", "Reconciling", False, False, False),
    State.COMPLETED: ("a ok", "Ready", True, True, True),
    State.FAILED: ("a fail", "Stalled", False, True, True),
    State.SKIPPED: ("a:update", "Ready", True, True, False),
    State.LOST: ("a delete-job", "Stalled", False, True, True),
}


def holding(status: Status) -> str:
    (kind,) = (each.type for each in status.conditions if each.status == "True")
    return kind


@pytest.mark.parametrize("state", [state for state in State if state is not State.SUPERSEDED])
def test_each_state(state):
    story, *expected = STATES[state]
    status = play(story).status
    assert [status.state, holding(status), status.ready, status.up_to_date, status.defined] == [state, *expected]
    assert status.skipped == (state is State.SKIPPED)
    assert bool(status.error_messages) == (state in ("error", "failed", "lost"))
    assert bool(status.transitioning_messages) == (not state.is_over and state != "error")


def test_superseded_is_only_ever_the_state_of_an_older_version():
    model = play("a b", **REPLACE)
    assert (model.ledger.versions["a"], model.status.hash, model.status.state) == ("superseded", "b", "updating")


def test_every_field_of_a_completed_run():
    model = play("up a:after ok")
    name, found = *model.jobs, model.status.as_json()
    message = f"Job {name} has ended: completed; see: jobledger status -n shop"
    uid = model.jobs[name]["metadata"]["uid"]
    assert [each["observedGeneration"] for each in found.pop("conditions")] == [1, 1, 1]
    assert found == {
        "observedGeneration": 1,
        "state": "completed",
        "completedVersions": ["a"],
        "ready": True,
        "upToDate": True,
        "defined": True,
        "skipped": False,
        "createEventSucceeded": True,
        "hash": "a",
        "reason": "Completed",
        "message": message,
        "exitCode": 0,
        "k8sJob": {"created": True, "namespacedName": f"shop/{name}", "uid": uid, "message": message},
        "runningCount": 0,
        "errorCount": 0,
        "dependencies": [{"kind": "Service", "name": "db", "state": "Ready", "ready": True, "missing": False}],
        "creationTime": "2030-01-01T00:02:00Z",
        "lastRun": "2030-01-01T00:02:00Z",
        "completionTime": "2030-01-01T00:02:00Z",
    }


MISSING = {"kind": "Service", "name": "db", "state": "Missing", "ready": False, "missing": True}


@table(
    ("story", "fields"),
    {
        "a missing dependency": ("a:after", {"dependencies": [MISSING], "k8sJob": None, "lastRun": None}),
        "a link that is awaited": ("a:link", {"linkOverride": "db", "dependencies": [MISSING], "defined": False}),
        "a link": ("up a:link", {"linkOverride": "db", "defined": True, "createEventSucceeded": True, "k8sJob": None}),
        "a link that came too late": ("a ok a:link", {"linkOverride": None, "dependencies": None}),
        "a skipped version waited for nothing": ("a:after:update", {"dependencies": None, "completionTime": None}),
        "an edit that is no new version": ("a ok a:after", {"observedGeneration": 2, "ready": True, "upToDate": True}),
        "the creation stays a success": ("a ok b fail", {"createEventSucceeded": True, "errorCount": 1, "exitCode": 1}),
        "the creation has not succeeded": ("a fail", {"createEventSucceeded": False, "completionTime": None}),
        "an older version runs": ("a b", {"runningCount": 1, "hash": "b", "lastRun": "2030-01-01T00:01:00Z"}),
        "a schedule": ("a:cron", {"schedule": "@hourly", "nextRun": "2030-01-01T01:00:00Z", "defined": True}),
        "a suspended one": ("a:cron:paused", {"schedule": "@hourly", "nextRun": None}),
        "between runs": (
            "a:x3 ok",
            {
                "reconcileStatus": {
                    "completed_iterations": 1,
                    "total_iterations": 3,
                    "msg": "1 of 3 iterations completed",
                },
                "nextRun": "2030-01-01T01:01:00Z",
                "completionTime": None,
            },
        ),
    },
)
def test_fields(story, fields):
    found = play(story).status.as_json()
    assert {name: found.get(name) for name in fields} == fields


@table(
    ("story", "condition", "ready"),
    {
        "a schedule that has not fired": ("a:cron", "Ready", False),
        "its first run": ("a:cron fire", "Ready", False),
        "after a success": ("a:cron fire ok", "Ready", True),
        "during the next run": ("a:cron fire ok fire", "Ready", True),
        "an old success is not enough": ("a:cron fire ok fire fail", "Stalled", False),
        "nor is a retry under way": ("a:cron fire fail fire", "Stalled", False),
        "nor an older version's success": ("a:cron fire ok b:cron", "Ready", False),
        "the first run of a period": ("a:loop", "Reconciling", False),
        "its later runs": ("a:loop ok hour", "Ready", True),
        "one that failed": ("a:loop ok hour fail", "Stalled", False),
        "one that mends it": ("a:loop fail hour ok", "Ready", True),
    },
)
def test_endless_work(story, condition, ready):
    status = play(story).status
    assert (holding(status), status.ready) == (condition, ready)


def test_a_missing_key_is_an_expression_error():
    status = play("a", Model(starts_as=NO_KEY)).status
    assert status.expression_errors == ("container main cannot start: couldn't find key url in Secret shop/db",)
    assert (status.state, status.error_messages) == ("failing", None)
    assert play("a", Model(starts_as=NO_IMAGE)).status.expression_errors is None


def test_a_reader_that_looks_nothing_up_gets_the_dependencies_last_seen():
    model = play("a:after")
    assert status_of(model.view().observed, model.now) == model.status


def plain(jobs, pods=(), *, ledger=None, cron_job=None, now=60) -> Status:
    observed = Observed(
        namespace="shop", jobs=tuple(map(Job.parse, jobs)), pods=tuple(map(Pod.parse, pods)), cron_job=cron_job
    )
    return status_of(replace(observed, ledger=with_observations(ledger or Ledger(), observed, at(now))), at(now))


def counted(tree, **counts):
    return tree | {"status": tree["status"] | counts}


def failed_pods(count):
    return [pod(exited(1), name=f"failed{index}", phase="Failed") for index in range(count)]


RETRY, DONE = pod(RUNNING, name="z", created=20), pod(exited(0), name="z", created=20, phase="Succeeded")


@table(
    ("given", "pods", "state", "running", "errors"),
    {
        "no pod yet": (job(), [], "pending", 0, 0),
        "pods are counted": (job(parallelism=2), [pod(RUNNING), RETRY], "running", 2, 0),
        "an image that cannot be pulled is not running": (counted(job(), active=1), [pod(NO_IMAGE)], "failing", 0, 0),
        "backing off is no failure": (counted(job(), failed=1, active=0), failed_pods(1), "failing", 0, 1),
        "a retry is running": (counted(job(), failed=3), [*failed_pods(3), RETRY], "running", 1, 3),
        "a retry that succeeded": (counted(job("Complete"), failed=1), [*failed_pods(1), DONE], "completed", 0, 1),
        "one pod's success is not the Job's": (counted(job(completions=2), succeeded=1), [DONE], "running", 0, 0),
        "the condition makes it a failure": (job("BackoffLimitExceeded"), failed_pods(2), "failed", 0, 2),
        "failures whose pods are gone": (counted(job(), failed=4), [], "failing", 0, 4),
        "deleted unfinished": (job(deleted=True), [], "lost", 0, 0),
    },
)
def test_a_plain_job(given, pods, state, running, errors):
    status = plain([given], pods)
    assert (status.state, status.running_count, status.error_count) == (state, running, errors)
    assert (status.ready, status.create_event_succeeded) == (state == "completed",) * 2
    assert (status.k8s_job.namespaced_name, status.up_to_date, status.conditions) == ("shop/migrate", True, ())


def test_failures_are_transitional_until_the_job_has_failed():
    said = "pod failed0: container migrate exited with code 1 (Error)"
    retrying, failed = plain([job()], [*failed_pods(3), RETRY]), plain([job("BackoffLimitExceeded")], failed_pods(3))
    assert (retrying.transitioning_messages[0], retrying.error_messages) == ("running after 3 failed attempts", None)
    assert said in retrying.transitioning_messages
    assert failed.error_messages[0] == "container migrate exited with code 1 (3 failed attempts)"
    assert (said in failed.error_messages, failed.transitioning_messages) == (True, None)


def test_every_pod_has_its_say():
    status = plain([job(parallelism=2)], [pod(NO_IMAGE), pod(waiting("PodInitializing"), name="b", init=NO_KEY)])
    assert [message.split()[1] for message in status.transitioning_messages] == ["migrate", "prepare"]


def test_nothing_to_go_by():
    assert plain([]) == Status()


def cron_job(**spec) -> CronJob:
    return CronJob.parse({"metadata": job()["metadata"], "spec": {"schedule": "0 6 * * *"} | spec})


def fired(name, minute, ended="", **meta):
    return job(ended, name=name, meta={"creationTimestamp": f"2030-01-01T00:{minute:02}:00Z"} | meta)


def pod_of(name, status):
    tree = pod(status, name=f"{name}-pod")
    tree["metadata"]["ownerReferences"] = [{"kind": "Job", "name": name, "uid": f"{name}-uid"}]
    return tree


@table(
    ("jobs", "state", "ready"),
    {
        "it has not fired": ([], "pending", False),
        "a success": ([fired("a", 1, "Complete")], "completed", True),
        "a run after it": ([fired("a", 1, "Complete"), fired("b", 2)], "pending", True),
        "a failure after it": ([fired("b", 2, "DeadlineExceeded"), fired("a", 1, "Complete")], "failed", False),
        "an older version's success": ([fired("a", 1, "Complete", annotations={keys.HASH: "old"})], "pending", False),
    },
)
def test_a_plain_cron_job(jobs, state, ready):
    status = plain(jobs, cron_job=cron_job())
    assert (status.state, status.ready, status.schedule, status.creation_time) == (state, ready, "0 6 * * *", at(0))


def test_a_cron_job_sums_its_active_jobs():
    jobs = [counted(fired("a", 1, "DeadlineExceeded"), failed=9), counted(fired("b", 2), failed=1)]
    jobs.append(counted(fired("c", 3), failed=2))
    status = plain(jobs, [pod_of("b", RUNNING), pod_of("c", RUNNING)], cron_job=cron_job())
    assert (status.state, status.running_count, status.error_count) == ("running", 2, 3)


def test_a_cron_jobs_vanished_job_is_lost_and_no_obstacle():
    ledger = with_observations(Ledger(), Observed(jobs=(Job.parse(fired("a", 1)),)), at(60))
    status = plain([], ledger=ledger, cron_job=cron_job())
    assert (status.state, status.next_run) == ("lost", at(6 * 3600))


@table(
    ("spec", "hour", "expected"),
    {
        "in UTC": ({}, 0, at(6 * 3600)),
        "never in the past": ({}, 50, at(54 * 3600)),
        "in its zone": ({"timeZone": "Europe/Paris"}, 0, at(5 * 3600)),
        "not while suspended": ({"suspend": True}, 0, None),
        "not if we cannot tell": ({"schedule": "CRON_TZ=UTC 0 6 * * *"}, 0, None),
    },
)
def test_a_cron_jobs_next_run(spec, hour, expected):
    assert plain([], cron_job=cron_job(**spec), now=hour * 3600).next_run == expected
