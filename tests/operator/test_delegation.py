"""Delegated Jobs through the whole operator, over HTTP."""

import itertools

import pytest

from jobledger.core import keys
from jobledger.core.engine.commands import with_rerun
from jobledger.core.ledger.codec import data_of, timestamp
from jobledger.kube.kinds import CONFIG_MAP, EVENT, JOB, MANAGED_JOB, SERVICE, SERVICE_ACCOUNT
from tests.core.live_objects import waiting
from tests.engine.model import STEM
from tests.operator.api import Refuse, target
from tests.operator.cluster import KEY
from tests.operator.delegated import POST, PRE, Delegated, hook, plain, reading
from tests.operator.server import Server
from tests.operator.test_reconciler import (
    another_replica_acts_first,
    it_conflicts,
    its_answer_is_lost,
    someone_else_writes_first,
)
from tests.render.support import RECORD, rendered

ONE_STEM = {keys.STEM: STEM}
SHOPS = {keys.INSTANCE: "shop"}


@pytest.fixture(scope="module")
def server():
    return Server(lambda _: None)


@pytest.fixture
def cluster(server):
    return Delegated(server)


@pytest.fixture
def once(cluster):
    cluster.rule(name="migr*", run="once")
    return cluster


def start(cluster, job):
    cluster.ask(job)
    cluster.settle()


# Turns.


def test_each_deploy_runs_and_gets_its_own_result(cluster):
    assert [cluster.deploy(hook(), code) for code in (0, 3, 0, 0)] == [True] * 4
    assert cluster.states == ["completed", "failed", "completed", "completed"]
    assert cluster.told() == ["Delegated", "Pending", "Running", "Completed"]


def test_events_wait_for_the_launch_but_come_before_the_answer(cluster):
    cluster.ask(hook())
    cluster.server.requests.clear()
    cluster.step()
    writes = [(each.method, *target(each)[::2]) for each in cluster.writes]
    assert writes[-4:] == [("PATCH", JOB, ""), ("POST", EVENT, ""), ("POST", EVENT, ""), ("PATCH", JOB, "status")]


def test_events_are_written_though_the_launch_fails(cluster):
    cluster.ask(hook())
    cluster.refuse("POST", JOB, Refuse(500, "no leader"))
    cluster.step()
    assert (cluster.told(), cluster.ran) == (["Delegated", "Pending"], [])


@pytest.mark.parametrize("code", [0, 1])
def test_a_retry_joins(cluster, code):
    start(cluster, hook())
    start(cluster, hook())
    assert (cluster.answer(), cluster.request().active_pods) == (None, 1)
    cluster.end(code)
    assert (cluster.answer(), len(cluster.ran)) == (code == 0, 1)
    assert "Joined" in cluster.told()


def test_a_retry_joins_a_run_that_ends_before_the_operator_looks(cluster):
    start(cluster, hook())
    cluster.ask(hook())
    cluster.wait(2)
    cluster.end()
    assert (cluster.answer(), len(cluster.ran)) == (True, 1)


def test_a_node_whose_clock_is_ahead_gives_no_job_an_earlier_result(cluster):
    start(cluster, hook())
    cluster.wait(60)
    cluster.end()
    cluster.wait(-60)
    assert cluster.deploy(hook())


def test_a_changed_hook_queues_and_does_not_get_the_first_ones_result(cluster):
    start(cluster, hook("a"))
    start(cluster, hook("b"))
    assert cluster.states == ["running", "updating"]
    cluster.end()
    assert (cluster.answer(), cluster.states) == (None, ["completed", "running"])
    cluster.end(1)
    assert cluster.answer() is False


def test_a_queued_hook_that_its_deployer_has_taken_back_never_runs(cluster):
    start(cluster, hook("a"))
    start(cluster, hook("b"))
    start(cluster, hook("a"))
    cluster.end()
    assert (cluster.answer(), cluster.states, len(cluster.ran)) == (True, ["completed", "superseded"], 1)


def test_deleting_the_job_stops_nothing(cluster):
    start(cluster, hook())
    cluster.delete(JOB, STEM)
    cluster.settle(600)
    cluster.end()
    assert (cluster.states, cluster.copies) == (["completed"], [])


def test_jobs_of_one_stem_all_run_in_order_each_with_its_own_template(cluster):
    for version in "abcd":
        cluster.ask(plain(version, f"task-{version}", annotations=ONE_STEM))
    cluster.settle()
    for code in (0, 1, 0, 0):
        cluster.end(code)
    images = [cluster.get(JOB, name)["spec"]["template"]["spec"]["containers"][0]["image"][-1] for name in cluster.ran]
    assert (images, [cluster.answer(f"task-{each}") for each in "abcd"]) == (list("abcd"), [True, False, True, True])


def test_more_skips_at_once_than_a_ledger_holds_are_all_answered(once):
    once.deploy(plain())
    for number in range(25):
        once.ask(plain("a", f"migrate-{number}", annotations=ONE_STEM))
    once.settle()
    assert ({once.answer(f"migrate-{number}") for number in range(25)}, len(once.ran)) == ({True}, 1)


@pytest.mark.parametrize("name", [STEM, "migrate-2"])
def test_a_hook_that_cannot_start_gives_way_to_its_fix(cluster, name):
    cluster.starts_as = waiting("ImagePullBackOff")
    start(cluster, hook("typo"))
    start(cluster, hook("fixed", name, annotations=ONE_STEM))
    assert cluster.states[0] == "superseded"


def test_a_pod_that_started_unseen_does_not_give_way(cluster):
    cluster.starts_as = waiting("ImagePullBackOff")
    start(cluster, hook("slow"))
    cluster.ask(hook("next"))
    cluster.operator.sync()
    cluster.start_container()
    cluster.operator.run_pass()
    assert (cluster.states, cluster.copies[0]["spec"]["suspend"]) == (["running", "updating"], False)
    cluster.server.requests.clear()
    cluster.operator.run_pass()
    assert not cluster.writes


@pytest.mark.parametrize("rule", [{}, {"start-deadline": "10m"}], ids=str)
def test_a_run_that_nothing_would_stop_costs_no_list_of_pods(cluster, rule):
    cluster.rule(**rule)
    cluster.starts_as = waiting("ContainerCreating")
    start(cluster, hook())
    assert cluster.states == ["pending"]
    assert not [each for each in cluster.server.requests if keys.JOB_UID in str(each.query)]


def test_a_slow_start_does_not_give_way_while_its_own_job_waits(cluster):
    cluster.starts_as = waiting("ContainerCreating")
    start(cluster, plain("a"))
    start(cluster, plain("b", "other", annotations=ONE_STEM))
    cluster.settle(600)
    assert cluster.states == ["pending", "updating"]


def test_replace_stops_the_run_for_a_changed_hook_alone(cluster):
    cluster.rule(**{"on-change": "Replace"})
    for version in "aab":
        start(cluster, hook(version))
    assert cluster.states == ["superseded", "running"]


def test_a_queued_job_that_has_been_failed_by_someone_else_never_runs(cluster):
    start(cluster, hook("a"))
    start(cluster, hook("b"))
    cluster.patch(JOB, STEM, {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}, "status")
    cluster.end()
    assert cluster.states == ["completed", "superseded"]


# What runs.


def test_the_copy_is_the_template_and_its_pods_pass_for_the_jobs(cluster):
    start(cluster, hook(labels=SHOPS, spec={"ttlSecondsAfterFinished": 60, "backoffLimit": 2}))
    (copy,), request = cluster.copies, cluster.get(JOB, STEM)
    template = copy["spec"]["template"]
    labels = template["metadata"]["labels"]
    assert request["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert (labels["job-name"], labels[keys.JOB_UID]) == (STEM, copy["metadata"]["uid"])
    assert template["spec"]["containers"] == [
        {"name": "main", "image": "localhost/app:a", "terminationMessagePolicy": "FallbackToLogsOnError"}
    ]
    assert copy["spec"].keys() == {"backoffLimit", "manualSelector", "selector", "suspend", "template"}
    assert keys.HELM_HOOK not in copy["metadata"]["annotations"]
    assert "finalizers" not in request["metadata"]


def test_a_finished_copy_goes_with_its_job_or_at_the_next_launch_of_its_template(cluster):
    for version, name in (("a", "first"), ("b", "second"), ("a", "third")):
        cluster.deploy(plain(version, name, annotations=ONE_STEM))
    assert [each["metadata"]["ownerReferences"][0]["name"] for each in cluster.copies] == ["second", "third"]
    cluster.delete(JOB, "third")
    cluster.settle()
    assert len(cluster.copies) == 1


def test_a_changed_config_map_is_another_version_and_each_run_reads_its_own(cluster):
    for value in ("old", "new"):
        cluster.configure(value=value)
        start(cluster, hook(volumes=reading("settings")))
    cluster.configure(value="newer")
    for value in ("old", "new"):
        (volume,) = cluster.get(JOB, cluster.ran[-1])["spec"]["template"]["spec"]["volumes"]
        assert cluster.get(CONFIG_MAP, volume["configMap"]["name"])["data"] == {"value": value}
        cluster.end()
    cluster.delete(JOB, STEM)
    cluster.settle()
    assert cluster.labelled(keys.SNAPSHOT) == []


@pytest.mark.parametrize(("name", "inputs"), [("kube-root-ca.crt", "configmaps"), ("settings", "none")])
def test_config_that_is_no_change(cluster, name, inputs):
    cluster.rule(run="once", inputs=inputs)
    ran = []
    for value in ("old", "new"):
        cluster.configure(name, value=value)
        ran.append(cluster.deploy(plain(volumes=reading(name))))
    assert ran == [True, False]


def test_a_config_map_that_is_applied_just_after_its_job_counts(once):
    start(once, plain(volumes=reading("settings")))
    assert once.ran == []
    once.configure(value="a")
    once.settle(3)
    once.end()
    assert not once.deploy(plain(volumes=reading("settings")))


def test_the_name_and_the_charts_version_are_no_change(once):
    def revision(number):
        job = plain("a", f"migrate-{number}", annotations=ONE_STEM, hostname=f"migrate-{number}")
        job["spec"]["template"]["metadata"] = {"labels": {"helm.sh/chart": f"shop-{number}"}}
        return job

    assert [once.deploy(revision(number)) for number in (1, 2)] == [True, False]


def test_what_a_policy_calls_volatile_makes_no_new_version(once):
    def deploy(at, work="a"):
        once.configure(script=f"at {at}\n{work}")
        job = plain(volumes=reading("settings"))
        job["spec"]["template"]["metadata"] = {"annotations": {"at": at}}
        return once.deploy(job)

    once.rule(run="once", volatile=["annotation/at", "configmap/settings/script=at *"])
    assert [deploy("1"), deploy("2"), deploy("3", "b")] == [True, False, True]


@pytest.mark.parametrize("flags", [(), RECORD])
def test_rendering_a_hook_makes_no_new_version_of_it(cluster, flags):
    given = hook(volumes=reading("settings"))
    cluster.configure(value="a")
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"value": "a"}}
    (stamped,) = (each for each in rendered([given, settings], *flags) if each["kind"] == "Job")
    start(cluster, stamped)
    start(cluster, given)
    assert [run.hash for run in cluster.ledger.runs] == [stamped["metadata"]["annotations"][keys.HASH]]
    assert "recorder" not in str(cluster.copies[0]["spec"])


def test_a_plain_jobs_stamp_is_its_version_only_while_it_is_as_rendered(once):
    (job,) = rendered([plain()])
    assert once.deploy(job)
    assert once.ledger.current.hash == job["metadata"]["annotations"][keys.HASH]
    job["spec"]["template"]["spec"]["containers"][0]["image"] = "localhost/app:b"
    assert once.deploy(job)


def test_a_config_map_that_kubectl_changes_just_after_its_job_counts(once):
    once.configure(value="old")
    once.deploy(plain(volumes=reading("settings")))
    start(once, plain(volumes=reading("settings")))
    once.configure(value="new")
    once.settle(3)
    assert once.states == ["completed", "running"]


def test_jobs_that_differ_only_in_passing_their_own_name_both_run(cluster):
    for name in ("users", "orders"):
        job = plain("a", name, annotations=ONE_STEM)
        job["spec"]["template"]["spec"]["containers"][0]["args"] = ["--database", name]
        start(cluster, job)
    assert cluster.states == ["running", "updating"]


def test_the_version_is_frozen(cluster):
    cluster.configure(value="a")
    start(cluster, hook(volumes=reading("settings")))
    assert cluster.ledger.current.hash == "h9ece2c451f"


def test_a_pin_that_came_with_an_exported_job_is_not_believed(once):
    once.deploy(plain("a"))
    assert once.deploy(plain("b", annotations=dict(once.request().meta.annotations)))


# run: once


@pytest.mark.parametrize("is_shared", [False, True], ids=["alone", "beside another release"])
@pytest.mark.parametrize("labels", [{}, SHOPS], ids=["unlabelled", "labelled"])
@pytest.mark.parametrize("events", [PRE, POST])
@pytest.mark.parametrize("upgrades", ["", "a", "abab"])
def test_only_a_change_or_a_reinstall_runs(once, events, labels, is_shared, upgrades):
    def install():
        once.wait(1)
        if events == POST:
            once.install()
        ran = once.deploy(hook("a", events=events, labels=labels))
        if events == PRE:
            once.install()
        return ran

    if is_shared:
        once.install("blog")
    assert install()
    ran = [once.deploy(hook(version, events=events, labels=labels)) for version in upgrades]
    assert ran == [False, True, False, False][: len(upgrades)]
    once.uninstall()
    assert install()
    assert not once.deploy(hook("a", events=events, labels=labels))


def test_a_release_that_came_much_later_is_no_sign_of_the_hooks_own(once):
    once.deploy(hook())
    once.wait(2 * 3600)
    once.install("blog")
    assert once.deploy(hook())


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {keys.HELM_RESOURCE_POLICY: "keep"}},
        {"annotations": {keys.HELM_HOOK: "pre-install"}},
        {"annotations": {keys.HELM_RELEASE: None}, "labels": SHOPS},
    ],
)
def test_what_an_uninstall_leaves_behind_is_no_witness(once, metadata):
    once.install(**metadata)
    assert [once.deploy(hook(labels=SHOPS)) for _ in range(2)] == [True, True]
    assert "RunsAgain" in once.told()


def test_a_hook_that_names_no_release_is_told_its_own_by_a_rule(cluster):
    cluster.install()
    cluster.rule(run="once")
    assert [cluster.deploy(hook()) for _ in range(2)] == [True, True]
    cluster.rule(**{"run": "once", "part-of": "shop"})
    assert [cluster.deploy(hook()) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("order", [("shop", "blog"), ("blog", "shop")])
def test_a_neighbour_that_is_installed_at_the_same_time_hides_no_reinstall(once, order):
    once.deploy(hook())
    for release in order:
        once.install(release)
    once.uninstall()
    assert once.deploy(hook())


@pytest.mark.parametrize("events", [POST, "post-delete"])
def test_an_older_neighbour_is_no_witness(once, events):
    once.install("blog")
    once.wait(3600)
    assert [once.deploy(hook(events=events)) for _ in range(2)] == [True, True]


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}},
        {"labels": SHOPS, "annotations": {keys.HELM_RELEASE: "shop-data"}},
    ],
)
def test_another_releases_object_that_bears_the_name_is_no_witness(once, marks):
    once.create(CONFIG_MAP, {"metadata": {"name": "shop-values", **marks}})
    assert [once.deploy(hook(labels=SHOPS)) for _ in range(2)] == [True, True]


def test_a_renamed_config_map_is_no_reinstall(once):
    once.install()
    once.install(kind="ConfigMap", name="settings-1")
    once.deploy(hook(labels=SHOPS))
    once.delete(CONFIG_MAP, "settings-1")
    assert not once.deploy(hook(labels=SHOPS))


def test_two_releases_with_one_stem_each_run_and_are_told_why(once):
    for release in ("shop", "blog"):
        once.install(release)
        assert once.deploy(hook(labels={keys.INSTANCE: release}))
    assert "RunsAgain" in once.told()


@pytest.mark.parametrize(("first", "states"), [({}, ["running"]), ({keys.INSTANCE: "blog"}, ["running", "updating"])])
def test_a_release_label_never_makes_a_retry_replace_its_own_version(cluster, first, states):
    cluster.rule(**{"on-change": "Replace"})
    for labels in (first, SHOPS):
        start(cluster, hook(labels=labels))
    assert cluster.states == states


def test_the_operator_stops_looking_for_a_release(once):
    once.deploy(hook())
    assert (once.settle(), once.settle(600), once.settle(3600)) == ([1], [300], [])


def test_argo_cds_hook_goes_by_its_application(once):
    tracked = {keys.ARGO_TRACKING: "shop:batch/Job:shop/migrate", keys.ARGO_HOOK: "PreSync"}
    once.install("blog")
    assert once.deploy(plain(annotations=tracked))
    once.install(annotations={keys.HELM_RELEASE: None, keys.ARGO_TRACKING: "shop:/Service:shop/web"})
    once.uninstall("blog")
    assert not once.deploy(plain(annotations=tracked))


def test_a_reinstall_does_not_join_the_run_of_the_old_installation(cluster):
    for _ in range(2):
        cluster.remove(SERVICE, "shop-web")
        cluster.install()
        start(cluster, hook(events=POST))
    cluster.end()
    assert (cluster.answer(), cluster.states) == (None, ["completed", "running"])


def test_a_failure_is_never_skipped_and_an_annotation_beats_the_rule(once):
    assert [once.deploy(plain(), code) for code in (1, 1, 0, 0)] == [True, True, True, False]
    assert once.deploy(plain(annotations={keys.PREFIX + "run": "always"}))


def test_a_new_rerun_token_runs_it_again(once):
    once.deploy(plain())
    once.rule(run="once", rerun="2")
    assert [once.deploy(plain()) for _ in range(2)] == [True, False]


def test_a_skip_waits_until_its_ttl_can_no_longer_hide_it(once):
    once.deploy(plain())
    start(once, plain(spec={"ttlSecondsAfterFinished": 0}))
    assert once.answer() is None
    once.settle(3)
    assert once.answer() is True


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_rerun_starts_now_or_else_with_the_next_deploy(once, is_gone):
    once.deploy(plain())
    if is_gone:
        once.delete(JOB, STEM)
        once.settle()
    once.patch(CONFIG_MAP, KEY.ledger, {"data": data_of(with_rerun(once.ledger, 1, once.now))})
    once.settle()
    assert len(once.ran) == 2 - is_gone
    start(once, plain())
    once.end()
    assert (once.answer(), len(once.ran)) == (True, 2)


# Trouble.


def test_helm_3_sees_a_plain_jobs_result_in_its_counts(cluster):
    cluster.deploy(plain(spec={"backoffLimit": 4}), 1)
    assert cluster.request().failed_pods == 5
    cluster.deploy(plain(spec={"completions": 3}))
    assert cluster.request().succeeded_pods == 3


def test_a_joined_run_that_fails_without_its_account_runs_afresh_once(cluster):
    for _ in range(2):
        cluster.renew_account()
        start(cluster, hook())
    cluster.end(1)
    assert (cluster.answer(), cluster.states, len(cluster.copies)) == (None, ["failed", "running"], 1)
    cluster.end(1)
    assert (cluster.answer(), len(cluster.ran)) == (False, 2)


@pytest.mark.parametrize("exists", [False, True])
def test_a_run_is_stopped_if_its_account_stays_away(cluster, exists):
    cluster.ask(hook(serviceAccountName="migrator"))
    cluster.step()
    (copy,) = (each["metadata"] for each in cluster.copies)
    cluster.patch(JOB, copy["name"], {"status": {"startTime": timestamp(cluster.now)}}, "status")
    about = {"kind": "Job", "name": copy["name"], "uid": copy["uid"]}
    cluster.create(EVENT, {"metadata": {"name": "e"}, "reason": "FailedCreate", "involvedObject": about})
    if exists:
        cluster.create(SERVICE_ACCOUNT, {"metadata": {"name": "migrator"}})
    for seconds, is_stopped in ((59, False), (1, not exists)):
        cluster.settle(seconds)
        why = cluster.request(copy["name"]).meta.annotations.get(keys.STOPPED, "")
        assert ("ServiceAccount migrator does not exist" in why) is is_stopped


def test_a_copy_that_stays_refused_fails_its_job_and_is_not_launched_later(cluster):
    cluster.refuse("POST", JOB, Refuse(403, "exceeded quota: count/jobs.batch"))
    start(cluster, hook())
    assert (cluster.answer(), cluster.told()[-1]) == (None, "Error")
    cluster.settle(30)
    assert "exceeded quota" in cluster.request().verdict.message
    cluster.recover()
    cluster.settle(60)
    assert cluster.ran == []


def test_a_rule_that_broke_after_admission_fails_the_job(cluster):
    cluster.ask(hook())
    cluster.rule(run="onse")
    cluster.settle()
    assert ("did you mean once?" in cluster.request().verdict.message, cluster.ran) == (True, [])


def test_a_stem_that_admission_missed_fails_the_job(cluster):
    cluster.ask(hook())
    cluster.rule(stem="schema")
    cluster.settle()
    assert ("deploy it again" in cluster.request().verdict.message, cluster.ran) == (True, [])


@pytest.mark.parametrize(("seconds", "answer"), [(10, True), (20, False)])
def test_a_success_outlasts_a_ledger_that_is_refused_for_a_while(cluster, seconds, answer):
    start(cluster, hook())
    cluster.finish()
    cluster.refuse("PUT", CONFIG_MAP, Refuse(403, "frozen"))
    for _ in range(2):
        cluster.step()
        cluster.wait(seconds)
    cluster.recover()
    cluster.settle()
    assert cluster.answer() is answer


def test_a_damaged_ledger_fails_the_job_at_once(cluster):
    cluster.configure(KEY.ledger, mine="x")
    cluster.ask(hook())
    cluster.settle()
    assert ("is not a ledger" in cluster.request().verdict.message, cluster.ran) == (True, [])


def test_a_deleted_ledger_runs_nothing_again(cluster):
    start(cluster, hook())
    cluster.delete(CONFIG_MAP, KEY.ledger)
    cluster.settle()
    start(cluster, hook())
    cluster.end()
    assert (cluster.answer(), len(cluster.ran)) == (True, 1)


def test_a_managed_job_keeps_its_name(cluster):
    cluster.apply("a")
    start(cluster, hook())
    cluster.settle(5)
    assert cluster.request().verdict.reason == "NameTaken"
    cluster.end()
    cluster.delete(MANAGED_JOB, STEM)
    assert cluster.deploy(hook())


@pytest.mark.parametrize(
    "mishap", [someone_else_writes_first, another_replica_acts_first, it_conflicts, its_answer_is_lost]
)
def test_no_mishap_at_any_write_runs_a_hook_twice(server, mishap):
    for number in itertools.count(1):
        cluster = Delegated(server)

        def intercept(request, cluster=cluster, number=number):
            if request.method == "GET" or len(cluster.writes) != number:
                return None
            cluster.recover()
            return mishap(cluster, request)

        cluster.intercept = intercept
        for _ in range(2):
            start(cluster, hook())
            cluster.settle(5)
        cluster.end()
        assert (cluster.answer(), cluster.states, len(cluster.ran)) == (True, ["completed"], 1), f"at write {number}"
        if cluster.intercept is intercept:
            break
    assert number > 15
