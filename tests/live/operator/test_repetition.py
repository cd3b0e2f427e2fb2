"""`schedule` and `repeat`, and the mistakes that can be made in writing them."""

from datetime import datetime, timedelta

from tests.live.harness import wait_for
from tests.live.operator.harness import edit, held_until, job_of, ledger, managed_job, release, wait_for_state


def launched(ns, stem):
    return [run["state"] for run in ledger(ns, stem)["runs"] if run.get("job")]


def owners(ns, name):
    return [each["kind"] for each in ns.get("job", name)["metadata"]["ownerReferences"]]


def test_a_schedule_fires_when_it_said_and_its_run_outlives_the_resource(operator, ns, executions):
    # Kubernetes names a CronJob's Jobs by the minute, so a second firing would take up to a minute.
    script = f"{executions.command('began')}; {held_until('go')}; {executions.command('ended')}"
    ns.apply(
        managed_job("ping", "true", schedule="@every 10s"),
        managed_job("report", script, executions=executions, schedule="@every 10s", suspend=True),
    )
    foretold = datetime.fromisoformat(wait_for(lambda: ns.get("managedjob", "ping")["status"]["nextRun"]))
    ping = job_of(wait_for_state(ns, "ping", "completed", ready=True, schedule="@every 10s"))
    fired = ns.get("job", ping)["metadata"]["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"]
    # On a busy machine the two may be a few ticks apart, but they count the same ticks.
    assert (datetime.fromisoformat(fired) - foretold) % timedelta(seconds=10) == timedelta(0)
    assert launched(ns, "ping")[0] == "completed"
    ns.kubectl("patch", "cronjob/ping", '--patch={"spec":{"suspend":true}}')
    wait_for(lambda: ns.get("managedjob", "ping")["status"], until=lambda status: "nextRun" not in status)

    assert "nextRun" not in wait_for_state(ns, "report", "pending", reason="Scheduled")
    assert executions.lines() == []
    edit(ns, "report", suspend=False)
    name = job_of(wait_for_state(ns, "report", "running", runningCount=1))
    ns.kubectl("delete", "managedjob/report")
    wait_for(lambda: ns.find("cronjob", "report") is None)
    # The garbage collector has been to the Job once that owner is struck off.
    wait_for(lambda: owners(ns, name), until=lambda kinds: kinds == ["ConfigMap"])
    release(ns, executions, "go")
    wait_for(lambda: launched(ns, "report"), until=lambda states: states == ["completed"])
    wait_for(lambda: ns.find("job", name) is None)
    assert executions.lines() == ["began", "ended"]


def test_three_iterations_survive_a_failure_and_a_restart(operator, ns, executions):
    script = f"{executions.command()}; test $(wc -l </executions/log) != 2 || {{ {held_until('go')}; exit 1; }}"
    ns.apply(managed_job("sweep", script, executions=executions, repeat={"period": "500ms", "iterations": 3}))
    written = ns.get("managedjob", "sweep")["spec"]
    wait_for(executions.count, until=lambda count: count == 2)
    second = wait_for_state(ns, "sweep", "running", ready=False)
    assert second["reconcileStatus"]["completed_iterations"] == 1

    operator.stop()
    release(ns, executions, "go")
    assert ns.wait_for_job(job_of(second)) == "Failed"
    operator.start()
    count = {"completed_iterations": 3, "total_iterations": 3, "msg": "3 of 3 iterations completed"}
    assert "nextRun" not in wait_for_state(ns, "sweep", "completed", ready=True, reconcileStatus=count)
    operator.catch_up(ns)
    assert launched(ns, "sweep") == ["completed", "failed", "completed", "completed"]
    assert executions.count() == 4
    resource = ns.get("managedjob", "sweep")
    assert (resource["spec"], resource["metadata"]["generation"]) == (written, 1)


REFUSED = [
    ({"repeat": {"period": "1d"}}, "spec.repeat.period"),
    ({"repeat": {"period": "0s"}}, "spec.repeat.period"),
    ({"repeat": {"period": "1h", "iterations": 0}}, "spec.repeat.iterations"),
    ({"repeat": {"period": "1h", "interval": "59m"}}, "interval is shorter than period"),
    ({"repeat": {"period": "1h", "interval": "2h", "iterations": 2}}, "iterations or interval"),
    ({"repeat": {"period": "1h"}, "schedule": "@daily"}, "schedule or repeat"),
    ({"schedule": "0 0 0 * * *"}, "spec.schedule"),
    ({"timeZone": "Europe/Paris"}, "timeZone needs a schedule"),
    ({"events": ["delete"]}, "spec.events"),
]
BEYOND_THE_SCHEMA = [
    ({"schedule": "61 * * * *"}, "spec.schedule"),
    ({"schedule": "@every 1d"}, "spec.schedule"),
    ({"schedule": "@daily", "timeZone": "Mars/Olympus"}, "spec.timeZone"),
    ({"repeat": {"period": "1000000h"}}, "spec.repeat.period"),
]


def test_a_mistake_is_named_and_nothing_runs(operator, ns):
    for spec, words in REFUSED:
        assert words in ns.apply(managed_job("refused", "true", **spec), check=False).stderr
    assert ns.names("managedjobs") == []

    ns.apply(*(managed_job(f"case-{n}", "true", **spec) for n, (spec, _) in enumerate(BEYOND_THE_SCHEMA)))
    for n, (_, field) in enumerate(BEYOND_THE_SCHEMA):
        assert wait_for_state(ns, f"case-{n}", "error", reason="InvalidSpec")["message"].startswith(field)
    assert ns.names("jobs,cronjobs") == []
