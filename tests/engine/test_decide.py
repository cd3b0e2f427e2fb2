"""What runs, and what is said about it, in named situations."""

from dataclasses import replace
from datetime import timedelta

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.actions import CreateJob, DeleteJob, PatchJob, WakeAt, WriteLedger, WriteStatus
from jobledger.core.engine.decide import decide
from jobledger.core.engine.observed import Refusal
from jobledger.core.ledger import Reason, State
from jobledger.core.manifest.tree import walk
from tests.core.live_objects import waiting
from tests.engine.model import Model

QUOTA = Refusal(Reason.QUOTA_EXCEEDED, "exceeded quota")
REPLACE, IGNORE, RERUN = {"onChange": "Replace"}, {"onChange": "Ignore"}, {"onRevert": "Rerun"}
FIELDS = {
    "after": {"after": [{"kind": "Service", "name": "db"}]},
    "link": {"satisfiedBy": "db"},
    "link2": {"satisfiedBy": "db2"},
    "create": {"events": ["create"]},
    "update": {"events": ["update"]},
    "cron": {"schedule": "@hourly"},
    "daily": {"schedule": "@daily"},
    "paused": {"suspend": True},
    "loop": {"repeat": {"period": "1h"}},
    **{f"x{count}": {"repeat": {"period": "1h", "iterations": count}} for count in (1, 2, 3)},
}


def play(story: str, model: Model | None = None, **spec: object) -> Model:
    """`a` applies that version, `a+t` does with a rerun token, and `a:x3` with those `FIELDS` besides.

    A minute passes after every word, and the operator settles.
    """
    model = model or Model()
    events = {
        "ok": model.finish,
        "fail": lambda: model.finish(1),
        "uninstall": model.delete_resource,
        "delete-job": lambda: model.delete_job(list(model.jobs)[-1]),
        "delete-ledger": lambda: setattr(model, "config_map", None),
        "damage-ledger": lambda: model.config_map["data"].update({"runs.json": "[{"}),
        "drop-epoch": lambda: model.resource["metadata"].pop("annotations"),
        "drop-status": lambda: model.resource.pop("status"),
        "quota": lambda: setattr(model, "refusal", QUOTA),
        "no-quota": lambda: setattr(model, "refusal", None),
        "up": lambda: model.serve("db"),
        "down": lambda: model.serve("db", ready=False),
        "fire": model.fire,
        "hour": lambda: model.wait(3600),
        "delete-cronjob": lambda: setattr(model, "cron_job", None),
    }
    for word in story.split():
        for part in word.split("&"):
            asked, *extras = part.split(":")
            version, _, token = asked.partition("+")
            fields = spec | {name: value for extra in extras for name, value in FIELDS[extra].items()}
            events[part]() if part in events else model.apply(version, **fields, **({"rerun": token} if token else {}))
        model.wait(60)
        model.settle()
    return model


STORIES = {
    # Name: (policies, story, what ran, state, reason)
    "a new resource runs": ({}, "a", "a", "running", "Running"),
    "applying it again runs nothing": ({}, "a a ok a", "a", "completed", "Completed"),
    "a failure is not retried": ({}, "a fail a", "a", "failed", "Error"),
    "a change runs": ({}, "a ok b ok", "a b", "completed", "Completed"),
    "a change waits its turn": ({}, "a b", "a", "updating", "Queued"),
    "only the newest of a queue runs": ({}, "a b c d ok ok", "a d", "completed", "Completed"),
    "a queue moves on after a failure": ({}, "a b fail", "a b", "running", "Running"),
    "going back to the running version keeps it": ({}, "a b a ok", "a", "completed", "Completed"),
    "a version dropped from the queue runs later": ({}, "a b a ok b", "a b", "running", "Running"),
    "going back to a completed version": ({}, "a ok b ok a", "a b", "skipped", "AlreadyCompleted"),
    "going back and forth": ({}, "a ok b ok a b", "a b", "skipped", "AlreadyCompleted"),
    "going back during a run leaves it alone": ({}, "a ok b a ok b", "a b", "skipped", "AlreadyCompleted"),
    "going back past a completed version": ({}, "a fail b ok a", "a b a", "running", "Running"),
    "going back when nothing has completed": ({}, "a fail b fail a", "a b a", "running", "Running"),
    "a queued revert is not spared by another's success": ({}, "a fail b a ok", "a b a", "running", "Running"),
    "onRevert Rerun": (RERUN, "a ok b ok a", "a b a", "running", "Running"),
    "onRevert Rerun needs a revert": (RERUN, "a ok a", "a", "completed", "Completed"),
    "a token reruns once": ({}, "a ok a+1 ok a+1", "a a", "completed", "Completed"),
    "a token at creation is no second run": ({}, "a+1 ok a+1", "a", "completed", "Completed"),
    "an old token, or none, forces nothing": ({}, "a+1 ok a+2 ok a+1 a", "a a", "completed", "Completed"),
    "a token waits its turn": ({}, "a a+1", "a", "updating", "Queued"),
    "a token overrides Skip": ({}, "a ok b ok a+1", "a b a", "running", "Running"),
    "a failed rerun is a failure": ({}, "a ok a+1 fail b fail a+1", "a a b a", "running", "Running"),
    "a queued token outlasts edits": ({}, "a a+1 b+1 a+1 ok", "a a", "running", "Running"),
    "a queued token is rolled back": ({}, "a ok b b+1 a ok", "a b", "skipped", "AlreadyCompleted"),
    "a withdrawn rerun hides no completion": ({}, "a a+1 b a ok b fail a", "a b", "skipped", "AlreadyCompleted"),
    "Replace waits for the old pod": (REPLACE, "a b", "a", "updating", "Queued"),
    "Replace then runs": (REPLACE, "a b fail", "a b", "running", "Running"),
    "a replaced version has not completed": (REPLACE, "a b ok fail a", "a b a", "running", "Running"),
    "Ignore skips": (IGNORE, "a ok b", "a", "skipped", "Ignored"),
    "Ignore waits for the run that counts": (IGNORE, "a b", "a", "updating", "Ignored"),
    "Ignore hides no failure": (IGNORE, "a b fail", "a", "failed", "Ignored"),
    "Ignore hides no success": (IGNORE, "a ok b+1 fail a", "a b", "skipped", "AlreadyCompleted"),
    "Ignore lets a first Job through": (IGNORE, "quota a no-quota&b", "b", "running", "Running"),
    "a token overrides Ignore": (IGNORE, "a ok b b+1", "a b", "running", "Running"),
    "a token outlasts a refusal": (IGNORE, "a ok quota b+1 no-quota&c+1", "a c", "running", "Running"),
    "a refusal is an error": ({}, "quota a", "", "error", "QuotaExceeded"),
    "a refusal passes": ({}, "quota a no-quota", "a", "running", "Running"),
    "deleting the finished Job": ({}, "a ok delete-job a", "a", "completed", "Completed"),
    "an outcome outlasts a quick clean-up": ({}, "a fail&delete-job", "a", "failed", "Error"),
    "deleting the running Job": ({}, "a delete-job ok a", "a", "lost", "Deleted"),
    "a lost Job's pod is not overlapped": ({}, "a delete-job b", "a", "updating", "Queued"),
    "a reinstall runs again": ({}, "a ok uninstall a", "a a", "running", "Running"),
    "a reinstall that was not seen": ({}, "a ok uninstall&a", "a a", "running", "Running"),
    "a reinstall waits for the old run": (REPLACE, "a uninstall a", "a", "updating", "Queued"),
    "the old run does not count for a reinstall": ({}, "a uninstall a ok", "a a", "running", "Running"),
    "an uninstall drops the queue": ({}, "a b uninstall ok c", "a c", "running", "Running"),
    "a deleted ledger": ({}, "a+1 ok delete-job delete-ledger a+1", "a", "completed", "Completed"),
    "a deleted ledger after a failure": ({}, "a fail delete-ledger", "a", "failed", "Error"),
    "a deleted ledger during a run": ({}, "a delete-ledger ok", "a", "completed", "Completed"),
    "a deleted ledger with a queue": ({}, "a b delete-ledger ok ok", "a b", "completed", "Completed"),
    "a deleted ledger with a token queued": ({}, "a a+1 delete-ledger ok", "a a", "running", "Running"),
    "a deleted ledger, then a revert to the run": ({}, "a b delete-ledger a ok", "a", "completed", "Completed"),
    "a deleted ledger, then a rollback": ({}, "a ok b ok delete-ledger a", "a b", "skipped", "AlreadyCompleted"),
    "a deleted ledger and Jobs, then a rollback": (
        {},
        "a ok delete-job b ok delete-ledger a",
        "a b",
        "skipped",
        "AlreadyCompleted",
    ),
    "a damaged ledger": ({}, "a ok damage-ledger", "a", "error", "UnusableLedger"),
    "a damaged ledger, deleted": ({}, "a ok damage-ledger delete-ledger", "a", "completed", "Completed"),
    "a damaged ledger and no Job": ({}, "a ok delete-job damage-ledger delete-ledger", "a", "completed", "Completed"),
    "a damaged ledger after a failure": ({}, "a fail delete-job damage-ledger delete-ledger", "a", "failed", "Error"),
    "a damaged ledger during a run": ({}, "a damage-ledger ok delete-ledger", "a", "completed", "Completed"),
    "a damaged ledger and a rollback": (
        {},
        "a ok delete-job b ok damage-ledger a delete-ledger",
        "a b",
        "skipped",
        "AlreadyCompleted",
    ),
    "a damaged ledger and a change": ({}, "a ok damage-ledger b delete-ledger", "a b", "running", "Running"),
    "no ledger and no status": ({}, "a ok delete-ledger&drop-status", "a", "completed", "Completed"),
    "no ledger, status or Job": ({}, "a ok delete-job delete-ledger&drop-status", "a", "error", "LedgerMissing"),
    "only another version's Job": (
        {},
        "a ok b ok delete-job delete-ledger&drop-status",
        "a b",
        "error",
        "LedgerMissing",
    ),
    "running afresh as advised": (
        {},
        "a ok delete-job delete-ledger&drop-status drop-epoch",
        "a a",
        "running",
        "Running",
    ),
    "a replaced resource keeps its memory": ({}, "a ok drop-epoch", "a", "completed", "Completed"),
}


@pytest.mark.parametrize(("spec", "story", "ran", "state", "reason"), STORIES.values(), ids=STORIES)
def test_story(spec, story, ran, state, reason):
    model = play(story, **spec)
    assert (model.ran, model.status.state, model.status.reason) == (ran.split(), state, reason)
    assert model.status.ready == (state in ("completed", "skipped"))


@pytest.mark.parametrize(
    ("story", "true"),
    [("a", "Reconciling"), ("a ok", "Ready"), ("a fail", "Stalled"), ("quota a", "Reconciling")],
)
def test_one_condition_holds(story, true):
    assert [each.type for each in play(story).status.conditions if each.status == "True"] == [true]


@pytest.mark.parametrize("order", ["config_map jobs resource", "resource jobs config_map", "jobs resource config_map"])
@pytest.mark.parametrize(("story", "state"), [("a ok b+1 ok", "completed"), ("a ok b fail", "failed")])
def test_a_restore_runs_nothing(order, story, state):
    model = play(story)
    backup = model.backup()
    model.resource, model.config_map, model.jobs, model.pods = None, None, {}, {}
    for part in order.split():
        setattr(model, part, getattr(backup, part))
        model.settle()
        assert model.config_map is None or part == "config_map" or order.startswith("config_map")
    assert (model.ran, model.status.state) == (["a", "b"], state)
    assert [Job.parse(job).meta.owners[0].uid for job in model.jobs.values()] == [model.resource["metadata"]["uid"]] * 2


def test_a_ledger_deleted_before_the_status_names_the_job():
    model = play("a ok")
    model.apply("b")
    model.settle(until=lambda step: isinstance(step, WriteStatus))
    model.run_controllers()
    assert play("fail&delete-ledger", model).ran == ["a", "b"]
    assert (model.status.hash, model.status.state) == ("b", "failed")


def test_a_job_that_completes_just_before_it_is_replaced_counts():
    model = play("a", **REPLACE)
    for version in "ba":
        model.apply(version, **REPLACE)
        model.settle(until=lambda step: isinstance(step, DeleteJob))
    assert (play("ok", model).ran, model.status.reason) == (["a"], "AlreadyCompleted")


def test_a_job_that_was_never_claimed_is_discarded_unrun():
    model = Model()
    model.apply("a")
    model.settle(until=lambda step: isinstance(step, WriteLedger) and bool(model.jobs))
    (stray,) = model.jobs
    assert play("b ok", model).ran == ["b"]
    assert stray not in model.jobs


def test_a_late_creation_by_a_second_operator_never_runs():
    model = Model()
    model.apply("a", historyLimit=0)
    (creation,) = model.settle(until=lambda step: isinstance(step, CreateJob))
    model.settle()
    play("ok", model).take(creation, model.view())
    assert model.jobs
    model.settle()
    assert (model.ran, model.jobs) == (["a"], {})


def test_history_keeps_the_newest_jobs_and_the_ledger_the_rest():
    model = play(" ".join(f"v{number} ok" for number in range(25)) + " v0", historyLimit=2)
    assert [Job.parse(job).hash for job in model.jobs.values()] == ["v23", "v24"]
    assert model.status.reason == "AlreadyCompleted"


def test_an_uninstall_records_the_run_and_then_removes_its_job():
    model = play("a uninstall fail")
    assert (model.ledger.latest.state, model.ledger.latest.log, model.jobs) == ("failed", "last words", {})


def test_a_refusal_is_retried_only_if_it_can_pass():
    model = play("quota a")
    assert model.settle() == [WakeAt(model.now + timedelta(seconds=2))]
    model = Model(refusal=Refusal(Reason.INVALID_TEMPLATE, "no containers", retryable=False))
    assert play("a no-quota", model).settle() == []
    assert model.status.state == "error"
    assert play("a", model).ran == ["a"]


def test_the_start_deadline_fails_a_pod_that_cannot_start():
    model = play("a", Model(starts_as=waiting("ErrImagePull", "no such image")), startDeadline="5m")
    assert model.settle() == [WakeAt(model.now + timedelta(minutes=5))]
    model.wait(300)
    model.settle()
    assert (model.status.state, model.status.reason) == ("failed", "StartDeadlineExceeded")
    assert "no such image" in model.status.message


def test_the_start_deadline_spares_a_pod_that_runs():
    assert play("a a a", startDeadline="1s").status.state == "running"


def test_a_suspended_template_stays_suspended():
    model = Model()
    model.apply("a")
    model.resource["spec"]["jobTemplate"]["spec"]["suspend"] = True
    model.settle()
    assert (model.ran, model.status.reason) == ([], "Suspended")


def test_an_invalid_spec_is_named_and_disturbs_no_run():
    model = play("a", play("a"), startDeadline="0s")
    assert (model.status.reason, model.status.hash) == ("InvalidSpec", None)
    assert model.status.message.startswith("spec.startDeadline cannot be '0s'")
    assert (play("ok a", model).ran, model.status.state) == (["a"], "completed")


def test_anothers_job_is_recorded_and_awaited_but_never_touched():
    model = Model()
    model.add_job("migrate-old", {keys.HASH: "old"})
    model.run_controllers()
    model.apply("a", historyLimit=0, **REPLACE)
    assert model.settle(until=lambda step: isinstance(step, PatchJob)) == []
    assert model.status.message == "next, once Job migrate-old has ended"
    model.finish()
    before = model.jobs["migrate-old"]
    model.settle()
    assert (model.ran, model.jobs["migrate-old"]) == (["old", "a"], before)
    assert model.ledger.runs[0].state is State.COMPLETED


def test_a_job_that_has_just_gone_does_not_forestall_a_restored_ledger():
    model = play("a ok")
    model.config_map = None
    model.resource.pop("status")
    observed = model.view().observed
    steps = decide(replace(observed, gone=frozenset(job.meta.uid for job in observed.jobs)), model.now)
    assert [step.status.reason for step in steps] == ["LedgerMissing"]


@pytest.mark.parametrize(("reason", "lets_go"), [("NamespaceTerminating", True), ("LedgerRefused", False)])
@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_job_goes_unrecorded_only_with_its_namespace(reason, lets_go, is_deleted):
    model = play("a")
    if is_deleted:
        model.delete_job(*model.jobs)
    steps = decide(replace(model.view().observed, ledger_refusal=Refusal(reason, "")), model.now)
    assert any(isinstance(step, PatchJob) for step in steps) == lets_go


TEMPLATE = {
    "metadata": {"generateName": "x-", "labels": {"a": "b"}, "annotations": {keys.MAIN_CONTAINER: "main"}},
    "spec": {
        "completionMode": "Indexed",
        "completions": 2,
        "podFailurePolicy": {"rules": [{"onExitCodes": {"containerName": "main"}}]},
        "template": {
            "metadata": {"labels": {"chart": "x"}, "annotations": {"a/main": "b"}},
            "spec": {
                "initContainers": [{"name": "first"}],
                "containers": [{"name": "main", "args": ["x"], "resources": {"limits": {"cpu": 1}}}],
                "volumes": [{"name": "v", "configMap": {"name": "c"}}],
            },
        },
    },
}
JUNK = [None, True, 7, -1.5, "", "text", [], [None], ["text"], [[]], [{}], {}, {"name": 7}, {"name": []}]


@pytest.mark.parametrize("junk", JUNK, ids=repr)
def test_junk_anywhere_in_a_template_is_answered_in_status(junk):
    """The CRD cannot validate a template, so it is the API server that must get to refuse it."""
    for path, _ in walk(TEMPLATE):
        model = Model(refusal=Refusal(Reason.INVALID_TEMPLATE, "junk", retryable=False))
        model.apply("a")
        model.resource["spec"] = {"jobTemplate": _with(TEMPLATE, path, junk)}
        model.settle()
        assert model.status.state == "error", path


def _with(tree, path, value):
    if not path:
        return value
    copy = tree.copy()
    copy[path[0]] = _with(tree[path[0]], path[1:], value)
    return copy
