"""Storing whole logs over HTTP, and reading them back once the pod is gone."""

import itertools
from typing import Any

import pytest

import jobledger
from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.interventions import Asker, Cancel
from jobledger.core.ledger import stored_logs
from jobledger.kube.kinds import ANSIBLE_JOB, CONFIG_MAP, JOB, MANAGED_JOB, POD
from jobledger.operator import pod_logs
from tests.core.live_objects import config_map, exited
from tests.engine.helm import chart
from tests.engine.model import STEM
from tests.operator.api import Refuse, target
from tests.operator.cluster import KEY, Cluster
from tests.operator.delegated import Delegated, hook
from tests.operator.server import HANG_UP, Request
from tests.operator.test_reconciler import AWX_JOB, deploy, run

LONG = "".join(f"line {number}\n" for number in range(1, 3001))


@pytest.fixture
def cluster() -> Delegated:
    return Delegated()


def stored(cluster: Cluster) -> list[str]:
    return ["".join(stored_logs.parse(each).values()) for each in cluster.labelled(keys.LOG)]


def read(cluster: Cluster, **choice: Any) -> str:
    return jobledger.logs(STEM, client=cluster.server.client(), **choice)


def delete_pods(cluster: Cluster) -> None:
    for pod in cluster.all(POD):
        cluster.delete(POD, pod["metadata"]["name"])


def fail_an_attempt(cluster: Cluster, log: str) -> None:
    """The Job goes on, with another pod."""
    (pod,) = cluster.live_pods
    cluster.logs[pod.meta.name] = log
    cluster._set_pod(pod.meta.name, "Failed", exited(1))
    cluster.wait(10)
    cluster._start(Job.parse(cluster.get(JOB, pod.job_name)))
    cluster.settle()


@pytest.mark.parametrize(
    "begin",
    [
        lambda cluster: cluster.apply("a", historyLimit=0),
        lambda cluster: cluster.ask(hook()),
        lambda cluster: cluster.create(ANSIBLE_JOB, AWX_JOB),
        lambda cluster: cluster.create(JOB, hook()),
    ],
    ids=["managed", "delegated", "AnsibleJob", "hook"],
)
def test_a_failed_runs_log_outlives_its_pod_masked(cluster: Delegated, begin: Any) -> None:
    begin(cluster)
    run(cluster, 1, f"token=hunter2\n{LONG}")
    delete_pods(cluster)
    assert [read(cluster)] == stored(cluster) == [f"token=***\n{LONG}"]
    assert [entry.stem for entry in jobledger.status(client=cluster.server.client())] == [STEM]


def test_it_is_stored_before_anyone_hears_and_never_again(cluster: Cluster) -> None:
    deploy(cluster, chart("a"))
    cluster.settle()
    cluster.server.requests.clear()
    run(cluster, 1, LONG)
    writes = [(each.method, target(each)[0]) for each in cluster.writes]
    assert writes[:3] == [("PUT", CONFIG_MAP), ("POST", CONFIG_MAP), ("PUT", CONFIG_MAP)]
    assert {JOB, MANAGED_JOB} <= {kind for _, kind in writes[3:]}
    cluster.operator = cluster.replica()
    cluster.operator.sync()
    assert not [each for each in cluster.server.requests if each.query.get("labelSelector") == keys.LOG]
    cluster.server.requests.clear()
    assert (cluster.operator.run_pass(), cluster.server.requests) == ([], [])


def kill_at_write(cluster: Cluster, number: int, *, lands: bool) -> list[Request]:
    """Returns the requests that go unanswered from then on."""
    unanswered: list[Request] = []

    def intercept(request: Request) -> Any:
        if len(cluster.writes) < number:
            return None
        if lands and not unanswered:
            cluster.respond(request)
        unanswered.append(request)
        return HANG_UP

    cluster.intercept = intercept
    return unanswered


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
def test_a_kill_at_any_write_leaves_one_log(cluster: Cluster, lands: bool) -> None:
    for number in itertools.count(1):
        cluster = Cluster(cluster.server)
        cluster.apply("a", historyLimit=0)
        cluster.settle()
        cluster.finish(1, LONG)
        cluster.server.requests.clear()
        dead = kill_at_write(cluster, number, lands=lands)
        cluster.step()
        cluster.recover()
        cluster.operator = cluster.replica()
        cluster.settle()
        assert (stored(cluster), cluster.all(POD)) == ([LONG], []), f"at write {number}"
        assert [log.size for log in cluster.ledger.logs] == [len(LONG)], f"at write {number}"
        if not dead:
            break
    assert number > 4


@pytest.mark.parametrize("refusal", [Refuse(403, "exceeded quota"), Refuse(500, "exceeded quota")])
def test_a_log_that_cannot_be_stored_holds_back_no_outcome(cluster: Cluster, refusal: Refuse) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.refuse("POST", CONFIG_MAP, refusal)
    cluster.finish(1, LONG)
    assert (cluster.step(), cluster.status.state, cluster.jobs[0].is_sealed) == ([], "failed", True)
    cluster.recover()
    cluster.settle()
    delete_pods(cluster)
    assert (stored(cluster), read(cluster).splitlines()) == ([], LONG.splitlines()[-40:])
    assert "exceeded quota" in cluster.ledger.logs[0].problem


def test_reading_ends_when_the_time_is_up(cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> None:
    clock = itertools.count(step=pod_logs.PASS_SECONDS / 6)
    monkeypatch.setattr(pod_logs, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    cluster.apply("a")
    run(cluster, 1, LONG * 100)
    (log,) = stored(cluster)
    assert (log[:7], log.splitlines()[-1]) == ("line 1\n", "[jobledger: the rest could not be read]")


def test_the_kubelets_excuse_is_not_stored_as_a_log(cluster: Cluster) -> None:
    cluster.apply("a")
    run(cluster, 1, "unable to retrieve container logs for containerd://1f")
    assert (stored(cluster), cluster.ledger.logs[0].problem[:26]) == ([], "the node no longer had the")


def test_logs_go_with_their_ledger(cluster: Cluster) -> None:
    cluster.apply("a")
    run(cluster, 1, LONG)
    cluster.delete(MANAGED_JOB, STEM)
    cluster.settle()
    assert stored(cluster) == [LONG]
    cluster.delete(CONFIG_MAP, KEY.ledger)
    cluster.settle()
    assert stored(cluster) == []


@pytest.mark.parametrize("last_words", [None, "stopping\n"], ids=["its end is missed", "its end is seen"])
def test_a_running_pods_log_is_kept_before_its_job_is_stopped(cluster: Cluster, last_words: str | None) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.logs[cluster.live_pods[0].meta.name] = LONG
    (entry,) = jobledger.status(client=cluster.server.client())
    cancelled = Cancel(Asker("ann")).decide(entry, cluster.now).update.change(cluster.ledger)
    cluster.put(CONFIG_MAP, config_map(cancelled, STEM))
    cluster.server.requests.clear()
    cluster.step()
    writes = [(each.method, target(each)[0]) for each in cluster.writes]
    assert writes.index(("POST", CONFIG_MAP)) < writes.index(("PATCH", JOB))
    assert cluster.jobs[0].deadline_seconds == 1
    if last_words:
        run(cluster, 143, LONG + last_words)
    delete_pods(cluster)
    assert [read(cluster)] == stored(cluster) == [LONG + (last_words or "")]


def near_its_deadline(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.logs[cluster.live_pods[0].meta.name] = LONG
    cluster.patch(JOB, cluster.jobs[0].meta.name, {"spec": {"activeDeadlineSeconds": 60}})
    assert (cluster.settle(49), stored(cluster)) == ([1], [])
    cluster.settle(1)
    assert stored(cluster) == [LONG]


def test_a_log_outlives_a_pod_that_its_deadline_takes_at_once(cluster: Cluster) -> None:
    near_its_deadline(cluster)
    delete_pods(cluster)
    failed = {"type": "Failed", "status": "True", "reason": "DeadlineExceeded"}
    cluster.patch(JOB, cluster.jobs[0].meta.name, {"status": {"conditions": [failed]}}, "status")
    cluster.settle(10)
    assert (cluster.status.state, read(cluster)) == ("failed", LONG)


def test_a_run_that_just_meets_its_deadline_leaves_no_log(cluster: Cluster) -> None:
    near_its_deadline(cluster)
    run(cluster, 0, LONG)
    assert (cluster.status.state, stored(cluster), cluster.ledger.logs) == ("completed", [], ())


def test_an_earlier_run_or_attempt_is_chosen(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.settle()
    fail_an_attempt(cluster, f"a1\n{LONG}")
    run(cluster, 1, f"a2\n{LONG}")
    cluster.apply("b")
    cluster.settle()
    fail_an_attempt(cluster, f"b1\n{LONG}")
    run(cluster, 0, "b2\n")
    choices = [{}, {"attempt": 1}, {"attempt": 2}, {"back": 1}, {"hash": "a"}, {"hash": "a", "attempt": 1}]
    for _ in ("from the pods", "without them"):
        assert [read(cluster, **choice)[:2] for choice in choices] == ["b2", "b1", "b2", "a2", "a2", "a1"]
        delete_pods(cluster)


@pytest.mark.parametrize(
    ("choice", "error"),
    [
        ({"back": 1}, "migrate has no run 1 before the latest on record; see jobledger history migrate"),
        ({"back": -1}, "cannot go back -1 runs"),
        ({"hash": "z"}, "migrate has no run of z on record"),
        ({"attempt": 2}, "has no attempt 2"),
        ({"attempt": 0}, "has no attempt 0"),
    ],
)
def test_a_choice_that_matches_nothing(cluster: Cluster, choice: dict[str, Any], error: str) -> None:
    cluster.apply("a")
    run(cluster, 1, LONG)
    with pytest.raises(jobledger.JobledgerError, match=error):
        read(cluster, **choice)
