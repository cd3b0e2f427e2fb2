"""Observing, deciding and acting together, over HTTP."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, get_args
from unittest.mock import patch

import pytest

from jobledger.core import keys
from jobledger.core.ansible.record import CANCEL
from jobledger.core.engine.actions import Action
from jobledger.core.ledger.ledger import RUNS_KEPT
from jobledger.core.manifest.tree import Tree
from jobledger.kube import kinds
from jobledger.kube.kinds import ANSIBLE_JOB, CONFIG_MAP, CRON_JOB, EVENT, JOB, MANAGED_JOB, POD, ROLE, SERVICE
from jobledger.operator.act import Actor
from tests.core.live_objects import waiting
from tests.engine.helm import chart
from tests.engine.model import STEM
from tests.operator.api import Refuse, target
from tests.operator.cluster import IMAGE, KEY, Cluster
from tests.operator.delegated import Delegated, hook
from tests.operator.server import HANG_UP, Request

Story = Callable[[Cluster], None]
STORIES: list[Story] = []

AWX_JOB = {"metadata": {"name": STEM}, "spec": {"connection_secret": "awx", "job_template_name": "deploy"}}
CLOSING = Refuse(403, "the namespace is being terminated", {"reason": "NamespaceTerminating"})


def story(function: Story) -> Story:
    STORIES.append(function)
    return function


@pytest.fixture
def cluster() -> Cluster:
    return Cluster()


def deploy(cluster: Cluster, manifests: list[Tree]) -> str:
    """As a client-side Helm does."""
    fields = {"f:metadata": {"f:annotations": {f"f:{keys.RENDERED}": {}}}}
    managed = {"managedFields": [{"manager": "helm", "operation": "Update", "fieldsV1": fields}]}
    for each in manifests:
        cluster.put(kinds.BY_NAME[each["kind"]], each | {"metadata": each["metadata"] | managed})
    return cluster.get(MANAGED_JOB, STEM)["spec"]["hash"]


def run(cluster: Cluster, code: int = 0, log: str = "") -> None:
    cluster.settle()
    cluster.finish(code, log)
    cluster.settle()


@story
def a_deploy_runs_once_and_its_stand_in_completes(cluster: Cluster) -> None:
    version = deploy(cluster, chart("a"))
    cluster.settle()
    assert (cluster.status.state, cluster.stand_ins) == ("running", {version: None})
    assert [run.uid for run in cluster.ledger.runs] == [job.meta.uid for job in cluster.jobs]
    cluster.finish()
    cluster.settle()
    (job,) = cluster.jobs
    assert (cluster.status.state, cluster.stand_ins, cluster.states) == ("completed", {version: True}, ["completed"])
    assert (job.is_sealed, job.suspended, job.meta.finalizers) == (True, True, ())
    assert cluster.ran == [job.meta.name]


@story
def a_failure_is_told_with_its_log(cluster: Cluster) -> None:
    version = deploy(cluster, chart("a"))
    run(cluster, 3, "no such table")
    assert (cluster.status.state, cluster.stand_ins) == ("failed", {version: False})
    assert [attempt.log for attempt in cluster.ledger.current.attempts] == ["no such table"]
    assert cluster.events == ["Pending", "Running", "Failed"]


@story
def a_whole_log_is_kept_as_long_as_its_run(cluster: Cluster) -> None:
    cluster.apply("failing")
    run(cluster, 1, "no such table")
    for version in range(RUNS_KEPT):
        assert len(cluster.labelled(keys.LOG)) == 1
        cluster.apply(str(version))
        run(cluster)
    assert (cluster.labelled(keys.LOG), cluster.ledger.logs) == ([], ())


@story
def replace_stops_the_running_job(cluster: Cluster) -> None:
    cluster.apply("a", onChange="Replace")
    cluster.settle()
    cluster.apply("b", onChange="Replace")
    run(cluster)
    assert cluster.states == ["superseded", "completed"]
    assert ([job.hash for job in cluster.jobs], len(cluster.ran)) == (["b"], 2)


@story
def a_run_reads_a_snapshot_that_lasts_as_long_as_its_version(cluster: Cluster) -> None:
    deploy(cluster, chart("a", "1"))
    cluster.settle()
    deploy(cluster, chart("a", "2"))
    cluster.settle()
    first, second = cluster.labelled(keys.SNAPSHOT)
    (main,) = cluster.all(POD)[0]["spec"]["containers"]
    assert main["envFrom"] == [{"configMapRef": {"name": first["metadata"]["name"]}}]
    assert (first["data"], first["immutable"], second["data"]) == ({"config": "1"}, True, {"config": "2"})
    run(cluster)
    assert cluster.labelled(keys.SNAPSHOT) == [second]


def go_back_after_a_failure(cluster: Cluster) -> Tree:
    """Helm makes the old stand-in anew, but sees nothing to patch in the resource. Returns that as rendered."""
    deploy(cluster, chart("a"))
    run(cluster)
    deploy(cluster, chart("b"))
    run(cluster, 1)
    *others, resource = chart("a")
    cluster.delete(JOB, others[-1]["metadata"]["name"])
    deploy(cluster, others)
    return resource


@story
def a_stand_in_restores_the_resource_that_helm_left_behind(cluster: Cluster) -> None:
    resource = go_back_after_a_failure(cluster)
    cluster.patch(MANAGED_JOB, STEM, {"metadata": {"annotations": {keys.LOG_TAIL: "false"}}})
    cluster.settle(6)
    restored = cluster.get(MANAGED_JOB, STEM)
    assert restored["spec"] == resource["spec"]
    assert restored["metadata"]["annotations"].keys() == {keys.EPOCH, *resource["metadata"]["annotations"]}
    assert (cluster.stand_ins[resource["spec"]["hash"]], len(cluster.ran)) == (True, 2)
    assert [each.query for each in cluster.writes if "json-patch" in each.media] == [{"fieldManager": "helm"}]


@story
def a_run_waits_for_a_service(cluster: Cluster) -> None:
    cluster.create(SERVICE, {"metadata": {"name": "db"}})
    cluster.apply("a", after=[{"kind": "Service", "name": "db"}])
    cluster.settle()
    assert (cluster.status.state, cluster.jobs) == ("waiting", [])
    metadata = {"name": "db-1", "labels": {"kubernetes.io/service-name": "db"}}
    cluster.create(kinds.ENDPOINT_SLICE, {"metadata": metadata, "endpoints": [{"conditions": {"ready": True}}]})
    cluster.settle()
    assert cluster.status.state == "running"


@story
def a_schedule_is_made_changed_and_taken_away(cluster: Cluster) -> None:
    cluster.apply("a", schedule="0 * * * *")
    assert cluster.settle() == [3600]
    cluster.fire()
    run(cluster)
    assert cluster.states[-1] == "completed"
    cluster.apply("a", schedule="30 * * * *")
    cluster.settle()
    assert [each["spec"]["schedule"] for each in cluster.all(CRON_JOB)] == ["30 * * * *"]
    cluster.apply("b")
    cluster.settle()
    assert (cluster.all(CRON_JOB), cluster.status.state, len(cluster.ran)) == ([], "running", 2)


@story
def an_ansible_job_is_provided_for_cancelled_and_cleared_away(cluster: Cluster) -> None:
    cluster.create(ANSIBLE_JOB, AWX_JOB | {"spec": AWX_JOB["spec"] | {"cancel_on_delete": True}})
    cluster.settle()
    (record,), (role,), (pod,) = cluster.labelled(keys.RECORD), cluster.all(ROLE), cluster.all(POD)
    (account,), (binding,) = cluster.all(kinds.SERVICE_ACCOUNT), cluster.all(kinds.ROLE_BINDING)
    name = record["metadata"]["name"]
    assert [rule["resourceNames"] for rule in role["rules"]] == [[name]]
    assert pod["spec"]["serviceAccountName"] == account["metadata"]["name"] == binding["subjects"][0]["name"]
    assert pod["spec"]["containers"][0]["image"] == IMAGE
    progress = f'[{{"run": "1:{cluster.ran[0]}", "began": "2030-01-01T00:00:00Z", "job": {{"id": 7, "type": "job"}}}}]'
    cluster.patch(CONFIG_MAP, name, {"data": {"awx.json": progress}})
    cluster.settle()
    assert cluster.get(ANSIBLE_JOB, STEM)["metadata"]["labels"] == {keys.TOWER_JOB_ID: "7"}
    cluster.delete(ANSIBLE_JOB, STEM)
    cluster.settle()
    assert cluster.get(CONFIG_MAP, name)["data"][CANCEL] == f"1:{cluster.ran[0]}"
    run(cluster, 1)
    (log,) = cluster.labelled(keys.LOG)
    assert {name for kind, name in cluster.objects if kind is not EVENT} == {KEY.ledger, log["metadata"]["name"]}


@story
def a_run_outlives_its_resource_and_is_recorded(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.delete(MANAGED_JOB, STEM)
    run(cluster)
    assert (cluster.states, cluster.jobs) == (["completed"], [])


@story
def a_deleted_job_is_recorded_before_it_goes_and_not_run_again(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.delete(JOB, cluster.ran[0])
    assert cluster.jobs[0].meta.finalizers == (keys.FINALIZER,)
    cluster.settle()
    assert (cluster.states, cluster.jobs, len(cluster.ran)) == (["lost"], [], 1)


@story
def a_hook_that_vanishes_without_a_trace_is_lost(cluster: Cluster) -> None:
    cluster.create(JOB, hook())
    cluster.settle()
    cluster.delete(JOB, STEM)
    cluster.settle()
    assert cluster.states == ["lost"]


@story
def a_delegated_hook_is_run_as_a_copy(cluster: Cluster) -> None:
    cluster = Delegated(cluster.server)
    assert cluster.deploy(hook())
    assert cluster.ran == [copy["metadata"]["name"] for copy in cluster.copies] != [STEM]


@cache
def actions_of(told: Story) -> set[type]:
    with patch.object(Actor, "act", autospec=True, side_effect=Actor.act) as act:
        told(Cluster())
    return {type(call.args[1]) for call in act.call_args_list}


@pytest.mark.parametrize("told", STORIES)
def test_story(told: Story) -> None:
    assert actions_of(told)


def test_every_action_is_taken_in_some_story() -> None:
    assert set().union(*map(actions_of, STORIES)) == set(get_args(Action))


# Writes that go wrong.


def someone_else_writes_first(cluster: Cluster, request: Request) -> None:
    kind, name, _ = target(request)
    if (kind, name) in cluster.objects:
        cluster.patch(kind, name, {"metadata": {"labels": {"touched": "true"}}})


def another_replica_acts_first(cluster: Cluster, _: Request) -> None:
    rival = cluster.replica()
    rival.sync()
    rival.run_pass()
    cluster.run_controllers()


def it_conflicts(*_: object) -> None:
    raise Refuse(409)


def its_answer_is_lost(cluster: Cluster, request: Request) -> str:
    cluster.respond(request)
    return HANG_UP


@pytest.mark.parametrize(
    "mishap", [someone_else_writes_first, another_replica_acts_first, it_conflicts, its_answer_is_lost]
)
def test_no_mishap_at_any_write_gives_two_jobs(cluster: Cluster, mishap: Callable[[Cluster, Request], Any]) -> None:
    manifests = chart("a")
    for number in itertools.count(1):
        cluster = Cluster(cluster.server)

        def intercept(request: Request, cluster: Cluster = cluster, number: int = number) -> Any:
            if request.method == "GET" or len(cluster.writes) != number:
                return None
            cluster.recover()
            return mishap(cluster, request)

        cluster.intercept = intercept
        version = deploy(cluster, manifests)
        cluster.settle()
        cluster.wait(30)  # A creation that was refused is tried again later.
        run(cluster)
        where = f"at write {number}"
        assert (len(cluster.ran), len(cluster.jobs)) == (1, 1), where
        assert (cluster.states, cluster.stand_ins) == (["completed"], {version: True}), where
        if cluster.intercept is intercept:
            break
    assert number > 10


def test_a_job_is_created_suspended_and_claimed_before_it_is_resumed(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.step()
    launch = [each for each in cluster.writes if target(each)[0] in (JOB, CONFIG_MAP)]
    creation, claim, resumption = launch[-3:]
    assert (creation.method, creation.body["spec"]["suspend"]) == ("POST", True)
    assert cluster.jobs[0].meta.uid in str(claim.body["data"])
    assert resumption.body["spec"] == {"suspend": False}


def test_a_failed_status_write_leaves_the_stand_in_unfinished(cluster: Cluster) -> None:
    version = deploy(cluster, chart("a"))
    cluster.settle()
    cluster.finish()
    cluster.refuse("PUT", MANAGED_JOB, Refuse(500), "status")
    first, second = cluster.step(), cluster.step()
    assert 0 < first[0] < second[0]
    assert (cluster.states, cluster.status.state, cluster.stand_ins) == (["completed"], "running", {version: None})
    cluster.recover()
    cluster.settle()
    assert (cluster.status.state, cluster.stand_ins) == ("completed", {version: True})


def test_a_refused_action_holds_back_no_other(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.finish()
    cluster.refuse("PATCH", JOB, Refuse(500))
    cluster.step()
    assert (cluster.jobs[0].is_sealed, cluster.status.state) == (False, "completed")


def test_a_refused_restore_is_not_tried_again(cluster: Cluster) -> None:
    go_back_after_a_failure(cluster)
    cluster.refuse("PATCH", MANAGED_JOB, Refuse(422))
    cluster.settle(6)
    assert sum("json-patch" in each.media for each in cluster.writes) == 1


@pytest.mark.parametrize(
    ("refusal", "reason", "is_retried"),
    [
        (Refuse(403, "exceeded quota"), "QuotaExceeded", True),
        (Refuse(400, "admission webhook denied the request"), "Refused", True),
        (Refuse(500, "failed calling webhook"), "Refused", True),
        (Refuse(400, "unknown field"), "InvalidTemplate", False),
        (Refuse(422, "invalid", {"field": "spec.template", "message": "Required value"}), "InvalidTemplate", False),
    ],
)
def test_a_refused_job(cluster: Cluster, refusal: Refuse, reason: str, is_retried: bool) -> None:
    cluster.refuse("POST", JOB, refusal)
    cluster.apply("a")
    assert bool(cluster.settle()) == is_retried
    assert (cluster.status.state, cluster.status.reason) == ("error", reason)
    cluster.recover()
    cluster.settle(30)
    assert len(cluster.ran) == is_retried


@pytest.mark.parametrize(
    ("kind", "begin"),
    [
        (CRON_JOB, lambda cluster: cluster.apply("a", schedule="0 * * * *")),
        (CONFIG_MAP, lambda cluster: deploy(cluster, chart("a"))),
        (CONFIG_MAP, lambda cluster: cluster.create(ANSIBLE_JOB, AWX_JOB)),
        (ROLE, lambda cluster: cluster.create(ANSIBLE_JOB, AWX_JOB)),
    ],
    ids=["CronJob", "snapshot", "record", "Role"],
)
def test_a_launch_waits_for_what_is_refused(cluster: Cluster, kind: kinds.Kind, begin: Story) -> None:
    cluster.refuse("POST", kind, Refuse(403, "exceeded quota"))
    begin(cluster)
    cluster.settle()
    assert (cluster.status.reason, cluster.jobs) == ("QuotaExceeded", [])
    cluster.recover()
    cluster.settle(30)
    assert cluster.status.state == ("pending" if kind is CRON_JOB else "running")


def test_someone_elses_role_is_not_bound(cluster: Cluster) -> None:
    def take_the_name(request: Request) -> None:
        if request.method == "POST" and target(request)[0] is ROLE:
            cluster.put(ROLE, request.body | {"rules": []})

    cluster.intercept = take_the_name
    cluster.create(ANSIBLE_JOB, AWX_JOB)
    cluster.settle()
    assert (cluster.status.reason, cluster.all(kinds.ROLE_BINDING), cluster.jobs) == ("NameTaken", [], [])


def test_nothing_is_launched_while_the_ledger_is_refused(cluster: Cluster) -> None:
    cluster.refuse("PATCH", CONFIG_MAP, Refuse(403, "forbidden"))
    cluster.apply("a")
    assert cluster.step()
    assert (cluster.status.reason, cluster.jobs) == ("LedgerRefused", [])


def test_nothing_is_launched_from_a_damaged_ledger(cluster: Cluster) -> None:
    cluster.apply("a")
    run(cluster)
    cluster.patch(CONFIG_MAP, KEY.ledger, {"data": dict.fromkeys(cluster.get(CONFIG_MAP, KEY.ledger)["data"], "{")})
    cluster.apply("b")
    assert cluster.settle()
    assert (cluster.status.reason, len(cluster.ran)) == ("UnusableLedger", 1)


@pytest.mark.parametrize(("method", "kind"), [("PUT", CONFIG_MAP), ("POST", EVENT)], ids=["ledger", "Event"])
def test_a_terminating_namespace_is_not_held_up(cluster: Cluster, method: str, kind: kinds.Kind) -> None:
    cluster.apply("a")
    cluster.step()
    cluster.run_controllers()
    cluster.refuse(method, kind, CLOSING)
    cluster.step()
    assert cluster.jobs[0].meta.finalizers == ()


@pytest.mark.parametrize(("code", "tries"), [(403, 1 + 1), (503, 3 + 6)])
def test_a_log_that_cannot_be_read_holds_back_no_outcome(cluster: Cluster, code: int, tries: int) -> None:
    cluster.refuse("GET", POD, Refuse(code), "log")
    cluster.apply("a")
    run(cluster, 1)
    assert cluster.status.state == "failed"
    assert sum(request.path.endswith("/log") for request in cluster.server.requests) == tries  # Tail, and whole.


# A cache that is behind.


def test_a_pass_with_nothing_to_do_makes_no_request(cluster: Cluster) -> None:
    deploy(cluster, chart("a"))
    run(cluster)
    cluster.server.requests.clear()
    assert (cluster.operator.run_pass(), cluster.server.requests) == ([], [])


def test_the_backlogs_worker_makes_no_request_and_leaves_the_work_to_another(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.operator.sync()
    for asks in (False, True):
        cluster.server.requests.clear()
        with cluster.operator.queue.take() as key:
            cluster.operator.run_pass(key)
        assert bool(cluster.server.requests) is asks
    assert cluster.states == ["pending"]


def test_a_job_that_was_pruned_leaves_the_cache_at_once(cluster: Cluster) -> None:
    for version in "abc":
        cluster.apply(version, historyLimit=1)
        run(cluster)
    assert [job.hash for job in cluster.operator.cache.jobs(KEY)] == ["c"]


def test_a_cache_that_has_seen_only_the_resource_neither_loses_nor_repeats_its_run(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.step()
    cluster.run_controllers()
    cluster.operator.run_pass()
    assert not cluster.ledger.current.state.is_over
    cluster.finish(1, "no such table")
    cluster.operator.run_pass()
    assert (cluster.states, len(cluster.jobs)) == (["failed"], 1)
    assert [attempt.log for attempt in cluster.ledger.current.attempts] == ["no such table"]


def test_a_stand_in_that_the_cache_has_yet_to_show_is_told(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.operator.sync()
    version = deploy(cluster, chart("b"))
    cluster.operator.run_pass()
    assert [job["status"].keys() for job in cluster.all(JOB) if "status" in job] == [{"startTime"}]
    assert cluster.stand_ins == {version: None}


def test_a_pod_that_started_unseen_is_not_stopped_by_the_start_deadline(cluster: Cluster) -> None:
    cluster.starts_as = waiting("ContainerCreating")
    cluster.apply("a", startDeadline="1m")
    assert cluster.settle() == [60]
    cluster.start_container()
    cluster.wait(60)
    cluster.operator.run_pass()
    assert (cluster.states, cluster.jobs[0].deadline_seconds) == (["running"], None)


def test_a_pod_that_started_unseen_does_not_give_way(cluster: Cluster) -> None:
    cluster.starts_as = waiting("ImagePullBackOff")
    cluster.apply("a")
    cluster.settle()
    cluster.apply("b")
    cluster.operator.sync()
    cluster.start_container()
    cluster.wait(600)
    cluster.operator.run_pass()
    assert (cluster.states, cluster.jobs[0].suspended) == (["running", "updating"], False)


def test_the_unseen_pod_of_a_replaced_job_holds_back_the_next_run(cluster: Cluster) -> None:
    cluster.apply("a", onChange="Replace")
    cluster.operator.sync()
    cluster.operator.run_pass()
    cluster.apply("b", onChange="Replace")
    cluster.operator.sync()
    cluster.run_controllers()
    cluster.patch(JOB, cluster.jobs[0].meta.name, {"metadata": {"finalizers": None}})
    cluster.operator.run_pass()
    assert (len(cluster.live_pods), cluster.jobs, cluster.states) == (1, [], ["superseded", "updating"])


def test_the_unseen_pod_of_a_deleted_job_holds_back_the_next_run(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.step()
    cluster.run_controllers()
    cluster.delete(JOB, cluster.ran[0])
    cluster.patch(JOB, cluster.ran[0], {"metadata": {"finalizers": None}})
    cluster.apply("b")
    assert cluster.operator.run_pass() == [1]
    assert (cluster.states, cluster.jobs) == (["lost", "updating"], [])
    cluster.settle()
    assert cluster.states == ["lost", "running"]


def test_a_ledger_that_appears_between_two_reads_is_not_taken_for_lost(cluster: Cluster) -> None:
    def launch_meanwhile(request: Request) -> None:
        if target(request)[:2] == (MANAGED_JOB, STEM):
            cluster.recover()
            another_replica_acts_first(cluster, request)

    cluster.apply("a")
    cluster.intercept = launch_meanwhile
    assert cluster.step() == []
    assert (len(cluster.ledger.runs), len(cluster.jobs)) == (1, 1)


def test_the_later_of_two_namesakes_is_declined(cluster: Cluster) -> None:
    cluster.apply("a")
    cluster.settle()
    cluster.create(ANSIBLE_JOB, AWX_JOB)
    cluster.settle()
    assert cluster.get(ANSIBLE_JOB, STEM)["status"]["reason"] == "NameTaken"
    assert cluster.get(MANAGED_JOB, STEM)["status"]["state"] == "running"


MEANWHILE = {
    "noted as suspended": ({"status": {"conditions": [{"type": "Suspended", "status": "True"}]}}, "status", True),
    "failed": ({"status": {"conditions": [{"type": "Failed", "status": "True"}]}}, "status", False),
    "stopped": ({"metadata": {"annotations": {keys.STOPPED: "by another leader"}}}, "", False),
    "given to Kueue": ({"metadata": {"labels": {keys.KUEUE_QUEUE: "batch"}}}, "", False),
    "deleted": (None, "", False),
}


@pytest.mark.parametrize(("change", "subresource", "is_resumed"), MEANWHILE.values(), ids=MEANWHILE)
def test_a_resume_that_conflicts_is_repeated_only_if_the_decision_stands(cluster, change, subresource, is_resumed):
    def be_quicker(request):
        kind, name, _ = target(request)
        if (request.method, kind) == ("PATCH", JOB):
            cluster.recover()
            cluster.patch(JOB, name, change, subresource) if change else cluster.delete(JOB, name)

    cluster.apply("a")
    cluster.intercept = be_quicker
    cluster.step()
    assert [job.suspended for job in cluster.jobs] == [not is_resumed]


@pytest.mark.parametrize(("change", "subresource", "is_resumed"), MEANWHILE.values(), ids=MEANWHILE)
def test_a_resume_takes_the_watchs_version_only_if_the_decision_stands(cluster, change, subresource, is_resumed):
    def be_quicker(request):
        if (request.method, target(request)[0]) == ("PUT", CONFIG_MAP) and cluster.jobs:
            cluster.recover()
            name = cluster.jobs[0].meta.name
            cluster.patch(JOB, name, change, subresource) if change else cluster.delete(JOB, name)
            cluster.operator.sync()
            cluster.server.requests.clear()

    cluster.apply("a")
    cluster.intercept = be_quicker
    cluster.step()
    assert [job.suspended for job in cluster.jobs] == [not is_resumed]
    of_the_job = [request.method for request in cluster.server.requests if target(request)[0] == JOB]
    assert of_the_job == (["PATCH"] if is_resumed else ["PATCH", "GET"])
