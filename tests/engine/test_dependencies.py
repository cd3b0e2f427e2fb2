"""When each kind of dependency is ready, and what a run that waits for it says."""

import pytest

from jobledger.core.cluster.readiness import Reference, readiness
from jobledger.core.engine.actions import LookUp
from jobledger.core.engine.decide import decide
from tests.core.live_objects import job
from tests.engine.model import Model
from tests.engine.test_decide import play
from tests.engine.test_stand_ins import add_stand_in, shown
from tests.render.support import table


def workload(spec=None, **status):
    counts = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
    return {"metadata": {"generation": 2}, "spec": {"replicas": 2} | (spec or {}), "status": counts | status}


def alias(target):
    return {"metadata": {"namespace": "shop"}, "spec": {"type": "ExternalName", "externalName": target}}


def service(**conditions):
    return {"endpoints": [{"conditions": conditions}]}


def edited(story):
    model = play(story)
    model.apply("next")
    return model.resource


def waits_for(name, **spec):
    return play("a", after=[{"kind": "ManagedJob", "name": name}], **spec).resource


STUCK = [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]
PARTITIONED = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}


@table(
    ("kind", "tree", "condition", "detail"),
    {
        "absent": ("Deployment", None, "Missing", ""),
        "being deleted": ("Job", job("Complete", deleted=True), "Missing", ""),
        "a rolled-out Deployment": ("Deployment", workload(), "Ready", ""),
        "its status is of the previous version": (
            "Deployment",
            workload(observedGeneration=1),
            "NotReady",
            "just changed",
        ),
        "mid-rollout": ("Deployment", workload(updatedReplicas=1), "NotReady", "1 of 2 pods updated"),
        "its old pods serve": ("Deployment", workload(replicas=3), "NotReady", "old pods remain"),
        "its pods are starting": ("Deployment", workload(availableReplicas=1), "NotReady", "1 of 2 pods available"),
        "scaled to zero": ("Deployment", workload({"replicas": 0}), "NotReady", "scaled to zero"),
        "a stuck rollout": ("Deployment", workload(conditions=STUCK), "Failed", "ProgressDeadlineExceeded"),
        "a rolled-out StatefulSet": ("StatefulSet", workload(), "Ready", ""),
        "one mid-rollout": ("StatefulSet", workload(updatedReplicas=1), "NotReady", "1 of 2 pods updated"),
        "one rolled out to its partition": ("StatefulSet", workload(PARTITIONED, updatedReplicas=1), "Ready", ""),
        "OnDelete": ("StatefulSet", workload({"updateStrategy": {"type": "OnDelete"}}, updatedReplicas=0), "Ready", ""),
        "a complete Job": ("Job", job("Complete"), "Ready", ""),
        "a failed Job": ("Job", job("DeadlineExceeded"), "Failed", "DeadlineExceeded"),
        "a Job with only counts": ("Job", job() | {"status": {"succeeded": 1, "failed": 1}}, "NotReady", "unfinished"),
        "a Service with an endpoint": ("Service", service(ready=True), "Ready", ""),
        "one with none": ("Service", {}, "NotReady", "no ready endpoint"),
        "one that publishes early": ("Service", service(ready=True, serving=False), "NotReady", "no ready endpoint"),
        "an endpoint made by hand": ("Service", service(), "Ready", ""),
        "an alias for the outside": ("Service", alias("db.example.com"), "Ready", ""),
        "an alias for another namespace": ("Service", alias("db.other.svc.cluster.local"), "Ready", ""),
    },
)
def test_readiness(kind, tree, condition, detail):
    assert readiness(kind, tree, [tree])[:2] == (condition, detail)


@pytest.mark.parametrize(
    ("story", "condition"),
    [
        ("a", "NotReady"),
        ("a ok", "Ready"),
        ("a fail", "Failed"),
        ("a delete-job", "Failed"),
        ("a ok b", "NotReady"),
        ("a:update", "Ready"),
        ("a:x2 ok", "NotReady"),
        ("a:x2 fail", "NotReady"),
        ("a:cron", "NotReady"),
        ("a:cron fire ok fire", "Ready"),
        ("a:cron fire ok fire fail", "Failed"),
    ],
)
def test_readiness_of_a_managed_job(story, condition):
    assert readiness("ManagedJob", play(story).resource).condition == condition


def waiting_on(after, others):
    """`after` is like `Job/a ManagedJob/b=HASH`."""
    model = Model(others={Reference(*name.split("/")): tree for name, tree in others.items()})
    entries = [
        dict(zip(("kind", "name", "hash"), each.replace("=", "/").split("/"), strict=False)) for each in after.split()
    ]
    return play("a", model, after=entries)


@table(
    ("after", "others", "reason", "message"),
    {
        "grouped and sorted": (
            "Service/z Job/b Service/y Job/a Deployment/c",
            {"Job/b": job(), "Service/y": {}, "Deployment/c": workload()},
            "Waiting",
            "missing: Job a, Service z; not ready: Job b (unfinished), Service y (no ready endpoint)",
        ),
        "a failure comes first": (
            "Job/a Job/b",
            {"Job/b": job("DeadlineExceeded")},
            "DependencyFailed",
            "failed: Job b (DeadlineExceeded); missing: Job a",
        ),
        "a success of the previous generation": (
            "ManagedJob/b",
            {"ManagedJob/b": edited("v1 ok")},
            "Waiting",
            "not ready: ManagedJob b (just changed)",
        ),
        "a success of another version": (
            "ManagedJob/b=v2",
            {"ManagedJob/b": play("v1 ok").resource},
            "Waiting",
            "not ready: ManagedJob b (at version v1, not v2)",
        ),
        "a failure of another version": (
            "ManagedJob/b=v2",
            {"ManagedJob/b": play("v1 fail").resource},
            "Waiting",
            "not ready: ManagedJob b (at version v1, not v2)",
        ),
        "itself": ("ManagedJob/migrate", {}, "DependencyCycle", "in a cycle: ManagedJob migrate (migrate -> migrate)"),
        "a cycle of three": (
            "ManagedJob/b",
            {"ManagedJob/b": waits_for("c"), "ManagedJob/c": waits_for("migrate")},
            "DependencyCycle",
            "in a cycle: ManagedJob b (migrate -> b -> c -> migrate)",
        ),
        "others' cycle": (
            "ManagedJob/b",
            {"ManagedJob/b": waits_for("c"), "ManagedJob/c": waits_for("b")},
            "Waiting",
            "not ready: ManagedJob b (waiting)",
        ),
        "no cycle through work that a Service stands in for": (
            "ManagedJob/b",
            {"ManagedJob/b": waits_for("migrate", satisfiedBy="db")},
            "Waiting",
            "not ready: ManagedJob b (waiting)",
        ),
        "an alias of what is missing": (
            "Service/a",
            {"Service/a": alias("b.shop.svc.cluster.local")},
            "Waiting",
            "not ready: Service a (alias of b)",
        ),
        "aliases of each other": (
            "Service/a",
            {"Service/a": alias("b.shop.svc"), "Service/b": alias("a.shop.svc")},
            "DependencyCycle",
            "in a cycle: Service a (a -> b -> a)",
        ),
    },
)
def test_what_it_says_while_it_waits(after, others, reason, message):
    model = waiting_on(after, others)
    assert (model.ran, model.status.state, model.status.reason, model.status.message) == (
        [],
        "waiting",
        reason,
        message,
    )
    holds = [each.type for each in model.status.conditions if each.status == "True"]
    assert holds == ["Reconciling" if reason == "Waiting" else "Stalled"]


def test_it_runs_when_all_are_ready():
    others = {"ManagedJob/b": play("v2 ok").resource, "Service/a": alias("c.shop.svc"), "Service/c": service()}
    assert waiting_on("ManagedJob/b=v2 Service/a", others).ran == ["a"]


def test_it_resumes_by_itself_once_a_failed_dependency_is_mended():
    model = waiting_on("Job/b", {"Job/b": job("DeadlineExceeded")})
    add_stand_in(model, "a")
    assert shown(model, "a") == "started"
    model.others[Reference("Job", "b")] = job("Complete")
    assert shown(play("hour ok", model), "a") == "Complete"


def test_it_looks_at_every_pass_while_it_waits_and_never_afterwards():
    model = play("a:after")
    assert decide(model.view().observed, model.now) == [LookUp(Reference("Service", "db"))]
    assert model.settle() == []
    assert decide(play("up", model).view().observed, model.now) == []
