"""`after`, as a gate and as `spec.after`, and the options that say when a managed Job runs."""

import pytest

from jobledger.core.resources import Resource
from jobledger_postrender.entrypoints.arguments import parse_arguments
from jobledger_postrender.errors import UsageError
from tests.render.support import (
    HOOK,
    container,
    cronjob,
    deployment,
    hash_of,
    job,
    name_of,
    options,
    pod_of,
    refusal,
    rendered,
    resource,
    table,
)
from tests.render.test_managed import hand_written

FLAGS = ("--managed", "--image=localhost/jobledger:dev")
GATE = "jobledger-gate"
DB = resource("StatefulSet", "db", "apps/v1")


def web(after="migrate", kind="Deployment", name="web", annotations=None, **pod):
    annotations = (options(after=after) if after else {}) | (annotations or {})
    return deployment(container(), name=name, annotations=annotations, **pod) | {"kind": kind}


def waiter(after, name="seed"):
    return job(name, annotations=options(after=after))


def one(results, kind, name=None):
    (found,) = (each for each in results if each["kind"] == kind and name in (None, name_of(each)))
    return found


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_gate_comes_first_and_waits_for_this_version(kind, target):
    results = rendered([job(), web(kind=kind, initContainers=[container("own")])], *FLAGS, target)
    gate, own = pod_of(one(results, kind))["initContainers"]
    assert gate["command"] == [GATE, "migrate=" + one(results, "ManagedJob")["spec"]["hash"]]
    assert (gate["image"], own) == ("localhost/jobledger:dev", container("own"))
    assert [mount["name"] for mount in gate["volumeMounts"]] == [
        v["name"] for v in pod_of(one(results, kind))["volumes"]
    ]


def test_a_rule_adds_the_same_gate(rules):
    by_rule = rendered([job(), web("")], *FLAGS, rules({"kind": "Deployment", "name": "web", "after": ["migrate"]}))
    assert one(by_rule, "Deployment")["spec"] == one(rendered([job(), web()], *FLAGS), "Deployment")["spec"]


def test_a_gate_may_read_exactly_the_ledgers_that_it_waits_on():
    results = rendered([job("shop/a"), job("shop/b"), job("shop/c"), web("a, job/c", name="shop/web")], *FLAGS)
    ledgers = ["jobledger.a", "jobledger.c"]
    assert one(results, "Role")["rules"] == [
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ledgers, "verbs": ["get", "list", "watch"]}
    ]
    account = pod_of(one(results, "Deployment"))["serviceAccountName"]
    assert pod_of(one(results, "Deployment"))["serviceAccount"] == account
    assert one(results, "ServiceAccount")["metadata"] == {"name": account, "namespace": "shop"}
    assert one(results, "RoleBinding")["subjects"] == [{"kind": "ServiceAccount", "name": account, "namespace": "shop"}]
    assert one(results, "RoleBinding")["roleRef"]["name"] == name_of(one(results, "Role"))


def test_a_pod_that_names_an_account_keeps_it():
    results = rendered([job(), web(serviceAccountName="app")], *FLAGS)
    assert pod_of(one(results, "Deployment"))["serviceAccountName"] == "app"
    assert "serviceAccount" not in pod_of(one(results, "Deployment"))
    assert one(results, "RoleBinding")["subjects"] == [{"kind": "ServiceAccount", "name": "app"}]
    assert "ServiceAccount" not in [each["kind"] for each in results]


def test_its_access_is_in_the_workloads_wave():
    wave = {"argocd.argoproj.io/sync-wave": "1"}
    results = rendered([job(), web(annotations=wave)], *FLAGS, "--target=argocd")
    assert one(results, "Role")["metadata"]["annotations"] == wave


def test_a_gate_knows_a_job_by_the_name_that_the_chart_gave():
    results = rendered([job("migrate-1-2", annotations=options(stem="migrate")), web("migrate-1-2")], *FLAGS)
    assert pod_of(one(results, "Deployment"))["initContainers"][0]["command"][1].startswith("migrate=h")


def test_waiting_changes_no_hash():
    free = rendered([DB, job(), job("seed")], *FLAGS)
    ordered = rendered([DB, waiter("db", "migrate"), waiter("migrate"), web("seed")], *FLAGS)
    assert [hash_of(each) for each in ordered if each["kind"] == "Job"] == [hash_of(each) for each in free[2::2]]


def pinned(name, version="v1"):
    return hand_written(job(name), hash=version)


def entry(kind, name, version=None):
    return {"kind": kind, "name": name} | ({"hash": version} if version else {})


@table(
    ("others", "after", "expected"),
    {
        "a ManagedJob, at its version": ([pinned("db")], "db", [entry("ManagedJob", "db", "v1")]),
        "called a Job": ([pinned("db")], "Job/db", [entry("ManagedJob", "db", "v1")]),
        "a workload before its Service": ([resource("Service", "db"), DB], "db", [entry("StatefulSet", "db")]),
        "its Service by kind": ([resource("Service", "db"), DB], "service/db", [entry("Service", "db")]),
        "something elsewhere": ([], "deployment/db", [entry("Deployment", "db")]),
        "once, however often named": ([DB], "db statefulset/db", [entry("StatefulSet", "db")]),
        "a namesake, not itself": ([resource("Service", "seed")], "seed", [entry("Service", "seed")]),
        "a Job that keeps its name": ([job("db", annotations=options(naming="keep"))], "db", [entry("Job", "db")]),
        "not another API's Job": ([resource("Job", "db", "example.com/v1"), DB], "db", [entry("StatefulSet", "db")]),
        "what only Argo CD takes for a hook": (
            [resource("Service", "db", annotations={"argocd.argoproj.io/hook": "Sync"})],
            "db",
            [entry("Service", "db")],
        ),
    },
)
def test_what_a_managed_job_waits_for(others, after, expected):
    seed = one(rendered([*others, waiter(after)], *FLAGS), "ManagedJob", "seed")
    assert (seed["spec"]["after"], Resource.parse(seed).problem) == (expected, "")


def test_a_job_whose_namespace_is_unsaid_is_not_hidden_by_a_namesake():
    results = rendered([job("app"), web("app", name="shop/app")], *FLAGS)
    assert pod_of(one(results, "Deployment"))["initContainers"][0]["command"][1].startswith("app=h")


def test_an_unmanaged_job_is_awaited_under_its_new_name():
    results = rendered([job(annotations=options(managed="false")), waiter("migrate")], *FLAGS)
    assert one(results, "ManagedJob")["spec"]["after"] == [entry("Job", f"migrate-{hash_of(results[0])}")]


@table(
    ("written", "expected"),
    {
        "a version outside the stream": (entry("ManagedJob", "other", "v7"), entry("ManagedJob", "other", "v7")),
        "a version inside it": (entry("ManagedJob", "db", "v7"), entry("ManagedJob", "db", "v7")),
        "no version outside it": (entry("ManagedJob", "other"), entry("ManagedJob", "other")),
        "no version inside it": (entry("ManagedJob", "db"), entry("ManagedJob", "db", "v1")),
    },
)
def test_a_hand_written_after_stands_and_the_option_adds_to_it(written, expected):
    seed = hand_written(job("seed"), after=[written])
    seed["metadata"]["annotations"] = options(after=f"service/cache managedjob/{written['name']}")
    results = rendered([pinned("db"), seed])
    assert one(results, "ManagedJob", "seed")["spec"]["after"] == [expected, entry("Service", "cache")]


@table(
    ("given", "flags", "message"),
    {
        "a misspelt name": ([job(), web("migrat")], FLAGS, "did you mean migrate"),
        "another namespace": ([job("a/migrate"), web(name="b/web")], FLAGS, "not in the stream"),
        "a gate without --managed": ([job(), web()], FLAGS[1:], "pass --managed"),
        "a gate without an image": ([job(), web()], FLAGS[:1], "pass --image"),
        "a gate on a workload": ([DB, web("db")], FLAGS, "only for a managed Job"),
        "a gate on a Job elsewhere": ([web("job/other")], FLAGS, "only for a managed Job"),
        "a gate on a schedule": ([job(annotations=options(schedule="@daily")), web()], FLAGS, "never ends"),
        "a gate on a period": ([job(annotations=options(repeat="period=1h")), web()], FLAGS, "never ends"),
        "a gate in a hook": ([job(), web(annotations=HOOK)], FLAGS, "cannot hold a hook"),
        "a gate that leaves default": ([job(), web(), resource("ServiceAccount", "default")], FLAGS, "default account"),
        "waiting for a hook": ([job(annotations=HOOK), web()], FLAGS, "unhook"),
        "waiting for a generated name": (
            [job(annotations=options(naming="generate")), waiter("migrate")],
            (*FLAGS, "--target=create"),
            "only the deployer will know",
        ),
        "on another kind": ([job(), resource("Service", "s", annotations=options(after="migrate"))], FLAGS, "only to"),
        "on an unmanaged Job": ([DB, waiter("db")], (), "option after needs this Job to be managed"),
        "a cycle of Jobs": ([waiter("b", "a"), waiter("a", "b")], FLAGS, "makes a cycle"),
        "a cycle through a gate": ([waiter("web", "migrate"), web()], FLAGS, "makes a cycle"),
        "waiting for itself": ([waiter("job/seed")], FLAGS, "makes a cycle"),
        "spec.after as text": ([hand_written(job(), after="db")], (), "spec.after is not a list"),
        "spec.after without kinds": ([hand_written(job(), after=["db"])], (), "spec.after is not a list"),
        "a link without --managed": ([job()], ("--satisfied-by=db",), "option satisfied-by needs this Job"),
        "events with naming keep": ([job()], (*FLAGS, "--events=create", "--naming=keep"), "remove naming keep"),
        "events on a hook": ([job(annotations=HOOK | options(events="create"))], FLAGS, "only a plain Job"),
        "a period on a CronJob": ([cronjob(job(annotations=options(repeat="period=1h")))], FLAGS, "only a plain Job"),
        "schedule with repeat": ([job()], (*FLAGS, "--schedule=@daily", "--repeat=period=1h"), "keep one"),
    },
)
def test_refusals(given, flags, message):
    assert message in refusal(given, *flags)


@table(
    ("chosen", "fields", "has_stand_in"),
    {
        "events": ({"events": "update, create"}, {"events": ["update", "create"]}, True),
        "a link": ({"satisfied_by": "db"}, {"satisfiedBy": "db"}, True),
        "a schedule": ({"schedule": "@daily", "time_zone": "UTC"}, {"schedule": "@daily", "timeZone": "UTC"}, False),
        "a zone without one": ({"time_zone": "UTC"}, {}, True),
        "a linked schedule": (
            {"schedule": "@daily", "satisfied_by": "db"},
            {"schedule": "@daily", "satisfiedBy": "db"},
            True,
        ),
        "a period": ({"repeat": "period=1h"}, {"repeat": {"period": "1h"}}, False),
        "iterations": ({"repeat": "period=1h,iterations=3"}, {"repeat": {"period": "1h", "iterations": 3}}, True),
        "an interval": ({"repeat": "period=1h interval=24h"}, {"repeat": {"period": "1h", "interval": "24h"}}, True),
    },
)
def test_policies_reach_the_spec_and_leave_the_hash(chosen, fields, has_stand_in):
    managed, *stand_in = rendered([job(annotations=options(**chosen))], *FLAGS)
    assert managed["spec"] == rendered([job()], *FLAGS)[0]["spec"] | fields
    assert (Resource.parse(managed).problem, bool(stand_in)) == ("", has_stand_in)


def test_a_flag_for_all_jobs_passes_over_hooks_and_cron_jobs():
    given = [job(annotations=HOOK), cronjob(job("backup"))]
    assert rendered(given, *FLAGS, "--events=create") == rendered(given)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--events=delete", "cannot be 'delete'"),
        ("--events=", "cannot be ''"),
        ("--schedule=0 0 0 * * *", "remove the seconds"),
        ("--time-zone=Local", "use an IANA name"),
        ("--repeat=iterations=3", "needs a period"),
        ("--repeat=period=1d", "cannot be '1d'"),
        ("--repeat=period=1h,iterations=0", "whole number from 1"),
        ("--repeat=period=1h,interval=1m", "shorter than its period"),
        ("--repeat=period=1h,interval=2h,iterations=2", "at most one of"),
    ],
)
def test_bad_policies(flag, message):
    with pytest.raises(UsageError, match=message):
        parse_arguments([flag], "test")
