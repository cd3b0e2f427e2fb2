"""`after`, `events`, `satisfiedBy`, `schedule` and `repeat`, as stories: what ran, and what is said of it."""

from copy import deepcopy
from datetime import timedelta

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.actions import DeleteCronJob, PatchJob, WakeAt, WriteStatus
from jobledger.core.ledger.gates import passage
from tests.core.live_objects import at
from tests.engine.model import Model
from tests.engine.test_decide import FIELDS, IGNORE, REPLACE, RERUN, play
from tests.engine.test_stand_ins import add_stand_in, shown
from tests.render.support import table

AFTER, CREATE, UPDATE, CRON, LOOP, X1, X2, X3 = (
    FIELDS[name] for name in ("after", "create", "update", "cron", "loop", "x1", "x2", "x3")
)


def told(model: Model) -> tuple[str, str]:
    return " ".join(model.ran), f"{model.status.state} {model.status.reason}"


@table(
    ("spec", "story", "ran", "says"),
    {
        "it waits": (AFTER, "a down", "", "waiting Waiting"),
        "it runs once that is ready": (AFTER, "a up", "a", "running Running"),
        "a run under way is not called back": (AFTER, "up a down ok", "a", "completed Completed"),
        "each version waits anew": (AFTER, "up a ok down b", "a", "waiting Waiting"),
        "so does a token": (AFTER, "up a ok down a+1", "a", "waiting Waiting"),
        "only the newest of those that waited runs": (AFTER, "a b c up ok", "c", "completed Completed"),
        "a queued version looks again": (AFTER, "up a b down ok", "a", "waiting Waiting"),
        "Replace stops nothing while it waits": (AFTER | REPLACE, "up a down b ok a", "a", "skipped AlreadyCompleted"),
        "what is skipped does not wait": (AFTER, "up a ok b ok down a", "a b", "skipped AlreadyCompleted"),
        "dropping the dependency lets it go": ({}, "a:after a", "a", "running Running"),
        "a deleted ledger while it waits": (AFTER, "a delete-ledger up", "a", "running Running"),
    },
)
def test_after(spec, story, ran, says):
    assert told(play(story, **spec)) == (ran, says)


@table(
    ("spec", "story", "runs", "says"),
    {
        "both by default": ({}, "a ok b ok", "a=create b=update", "completed Completed"),
        "create lasts until a success": ({}, "a fail b ok c", "a=create b=create c=update", "running Running"),
        "a queued version follows a success": ({}, "a b ok", "a=create b=update", "running Running"),
        "a queued version follows a failure": ({}, "a b fail", "a=create b=create", "running Running"),
        "a token after a success": ({}, "a ok a+1", "a=create a=update", "running Running"),
        "a reinstall is a creation": ({}, "a ok uninstall a", "a=create a=create", "running Running"),
        "a deleted ledger is not": ({}, "a ok delete-job delete-ledger b", "a=create b=update", "running Running"),
        "create alone": (CREATE, "a ok b", "a=create", "skipped EventNotListed"),
        "create alone, with a change queued": (CREATE, "a b ok", "a=create", "skipped EventNotListed"),
        "create alone, until it succeeds": (CREATE, "a fail b", "a=create b=create", "running Running"),
        "update alone skips the first version": (UPDATE, "a", "", "skipped EventNotListed"),
        "update alone runs the second": (UPDATE, "a b fail c", "b=update c=update", "running Running"),
        "update alone, and a deleted ledger": (UPDATE | AFTER, "a b delete-ledger up", "b=update", "running Running"),
        "a token runs an unlisted event": (CREATE, "a ok b b+1", "a=create b=update", "running Running"),
        "listing it later runs nothing": ({}, "a:update a", "", "skipped EventNotListed"),
        "a series": (X3, "a fail hour ok hour", "a=create a=create a=update", "running Running"),
        "a series for create alone": (X2 | CREATE, "a ok hour ok", "a=create a=create", "completed Completed"),
        "a schedule": (CRON, "a fire fail fire ok fire", "a=create a=create a=update", "running Running"),
        "a schedule for create alone": (CRON | CREATE, "a fire ok fire", "a=create a=create", "running Running"),
        "an update ends that schedule": (CRON | CREATE, "a fire ok b fire", "a=create", "skipped EventNotListed"),
        "a deleted ledger does not": (
            CRON | CREATE,
            "a fire ok delete-ledger fire",
            "a=create a=create",
            "running Running",
        ),
    },
)
def test_events(spec, story, runs, says):
    model = play(story, **spec)
    assert (" ".join(map("{}={}".format, model.ran, model.events)), told(model)[1]) == (runs, says)


def test_create_does_not_run_twice_when_the_replaced_job_succeeds_after_all():
    model = play("a", **CREATE, **REPLACE)
    model.apply("b", **CREATE, **REPLACE)
    model.settle(until=lambda step: getattr(step, "purpose", "") == "replace")
    assert told(play("ok", model)) == ("a", "skipped EventNotListed")


@table(
    ("story", "ran", "says"),
    {
        "a ready Service stands in": ("up a:link", "", "skipped Satisfied"),
        "it waits for the Service, and never runs instead": ("a:link down hour", "", "waiting Waiting"),
        "once satisfied, it stays so": ("up a:link down", "", "skipped Satisfied"),
        "each version asks again": ("up a:link down b:link", "", "waiting Waiting"),
        "so does another Service": ("up a:link a:link2", "", "waiting Waiting"),
        "a token makes no Job": ("up a:link a+1:link", "", "skipped Satisfied"),
        "a schedule makes none": ("up a:cron a:cron:link fire", "", "skipped Satisfied"),
        "a series ends at once": ("up a:x3 ok a:x3:link", "a", "skipped Satisfied"),
        "so does an endless one": ("up a:loop ok a:loop:link", "a", "skipped Satisfied"),
        "it mends a failure": ("up a fail a:link", "a", "skipped Satisfied"),
        "it leaves a success alone": ("a ok a:link", "a", "completed Completed"),
        "taking it away runs the Job": ("up a:link a", "a", "running Running"),
        "unless that version has completed": ("up a ok b:link a:link a", "a", "skipped AlreadyCompleted"),
        "it counts as the creation": ("up a:link:create a:create", "", "skipped EventNotListed"),
        "a deleted ledger": ("up a:link delete-ledger", "", "skipped Satisfied"),
    },
)
def test_satisfied_by(story, ran, says):
    assert told(play(story)) == (ran, says)


@table(
    ("spec", "story", "ran", "says"),
    {
        "nothing runs until it fires": (CRON, "a", "", "pending Scheduled"),
        "every firing runs": (CRON, "a fire ok fire fail fire", "a a a", "running Running"),
        "a firing overlaps no other": (CRON, "a fire b fire", "a", "pending Scheduled"),
        "a new version takes over": (CRON, "a fire ok b fire ok", "a b", "completed Completed"),
        "a revert is not skipped": (CRON, "a fire ok b fire ok a fire", "a b a", "running Running"),
        "a change is not ignored": (CRON | IGNORE, "a fire ok b fire", "a b", "running Running"),
        "a token starts nothing": (CRON, "a a+1", "", "pending Scheduled"),
        "nor does it later": ({}, "a:cron a+1:cron fire ok a+1", "a", "skipped AlreadyCompleted"),
        "it waits for its dependency": (CRON | AFTER, "a fire", "", "waiting Waiting"),
        "the old version goes on meanwhile": (CRON | AFTER, "up a down b fire", "a", "waiting Waiting"),
        "suspending": (CRON, "a a:paused fire", "", "pending Scheduled"),
        "suspending waits for no dependency": (CRON | AFTER, "up a down a:paused fire", "", "pending Scheduled"),
        "taking suspend away resumes": (CRON, "a:paused a fire", "a", "running Running"),
        "a deleted CronJob comes back": (CRON, "a delete-cronjob fire", "a", "running Running"),
        "but not beside its old Job": (CRON, "a fire delete-cronjob fire", "a", "updating Queued"),
        "a deleted Job is lost": (CRON, "a fire delete-job", "a", "lost Deleted"),
        "a refused CronJob": (CRON, "quota a", "", "error QuotaExceeded"),
        "the refusal passes": (CRON, "quota a no-quota fire", "a", "running Running"),
        "adding one waits for the one-off run": ({}, "a b:cron fire", "a", "updating Queued"),
        "adding one to the version that runs": ({}, "a a:cron fire ok fire", "a a", "running Running"),
        "adding and removing one runs nothing": ({}, "a ok a:cron a", "a", "skipped AlreadyCompleted"),
        "nor does editing it first": ({}, "a:cron fire ok a:daily a", "a", "skipped AlreadyCompleted"),
        "nor a deleted ledger": ({}, "a:cron fire ok delete-ledger a", "a", "skipped AlreadyCompleted"),
        "removing one that never succeeded runs it once": ({}, "a:cron fire fail a fire", "a a", "running Running"),
        "removing one lets its Job finish": ({}, "a:cron fire b", "a", "updating Queued"),
        "and that Job counts": ({}, "a:cron fire a ok", "a", "skipped AlreadyCompleted"),
    },
)
def test_schedule(spec, story, ran, says):
    assert told(play(story, **spec)) == (ran, says)


def test_the_cron_job():
    model = play("a", schedule="30 2 * * *", timeZone="Europe/Paris", historyLimit=0)
    spec = dict(model.cron_job["spec"])
    template = spec.pop("jobTemplate")
    assert spec == {
        "schedule": "30 2 * * *",
        "timeZone": "Europe/Paris",
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": 1,
        "failedJobsHistoryLimit": 1,
    }
    assert model.cron_job["metadata"]["ownerReferences"][0]["uid"] == model.resource["metadata"]["uid"]
    assert template["metadata"]["annotations"][keys.HASH] == "a"
    assert "suspend" not in template["spec"]
    assert model.status.next_run == at(90 * 60)
    assert model.settle() == [WakeAt(at(90 * 60))]
    assert play("a", **CRON).cron_job["spec"]["timeZone"] == "Etc/UTC"


def test_a_suspension_by_hand_stands_unless_the_resource_says():
    model = play("a:cron")
    model.cron_job["spec"]["suspend"] = True
    assert (play("b:daily fire", model).ran, model.status.next_run) == ([], None)
    assert play("b:daily fire", model, suspend=False).ran == ["b"]


def test_scheduled_runs_are_in_the_ledger_of_the_stem():
    model = play("a fire ok fire fail", **CRON)
    assert [run.state for run in model.ledger.runs if run.uid] == ["completed", "failed"]
    assert {Job.parse(job).ledger_name for job in model.jobs.values()} == {"jobledger.migrate"}
    assert model.config_map["data"]["state"] == "failed"
    assert play("a", model).config_map["data"]["state"] == "skipped"


@pytest.mark.parametrize("ending", ["uninstall", "b"])
def test_a_scheduled_run_outlives_its_schedule(ending):
    model = play(f"a:cron fire {ending} ok")
    assert model.cron_job is None
    assert [run.state for run in model.ledger.runs if run.uid and run.hash == "a"] == ["completed"]


def test_the_cron_job_stays_until_its_running_job_has_a_second_owner():
    model = play("a:cron")
    model.fire()
    model.apply("b")
    model.settle(until=lambda step: isinstance(step, PatchJob))
    assert not any(isinstance(step, DeleteCronJob) for step in model.decide(model.view().observed))


@table(
    ("spec", "story", "ran", "says", "count"),
    {
        "the first run counts": (X1, "a ok hour", "a", "completed Completed", (1, 1)),
        "it pauses between runs": (X3, "a ok", "a", "pending Repeating", (1, 3)),
        "it stops at the count": (X2, "a ok hour ok hour hour", "a a", "completed Completed", (2, 2)),
        "a failure does not count": (X2, "a ok hour fail", "a a", "failing Error", (1, 2)),
        "and is made up for": (X2, "a fail hour ok hour ok hour", "a a a", "completed Completed", (2, 2)),
        "so is a lost run": (X1, "a delete-job ok hour", "a a", "running Running", (0, 1)),
        "a period alone never ends": (LOOP, "a ok hour fail hour ok", "a a a", "completed Completed", (2, None)),
        "applying it again restarts nothing": (X1, "a ok a hour", "a", "completed Completed", (1, 1)),
        "a new hash resets the count": (X2, "a ok b", "a b", "running Running", (0, 2)),
        "so does a token": (X2, "a ok a+1", "a a", "running Running", (0, 2)),
        "each run waits for its dependency": (X2 | AFTER, "up a ok down hour", "a", "waiting Waiting", (1, 2)),
        "raising the count goes on": ({}, "a:x1 ok a:x2 hour", "a a", "running Running", (1, 2)),
        "a one-off run counts as the first": ({}, "a ok a:x2 hour ok", "a a", "completed Completed", (2, 2)),
        "lowering it ends the series": ({}, "a:x3 ok a:x1 hour", "a", "completed Completed", (1, 1)),
        "even after a failure": ({}, "a:x3 ok hour fail a:x1 hour", "a a", "completed Completed", (1, 1)),
        "or with the next run due": (AFTER, "up a:x3 ok down hour a:x1 up", "a", "completed Completed", (1, 1)),
        "removing it leaves the last word": ({}, "a:x3 ok hour fail a hour", "a a", "failed Error", None),
        "removing it drops a run that is due": (AFTER, "up a:x3 ok down hour a up", "a", "completed Completed", None),
        "going back to a whole series": (X1, "a ok b fail a", "a b", "skipped AlreadyCompleted", None),
        "one that ended behind a change": (X1, "a b ok fail a", "a b", "skipped AlreadyCompleted", None),
        "going back to half a series": (X2, "a ok b fail a", "a b a", "running Running", (0, 2)),
        "going back under Rerun": (X1 | RERUN, "a ok b ok a", "a b a", "running Running", (0, 1)),
        "going back to endless work": (LOOP, "a ok b ok a", "a b a", "running Running", (0, None)),
        "Ignore, after a whole series": (IGNORE, "a:x1 ok b:x3", "a", "skipped Ignored", None),
        "Ignore, after half a series": (X2 | IGNORE, "a ok b", "a b", "running Running", (0, 2)),
        "Ignore, and endless work": (LOOP | IGNORE, "a ok b", "a b", "running Running", (0, None)),
        "a schedule takes over": ({}, "a:x3 ok a:cron hour", "a", "completed Completed", None),
    },
)
def test_repeat(spec, story, ran, says, count):
    model = play(story, **spec)
    found = model.status.reconcile_status
    assert (*told(model), found and (found.completed_iterations, found.total_iterations)) == (ran, says, count)


@pytest.mark.parametrize("history", [0, 3])
@table(
    ("story", "runs"),
    {
        "between runs": ("up a ok delete-ledger hour ok hour ok", 3),
        "after a failure": ("up a ok hour fail delete-ledger hour ok hour ok", 4),
        "during a run": ("up a ok hour delete-ledger ok hour ok", 3),
        "as a run ends": ("up a ok hour ok&delete-ledger hour ok", 3),
        "while the next run waits": ("up a ok down hour delete-ledger up ok hour ok", 3),
        "after the last run": ("up a ok hour ok hour ok delete-ledger", 3),
    },
)
def test_a_deleted_ledger_keeps_the_count(story, runs, history):
    model = play(story + " hour hour", **X3, **AFTER, **CREATE, historyLimit=history)
    assert (model.events, model.status.state) == (["create"] * runs, "completed")


def test_a_deleted_ledger_counts_a_run_that_the_status_never_showed():
    model = play("a ok", **X2)
    model.wait(3600)
    model.settle(until=lambda step: isinstance(step, WriteStatus))
    model.run_controllers()
    assert told(play("ok&delete-ledger hour", model)) == ("a a", "completed Completed")


@pytest.mark.parametrize("crash_after", range(1, 8))
def test_the_count_survives_a_crash_after_any_step(crash_after):
    model = Model()
    model.apply("a", **X3)
    for code in (0, 1, 0, 0):
        steps = iter(range(99))
        model.settle(until=lambda _, steps=steps: next(steps) == crash_after)
        model.settle()
        model.finish(code)
        model.wait(3600)
    assert told(play("hour hour", model)) == ("a a a a", "completed Completed")


def test_the_count_outlasts_the_history():
    model = play("a" + " ok hour" * 25, repeat={"period": "1h", "iterations": 25})
    assert (len(model.ran), model.status.reconcile_status.msg) == (25, "25 of 25 iterations completed")


def test_the_period_runs_from_the_end_of_a_run():
    model = play("a hour hour", **LOOP)
    model.finish()
    due = model.now + timedelta(hours=1)
    model.wait(3599)
    assert (model.settle(), model.status.next_run, model.ran) == ([WakeAt(due)], due, ["a"])
    model.wait(1)
    model.settle()
    assert model.ran == ["a", "a"]


@pytest.mark.parametrize("spec", [X2, CRON], ids=["repeat", "schedule"])
def test_the_operator_edits_nothing_that_the_user_wrote(spec):
    model = Model()
    model.apply("a", **spec)
    written = deepcopy(model.resource["spec"])
    play("fire fire ok hour fire ok hour", model)
    assert (model.ran, model.resource["spec"]) == (["a", "a"], written)
    assert list(model.resource["metadata"]["annotations"]) == [keys.EPOCH]


@table(
    ("spec", "problem"),
    {
        "a period without a unit": ({"repeat": {"period": "30"}}, "spec.repeat.period cannot be '30'"),
        "no iterations": ({"repeat": {"period": "1h", "iterations": 0}}, "spec.repeat.iterations "),
        "a short interval": ({"repeat": {"period": "1h", "interval": "1m"}}, "spec.repeat has an interval shorter"),
        "two counts": ({"repeat": X2["repeat"] | {"interval": "2h"}}, "spec.repeat has both iterations and interval"),
        "schedule with repeat": (CRON | LOOP, "spec has both schedule and repeat"),
        "minute 61": ({"schedule": "61 * * * *"}, "spec.schedule has '61' for the minute"),
        "an unknown zone": (CRON | {"timeZone": "Mars/Olympus"}, "spec.timeZone cannot be 'Mars/Olympus'"),
    },
)
def test_an_invalid_spec_runs_nothing_and_names_the_field(spec, problem):
    model = play("a fire hour", **spec)
    assert told(model) == ("", "error InvalidSpec")
    assert model.status.message.startswith(problem)


@table(
    ("spec", "before", "after", "gate", "stand_in"),
    {
        "not asked for yet": ({}, "a ok", "", "wait", "untouched"),
        "waiting": (AFTER, "", "v", "wait", "started"),
        "running": ({}, "", "v", "wait", "started"),
        "completed": ({}, "", "v ok", "open", "Complete"),
        "completed, and a later one fails": ({}, "", "v ok b fail", "open", "Complete"),
        "failed": ({}, "", "v fail", "fail", "Failed Error"),
        "lost": ({}, "", "v delete-job", "fail", "Failed Deleted"),
        "reverted to": ({}, "v ok b ok", "v", "open", "Complete"),
        "reverted to, having failed": ({}, "v fail b ok", "v", "wait", "started"),
        "ignored": (IGNORE, "a ok", "v", "open", "Complete"),
        "ignored behind a failure": (IGNORE, "a", "v fail", "fail", "Failed Ignored"),
        "an unlisted event": (UPDATE, "", "v", "open", "Complete"),
        "satisfied": ({}, "up", "v:link", "open", "Complete"),
        "superseded in the queue": ({}, "a", "v b", "fail", "Failed Superseded"),
        "superseded while it waits": (AFTER, "", "v b", "fail", "Failed Superseded"),
        "replaced": (REPLACE, "", "v b", "fail", "Failed Superseded"),
        "half a series": (X2, "", "v ok hour fail", "wait", "started"),
        "a whole series": (X2, "", "v ok hour fail hour ok", "open", "Complete"),
        "a series cut short": ({}, "", "v:x3 ok hour fail v:x1", "open", "Complete"),
        "a series superseded between runs": (X2, "", "v ok b", "fail", "Failed Superseded"),
        "a series superseded in its first run": (X2, "", "v b", "fail", "Failed Superseded"),
        "and its stand-in goes once that was heard": (X2, "", "v b ok", "fail", "gone"),
        "a series overtaken in its last run": (X2, "", "v ok hour b ok", "open", "Complete"),
        "and that run fails": (X2, "", "v ok hour b fail", "fail", "Failed Superseded"),
        "a one-off made a series, then superseded": ({}, "", "v v:x2 ok b", "fail", "Failed Superseded"),
        "a series made a one-off, then overtaken": ({}, "", "v:x2 v b ok", "open", "Complete"),
        "a queued series whose event is unlisted": (X1 | CREATE, "a", "v ok", "open", "Complete"),
        "a queued series that is ignored": (X1 | IGNORE, "a", "v ok", "open", "Complete"),
        "a queued series that is reverted to": (X1, "v ok b", "v ok", "open", "Complete"),
        "a series that is satisfied": (X2, "up", "v ok v:link hour", "open", "Complete"),
    },
)
def test_what_waits_on_a_version(spec, before, after, gate, stand_in):
    model = play(before, **spec)
    add_stand_in(model, "v")
    play(after, model, **spec)
    assert (passage(model.ledger, "v").answer, shown(model, "v")) == (gate, stand_in)


@table(
    ("story", "answer", "why"),
    {
        "no ledger": ("", "wait", "the operator has not enqueued it yet"),
        "a dependency": ("a:after", "wait", "waiting: missing: Service db"),
        "a failure": ("a fail", "fail", "failed: container main exited with code 1 (1 failed attempt)"),
        "a rerun mends it": ("a fail a+1 ok", "open", "completed"),
        "a pending rerun withdraws a completion": ("a ok a+1:after", "wait", "waiting: missing: Service db"),
        "the Job is gone": ("a ok delete-job", "open", "completed"),
        "the run has left the history": ("a fail" + " b fail c fail" * 10, "fail", "failed"),
        "an uninstall": ("a ok uninstall", "wait", "the operator has not enqueued it yet"),
        "a reinstall": ("a ok uninstall a", "wait", "running"),
    },
)
def test_what_a_gate_says(story, answer, why):
    assert passage(play(story).ledger, "a") == (answer, why)
