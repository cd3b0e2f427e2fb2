"""Runs in one of Kueue's queues. The test cluster has no Kueue, so the test makes the writes that it would."""

import json

from tests.live.harness import wait_for
from tests.live.operator.harness import held_until, job_of, managed_job, release, wait_for_runs, wait_for_state
from tests.live.operator.test_once import backup


def test_a_queued_run_starts_only_when_admitted_and_not_again_when_restored(ns, operator, executions):
    def suspend(is_suspended):
        ns.kubectl("patch", "job", name, "--patch", json.dumps({"spec": {"suspend": is_suspended}}))

    resource = managed_job("train", f"{executions.command('start')}; {held_until('go')}", executions=executions)
    resource["spec"]["jobTemplate"]["metadata"] = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}
    ns.apply(resource)
    for starts in (0, 1):
        name = job_of(wait_for_state(ns, "train", "pending", reason="Suspended"))
        wait_for(lambda: not ns.names("pods"))
        operator.catch_up(ns)
        assert (ns.get("job", name)["spec"]["suspend"], executions.count()) == (True, starts)
        suspend(False)
        wait_for(executions.count, until=lambda count, starts=starts: count > starts)
        wait_for_state(ns, "train", "running")
        if not starts:
            suspend(True)
    release(ns, executions, "go")
    wait_for_state(ns, "train", "completed")

    wait_for(lambda: ns.get("job", name)["spec"]["suspend"])
    (saved,) = (each for each in backup(ns, "jobs") if each["metadata"]["name"] == name)
    ns.kubectl("delete", "job", name, "--cascade=foreground")
    ns.kubectl("create", "-f", "-", stdin=json.dumps(saved))
    suspend(False)
    wait_for(lambda: "Failed" in [each["type"] for each in ns.get("job", name)["status"]["conditions"]])
    operator.catch_up(ns)
    wait_for_state(ns, "train", "completed")
    wait_for_runs(ns, "train", "completed")
    assert (executions.count(), ns.names("pods")) == (2, [])
